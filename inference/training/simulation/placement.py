"""Draws a lesion's tissues on a grid, and pushes the liver aside for it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from inference.imaging.grid import Box, Grid
from inference.training.simulation.fields import Axes, share_nearby, step
from inference.training.simulation.kinds import Design

MOST_PUSH_MM = 10.0
PUSH_FADES_OVER = 3.0
"""In multiples of the push."""
MOST_SUBSLICES = 4
PLACES_TRIED = 2


@dataclass(frozen=True, eq=False)
class PlacedLesion:
    design: Design
    box: Box
    shares: np.ndarray
    """For each of the design's tissues, the share of each voxel in the box that it fills."""

    @property
    def cover(self) -> np.ndarray:
        return np.asarray(self.shares.sum(0))

    def painted(self, values: ArrayLike) -> np.ndarray:
        """What the lesion adds to each voxel, given a value for each tissue."""
        return np.tensordot(np.asarray(values, np.float32), self.shares, 1)


def box_at(grid: Grid, centre: np.ndarray, reach_mm: float) -> Box:
    z, y, x = (slice(int(index), int(index) + 1) for index in np.round(centre))
    return grid.widen((z, y, x), reach_mm)


def draw_centre(liver: np.ndarray, grid: Grid, radius_mm: float, rng: np.random.Generator) -> np.ndarray:
    """The roomiest of a few places, so that some lesions lie at the capsule and few are mostly cut away."""
    places = np.transpose(np.unravel_index(rng.choice(np.flatnonzero(liver), PLACES_TRIED), liver.shape))
    room = [min(liver[box_at(grid, centre, 0.7 * radius_mm)].mean(), 0.8) for centre in places]
    return np.asarray(places[np.argmax(room)] + rng.uniform(-0.49, 0.49, 3))


def edge_mm(grid: Grid) -> float:
    """The width over which a scan with these pixels shows a sharp edge."""
    return 1.2 + 1.1 * max(grid.spacing_mm[1:])


def place(design: Design, centre: np.ndarray, grid: Grid, liver: np.ndarray) -> PlacedLesion:
    """`centre` is an index. The lesion ends at the liver's capsule."""
    outline = design.outline
    box = box_at(grid, centre, outline.reach_mm + max(grid.spacing_mm[1:]))
    z, y, x = _offsets_mm(box, centre, grid)
    thickness_mm = grid.spacing_mm[0]
    subslices = min(int(np.ceil(thickness_mm / max(1.3, outline.diameter_mm / 16))), MOST_SUBSLICES)
    within_slice = ((np.arange(subslices, dtype=np.float32) + 0.5) / subslices - 0.5) * float(thickness_mm)
    axes = ((z[:, None] + within_slice).ravel(), y, x)
    blur_mm = edge_mm(grid)

    depth_mm = outline.depth_mm(axes)
    left = step(depth_mm, np.hypot(outline.margin_mm, blur_mm))
    shares = []
    for _, region in reversed(design.layers):
        shares.append(left * region.share(axes, depth_mm, blur_mm))
        left = left - shares[-1]
    stack = np.stack([left, *reversed(shares)]).reshape(-1, len(z), subslices, len(y), len(x))
    inside = share_nearby(liver[box], (1, 3, 3))
    return PlacedLesion(design, box, stack.mean(2) * inside)


def push_aside(design: Design, centre: np.ndarray, grid: Grid, labels: np.ndarray, *images: np.ndarray) -> None:
    """Mass effect, in place and within each slice: vessels bend around the lesion and the capsule bulges over it."""
    radius_mm = design.outline.diameter_mm / 2
    push_mm = float(min(design.push * radius_mm, MOST_PUSH_MM))
    if push_mm < grid.spacing_mm[1]:
        return
    reach_mm = radius_mm + PUSH_FADES_OVER * push_mm
    box = box_at(grid, centre, reach_mm)
    z, y, x = _offsets_mm(box, centre, grid)
    distance_mm = np.sqrt(z[:, None, None] ** 2 + y[:, None] ** 2 + x**2)
    fading = np.clip((float(reach_mm) - distance_mm) / (PUSH_FADES_OVER * push_mm), 0, 1)
    # The body wall gives way less than the liver does.
    window = int(3 * push_mm / grid.spacing_mm[1]) | 1
    yielding = share_nearby(labels[box] > 0, (1, window, window))
    pull = push_mm / np.maximum(distance_mm, float(radius_mm)) * fading * np.minimum(2 * yielding, 1)
    rows = np.arange(len(y), dtype=np.float32)[:, None] - pull * (y[:, None] / float(grid.spacing_mm[1]))
    columns = np.arange(len(x), dtype=np.float32) - pull * (x / float(grid.spacing_mm[2]))
    # The nearest voxel, as interpolation would smooth the noise in a halo around every lesion.
    row, column = (rows + 0.5).astype(int), (columns + 0.5).astype(int)
    source = (np.arange(len(z))[:, None, None] * len(y) + row) * len(x) + column
    for array in (labels, *images):
        array[box] = array[box].take(source)


def _offsets_mm(box: Box, centre: np.ndarray, grid: Grid) -> Axes:
    z, y, x = (
        ((np.arange(side.start, side.stop) - middle) * spacing).astype(np.float32)
        for side, middle, spacing in zip(box, centre, grid.spacing_mm, strict=True)
    )
    return z, y, x
