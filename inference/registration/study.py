"""Brings every used volume of a study onto the reference volume's grid."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from inference.domain.aligned import AlignedStudy, AlignedVolume
from inference.domain.organs import Organs
from inference.domain.protocol import Phase, PhaseCall, Protocol
from inference.domain.study import Volume
from inference.imaging.cores import side_by_side
from inference.imaging.grid import Grid
from inference.registration.pair import Registration, register
from inference.registration.warping import warp

ECHOES = (Phase.IN_PHASE, Phase.OPPOSED_PHASE)
DIFFUSION = (Phase.DWI, Phase.ADC)
SAME_BREATH_HOLD_SECONDS = 10.0
SAME_PLACE_MM = 1.0
MOST_KEPT_BYTES = 2**27
"""Of the reference's own pixels, about 250 slices. From here on only the key images need them, for a few slices."""


@dataclass(frozen=True, eq=False, kw_only=True)
class RegisteredVolume(AlignedVolume):
    """A volume on the reference grid, with the transform that brought it there."""

    transform: sitk.Transform
    """Takes points of the reference volume to points of this volume as it was acquired."""


def align(protocol: Protocol, organs_of: Callable[[Volume], Organs], grid: Grid) -> AlignedStudy:
    """Registers every used volume to the reference, and resamples it onto `grid`, a crop of the reference's grid."""
    reference = protocol.reference
    if reference is None:
        raise ValueError("A study without a reference volume cannot be aligned.")
    leaders = {call: _leader(call, protocol) for call in protocol.used if call is not reference}
    organs = {leader: organs_of(leader.volume) for leader in dict.fromkeys((reference, *leaders.values()))}
    moved = [leader for leader in organs if leader is not reference]
    found = dict(zip(moved, side_by_side(lambda each: register(organs[reference], organs[each]), moved), strict=True))
    found[reference] = Registration(sitk.Transform(), 1.0, True)
    volumes = {reference: AlignedVolume(reference, _cropped(reference.volume, grid))}
    volumes |= {call: _warped(call, found[leader], grid) for call, leader in leaders.items()}
    ordered = tuple(volumes[call] for call in protocol.calls if call in volumes)
    return AlignedStudy(grid, reference.volume.modality, protocol.agent, volumes[reference], ordered)


def _warped(call: PhaseCall, found: Registration, grid: Grid) -> AlignedVolume:
    values = warp(call.volume.pixels, call.volume.grid, grid, found.transform)
    call.volume.release()
    return RegisteredVolume(call, values, found.fit, found.fits, transform=found.transform)


def _cropped(volume: Volume, grid: Grid) -> np.ndarray:
    first = np.rint(volume.grid.to_index(grid.origin_mm)).astype(int)
    box = tuple(slice(start, start + size) for start, size in zip(first, grid.shape, strict=True))
    cropped = volume.pixels[box].astype(np.float32)
    if volume.load_slice and volume.pixels.nbytes > MOST_KEPT_BYTES:
        volume.release()
    return cropped


def _leader(call: PhaseCall, protocol: Protocol) -> PhaseCall:
    """Of the volumes acquired together with this one, the one whose registration they all share."""
    together = [other for other in protocol.used if other is call or _acquired_together(call, other)]
    return min(together, key=lambda other: (other is not protocol.reference, *_obscurity(other)))


def _obscurity(call: PhaseCall) -> tuple[bool, float]:
    """A sort key for volumes acquired together: the in-phase echo and the lowest b-value show the liver best."""
    return call.phase in (Phase.OPPOSED_PHASE, Phase.ADC), call.volume.acquisition.b_value or 0.0


def _acquired_together(first: PhaseCall, second: PhaseCall) -> bool:
    ours, theirs = first.volume.grid, second.volume.grid
    centres_mm = [grid.to_patient((np.array(grid.shape) - 1) / 2) for grid in (ours, theirs)]
    if np.linalg.norm(centres_mm[0] - centres_mm[1]) > SAME_PLACE_MM:
        return False
    if {first.phase, second.phase} == set(ECHOES):
        one, other = first.volume.acquisition.time, second.volume.acquisition.time
        return not (one and other) or abs((one - other).total_seconds()) <= SAME_BREATH_HOLD_SECONDS
    return first.phase in DIFFUSION and second.phase in DIFFUSION
