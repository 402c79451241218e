"""Lays a stack of images on a regular grid, by their positions alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from dicom_node.reading.files import UnusableError
from dicom_node.reading.images import SourceImage
from inference.imaging.grid import Grid

MAX_VOXELS = 2**29  # 2048 slices of 512 x 512, which take 1 GiB
SAME_PLACE_MM = 0.05
ON_SLICE = 0.1  # of a step
ROUNDING_MM = 0.1  # some scanners round positions to this
MAX_BRIDGED_MM = 10.0  # a longer gap could hide a whole lesion of reportable size, so it ends the volume
MAX_SHEAR_DEGREES = 45.0


@dataclass(frozen=True)
class Turn:
    """The transposition and flips that make an image's rows and columns run towards the patient's left and back.

    In coronal and sagittal images, the first axis runs towards the head.
    """

    transposed: bool
    flipped: tuple[int, ...]

    @classmethod
    def of(cls, orientation: Sequence[float]) -> "Turn":
        axes = _image_axes(orientation)
        main = np.abs(axes).argmax(1)
        transposed = bool(main[0] < main[1])
        signs = axes[(0, 1), main][:: -1 if transposed else 1]
        return cls(transposed, tuple(axis for axis in (-2, -1) if signs[axis] < 0))

    def apply(self, pixels: np.ndarray) -> np.ndarray:
        return np.flip(pixels.swapaxes(-2, -1) if self.transposed else pixels, self.flipped)

    def undo(self, pixels: np.ndarray) -> np.ndarray:
        pixels = np.flip(pixels, self.flipped)
        return pixels.swapaxes(-2, -1) if self.transposed else pixels


@dataclass(frozen=True, eq=False)
class Layout:
    """Where the images of a stack lie on the grid of their volume."""

    images: tuple[SourceImage, ...]
    grid: Grid
    turn: Turn
    indices: np.ndarray
    """Where each image lies along the grid's first axis."""
    flaws: tuple[str, ...]


def heights_mm(images: Sequence[SourceImage]) -> np.ndarray:
    """Positions along the first image's normal, which points to the head if the image is axial."""
    normal = np.cross(*_image_axes(images[0].orientation))
    normal *= np.sign(normal[np.abs(normal).argmax()]) / np.linalg.norm(normal)
    return np.array([image.position_mm for image in images]) @ normal


def is_lattice(heights: np.ndarray) -> bool:
    """Whether rising heights are evenly spaced, but for missing ones."""
    indices = _indices(heights)
    return bool((indices == indices.round()).all())


def blocks(images: Sequence[SourceImage]) -> list[list[SourceImage]]:
    """Sorts a stack by height, and cuts it at long gaps and where the field of view moves sideways."""
    ordered = [images[index] for index in np.argsort(heights_mm(images))]
    if len(ordered) < 3:
        return [ordered]
    steps = np.diff(heights_mm(ordered))
    usual_mm = np.quantile(steps, 0.5, method="lower")
    moves = np.diff([image.position_mm for image in ordered], axis=0)
    sideways = np.linalg.norm(moves - steps[:, None] * np.median(moves / steps[:, None], axis=0), axis=1)
    is_gap = steps - usual_mm > max(MAX_BRIDGED_MM, usual_mm) + ON_SLICE * usual_mm
    cuts = np.flatnonzero(is_gap | (sideways > min(ordered[0].spacing_mm) / 2)) + 1
    return [ordered[start:stop] for start, stop in pairwise([0, *cuts, len(ordered)])]


def lay_out(images: Sequence[SourceImage]) -> Layout:
    """Fits a regular grid to images that are sorted by height, with no two at the same height."""
    if len(images) < 2:
        raise UnusableError("a single slice")
    heights = heights_mm(images)
    indices = _indices(heights)
    positions = np.array([image.position_mm for image in images])
    step = (positions[-1] - positions[0]) / indices[-1]
    step_mm = float(np.linalg.norm(step))
    along = (heights - heights[0]) / (heights[-1] - heights[0])
    astray_mm = np.linalg.norm(positions - positions[0] - along[:, None] * step * indices[-1], axis=1).max()
    upright = np.ptp(heights) / indices[-1] >= step_mm * math.cos(math.radians(MAX_SHEAR_DEGREES))
    if astray_mm > min(images[0].spacing_mm) or not upright:
        raise UnusableError("the slices do not lie above one another")

    turn = Turn.of(images[0].orientation)
    order = slice(None, None, -1 if turn.transposed else 1)
    rows, columns = list(images[0].shape)[order]
    row_mm, column_mm = images[0].spacing_mm[order]
    axes, origin = _image_axes(images[0].orientation)[order], positions[0]
    for axis in turn.flipped:
        origin = origin + axes[axis] * ((rows - 1) * row_mm, (columns - 1) * column_mm)[axis]
        axes[axis] *= -1
    shape = (round(indices[-1]) + 1, rows, columns)
    if math.prod(shape) > MAX_VOXELS:
        raise UnusableError(f"{' x '.join(map(str, shape))} voxels, over the limit of {MAX_VOXELS:,}")
    z, y, x = (tuple(axis) for axis in (np.array([step / step_mm, *axes]) + 0.0).tolist())
    grid = Grid(shape, (step_mm, row_mm, column_mm), tuple(origin.tolist()), (z, y, x))
    return Layout(tuple(images), grid, turn, indices, _flaws(heights, indices))


def _image_axes(orientation: Sequence[float]) -> np.ndarray:
    """Unit vectors down the columns and along the rows: the array's order, which is not DICOM's."""
    axes = np.reshape(orientation, (2, 3))[::-1]
    return axes / np.linalg.norm(axes, axis=1, keepdims=True)


def _indices(heights: np.ndarray) -> np.ndarray:
    """Each height's slice index on a regular grid.

    The indices are whole numbers if the steps are even but for missing slices. Otherwise they are fractions, on a grid
    as fine as the finer of the usual steps.
    """
    steps = np.diff(heights)
    fine_mm = np.quantile(steps, 0.2, method="nearest")
    alike = steps[np.abs(steps / fine_mm - 1) < 0.25]
    whole = np.append(0, np.cumsum(np.maximum(np.round(steps / alike.mean()), 1)))
    along = (heights - heights[0]) / np.ptp(heights)
    if np.abs(along * whole[-1] - whole).max() <= np.clip(ROUNDING_MM / fine_mm, ON_SLICE, 0.25):
        return whole
    return np.asarray(along * math.ceil(np.ptp(heights) / fine_mm - ON_SLICE))


def _flaws(heights: np.ndarray, indices: np.ndarray) -> tuple[str, ...]:
    steps = np.diff(heights)
    if (indices != indices.round()).any():
        return (f"The slices are {steps.min():.3g} to {steps.max():.3g} mm apart, and were resampled to even steps.",)
    if missing := round(indices[-1]) + 1 - len(indices):
        what = "1 slice is missing and was" if missing == 1 else f"{missing} slices are missing and were"
        return (f"{what} interpolated; the longest step is {steps.max():.3g} mm instead of {steps.min():.3g} mm.",)
    return ()
