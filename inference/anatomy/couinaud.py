"""Divides the liver into Couinaud's eight segments."""

import numpy as np
import torch

from inference.imaging.grid import Grid, Point
from inference.imaging.resizing import resize
from inference.models.library import Model
from inference.models.loading import load_own_segmenter
from inference.models.preprocessing import liver_only
from inference.models.segmenter import most_likely

MARGIN_MM = 15.0
LEAST_SHARE = 0.1
"""Of a lesion, for a further segment to be named. Less lies within the error of the boundaries."""


def divide(values: np.ndarray, liver: np.ndarray, grid: Grid, model: Model) -> np.ndarray:
    """Each liver voxel's segment, from 1 to 8."""
    segmenter = load_own_segmenter(model)
    box = grid.box_around(liver, MARGIN_MM)
    shape = segmenter.grid_for(grid.crop(box)).shape
    coarse = torch.from_numpy(resize(values[box], shape)), torch.from_numpy(resize(liver[box], shape) > 0.5)
    logits = segmenter.logits(segmenter.inputs.scale(liver_only(*coarse))[None])[1:]
    slices, rows, columns = liver[box].shape
    between_slices = torch.nn.functional.interpolate(logits[None], (slices, *shape[1:]), mode="trilinear")[0]
    labels = most_likely(between_slices, shape[1:]) + 1
    nearest_rows, nearest_columns = (
        ((np.arange(size) + 0.5) * have / size).astype(int)
        for have, size in zip(shape[1:], (rows, columns), strict=True)
    )
    segments = np.zeros(liver.shape, np.uint8)
    segments[box] = labels[:, nearest_rows][:, :, nearest_columns] * liver[box]
    return segments


def segments_of(mask: np.ndarray, segments: np.ndarray, grid: Grid, centre_mm: Point) -> tuple[int, ...]:
    """The segment at the lesion's centre, then the others that hold a part of it, by size."""
    main = int(segments[tuple(grid.to_index(centre_mm).round().astype(int))])
    shares = np.bincount(segments[mask]) / mask.sum()
    return main, *(int(other) for other in np.argsort(-shares) if other != main and shares[other] >= LEAST_SHARE)
