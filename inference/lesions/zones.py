"""The zones in and around one lesion, on a small grid of their own."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from inference.domain.anatomy import Anatomy
from inference.domain.lesion import Lesion
from inference.domain.structures import Structure
from inference.imaging.grid import Box, Grid, nested
from inference.imaging.masks import widened

# Nearby liver starts beyond the capsule, the corona and the error of a mask, and ends before perfusion and coil
# sensitivity differ. A large mass disturbs the liver further out, so both limits grow with it.
NEARBY_LIVER_MM = (4.0, 16.0)
LARGE_MASS_MM = (40.0, 100.0)
WIDEST_LIVER_MM = 45.0
LEAST_LIVER_ML = 1.0
# What slips in here after registration is rib, fat, lung or kidney.
LIVER_EDGE_MM = 2.5
SECTORS = 12


@dataclass(frozen=True, eq=False)
class LesionZones:
    """Masks of a lesion's layers and of the nearby liver, in which its features are measured."""

    box: Box
    pooling: tuple[int, int, int]
    """How many voxels of the study make one of this grid, along each axis."""
    spacing_mm: np.ndarray
    mask: np.ndarray
    tissue: np.ndarray
    """The lesion and the liver, without other lesions and labelled vessels."""
    safe: np.ndarray
    """Tissue that is clear of the liver's surface."""
    depth_mm: np.ndarray
    """Distance to the lesion's surface: positive inside, negative outside."""
    liver: np.ndarray
    long_axis_mm: float
    other_lesions: np.ndarray

    def cut(self, values: np.ndarray) -> np.ndarray:
        return _pool(values[self.box], self.pooling)

    def grid_within(self, study: Grid) -> Grid:
        """The grid of these masks, from the aligned study's."""
        cropped = study.crop(self.box)
        origin_mm = cropped.point((np.array(self.pooling) - 1) / 2)
        return Grid(self.mask.shape, tuple(self.spacing_mm.tolist()), origin_mm, cropped.axes)

    @cached_property
    def voxel_ml(self) -> float:
        return float(self.spacing_mm.prod()) / 1000

    @cached_property
    def radius_mm(self) -> float:
        """Of the largest ball that fits inside."""
        return float(self.depth_mm.max())

    @cached_property
    def interior(self) -> np.ndarray:
        """Without the outermost voxels, which are partly liver."""
        inside = self.depth_mm >= min(1.5, 0.3 * self.radius_mm)
        safe = inside & self.safe
        return safe if safe.sum() >= 0.3 * inside.sum() else inside

    @cached_property
    def rim_mm(self) -> float:
        """How deep a rim reaches. Anything thicker is the body of the mass."""
        return min(0.5 * self.radius_mm, max(8.0, 0.25 * self.radius_mm))

    @cached_property
    def core(self) -> np.ndarray:
        """Inside any rim, and clear of partial volume and of small errors of mask and registration."""
        return np.asarray(self.depth_mm >= self.rim_mm)

    @cached_property
    def centre(self) -> np.ndarray:
        return np.asarray(self.depth_mm >= 0.6 * self.radius_mm)

    @cached_property
    def body(self) -> np.ndarray:
        """Deeper than even a thick and ragged rim reaches."""
        return np.asarray(self.depth_mm >= 1.35 * self.rim_mm)

    @cached_property
    def periphery(self) -> np.ndarray:
        return np.asarray((self.depth_mm >= 0.1 * self.rim_mm) & (self.depth_mm < 0.7 * self.rim_mm))

    @cached_property
    def middle_slices(self) -> np.ndarray:
        """Which slices cut the lesion through its middle, where its edge is not blurred by the slice's thickness."""
        areas = self.mask.sum((1, 2))
        return np.asarray(areas >= 0.65 * areas.max())

    @cached_property
    def middle(self) -> np.ndarray:
        """The lesion within its middle slices."""
        return np.asarray(self.mask & self.middle_slices[:, None, None])

    @cached_property
    def sector(self) -> np.ndarray:
        """Numbers the 30° wedges of the middle slices, anew for about every 15 mm of them, and is -1 elsewhere."""
        sector = np.full(self.mask.shape, -1, np.int16)
        rows, columns = np.ogrid[: self.mask.shape[1], : self.mask.shape[2]]
        slices = np.flatnonzero(self.middle_slices)
        for level, together in enumerate(np.array_split(slices, max(1, int(len(slices) * self.spacing_mm[0] / 15)))):
            if len(together):
                row, column = ndimage.center_of_mass(self.mask[together].sum(0))
                turn = np.arctan2(rows - row, columns - column) / (2 * np.pi) + 0.5
                sector[together] = level * SECTORS + (turn * SECTORS).astype(int) % SECTORS
        return sector


def find_zones(lesion: Lesion, anatomy: Anatomy) -> LesionZones:
    """A lesion's zones. Where tumour fills the neighbourhood, liver is sought further out, and may not be found."""
    tight = _tight_box(lesion, anatomy)
    gap_mm, reach_mm = np.multiply(NEARBY_LIVER_MM, np.interp(lesion.size.long_axis.length_mm, LARGE_MASS_MM, (1, 2)))
    zones = _zones(lesion, anatomy, tight, gap_mm, reach_mm)
    if zones.liver.sum() * zones.voxel_ml < LEAST_LIVER_ML:
        return _zones(lesion, anatomy, tight, gap_mm, WIDEST_LIVER_MM)
    return zones


def _tight_box(lesion: Lesion, anatomy: Anatomy) -> Box:
    """Grows from the lesion's centre, so that a small lesion costs little in a large study."""
    grid = anatomy.grid
    z, y, x = np.round(grid.to_index(lesion.size.centre_mm)).astype(int)
    box = grid.widen((slice(z, z + 1), slice(y, y + 1), slice(x, x + 1)), lesion.size.long_axis.length_mm / 2)
    while True:
        found = nested(box, grid.crop(box).box_around(anatomy.lesions[box] == lesion.number))
        needed = grid.widen(found, 0.1)
        if all(a.start <= b.start and b.stop <= a.stop for a, b in zip(box, needed, strict=True)):
            return found
        box = grid.widen(found, max(10.0, lesion.size.long_axis.length_mm / 2))


def _zones(lesion: Lesion, anatomy: Anatomy, tight: Box, gap_mm: float, reach_mm: float) -> LesionZones:
    box = anatomy.grid.widen(tight, reach_mm)
    long_axis_mm = lesion.size.long_axis.length_mm
    # Finer voxels would only add noise and time: 0.6 mm for a lesion of 1 cm, 2 mm for one of 10 cm.
    wanted_mm = np.sqrt(long_axis_mm) / 5
    z, y, x = (max(1, round(wanted_mm / spacing)) for spacing in anatomy.grid.spacing_mm)
    spacing_mm = np.multiply(anatomy.grid.spacing_mm, (z, y, x))

    numbers, liver = anatomy.lesions[box], anatomy.structures[box] == Structure.LIVER
    filled = _pool(numbers == lesion.number, (z, y, x))
    mask = filled >= min(0.5, filled.max())
    tissue = mask | (_pool(liver & ((numbers == 0) | (numbers == lesion.number)), (z, y, x)) > 0.5)
    safe = ~widened(~tissue, np.round(LIVER_EDGE_MM / spacing_mm).astype(int))
    depth_mm = -_distance_to_surface(~mask, spacing_mm)
    (inner,) = ndimage.find_objects(widened(mask, 1).view(np.uint8))
    depth_mm[inner] += _distance_to_surface(mask[inner], spacing_mm)
    nearby = safe & (depth_mm <= -gap_mm) & (depth_mm >= -reach_mm)
    others = (_pool(numbers > 0, (z, y, x)) >= 0.5) & ~mask
    return LesionZones(box, (z, y, x), spacing_mm, mask, tissue, safe, depth_mm, nearby, long_axis_mm, others)


def _distance_to_surface(mask: np.ndarray, spacing_mm: np.ndarray) -> np.ndarray:
    """To the nearest face of a voxel outside the mask. Its centre would be too far by half a slice."""
    nearest = ndimage.distance_transform_edt(mask, spacing_mm, return_distances=False, return_indices=True)
    squared = np.zeros(mask.shape, np.float32)
    indices: tuple[np.ndarray, ...] = np.indices(mask.shape, np.int32, sparse=True)
    for there, here, spacing in zip(nearest, indices, spacing_mm, strict=True):
        squared += (np.maximum(np.abs(there - here).astype(np.float32) - 0.5, 0) * float(spacing)) ** 2
    return np.sqrt(squared)


def _pool(values: np.ndarray, pooling: tuple[int, int, int]) -> np.ndarray:
    """The mean of each block of voxels. The last block along an axis may be smaller."""
    for axis, step in enumerate(pooling):
        if step > 1:
            moved = np.moveaxis(values, axis, 0)
            total = moved[::step].astype(np.float32)
            counts = np.ones(len(total), np.float32)
            for offset in range(1, step):
                part = moved[offset::step]
                total[: len(part)] += part
                counts[: len(part)] += 1
            values = np.moveaxis(total / counts[:, None, None], 0, axis)
    return np.ascontiguousarray(values, np.float32)
