"""Divides the liver into Couinaud's eight segments."""

import numpy as np
import torch
from scipy import ndimage

from inference.domain.study import Modality
from inference.imaging.grid import Grid, Point
from inference.imaging.resampling import resample_labels
from inference.imaging.resizing import resize
from inference.imaging.statistics import smoothed
from inference.models.library import Model
from inference.models.loading import load_segmenter
from inference.models.preprocessing import liver_only
from inference.models.segmenter import most_likely

MARGIN_MM = 15.0
SHADING_MM = 20.0
VEIN_HU = 35.0
"""How far the brightest fiftieth of a liver stands out in a portal CT, at the network's spacing."""
LEAST_SHARE = 0.1
"""Of a lesion, for a further segment to be named. Less lies within the error of the boundaries."""


def divide(values: np.ndarray, liver: np.ndarray, grid: Grid, modality: Modality, model: Model) -> np.ndarray:
    """Each liver voxel's segment, from 1 to 8."""
    segmenter = load_segmenter(model)
    box = grid.box_around(liver, MARGIN_MM)
    shape = segmenter.grid_for(grid.crop(box)).shape
    image, inside = resize(values[box], shape), resize(liver[box], shape) > 0.5
    if modality is Modality.MR:
        image = _as_portal_ct(image, inside, segmenter.inputs.spacing_mm)
    coarse = torch.from_numpy(image), torch.from_numpy(inside)
    logits = segmenter.logits(segmenter.inputs.scale(liver_only(*coarse))[None])[1:]
    slices = len(liver[box])
    between_slices = torch.nn.functional.interpolate(logits[None], (slices, *logits.shape[2:]), mode="trilinear")[0]
    labels = most_likely(between_slices, shape[1:]) + 1
    segments = resample_labels(labels, grid.crop(box).with_shape(labels.shape), grid)
    segments *= liver
    return segments


def _as_portal_ct(image: np.ndarray, liver: np.ndarray, spacing_mm: tuple[float, float, float]) -> np.ndarray:
    """The veins of an MR volume as bright lines in an even liver, whether the sequence shows them bright or dark."""
    level = smoothed(image, liver, SHADING_MM / np.array(spacing_mm))
    contrast = np.nan_to_num(image / np.maximum(level, 1e-6) - 1)
    inner = ndimage.binary_erosion(liver)
    # Veins are few, so they make a long tail on their own side.
    low, middle, high = np.quantile(contrast[inner if inner.any() else liver], (0.02, 0.5, 0.98))
    tail = high - middle if high - middle > middle - low else low - middle
    return np.asarray((contrast - middle) * inner * (VEIN_HU / (tail or 1)), np.float32)


def segments_of(mask: np.ndarray, segments: np.ndarray, grid: Grid, centre_mm: Point) -> tuple[int, ...]:
    """The segment at the lesion's centre, then the others that hold a part of it, by size."""
    main = int(segments[tuple(grid.to_index(centre_mm).round().astype(int))])
    shares = np.bincount(segments[mask]) / mask.sum()
    return main, *(int(other) for other in np.argsort(-shares) if other != main and shares[other] >= LEAST_SHARE)
