"""A lesion over time. The service imports this, so it imports nothing that handles images."""

from dataclasses import dataclass
from datetime import date

from inference.domain.category import Category
from inference.domain.treatment import Response


@dataclass(frozen=True)
class TimePoint:
    """A lesion in one study. Records for priors store it, so its fields keep their names."""

    day: date
    long_axis_mm: int
    category: Category | None = None
    """With a risk of HCC unknown, the one that a risk would give."""
    response: Response | None = None
    enhancing_mm: int | None = None
    """As `Lesion.enhancing_mm`."""


@dataclass(frozen=True)
class Timeline:
    """A lesion in each study that outlined it, the oldest first and this one last. Empty without a date or size."""

    points: tuple[TimePoint, ...] = ()
    appeared: bool = False
    """The study before the first of them did not outline it."""

    @property
    def baseline(self) -> TimePoint | None:
        return next(iter(self.points), None)

    @property
    def nadir(self) -> TimePoint | None:
        """Where it was smallest, this study included."""
        return min(self.points, key=lambda point: point.long_axis_mm, default=None)

    @property
    def before_treatment(self) -> TimePoint | None:
        """Of a treated lesion, the last study that showed it untreated."""
        return next((point for point in self.points[-2::-1] if point.response is None), None)
