"""Outlines a lesion that a reader has marked with a click or a diameter, by its contrast with the liver around it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from inference.detection.size import measure
from inference.domain.aligned import AlignedStudy, AlignedVolume
from inference.domain.detection import Detection
from inference.domain.lesion import OutlineSource
from inference.domain.study import Modality
from inference.imaging.grid import Box, Grid, Point, nested
from inference.imaging.statistics import median, smoothed, spread

CLICK_REACH_MM = 45.0
"""A larger lesion needs its diameter drawn."""
CLICK_CORE_MM = 2.5
CLICK_BALL_MM = 10.0
"""Marks the place of a lesion whose size nobody knows."""
DIAMETER_REACH, DIAMETER_CORE, DIAMETER_SMOOTHING = 0.6, 0.3, 0.06
"""As shares of the diameter."""
SURROUNDINGS_MM = 12.0
SMOOTHING_MM = (1.5, 4.0)
"""The least and the most."""
LEAST_CONTRAST_IN_NOISE = 2.0
LEAST_CONTRAST_HU, LEAST_CONTRAST_SHARE = 10.0, 0.1
"""What a reader sees on CT, and on MR as a share of the liver's signal."""
THINNEST_MM = 2.0
"""The radius of the vessels and bridges of noise that are cut off."""
MOST_ELONGATION = 2.5
"""Of its longest to its middle principal axis. What is longer is a vessel or a duct."""
LEAST_SOLIDITY = 0.7
"""Its volume against that of the ellipsoid with the same axes. What branches or runs along the capsule has less."""
DIAMETER_ERROR, DIAMETER_ERROR_MM = 0.25, 3.0
FEWEST_VOXELS = 8


@dataclass(frozen=True)
class Mark:
    """A reader's mark in a lesion."""

    centre_mm: Point
    diameter_mm: float | None = None
    volume: str | None = None
    """The key of the volume that the reader was looking at."""

    @property
    def reach_mm(self) -> float:
        return DIAMETER_REACH * self.diameter_mm if self.diameter_mm else CLICK_REACH_MM


def grow(mark: Mark, aligned: AlignedStudy, liver: np.ndarray, taken: np.ndarray) -> Detection | None:
    """The lesion's outline, or a ball where no phase shows one. None for a mark that lies beyond the images.

    `taken` are the other lesions. Unless the mark lies in one of them, the outline keeps out of them.
    """
    index = np.rint(aligned.grid.to_index(mark.centre_mm)).astype(int)
    if not ((index >= 0) & (index < aligned.grid.shape)).all():
        return None
    z, y, x = (slice(at, at + 1) for at in index.tolist())
    box = aligned.grid.widen((z, y, x), mark.reach_mm + SURROUNDINGS_MM)
    grid = aligned.grid.crop(box)
    distance_mm = _distances_mm(grid, mark.centre_mm)
    is_within_another = bool(taken[z, y, x].item())
    free = taken[box] if is_within_another else ~taken[box]
    # A drawn diameter may reach beyond what the node took for liver.
    tissue = free & (liver[box] | (distance_mm <= (mark.diameter_mm or 0) / 2))
    volumes = _in_turn(aligned, mark.volume)
    for volume in volumes:
        mask = _outline(mark, volume.values[box], tissue, distance_mm, grid, aligned.modality)
        if mask is not None:
            return _cropped(mask, box, grid, volume, OutlineSource.GROWN)
    ball = free & (distance_mm <= max((mark.diameter_mm or CLICK_BALL_MM) / 2, distance_mm[free].min()))
    return _cropped(ball, box, grid, volumes[0], OutlineSource.BALL)


def _in_turn(aligned: AlignedStudy, key: str | None) -> Sequence[AlignedVolume]:
    """The volume that the reader saw it in, then the reference, then the others."""

    def order(volume: AlignedVolume) -> tuple[bool, bool]:
        return not (key and volume.call.volume.has_key(key)), volume is not aligned.reference

    return sorted((volume for volume in aligned.volumes if volume.fits), key=order)


def _distances_mm(grid: Grid, point_mm: Point) -> np.ndarray:
    offsets = [np.arange(size) - at for size, at in zip(grid.shape, grid.to_index(point_mm), strict=True)]
    z, y, x = np.ix_(
        *(np.float32(step) * each.astype(np.float32) for step, each in zip(grid.spacing_mm, offsets, strict=True))
    )
    return np.asarray(np.sqrt(z**2 + y**2 + x**2))


def _outline(
    mark: Mark, values: np.ndarray, tissue: np.ndarray, distance_mm: np.ndarray, grid: Grid, modality: Modality
) -> np.ndarray | None:
    """What is nearer to the mark's value than to the liver's, if that is a closed, compact shape of the marked size."""
    spacing_mm = np.array(grid.spacing_mm)
    sigma_mm = np.clip(DIAMETER_SMOOTHING * (mark.diameter_mm or 0), *SMOOTHING_MM)
    smooth = smoothed(values, tissue, sigma_mm / spacing_mm)
    core_mm = max(DIAMETER_CORE * (mark.diameter_mm or 0), CLICK_CORE_MM, distance_mm.min())
    core = tissue & (distance_mm <= core_mm)
    around = smooth[distance_mm > (mark.reach_mm if mark.diameter_mm else CLICK_REACH_MM / 2)]
    level = median(around)
    contrast = median(smooth[core]) - level
    visible = LEAST_CONTRAST_HU if modality is Modality.CT else LEAST_CONTRAST_SHARE * abs(level)
    if not abs(contrast) >= max(visible, LEAST_CONTRAST_IN_NOISE * spread(around)):
        return None
    alike = ((smooth - level) / contrast >= 0.5) & (distance_mm <= mark.reach_mm)
    alike = ndimage.binary_fill_holes(alike, ndimage.generate_binary_structure(2, 1)[None]) & tissue
    thinnest = _disc(max(THINNEST_MM, (mark.diameter_mm or 0) / 8), spacing_mm)
    parts, _ = ndimage.label(ndimage.binary_opening(alike, thinnest))
    if not (counts := np.bincount(parts[core], minlength=2)[1:]).any():
        return None
    mask = np.asarray(parts == 1 + counts.argmax())
    if mask.sum() < FEWEST_VOXELS or not _is_compact(mask, grid):
        return None
    if mark.diameter_mm is None:
        return mask if distance_mm[mask].max() < CLICK_REACH_MM - spacing_mm.max() else None
    error_mm = abs(measure(mask, grid).long_axis.length_mm - mark.diameter_mm)
    return mask if error_mm <= max(DIAMETER_ERROR * mark.diameter_mm, DIAMETER_ERROR_MM) else None


def _disc(radius_mm: float, spacing_mm: np.ndarray) -> np.ndarray:
    """Within one slice. Its radius is limited, since the opening's time grows with its area."""
    rows, columns = np.clip(np.round(radius_mm / spacing_mm[1:]), 1, 5).astype(int)
    y, x = np.ogrid[-rows : rows + 1, -columns : columns + 1]
    return np.asarray((y / rows) ** 2 + (x / columns) ** 2 <= 1)[None]


def _is_compact(mask: np.ndarray, grid: Grid) -> bool:
    spacing_mm = np.array(grid.spacing_mm)
    covariance = np.cov((np.argwhere(mask) * spacing_mm).T) + np.diag(spacing_mm**2 / 12)
    radii_mm = np.sqrt(5 * np.linalg.eigvalsh(covariance))
    solidity = mask.sum() * spacing_mm.prod() / (4 / 3 * np.pi * radii_mm.prod())
    return bool(radii_mm[2] <= MOST_ELONGATION * radii_mm[1] and solidity >= LEAST_SOLIDITY)


def _cropped(mask: np.ndarray, box: Box, grid: Grid, shown: AlignedVolume, source: OutlineSource) -> Detection:
    within = grid.box_around(mask)
    return Detection(nested(box, within), mask[within], 1.0, (shown.call.phase,), source)
