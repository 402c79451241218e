"""Reads the DICOM studies and SEG masks that a cohort's manifest names, for training, which knows no DICOM."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from dicom_node.facts.diagnoses import from_headers
from dicom_node.facts.table import FLAGS
from dicom_node.reading.files import find_files
from dicom_node.reading.segmentation import SegmentationError, read_segmentation
from dicom_node.reading.studies import read_studies
from inference.domain.study import Modality, Study
from inference.imaging.grid import Grid
from inference.models.library import Library
from inference.training.preparation import Formats, examine
from inference.training.prepared import Reader, UnreadableCaseError

ORGAN_SEGMENT = re.compile(r"liver( remnant)?|spleen|hepatic|portal|(\w+ )*(veins?|vessels?|aorta|cava)")


def reader(library: Library, modality: Modality, phase_rules: Path | None = None) -> Reader:
    """`modality` is that of NIfTI files, which do not say."""
    formats = Formats(_study, _lesions, FLAGS)
    return partial(examine, formats=formats, library=library, modality=modality, phase_rules=phase_rules)


def _study(folder: Path) -> Study:
    sources = read_studies(find_files(folder))
    if len(sources) != 1:
        raise UnreadableCaseError(f"its folder holds {len(sources)} CT or MR studies, and must hold one.")
    return replace(sources[0].study, facts=from_headers(sources[0].headers.values()))


def _lesions(path: Path, grid: Grid) -> np.ndarray:
    try:
        found = read_segmentation(path, grid)
    except SegmentationError as error:
        raise UnreadableCaseError(str(error)) from error
    organs = [number for number, name in found.names.items() if ORGAN_SEGMENT.fullmatch(name.strip().lower())]
    return np.where(np.isin(found.labels, organs), np.uint16(0), found.labels)
