"""The passes of a contrast study: each one scan of the liver, in one or more reconstructions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from inference.domain.study import Modality, Volume
from inference.phases.enhancement import Measurement
from inference.phases.kinds import states_fat_suppression
from inference.phases.names import Name

LIVER_HEIGHT_MM = 150.0
BEST_THICKNESS_MM = 2.5  # thinner is noisier and slower, and thicker hides small lesions
BEST_KEV = 70.0  # like 120 kVp, for which attenuation thresholds are made
SAME_PASS_SECONDS = {Modality.CT: 4.0, Modality.MR: 1.0}
LONGEST_STUDY_SECONDS = 6 * 3600.0


@dataclass(eq=False)
class Pass:
    """One scan of the liver at one time after the injection, with all its reconstructions."""

    volume: Volume
    """The best reconstruction."""
    name: Name
    clock: float | None
    """Seconds after the study's first pass."""
    others: list[Volume] = field(default_factory=list)
    measured: Measurement | None = None

    @property
    def sequence(self) -> tuple[object, ...]:
        """The sequence parameters that two MR passes must share for their signals to be compared."""
        stated = self.volume.acquisition
        timing = (round(value, 1) if value else None for value in (stated.repetition_ms, stated.flip_degrees))
        return self.volume.is_axial, states_fat_suppression(stated), *timing

    def precedes(self, other: "Pass") -> bool:
        """Whether this pass is known to have been acquired before the other."""
        if self.clock is not None and other.clock is not None:
            return self.clock < other.clock
        a, b = self.volume.acquisition, other.volume.acquisition
        return a.series_instance_uid == b.series_instance_uid and a.pass_index < b.pass_index


def preference(volume: Volume) -> tuple[float, ...]:
    """A sort key that puts the best reconstruction first."""
    stated = volume.acquisition
    thickness_mm = max(stated.slice_thickness_mm or 0, volume.grid.spacing_mm[0])
    return (
        not volume.is_axial,
        -min(volume.height_mm, LIVER_HEIGHT_MM) // 20,
        bool(volume.flaws),
        abs((stated.kev or BEST_KEV) - BEST_KEV) // 10,
        round(abs(math.log(thickness_mm / BEST_THICKNESS_MM)), 1),
        "ND" in stated.image_type,  # not corrected for distortion
        "ORIGINAL" not in stated.image_type,
        -volume.height_mm,
        stated.series_number or 0,
    )


def group(named: Sequence[tuple[Volume, Name]]) -> list[Pass]:
    """Joins the reconstructions that the headers show to be one pass. The result is in the order of the series."""
    volumes = [volume for volume, _ in named]
    start = _start(named)
    passes: list[Pass] = []
    for volume, name in sorted(named, key=lambda pair: preference(pair[0])):
        time = volume.acquisition.time
        new = Pass(volume, name, (time - start).total_seconds() if start and time else None)
        if same := next((known for known in passes if _is_same_pass(known, new)), None):
            same.others.append(volume)
        else:
            passes.append(new)
    return sorted(passes, key=lambda known: volumes.index(known.volume))


def holds(outer: Volume, inner: Volume) -> bool:
    """Whether one volume reaches as far up and down as another, within two thick slices."""
    (low, high), (inner_low, inner_high) = _reach_mm(outer), _reach_mm(inner)
    return low - 10 <= inner_low and inner_high <= high + 10


def _reach_mm(volume: Volume) -> tuple[float, float]:
    slices, rows, columns = volume.grid.shape
    low, high = volume.grid.to_patient([(index, rows / 2, columns / 2) for index in (0, slices - 1)])[:, 2]
    return low, high


def _start(named: Sequence[tuple[Volume, Name]]) -> datetime | None:
    """When the first pass began, or None if the times are not the scanner's, as after de-identification."""
    stated = [(volume.acquisition, name) for volume, name in named]
    times = {a.time for a, _ in stated if a.time}
    if not times or (max(times) - min(times)).total_seconds() > LONGEST_STUDY_SECONDS:
        return None
    scans = {(a.acquisition_number, a.pass_index, a.contrast_agent, name.phases) for a, name in stated}
    is_one_scan = len(scans) == 1 and len({_look(volume) for volume, _ in named}) == len(named)
    return min(times) if len(times) > 1 or is_one_scan else None


def _look(volume: Volume) -> tuple[object, ...]:
    """What sets apart two reconstructions of one scan."""
    stated = volume.acquisition
    return volume.grid.spacing_mm, stated.slice_thickness_mm, stated.kernel, stated.kev, stated.image_type


def _is_same_pass(a: Pass, b: Pass) -> bool:
    first, second = a.volume.acquisition, b.volume.acquisition
    if a.clock is None or b.clock is None or abs(a.clock - b.clock) > SAME_PASS_SECONDS[a.volume.modality]:
        return False
    if a.sequence != b.sequence or not holds(a.volume, b.volume):
        return False
    if first.series_instance_uid == second.series_instance_uid and first.pass_index != second.pass_index:
        return False
    return (a.name.phases, a.name.seconds) == (b.name.phases, b.name.seconds) and _look(a.volume) != _look(b.volume)
