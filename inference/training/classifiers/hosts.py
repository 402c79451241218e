"""Real livers to put simulated lesions in."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from inference.domain.structures import Structure
from inference.domain.study import Modality
from inference.imaging.resampling import resample_labels
from inference.imaging.resizing import resize
from inference.training.classifiers.example import RECIPES, Host
from inference.training.manifest import read_manifest
from inference.training.preparation import prepare
from inference.training.prepared import PreparedCase
from inference.training.progress import Tracker
from inference.training.reader import CohortReader, UnreadableCaseError
from inference.training.simulation.body import Body
from inference.training.simulation.real import body_from_scan


def real_hosts(model: str, manifest: Path, reader: CohortReader, seed: int, track: Tracker) -> Iterator[Host]:
    """The bodies in a manifest of portal CT scans. Their own lesions are painted over with plain liver."""
    for case in track.each(read_manifest(manifest, seed=seed), "Simulating"):
        try:
            yield Host(
                case.patient, case.split, _body(prepare(case, Modality.CT, reader), RECIPES[model].spacing_mm[0])
            )
        except UnreadableCaseError as error:
            track.say(f"Line {case.row.line} is left out: {error}")


def _body(exam: PreparedCase, thinnest_slice_mm: float) -> Body:
    own = exam.aligned.grid
    grid = own.with_spacing((max(own.spacing_mm[0], thinnest_slice_mm), *own.spacing_mm[1:]))
    labels = np.where(exam.anatomy.lesions > 0, np.uint8(Structure.LESION), exam.anatomy.structures)
    values = resize(exam.aligned.reference.values, grid.shape)
    try:
        return body_from_scan(values, resample_labels(labels, own, grid), grid, exam.aligned.modality)
    except ValueError as error:
        raise UnreadableCaseError(str(error)) from error
