"""What every trainer needs to read a cohort's files."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from inference.domain.study import Study, Volume
from inference.imaging.grid import Grid
from inference.models.library import Library


class UnreadableCaseError(Exception):
    """A case's files cannot be read as images and masks. The message gives the cause."""


@dataclass(frozen=True)
class CohortReader:
    """The DICOM readers and the site's settings with which a cohort is read.

    This package knows no DICOM, so `dicom_node.reading.cohort` makes it. Its functions raise `UnreadableCaseError`.
    """

    study: Callable[[Path], Study]
    """Reads the one study in a DICOM folder."""
    volume: Callable[[Path, Path], Volume]
    """Reads, from a DICOM folder, the volume that a mask file belongs to."""
    segmentation: Callable[[Path, Grid], tuple[np.ndarray, Mapping[int, str]]]
    """Reads a DICOM SEG onto a grid, and returns the segment numbers and each number's name."""
    fact_columns: Mapping[str, str]
    """The clinical fact that each yes-or-no column of a manifest states."""
    library: Library
    """The models that find the organs and lesions which a manifest does not give."""
    phase_rules: Path | None
    """The site's own words for its series."""
