"""Registers one volume to another: rigidly, then deformably from coarse to fine."""

from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np
import SimpleITK as sitk

from inference.domain.organs import LEAST_LIVER_ML, Organs
from inference.domain.structures import Structure
from inference.imaging.grid import Grid
from inference.imaging.masks import widened
from inference.registration.blocks import Blocks, GridImage, Mapping
from inference.registration.motion import Deformation, Rigid

# These are measured in every phase. The ribs, spine and gut move differently, so they are left out.
FOLLOWED = (Structure.LIVER, Structure.SPLEEN, Structure.AORTA, Structure.VENA_CAVA, Structure.PORTAL_VEIN)
MARGIN_MM = 40.0
THINNEST_LIVER_MM = 30.0  # one coarse block
AGREEING_OUTLINES = 0.8
BREATHS_MM = (0.0, -12.0, 12.0, -24.0, 24.0, -36.0, 36.0)

PROBE_MM = 6.0
CHANCE_LIKENESS = 0.02  # keeps the fit of pure noise near 0
FEWEST_BLOCKS = 50  # about 50 mL of liver
LOWEST_FIT = 0.2  # between what pairs of two patients reach and what the poorest true pairs do
VOLUME_CHANGE_LIMITS = (0.5, 2.0)


class Level(NamedTuple):
    """One level of the pyramid: its voxel size, the voxels between block centres, and the number of steps."""

    spacing_mm: float
    stride: int
    steps: int


COARSE, MEDIUM, FINE = Level(6.0, 2, 5), Level(4.0, 3, 4), Level(2.0, 5, 3)


@dataclass(frozen=True, eq=False)
class Registration:
    """The transform between two volumes, and whether it can be trusted."""

    transform: sitk.Transform
    """Takes points of the fixed volume to points of the moving one."""
    fit: float
    """The share of the livers' likeness that a shift of 6 mm would destroy. It is near 0 for a wrong match."""
    fits: bool


def register(fixed: Organs, moving: Organs) -> Registration:
    """Registers the moving volume to the fixed one, which must show a liver.

    If the moving volume shows one too, they need not share a frame of reference.
    """
    if (fixed.labels == Structure.LIVER).any((1, 2)).sum() * fixed.grid.spacing_mm[0] < THINNEST_LIVER_MM:
        return Registration(sitk.Transform(), 0.0, False)
    if np.count_nonzero(moving.labels == Structure.LIVER) * moving.grid.voxel_ml < LEAST_LIVER_ML:
        return _attempt(fixed, moving, None)
    outlined = _attempt(fixed, moving, _joining_livers(fixed, moving))
    if outlined.fits and _share_in_liver(fixed, moving, outlined.transform) >= AGREEING_OUTLINES:
        return outlined
    # The outline itself may have been wrong, as on a sequence that the network does not know.
    return max(outlined, _attempt(fixed, moving, None), key=lambda found: (found.fits, found.fit))


def _attempt(fixed: Organs, moving: Organs, start: Rigid | None) -> Registration:
    """One registration from coarse to fine. Without a `start`, the moving volume's liver mask is not used."""
    region = _region(fixed)
    reach = replace(region.grid, origin_mm=tuple(region.grid.origin_mm + (start.shift_mm if start else np.zeros(3))))
    (fixed_image, fixed_liver), (moving_image, moving_liver) = _images(fixed, region.grid), _images(moving, reach)

    coarse = [Blocks(fixed_image, moving_image, region, COARSE.spacing_mm, COARSE.stride)]
    if start:  # The liver masks guide the coarse levels; the fine levels use the images alone.
        coarse.append(Blocks(fixed_liver, moving_liver, region, COARSE.spacing_mm, COARSE.stride))
    rigid = start or _likeliest_breath(coarse[0])
    for _ in range(COARSE.steps):
        rigid = rigid.improved(reduce(add, (blocks.pull(rigid) for blocks in coarse)))

    medium, fine = (Blocks(fixed_image, moving_image, region, at.spacing_mm, at.stride) for at in (MEDIUM, FINE))
    motion = Deformation.at_rest(rigid, region.grid)
    for level, compared in ((COARSE, coarse), (MEDIUM, [medium]), (FINE, [fine])):
        for _ in range(level.steps):
            motion = motion.improved(reduce(add, (blocks.pull(motion) for blocks in compared)))

    in_liver = fixed_liver.at(fine.centres_mm, nearest=True) > 0
    fit, growth = _fit(fine, in_liver, motion), motion.volume_change(fine.centres_mm[in_liver])
    plausible = bool(((growth > VOLUME_CHANGE_LIMITS[0]) & (growth < VOLUME_CHANGE_LIMITS[1])).all())
    return Registration(motion.transform(fixed.grid), fit, plausible and fit >= LOWEST_FIT)


def _fit(blocks: Blocks, in_liver: np.ndarray, mapping: Mapping) -> float:
    """How much worse the livers match after a small shift, from 0 to 1.

    Overlap would prove nothing, since any two livers can be made to overlap. Only a true match of edges and vessels is
    sensitive to a shift.
    """
    likeness = blocks.likeness(mapping, PROBE_MM * np.vstack([np.zeros(3), np.eye(3), -np.eye(3)]))
    likeness = likeness[:, in_liver & likeness.all(0)] + CHANCE_LIKENESS
    if likeness.shape[1] < FEWEST_BLOCKS:
        return 0.0
    return max(1 - float(likeness[1:].mean() / likeness[0].mean()), 0.0)


def _region(fixed: Organs) -> GridImage:
    """The followed organs and their edges, in a box around the liver and spleen."""
    box = fixed.grid.box_around((fixed.labels == Structure.LIVER) | (fixed.labels == Structure.SPLEEN), MARGIN_MM)
    followed = np.isin(fixed.labels[box], FOLLOWED)
    return GridImage(fixed.grid.crop(box), widened(followed, 1).astype(np.float32))


def _images(organs: Organs, around: Grid) -> tuple[GridImage, GridImage]:
    """The volume and its liver, cropped to save time."""
    ends = organs.grid.to_index(around.to_patient(np.indices((2, 2, 2)).reshape(3, -1).T * around.shape))
    limits = np.array(organs.grid.shape)
    first, last = np.clip(ends.min(0), 0, limits - 1), np.clip(ends.max(0) + 1, 1, limits)
    z, y, x = (slice(int(start), int(stop)) for start, stop in zip(first, last, strict=True))
    grid, liver = organs.grid.crop((z, y, x)), organs.labels[z, y, x] == Structure.LIVER
    return GridImage(grid, organs.values[z, y, x].astype(np.float32)), GridImage(grid, liver.astype(np.float32))


def _likeliest_breath(blocks: Blocks) -> Rigid:
    """The best of a few shifts towards the head or feet, as a start for the rigid fit."""
    shifts_mm = np.outer(BREATHS_MM, (0, 0, 1))
    return Rigid(shifts_mm[blocks.likeness(Rigid(np.zeros(3)), shifts_mm).sum(1).argmax()])


def _joining_livers(fixed: Organs, moving: Organs) -> Rigid:
    """The shift that makes the liver masks overlap most.

    Either liver may be cut off, so it tries no shift, and those that join their centres, domes or tips.
    """
    ours, theirs = _liver_points(fixed), _liver_points(moving)

    def overlap(shift_mm: np.ndarray) -> float:
        forth = GridImage(moving.grid, moving.labels).at(ours + shift_mm, nearest=True)
        return _liver_share(np.append(forth, GridImage(fixed.grid, fixed.labels).at(theirs - shift_mm, nearest=True)))

    centres_mm = theirs.mean(0) - ours.mean(0)
    ends_mm = np.quantile(theirs[:, 2], (0.005, 0.995)) - np.quantile(ours[:, 2], (0.005, 0.995))
    return Rigid(max([np.zeros(3), centres_mm, *(np.append(centres_mm[:2], mm) for mm in ends_mm)], key=overlap))


def _share_in_liver(fixed: Organs, moving: Organs, transform: sitk.Transform) -> float:
    """How much of the fixed liver lands in the moving one, of what lands in the moving volume."""
    points_mm = np.array([transform.TransformPoint(point) for point in _liver_points(fixed)[::11]])
    return _liver_share(GridImage(moving.grid, moving.labels).at(points_mm, nearest=True))


def _liver_share(labels: np.ndarray) -> float:
    return float(np.sum(labels == Structure.LIVER) / max(np.isfinite(labels).sum(), 1))


def _liver_points(organs: Organs) -> np.ndarray:
    return organs.grid.to_patient(np.argwhere(organs.labels[:, ::3, ::3] == Structure.LIVER) * (1, 3, 3))
