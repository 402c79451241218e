"""The DICOM adapter for training, which knows no DICOM: it reads the folders and SEG files that a manifest names."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from dicom_node.facts.diagnoses import from_headers
from dicom_node.facts.table import FLAGS
from dicom_node.reading.files import find_files
from dicom_node.reading.segmentation import SegmentationError, outlined_volumes, read_segmentation
from dicom_node.reading.studies import read_studies
from inference.domain.study import Study, Volume
from inference.imaging.grid import Grid
from inference.models.library import Library
from inference.training.reader import CohortReader, UnreadableCaseError


def cohort_reader(models_dir: Path | None = None, phase_rules: Path | None = None) -> CohortReader:
    """The reader that every trainer takes, with the site's own models and words for its series, if it has any."""
    return CohortReader(_study, _volume, _segmentation, FLAGS, Library(models_dir), phase_rules)


def _study(folder: Path) -> Study:
    sources = read_studies(find_files(folder))
    if len(sources) != 1:
        raise UnreadableCaseError(f"its folder holds {len(sources)} CT or MR studies, and must hold one.")
    return replace(sources[0].study, facts=from_headers(sources[0].headers.values()))


def _volume(folder: Path, mask: Path) -> Volume:
    volumes = [v for source in read_studies(find_files(folder)) for v in source.study.volumes if v.is_axial]
    volumes = outlined_volumes(mask, volumes)
    if len(volumes) != 1:
        raise UnreadableCaseError(
            f"{folder} must hold one axial CT or MR volume, or the mask must be a SEG that refers to one of them."
        )
    return volumes[0]


def _segmentation(path: Path, grid: Grid) -> tuple[np.ndarray, Mapping[int, str]]:
    try:
        found = read_segmentation(path, grid)
    except SegmentationError as error:
        raise UnreadableCaseError(f"{path} cannot be used: {error}.") from error
    return found.labels, found.names
