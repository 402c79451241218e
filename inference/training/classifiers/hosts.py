"""Real livers to put simulated lesions in."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from inference.domain.protocol import Phase
from inference.domain.structures import Structure
from inference.domain.study import Modality
from inference.imaging.resampling import resample_labels
from inference.imaging.resizing import resize
from inference.lesions.classifiers.ct.crops import PHASES
from inference.lesions.classifiers.loading import CT_LESION_TYPE
from inference.training.classifiers.cohort import study_of
from inference.training.classifiers.example import MARGIN_MM, RECIPES, Host
from inference.training.classifiers.multiphase import MultiphaseScan
from inference.training.manifest import Case, read_manifest
from inference.training.preparation import prepare
from inference.training.prepared import IMAGE_COLUMN, PreparedCase
from inference.training.progress import Tracker
from inference.training.reader import CohortReader, UnreadableCaseError
from inference.training.simulation.body import Body
from inference.training.simulation.real import body_from_scan

FINEST_SPACING_MM = (2.5, 1.25, 1.25)
"""The classifier's crops are coarser than this, and finer copies of a study would only fill the disk."""
AIR_HU = -1000.0


def real_hosts(model: str, manifest: Path, reader: CohortReader, seed: int, track: Tracker) -> Iterator[Host]:
    """The scans in a manifest of CT studies.

    A portal scan is redrawn in every phase, with plain liver for its own lesions. For the CT classifier, a study that
    also has an arterial phase keeps its own images, and rows with a type join the cohort as real lesions.
    """
    studies: dict[object, list[Case]] = {}
    for case in read_manifest(manifest, seed=seed):
        studies.setdefault(study_of(case), []).append(case)
    for cases in track.each(list(studies.values()), "Simulating"):
        case, for_ct = cases[0], model == CT_LESION_TYPE
        try:
            exam = prepare(case, Modality.CT, reader)
            body = (_scan(exam) if for_ct else None) or _body(exam, RECIPES[model].spacing_mm[0])
        except UnreadableCaseError as error:
            track.say(f"Line {case.row.line} is left out: {error}")
            continue
        rows = tuple(_cells(each) for each in cases if for_ct and each.row.text("type"))
        yield Host(case.patient, case.split, body, real=True, rows=rows)


def _cells(case: Case) -> dict[str, str]:
    """A row as it must read in a manifest that lies elsewhere."""
    files = ("dicom", "mask", "organs", *filter(IMAGE_COLUMN.fullmatch, case.row.cells))
    paths = {column: str(path.resolve()) for column in files if (path := case.optional_path(column))}
    return {**case.row.cells, **paths, "patient": case.patient, "split": case.split.value}


def _scan(exam: PreparedCase) -> MultiphaseScan | None:
    """None unless the study has an arterial and a portal phase."""
    volumes = {phase: volume for phase in PHASES if (volume := exam.aligned.best(phase))}
    if not {Phase.ARTERIAL, Phase.PORTAL} <= volumes.keys():
        return None
    box = exam.aligned.grid.box_around(exam.anatomy.liver, MARGIN_MM)
    own = exam.aligned.grid.crop(box)
    z, y, x = np.maximum(own.spacing_mm, FINEST_SPACING_MM).tolist()
    grid, room = own.with_spacing((z, y, x)), exam.anatomy.liver[box] & (exam.anatomy.lesions[box] == 0)
    images = {}
    for phase, volume in volumes.items():
        room &= ~np.isnan(volume.values[box])
        images[phase] = resize(np.nan_to_num(volume.values[box], nan=AIR_HU), grid.shape)
    if not room.any():
        raise UnreadableCaseError("no part of its liver is free of lesions and shown in every phase.")
    structures = resample_labels(room * np.uint8(Structure.LIVER), own, grid)
    return MultiphaseScan(grid, structures, images, volumes[Phase.ARTERIAL].call.arterial_timing)


def _body(exam: PreparedCase, thinnest_slice_mm: float) -> Body:
    own = exam.aligned.grid
    grid = own.with_spacing((max(own.spacing_mm[0], thinnest_slice_mm), *own.spacing_mm[1:]))
    labels = np.where(exam.anatomy.lesions > 0, np.uint8(Structure.LESION), exam.anatomy.structures)
    values = resize(exam.aligned.reference.values, grid.shape)
    try:
        return body_from_scan(values, resample_labels(labels, own, grid), grid, exam.aligned.modality)
    except ValueError as error:
        raise UnreadableCaseError(str(error)) from error
