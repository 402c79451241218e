"""Measures the vessels and organs of a pass."""

from dataclasses import dataclass

import numpy as np

from inference.domain.organs import LEAST_LIVER_ML, Organs
from inference.domain.structures import Structure

LEAST_ML = 1.0  # of a structure without its rim
CUT_OFF_SHARE = 0.1  # of the liver's largest section, on the first or last slice


@dataclass(frozen=True)
class Levels:
    """Median values in the volume's own units, or None where a structure was not found."""

    aorta: float | None = None
    portal_vein: float | None = None
    vena_cava: float | None = None
    liver: float | None = None
    spleen: float | None = None
    kidney: float | None = None

    def above(self, baseline: "Levels") -> "Levels":
        """Each structure's enhancement over the baseline."""
        pairs = zip(vars(self).values(), vars(baseline).values(), strict=True)
        return Levels(*(None if value is None or base is None else value - base for value, base in pairs))

    @property
    def blood(self) -> float | None:
        """The mean of aorta and portal vein."""
        values = [value for value in (self.aorta, self.portal_vein) if value is not None]
        return sum(values) / len(values) if values else None

    def describe(self, unit: str) -> str:
        shown = {"aorta": self.aorta, "portal vein": self.portal_vein, "liver": self.liver, "spleen": self.spleen}
        return ", ".join(f"{name} {value:.0f}{unit}" for name, value in shown.items() if value is not None)


@dataclass(frozen=True)
class Measurement:
    """How bright a volume's structures are, and how much of the liver it shows."""

    levels: Levels
    liver_ml: float
    liver_is_cut_off: bool

    @property
    def shows_liver(self) -> bool:
        return self.liver_ml >= LEAST_LIVER_ML


def measure(organs: Organs) -> Measurement:
    """Measures each structure without its rim."""
    labels = organs.labels
    # Voxels at a rim mix with their neighbours.
    centre = labels[:, 1:-1, 1:-1]
    inside = centre > 0
    for neighbour in (labels[:, :-2, 1:-1], labels[:, 2:, 1:-1], labels[:, 1:-1, :-2], labels[:, 1:-1, 2:]):
        inside &= neighbour == centre
    inner_labels, inner_values = centre[inside], organs.values[:, 1:-1, 1:-1][inside]

    def level(structure: Structure) -> float | None:
        values = inner_values[inner_labels == structure]
        return float(np.median(values)) if values.size * organs.grid.voxel_ml >= LEAST_ML else None

    levels = Levels(**{name: level(Structure[name.upper()]) for name in vars(Levels())})
    sections = (labels == Structure.LIVER).sum((1, 2))
    is_cut_off = max(sections[0], sections[-1]) > CUT_OFF_SHARE * sections.max()
    return Measurement(levels, float(sections.sum() * organs.grid.voxel_ml), bool(is_cut_off))
