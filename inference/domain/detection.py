"""A lesion as the detection stage hands it on: where it is, and nothing about what it is."""

from dataclasses import dataclass

import numpy as np

from inference.domain.lesion import OutlineSource
from inference.domain.protocol import Phase
from inference.domain.study import Volume
from inference.imaging.grid import Box


@dataclass(frozen=True, eq=False)
class Detection:
    """One separate lesion. The later stages cannot tell which model or person outlined it."""

    box: Box
    """The part of the aligned study's grid that `mask` covers."""
    mask: np.ndarray
    confidence: float | None
    """From 0 to 1. It ranks detections, and is no probability of disease. An outside model gives none."""
    phases: tuple[Phase, ...]
    """Those in which it shows."""
    source: OutlineSource = OutlineSource.DETECTOR
    signed_as: int | None = None
    """Its number in the signed review, if that has it."""


@dataclass(frozen=True, eq=False)
class DrawnLesions:
    """All of a study's lesions as a person outlined them, on one of its volumes."""

    volume: Volume
    labels: np.ndarray
    """Each segment's number, on that volume's grid. With none, the person has rejected every lesion."""
    series_number: int | None

    @property
    def name(self) -> str:
        """As the subject of a sentence."""
        return "The outlines that a person drew" + (
            "" if self.series_number is None else f" in series {self.series_number}"
        )
