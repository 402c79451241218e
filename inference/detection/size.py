"""A lesion's volume, and its calipers as a radiologist would draw them on the slice where it is longest."""

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull

from inference.domain.lesion import Caliper, Size
from inference.imaging.grid import Grid
from inference.imaging.masks import NEIGHBOURS

EDGE_MIDPOINTS = np.array([(0, 0.5), (0, -0.5), (0.5, 0), (-0.5, 0)])
CHORD_POSITIONS = 41
CENTRE_SEARCH_VOXELS = 48


def measure(mask: np.ndarray, grid: Grid) -> Size:
    """The size of the lesion that a mask holds."""
    box = grid.box_around(mask)
    mask, grid = mask[box], grid.crop(box)
    pixel_mm = np.array(grid.spacing_mm[1:])
    # A lobulated lesion can cross a slice in several islands, and a caliper never spans two.
    islands, _ = ndimage.label(mask, NEIGHBOURS * np.array([False, True, False])[:, None, None])
    sections = []
    for number, (slices, _, _) in enumerate(ndimage.find_objects(islands), start=1):
        island = islands[slices.start] == number
        outline = _outline(island) * pixel_mm
        chord = _longest_chord(outline)
        sections.append(
            (round(float(np.linalg.norm(np.subtract(*chord))), 3), island.sum(), slices.start, outline, chord)
        )
    *_, z, outline, chord = max(sections, key=lambda section: section[:2])  # among equally long ones, the largest

    def caliper(ends: np.ndarray) -> Caliper:
        start, end = (grid.point((z, *point)) for point in ends / pixel_mm)
        return Caliper(start, end, float(np.linalg.norm(np.subtract(end, start))))

    return Size(
        centre_mm=grid.point(_centre(mask, grid)),
        volume_ml=np.count_nonzero(mask) * grid.voxel_ml,
        long_axis=caliper(chord),
        short_axis=caliper(_widest_across(outline, chord)),
    )


def _outline(plane: np.ndarray) -> np.ndarray:
    """The convex outline, through the middles of the outermost pixel edges."""
    rows = np.flatnonzero(plane.any(1))
    first, last = plane[rows].argmax(1), plane.shape[1] - 1 - plane[rows, ::-1].argmax(1)
    ends = np.column_stack([np.tile(rows, 2), np.concatenate([first, last])])
    points = (ends[:, None] + EDGE_MIDPOINTS).reshape(-1, 2)
    return np.asarray(points[ConvexHull(points).vertices])


def _longest_chord(outline: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(outline[:, None] - outline, axis=2)
    return outline[list(np.unravel_index(lengths.argmax(), lengths.shape))]


def _widest_across(outline: np.ndarray, chord: np.ndarray) -> np.ndarray:
    """The outline's longest chord at right angles to the given one."""
    along = (chord[1] - chord[0]) / np.linalg.norm(chord[1] - chord[0])
    basis = np.array([along, [-along[1], along[0]]])
    u, v = (outline @ basis.T).T
    positions = np.linspace(u.min(), u.max(), CHORD_POSITIONS)[1:-1, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        share = (positions - u) / (np.roll(u, -1) - u)
        crossings = np.where((share >= -1e-9) & (share <= 1 + 1e-9), v + share * (np.roll(v, -1) - v), np.nan)
    low, high = np.nanmin(crossings, axis=1), np.nanmax(crossings, axis=1)
    best = (high - low).argmax()
    return np.asarray(np.array([(positions[best, 0], low[best]), (positions[best, 0], high[best])]) @ basis)


def _centre(mask: np.ndarray, grid: Grid) -> np.ndarray:
    """The centre of mass, or the deepest voxel where a hollow or bent lesion does not contain it."""
    voxels = np.argwhere(mask)
    centre = np.asarray(voxels.mean(0))
    if mask[tuple(slice(int(np.floor(value)), int(np.ceil(value)) + 1) for value in centre)].all():
        return centre
    steps = np.array(mask.shape) // CENTRE_SEARCH_VOXELS + 1
    offset = voxels[0] % steps  # so that thinning keeps at least one voxel
    thinned = mask[tuple(slice(start, None, step) for start, step in zip(offset, steps, strict=True))]
    depth = ndimage.distance_transform_edt(np.pad(thinned, 1), steps * grid.spacing_mm)
    return np.asarray((np.array(np.unravel_index(depth.argmax(), depth.shape)) - 1) * steps + offset)
