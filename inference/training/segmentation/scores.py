"""How well one predicted mask matches its reference."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from monai.metrics import compute_average_surface_distance
from scipy import ndimage

from inference.detection.size import measure
from inference.imaging.grid import Grid
from inference.imaging.masks import NEIGHBOURS

FOUND_SHARE = 0.1


@dataclass(frozen=True)
class ReferenceLesion:
    """One reference lesion, and whether the model found it."""

    long_axis_mm: float
    found: bool


def dice(truth: np.ndarray, found: np.ndarray) -> float:
    """The Dice coefficient of two masks, or NaN where the reference is empty."""
    return 2 * float((truth & found).sum() / (truth.sum() + found.sum())) if truth.any() else math.nan


def surface_distance_mm(truth: np.ndarray, found: np.ndarray, grid: Grid) -> float:
    """The mean distance from each surface to the other. NaN where either mask is empty."""
    if not (truth.any() and found.any()):
        return math.nan
    first, second = (torch.from_numpy(mask)[None, None] for mask in (truth, found))
    return float(compute_average_surface_distance(first, second, True, symmetric=True, spacing=grid.spacing_mm))


def detections(truth: np.ndarray, found: np.ndarray, grid: Grid) -> list[ReferenceLesion]:
    """Each reference lesion, found if a tenth of it is. Parts of `truth` that lie apart or differ in number are two."""
    lesions = []
    for number, around in enumerate(ndimage.find_objects(truth), start=1):
        if around:
            parts, _ = ndimage.label(truth[around] == number, NEIGHBOURS)
            for part, box in enumerate(ndimage.find_objects(parts), start=1):
                mask = parts[box] == part
                size_mm = measure(mask, grid.crop(around).crop(box)).long_axis.length_mm
                lesions.append(ReferenceLesion(size_mm, bool(found[around][box][mask].mean() >= FOUND_SHARE)))
    return lesions


def false_lesions(truth: np.ndarray, numbers: np.ndarray) -> int:
    """The number of false positives: predicted lesions that touch no reference lesion."""
    return len(set(numbers[numbers > 0].tolist()) - set(numbers[truth].tolist()))
