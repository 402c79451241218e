"""The difference between two models in one measure, with an interval from resampling patients."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from inference.training.cards import FEWEST_VALIDATION_PATIENTS
from inference.training.metrics import Estimate, bootstrap


@dataclass(frozen=True)
class Difference:
    """One measure of both models on the same scans or lesions."""

    measure: str
    installed: float
    candidate: float
    difference: Estimate
    """The candidate's less the installed model's."""
    count: int
    """Of the scans or lesions."""
    patients: int
    lower_is_better: bool

    @property
    def verdict(self) -> Literal["better", "worse", "no difference shown", "too few patients"]:
        """What the interval says of the candidate."""
        if self.patients < FEWEST_VALIDATION_PATIENTS:
            return "too few patients"
        if self.difference.low > 0 or self.difference.high < 0:
            return "better" if (self.difference.high < 0) == self.lower_is_better else "worse"
        return "no difference shown"


def difference(
    measure: str,
    patients: Sequence[str],
    installed: ArrayLike,
    candidate: ArrayLike,
    *,
    against: tuple[Callable[[np.ndarray, np.ndarray], float], ArrayLike] | None = None,
    lower_is_better: bool = False,
) -> list[Difference]:
    """The difference of the means, or of a statistic of the truth and the values, as a list of one or none.

    Each resample scores both models on the same patients. A row that is NaN for either model counts for neither.
    """
    statistic, truth = against or (lambda _, values: float(np.mean(values)), np.zeros(len(patients)))
    first, second = np.asarray(installed, float), np.asarray(candidate, float)
    used = ~(np.isnan(first) | np.isnan(second))
    names, truth, first, second = (np.asarray(column)[used] for column in (patients, truth, first, second))
    if not used.any() or np.isnan(statistic(truth, first)):
        return []
    gain = bootstrap(lambda true, old, new: statistic(true, new) - statistic(true, old), names, truth, first, second)
    values = statistic(truth, first), statistic(truth, second)
    return [Difference(measure, *values, gain, len(names), len(set(names)), lower_is_better)]
