"""The lesion's largest slice through all passes, scaled to the aorta, beside a region of plain liver."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from inference.domain.aligned import AlignedVolume
from inference.domain.protocol import Phase
from inference.domain.structures import Structure
from inference.imaging.grid import Box
from inference.lesions.classifiers.target import Target
from inference.models.scope import OutOfScopeError

PIXEL_MM = 1.543
"""The paper's pixel size, to which all images are resampled, as texture is measured between neighbouring pixels."""
MARGIN_MM = 8.0
FEWEST_PIXELS = 5
USUAL_SECONDS = {Phase.ARTERIAL: 35.0, Phase.PORTAL: 70.0, Phase.DELAYED: 180.0}
PARENCHYMA_MM2 = 350.0
PARENCHYMA_WITHIN_MM = 50.0
"""Plain liver is sought nearby, since the coils' sensitivity varies across the liver."""
PARENCHYMA_CLEARANCE_MM = 3.0


@dataclass(frozen=True, eq=False)
class Section:
    """A lesion's largest slice in every pass. `arterial` and `portal` are places in `series`."""

    series: np.ndarray
    """Pass, row and column, the unenhanced pass first. 0 is air, and 1 the aorta's peak."""
    seconds: np.ndarray
    arterial: int
    portal: int
    t2: np.ndarray
    """The T2-weighted slice, as a multiple of the liver's signal."""
    mask: np.ndarray
    parenchyma: np.ndarray
    """Pass, row and column of the plain liver, on the scale of `series`."""
    area_mm2: float


def section_of(target: Target) -> Section:
    """Cuts and scales a lesion's largest slice, or raises `OutOfScopeError` if it cannot be measured."""
    grid = target.scene.aligned.grid
    passes, seconds = _passes(target)
    if conflict := target.scene.aligned.scale_conflict(*passes):
        raise OutOfScopeError(f"it needs the passes on one scale, and {conflict}")
    arterial, portal, t2 = (target.require(phase) for phase in (Phase.ARTERIAL, Phase.PORTAL, Phase.T2))
    areas = target.mask.sum((1, 2))
    z = target.box[0].start + int(areas.argmax())
    in_plane = grid.widen(target.box, MARGIN_MM)[1:]
    zoom = np.array(grid.spacing_mm[1:]) / PIXEL_MM

    mask = _resized(target.scene.anatomy.lesions[z][in_plane] == target.number, zoom) >= 0.5
    if ndimage.label(mask)[1] * FEWEST_PIXELS > mask.sum() or not mask.any():
        raise OutOfScopeError("the lesion has too few pixels for its texture to be measured")
    plain = find_parenchyma(target, z, portal, [*passes, t2])
    peak, liver_t2 = _aortic_peak(target, passes), float(t2.values[plain].mean())
    parenchyma = np.stack([_resized(volume.values[plain][0], zoom) for volume in passes])
    if min(peak, liver_t2, parenchyma.mean((1, 2)).min()) <= 0:
        raise OutOfScopeError("the liver or the aorta has no signal")
    return Section(
        series=np.stack([_resized(volume.values[z][in_plane], zoom) for volume in passes]) / peak,
        seconds=seconds,
        arterial=passes.index(arterial),
        portal=passes.index(portal),
        t2=_resized(t2.values[z][in_plane], zoom) / liver_t2,
        mask=mask,
        parenchyma=parenchyma / peak,
        area_mm2=float(areas.max() * grid.spacing_mm[1] * grid.spacing_mm[2]),
    )


def find_parenchyma(target: Target, z: int, portal: AlignedVolume, volumes: list[AlignedVolume]) -> Box:
    """The most even square of liver near the lesion, which is one without vessels, in the nearest slice with room."""
    anatomy = target.scene.anatomy
    near = anatomy.grid.widen(target.box, PARENCHYMA_WITHIN_MM)
    pixel_mm = np.array(anatomy.grid.spacing_mm[1:])
    side = np.round(np.sqrt(PARENCHYMA_MM2) / pixel_mm).astype(int)
    cleared = side + 2 * np.ceil(PARENCHYMA_CLEARANCE_MM / pixel_mm).astype(int)
    for level in sorted(range(near[0].start, near[0].stop), key=lambda level: abs(level - z)):
        plane = (level, *near[1:])
        free = (anatomy.structures[plane] == Structure.LIVER) & (anatomy.lesions[plane] == 0)
        for volume in volumes:
            free &= ~np.isnan(volume.values[plane])
        room = ndimage.minimum_filter(free, cleared, mode="constant")
        if room.any():
            values = np.nan_to_num(portal.values[plane]).astype(float)
            variance = ndimage.uniform_filter(values**2, side) - ndimage.uniform_filter(values, side) ** 2
            row, column = np.argwhere(room)[variance[room].argmin()] - side // 2 + (near[1].start, near[2].start)
            return slice(level, level + 1), slice(row, row + side[0]), slice(column, column + side[1])
    raise OutOfScopeError("there is too little plain liver near the lesion to compare it with")


def _passes(target: Target) -> tuple[list[AlignedVolume], np.ndarray]:
    """The baseline and every enhanced pass, or one pass of each phase at its usual time where the times are unknown."""
    passes = [volume for volume in target.scene.aligned.passes(*USUAL_SECONDS) if target.is_shown_by(volume)]
    seconds = np.array([0, *(volume.call.seconds or np.nan for volume in passes)])
    if not (np.diff(seconds) > 0).all():
        passes, seconds = [target.require(phase) for phase in USUAL_SECONDS], np.array([0, *USUAL_SECONDS.values()])
    return [target.require(Phase.PRECONTRAST), *passes], seconds


def _aortic_peak(target: Target, passes: list[AlignedVolume]) -> float:
    samples = [volume.values[target.scene.aorta_core] for volume in passes]
    shown = ~np.isnan(samples).any(0)
    if not shown.any():
        raise OutOfScopeError("the aorta, which sets its scale, is not in every pass")
    return max(float(np.median(sample[shown])) for sample in samples)


def _resized(plane: np.ndarray, zoom: np.ndarray) -> np.ndarray:
    smooth = ndimage.gaussian_filter(np.nan_to_num(plane.astype(float)), np.maximum(1 / zoom - 1, 0) / 2)
    return np.asarray(ndimage.zoom(smooth, zoom, order=1, mode="nearest", grid_mode=True))
