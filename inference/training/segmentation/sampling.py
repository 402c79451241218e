"""What each network is shown: which scan, where in it, and in which contrast."""

from collections.abc import Sequence

import numpy as np
import torch

from inference.segmentation.preprocessing import Preprocessing
from inference.structures import Structure
from inference.training.segmentation import contrast
from inference.training.segmentation.patches import Shape, cut, soften
from inference.training.segmentation.scans import Scan
from inference.training.segmentation.trainer import Patch


def ct_organ_patch(scans: Sequence[Scan], shape: Shape, inputs: Preprocessing, rng: np.random.Generator) -> Patch:
    scan = scans[rng.integers(len(scans))]
    image, labels = cut(scan, _anywhere(scan, rng), shape, inputs.spacing_mm, rng)
    labelled = scan.labelled
    if rng.random() < 0.45:
        image = contrast.other_ct_phase(image, labels, scan, rng)
        labelled -= {Structure.LESION}  # it may no longer show
    if rng.random() < 0.3:
        image = image + soften((labels == Structure.LESION).float()) * rng.uniform(-20, 70)
        labelled -= {Structure.LESION}
    return Patch(inputs.scale(contrast.vary_ct(image, labels, rng))[None], labels, counts_as(labelled, len(Structure)))


def mr_organ_patch(scans: Sequence[Scan], shape: Shape, inputs: Preprocessing, rng: np.random.Generator) -> Patch:
    scan = _by_modality(scans, 0.62, rng)
    image, labels = cut(scan, _anywhere(scan, rng), shape, inputs.spacing_mm, rng)
    if scan.modality == "CT":
        image = contrast.ct_as_mr(image, labels, scan, rng)
    else:
        image = image / scan.bright_value
        if rng.random() < 0.4:
            image = contrast.other_mr_sequence(image, labels, rng)
    labelled = scan.labelled - {Structure.LESION}
    return Patch(inputs.scale(contrast.vary_mr(image, rng))[None], labels, counts_as(labelled, len(Structure)))


def counts_as(labelled: frozenset[int], classes: int) -> list[int]:
    """An unmarked lesion lies within the liver's mask; any other unmarked structure in the background."""
    return [
        label if label in labelled else Structure.LIVER if label == Structure.LESION else Structure.BACKGROUND
        for label in range(classes)
    ]


def _by_modality(scans: Sequence[Scan], mr_share: float, rng: np.random.Generator) -> Scan:
    wanted = "MR" if rng.random() < mr_share else "CT"
    pool = [scan for scan in scans if scan.modality == wanted] or scans
    return pool[rng.integers(len(pool))]


def _anywhere(scan: Scan, rng: np.random.Generator) -> np.ndarray:
    """Mostly near a labelled structure, the liver above all; sometimes anywhere in the scan."""
    draw = rng.random()
    if draw < 0.22:
        return np.array(scan.image.shape) * rng.uniform([0, 0.25, 0.2], [1, 0.75, 0.8])
    label = Structure.LIVER if draw < 0.6 else rng.choice(list(scan.points))
    return rng.choice(scan.points[label]) + rng.normal(0, 20, 3) / scan.spacing_mm
