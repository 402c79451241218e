"""Registers one volume to another: rigidly, then deformably from coarse to fine."""

from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from inference.aligned import Organs
from inference.grid import Grid
from inference.registration.blocks import Blocks, Image, Mapping
from inference.registration.motion import Deformation, Rigid
from inference.resampling import resample
from inference.structures import Structure

# These are measured in every phase. The ribs, spine and gut move otherwise, and must have no say.
FOLLOWED = (Structure.LIVER, Structure.SPLEEN, Structure.AORTA, Structure.VENA_CAVA, Structure.PORTAL_VEIN)
MARGIN_MM = 40.0
SMALLEST_LIVER_ML = 100.0
LIVER_SAMPLES = 20_000


@dataclass(frozen=True)
class Level:
    spacing_mm: float
    stride: int
    steps: int


COARSE = Level(6.0, 2, 6)
FINER = (Level(4.0, 3, 5), Level(2.5, 4, 4))


@dataclass(frozen=True, eq=False)
class Registration:
    transform: sitk.Transform
    """Takes points of the fixed volume to points of the moving one."""
    fit: float
    """From 0 to 1."""
    fits: bool


def register(fixed: Organs, moving: Organs) -> Registration:
    """The fixed volume must show a liver. The two need not share a frame of reference if the moving one does too."""
    region = _region(fixed)
    fixed_image, fixed_liver = _images(fixed, region.grid)
    has_liver = np.count_nonzero(moving.labels == Structure.LIVER) * moving.grid.voxel_ml >= SMALLEST_LIVER_ML
    rigid = _start(fixed, moving) if has_liver else Rigid(np.zeros(3))
    reach = replace(region.grid, origin_mm=tuple(rigid(np.array(region.grid.origin_mm))))
    moving_image, moving_liver = _images(moving, reach)

    # The outlines draw the livers together from afar. Their errors must not reach the result, so they then let go.
    pairs = [(fixed_image, moving_image), (fixed_liver, moving_liver)] if has_liver else [(fixed_image, moving_image)]
    coarse = [Blocks(*pair, region, COARSE.spacing_mm, COARSE.stride) for pair in pairs]
    for _ in range(COARSE.steps):
        rigid = rigid.improved([blocks.pull(rigid) for blocks in coarse])
    motion = Deformation.at_rest(rigid, region.grid)
    for _ in range(COARSE.steps):
        motion = motion.improved([blocks.pull(motion) for blocks in coarse])
    for level in FINER:
        blocks = Blocks(fixed_image, moving_image, region, level.spacing_mm, level.stride)
        for _ in range(level.steps):
            motion = motion.improved([blocks.pull(motion)])
    transform = motion.transform(fixed.grid)
    fit = liver_overlap(fixed, moving, transform)
    return Registration(transform, fit, fit >= 0.8)


def liver_overlap(fixed: Organs, moving: Organs, transform: sitk.Transform) -> float:
    """The Dice coefficient of the two livers, where both volumes reach."""
    box = fixed.grid.box_around(fixed.labels == Structure.LIVER, MARGIN_MM)
    grid = fixed.grid.crop(box).with_spacing((4.0, 4.0, 4.0))
    first = resample(_liver(fixed), fixed.grid, grid)
    second = resample(_liver(moving), moving.grid, grid, transform=transform)
    shared = np.isfinite(first + second)
    ours, theirs = first[shared] > 0.5, second[shared] > 0.5
    return 2 * np.count_nonzero(ours & theirs) / max(np.count_nonzero(ours) + np.count_nonzero(theirs), 1)


def _liver(organs: Organs) -> np.ndarray:
    return (organs.labels == Structure.LIVER).astype(np.float32)


def _region(fixed: Organs) -> Image:
    """The followed organs and their edges, as far along the body as the liver and spleen go."""
    box = fixed.grid.box_around(np.isin(fixed.labels, (Structure.LIVER, Structure.SPLEEN)), MARGIN_MM)
    followed = np.isin(fixed.labels[box], FOLLOWED)
    return Image(fixed.grid.crop(box), ndimage.maximum_filter(followed, 3).astype(np.float32))


def _images(organs: Organs, around: Grid) -> tuple[Image, Image]:
    """The volume and its liver, cropped to save time."""
    ends = organs.grid.to_index(around.to_patient(np.indices((2, 2, 2)).reshape(3, -1).T * around.shape))
    limits = np.array(organs.grid.shape)
    first, last = np.clip(ends.min(0), 0, limits - 1), np.clip(ends.max(0) + 1, 1, limits)
    z, y, x = (slice(int(start), int(stop)) for start, stop in zip(first, last, strict=True))
    grid = organs.grid.crop((z, y, x))
    liver = organs.labels[z, y, x] == Structure.LIVER
    return Image(grid, organs.values[z, y, x].astype(np.float32)), Image(grid, liver.astype(np.float32))


def _start(fixed: Organs, moving: Organs) -> Rigid:
    """The best of no shift, and those that join the livers' centres, domes or tips: either liver may be cut off."""
    ours, theirs = (
        organs.grid.to_patient(np.argwhere(organs.labels[:, ::2, ::2] == Structure.LIVER) * (1, 2, 2))
        for organs in (fixed, moving)
    )
    centres_mm = theirs.mean(0) - ours.mean(0)
    ends_mm = np.quantile(theirs[:, 2], (0.005, 0.995)) - np.quantile(ours[:, 2], (0.005, 0.995))
    shifts_mm = [np.zeros(3), centres_mm, *(np.append(centres_mm[:2], end_mm) for end_mm in ends_mm)]
    return Rigid(max(shifts_mm, key=lambda mm: liver_overlap(fixed, moving, sitk.TranslationTransform(3, mm.tolist()))))
