"""The longest line in one slice that stays within a mask."""

import numpy as np
from scipy import ndimage

from inference.domain.lesion import Caliper
from inference.imaging.grid import Grid
from inference.imaging.masks import IN_PLANE

MOST_ENDS = 72


def longest_chord(mask: np.ndarray, grid: Grid) -> Caliper:
    """Unlike a long axis, it never crosses a hole or a bay. The mask must not be empty."""
    edge, pixel_mm = mask & ~ndimage.binary_erosion(mask, IN_PLANE), np.array(grid.spacing_mm[1:])
    chords = ((z, *_in_plane(mask[z], edge[z], pixel_mm)) for z in np.flatnonzero(mask.any((1, 2))))
    z, _, start, end = max(chords, key=lambda chord: chord[1])
    # The ends lie at the outer edges of their pixels.
    step = (end - start) / max(float(np.linalg.norm(end - start)), 1) / 2
    start_mm, end_mm = grid.point((z, *(start - step))), grid.point((z, *(end + step)))
    return Caliper(start_mm, end_mm, float(np.linalg.norm(np.subtract(end_mm, start_mm))))


def _in_plane(mask: np.ndarray, edge: np.ndarray, pixel_mm: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    ends = np.argwhere(edge)
    ends = ends[np.linspace(0, len(ends) - 1, min(len(ends), MOST_ENDS)).astype(int)]
    starts, stops = (ends[index] for index in np.triu_indices(len(ends)))
    shares = np.linspace(0, 1, int(np.abs(stops - starts).max()) + 2)[:, None, None]
    rows, columns = np.rint(starts + shares * (stops - starts)).astype(int).T
    lengths_mm = np.linalg.norm((stops - starts) * pixel_mm, axis=1) * mask[rows, columns].all(1)
    best = int(lengths_mm.argmax())
    return float(lengths_mm[best]), starts[best], stops[best]
