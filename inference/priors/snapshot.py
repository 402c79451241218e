"""A study's liver in each phase, small enough to be kept for every study."""

from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk
from pydantic import BaseModel

from inference.domain.aligned import AlignedStudy, AlignedVolume
from inference.domain.anatomy import Anatomy
from inference.domain.protocol import Agent, ArterialTiming, Phase
from inference.domain.structures import Structure
from inference.domain.study import Modality
from inference.imaging.grid import Box, Grid
from inference.imaging.resampling import resample, resample_labels
from inference.imaging.resizing import resize
from inference.imaging.statistics import median

# Two studies are registered no better than this, and a lesion of 10 mm still fills 40 voxels.
FINEST_MM = (3.0, 2.0, 2.0)
# With the liver at 100, a tenth of the MR signal counts as much as 10 HU do on CT.
MR_LIVER = 100.0
ENHANCED = (Phase.ARTERIAL, Phase.PORTAL, Phase.DELAYED, Phase.TRANSITIONAL, Phase.HEPATOBILIARY, Phase.UNDETERMINED)
KEPT = (Phase.PRECONTRAST, *ENHANCED, Phase.T2, Phase.DWI)
# From one phase to the next, the aorta against the portal vein or the liver changes by about a factor of two.
# Passes are alike while they are less than half such a step apart.
LIKE_FACTOR = 2**0.5


class Technique(BaseModel, frozen=True):
    """How an image was made, and where the contrast agent was. It is stored, so its fields keep their names."""

    phase: Phase
    slice_mm: float
    liver: float
    aorta: float | None
    portal_vein: float | None
    arterial_timing: ArterialTiming | None = None
    gadoxetate: bool = False
    weighting: float | None = None
    """The echo time of a T2 image, or the b-value of a diffusion image."""

    def is_like(self, other: "Technique") -> bool:
        """Whether a lesion would look much the same in both. The passes' names alone do not settle that."""
        if (self.phase, self.arterial_timing) != (other.phase, other.arterial_timing):
            return False
        if self.phase not in ENHANCED:
            return _agree(self.weighting, other.weighting) is not False
        timing = [_agree(ours, theirs) for ours, theirs in zip(self._timing, other._timing, strict=True)]
        if self.phase in (Phase.ARTERIAL, Phase.UNDETERMINED):
            return all(timing)
        return self.gadoxetate == other.gadoxetate and False not in timing

    @property
    def _timing(self) -> list[float | None]:
        return [level / self.aorta if level and self.aorta else None for level in (self.liver, self.portal_vein)]


def _agree(one: float | None, other: float | None) -> bool | None:
    return 1 / LIKE_FACTOR <= one / other <= LIKE_FACTOR if one and other else None


@dataclass(frozen=True, eq=False)
class PhaseImage:
    """The liver in one phase."""

    technique: Technique
    values: np.ndarray
    """Hounsfield units, or MR signal scaled to `MR_LIVER`. NaN outside the liver and the scan."""


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A study's lesions and one image of each phase, on one grid."""

    grid: Grid
    modality: Modality
    lesions: np.ndarray
    images: tuple[PhaseImage, ...]

    def onto(self, grid: Grid, transform: sitk.Transform) -> "Snapshot":
        """The snapshot on another study's grid. `transform` takes that study's points to this one's."""
        images = (replace(i, values=resample(i.values, self.grid, grid, transform=transform)) for i in self.images)
        lesions = resample_labels(self.lesions, self.grid, grid, transform=transform)
        return Snapshot(grid, self.modality, lesions, tuple(images))

    def crop(self, box: Box) -> "Snapshot":
        images = tuple(replace(image, values=image.values[box]) for image in self.images)
        return Snapshot(self.grid.crop(box), self.modality, self.lesions[box], images)

    def like(self, image: PhaseImage) -> PhaseImage | None:
        """The image that is like one of another study of the same modality."""
        return next((own for own in self.images if own.technique.is_like(image.technique)), None)


def take_snapshot(aligned: AlignedStudy, anatomy: Anatomy) -> Snapshot:
    """The reference volume and the best registered volume of each other phase."""
    box = anatomy.grid.box_around(anatomy.liver)
    fine = anatomy.grid.crop(box)
    grid = fine.with_spacing(tuple(np.maximum(FINEST_MM, fine.spacing_mm)))
    liver = resample_labels(anatomy.liver[box], fine, grid)
    images = []
    for volume in dict.fromkeys(filter(None, (*map(aligned.best, KEPT), aligned.reference))):
        values = np.where(liver, resize(volume.values[box], grid.shape), np.nan)
        level = median(values)
        if np.isfinite(level) and (aligned.modality is Modality.CT or level > 0):
            scale = 1.0 if aligned.modality is Modality.CT else MR_LIVER / level
            images.append(PhaseImage(_technique(volume, aligned.agent, anatomy, level, scale), values * scale))
    return Snapshot(grid, aligned.modality, resample_labels(anatomy.lesions[box], fine, grid), tuple(images))


def blood_levels(values: np.ndarray, structures: np.ndarray) -> tuple[float | None, float | None]:
    """The aorta's and the portal vein's. Their outlines take in some of what lies beside them, which is darker."""
    inside = (values[structures == vessel] for vessel in (Structure.AORTA, Structure.PORTAL_VEIN))
    aorta, portal_vein = (float(np.nanpercentile(each, 70)) if np.isfinite(each).any() else None for each in inside)
    return aorta, portal_vein


def _technique(volume: AlignedVolume, agent: Agent, anatomy: Anatomy, liver: float, scale: float) -> Technique:
    call, acquisition = volume.call, volume.call.volume.acquisition
    aorta, portal_vein = (
        level and level * scale for level in blood_levels(volume.values[:, ::2, ::2], anatomy.structures[:, ::2, ::2])
    )
    return Technique(
        phase=call.phase,
        slice_mm=max(*call.volume.grid.spacing_mm, acquisition.slice_thickness_mm or 0),
        liver=liver * scale,
        aorta=aorta,
        portal_vein=portal_vein,
        arterial_timing=call.arterial_timing,
        gadoxetate=agent is Agent.GADOXETATE,
        weighting={Phase.T2: acquisition.echo_ms, Phase.DWI: acquisition.b_value}.get(call.phase),
    )
