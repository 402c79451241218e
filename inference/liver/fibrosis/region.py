"""The five phases of a gadoxetate study where the hepatobiliary one lies, and the liver tissue to measure in them."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from inference.domain.aligned import AlignedStudy, AlignedVolume
from inference.domain.anatomy import Anatomy
from inference.domain.protocol import Agent, Phase
from inference.imaging.grid import Grid
from inference.imaging.masks import largest_part
from inference.imaging.resampling import resample_labels
from inference.imaging.statistics import spread
from inference.models.scope import OutOfScopeError
from inference.registration.study import RegisteredVolume
from inference.registration.warping import inverse, warp

PHASES = (Phase.PRECONTRAST, Phase.ARTERIAL, Phase.PORTAL, Phase.TRANSITIONAL, Phase.HEPATOBILIARY)
SPACING_MM = 2.0  # near the paper's voxels, and the same on every scanner
MARGIN_MM = 20.0
EDGE_VOXELS = 2
SURROUNDINGS_MM = 15.0  # wider than the veins, narrower than the coils' shading
VESSEL_DEVIATIONS = 3.0
VESSEL_CONTRAST = 0.1
LEAST_COVERAGE = 0.9
SMALLEST_REGION_ML = 50.0
# No dose of gadoxetate takes the liver outside these multiples of its unenhanced signal. Rescaling by the scanner does.
ENHANCEMENT_LIMITS = (0.7, 6.0)


@dataclass(frozen=True, eq=False)
class DynamicSeries:
    """The five phases on one grid of cubic voxels, with the liver and the region to measure."""

    grid: Grid
    phases: tuple[np.ndarray, ...]
    """In the order of `PHASES`. 100 is the region's mean unenhanced signal."""
    liver: np.ndarray
    region: np.ndarray
    """The liver without its edge, vessels and lesions."""


def dynamic_of(aligned: AlignedStudy, anatomy: Anatomy) -> DynamicSeries:
    """Resamples and scales a study's five phases, or raises `OutOfScopeError` if it cannot be staged."""
    volumes = _five_phases(aligned)
    if conflict := aligned.scale_conflict(*volumes):
        raise OutOfScopeError(f"the phases are not on one scale of intensity, as {conflict}")
    if anatomy.liver_is_cut_off:
        raise OutOfScopeError("the liver is cut off")
    around = aligned.grid.crop(aligned.grid.box_around(anatomy.liver, MARGIN_MM))
    forth = volumes[-1].transform if isinstance(volumes[-1], RegisteredVolume) else sitk.Transform()
    grid = _cubic(around, forth)
    back = inverse(forth, around, grid)
    phases = [_sampled(volume, aligned.grid, grid, back).astype(float) for volume in volumes]

    liver = warp(anatomy.liver, aligned.grid, grid, back) > 0.5
    liver = largest_part(ndimage.binary_fill_holes(liver))
    lesions = resample_labels(anatomy.lesions > 0, aligned.grid, grid, transform=back)
    region = _cleaned(ndimage.binary_erosion(liver & ~lesions, iterations=EDGE_VOXELS), phases, grid)

    signals = np.array([phase[region].mean() for phase in phases])
    low, high = np.multiply(ENHANCEMENT_LIMITS, signals[0])
    if not ((signals > low) & (signals < high)).all():
        raise OutOfScopeError("the phases are not on one scale of intensity")
    return DynamicSeries(grid, tuple(100 * phase / signals[0] for phase in phases), liver, region)


def _five_phases(aligned: AlignedStudy) -> list[AlignedVolume]:
    if aligned.agent is not Agent.GADOXETATE:
        raise OutOfScopeError("the model needs MR with gadoxetate")
    found = {phase: aligned.best(phase) for phase in PHASES}
    found[Phase.TRANSITIONAL] = found[Phase.TRANSITIONAL] or aligned.best(Phase.DELAYED)
    if missing := [phase.value for phase, volume in found.items() if volume is None]:
        raise OutOfScopeError(f"there is no usable {' or '.join(missing)} phase")
    return list(filter(None, found.values()))


def _cubic(around: Grid, forth: sitk.Transform) -> Grid:
    """A grid of cubic voxels where `around` has moved to."""
    shape = np.ceil(np.multiply(around.shape, around.spacing_mm) / SPACING_MM).astype(int)
    centre_mm = around.point(np.array(around.shape) / 2)
    origin_mm = np.add(around.origin_mm, forth.TransformPoint(centre_mm)) - centre_mm
    return Grid(tuple(shape.tolist()), (SPACING_MM,) * 3, tuple(origin_mm.tolist()), around.axes)


def _sampled(volume: AlignedVolume, reference: Grid, target: Grid, back: sitk.Transform) -> np.ndarray:
    """From the acquired pixels, because a second interpolation would smooth the texture."""
    if isinstance(volume, RegisteredVolume):
        acquired = volume.call.volume
        return warp(acquired.pixels, acquired.grid, target, sitk.CompositeTransform([volume.transform, back]))
    return warp(volume.values, reference, target, back)


def _cleaned(core: np.ndarray, phases: list[np.ndarray], grid: Grid) -> np.ndarray:
    covered = core & np.isfinite(sum(phases))
    if covered.sum() < LEAST_COVERAGE * core.sum():
        raise OutOfScopeError("a phase does not cover the whole liver")
    region = covered
    if covered.any():
        # Veins stand out in the portal phase even where the liver takes up too little to show them later.
        vessels = [_unlike_surroundings(phases[PHASES.index(p)], covered) for p in (Phase.PORTAL, Phase.HEPATOBILIARY)]
        region = covered & ~ndimage.binary_dilation(np.logical_or(*vessels))
    if region.sum() * grid.voxel_ml < SMALLEST_REGION_ML:
        raise OutOfScopeError("too little liver is free of lesions and vessels")
    return np.asarray(region)


def _unlike_surroundings(values: np.ndarray, core: np.ndarray) -> np.ndarray:
    def local_mean(sigma_voxels: float) -> np.ndarray:
        total = ndimage.gaussian_filter(np.where(core, values, 0), sigma_voxels, truncate=2)[core]
        return np.asarray(total / ndimage.gaussian_filter(core.astype(np.float32), sigma_voxels, truncate=2)[core])

    surroundings = local_mean(SURROUNDINGS_MM / SPACING_MM)
    difference = local_mean(0.7) - surroundings
    noise = spread(difference)
    unlike = np.zeros_like(core)
    unlike[core] = np.abs(difference) > np.maximum(VESSEL_DEVIATIONS * noise, VESSEL_CONTRAST * surroundings)
    return unlike
