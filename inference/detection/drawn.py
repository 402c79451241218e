"""Turns the outlines that a person drew into the same lesions that the network gives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from inference.domain.aligned import AlignedStudy, AlignedVolume
from inference.domain.detection import Detection, DrawnLesions
from inference.domain.lesion import OutlineSource
from inference.imaging.grid import Grid, nested
from inference.imaging.masks import NEIGHBOURS
from inference.imaging.resampling import resample_labels
from inference.registration.study import RegisteredVolume

APART_MM = 3.0
"""Pieces of one segment are one lesion unless they lie about twice this far apart."""
SMALLEST_ML = 0.02
"""Less is a slip of the brush."""
LEAST_SHARE_IN_LIVER = 0.05
LIVER_DICE = 0.8
"""A segment that agrees this well with the liver is the liver, whatever it is called."""


@dataclass(frozen=True, eq=False)
class Correction:
    """The outlines that count, if any do, and sentences on those that do not."""

    drawn: DrawnLesions | None
    lesions: tuple[Detection, ...]
    limitations: tuple[str, ...]


def correction(drawings: Sequence[DrawnLesions], aligned: AlignedStudy, liver: np.ndarray) -> Correction:
    """The first of `drawings` that can serve. `liver` is the network's, with the lesions that it sees."""
    limitations = []
    for drawn in drawings:
        on = next((each for each in aligned.volumes if each.call.volume is drawn.volume and each.fits), None)
        if on is None:
            limitations.append(f"{drawn.name} were not used: their series is not among the aligned phases.")
            continue
        pieces = list(_pieces(drawn, on, aligned.grid, liver))
        lesions = tuple(each for each in pieces if liver[each.box][each.mask].mean() >= LEAST_SHARE_IN_LIVER)
        if drawn.labels.any() and not lesions:
            limitations.append(f"{drawn.name} were not used: they mark no lesion in the liver.")
            continue
        if len(lesions) < len(pieces):
            limitations.append(f"{drawn.name} include some outside the liver, which were left out.")
        return Correction(drawn, lesions, tuple(limitations))
    return Correction(None, (), tuple(limitations))


def _pieces(drawn: DrawnLesions, on: AlignedVolume, grid: Grid, liver: np.ndarray) -> Iterator[Detection]:
    transform = on.transform if isinstance(on, RegisteredVolume) else None
    labels = resample_labels(drawn.labels, drawn.volume.grid, grid, transform=transform)
    reach = 2 * np.round(APART_MM / np.array(grid.spacing_mm)).astype(int) + 1
    for number, box in enumerate(ndimage.find_objects(labels), start=1):
        if box is None:
            continue
        segment = labels[box] == number
        if 2 * (segment & liver[box]).sum() >= LIVER_DICE * (segment.sum() + liver.sum()):
            continue
        pieces = ndimage.label(ndimage.maximum_filter(segment, reach), NEIGHBOURS)[0] * segment
        for piece, within in enumerate(ndimage.find_objects(pieces), start=1):
            mask = pieces[within] == piece
            if mask.sum() * grid.voxel_ml >= SMALLEST_ML:
                yield Detection(nested(box, within), mask, 1.0, (on.call.phase,), OutlineSource.SEG)
