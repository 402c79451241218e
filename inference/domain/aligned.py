"""A study's phases and anatomy on one grid: the reference volume's own, cropped to the liver and spleen."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from inference.domain import scale
from inference.domain.protocol import Agent, ArterialTiming, Phase, PhaseCall
from inference.domain.study import Modality
from inference.imaging.grid import Grid

if TYPE_CHECKING:
    import SimpleITK as sitk

DYNAMIC = (Phase.PRECONTRAST, Phase.ARTERIAL, Phase.PORTAL, Phase.DELAYED, Phase.TRANSITIONAL, Phase.HEPATOBILIARY)
"""The phases of a dynamic study, in order of time."""


@dataclass(frozen=True, eq=False)
class AlignedVolume:
    """One volume, registered to the reference volume and resampled to its grid."""

    call: PhaseCall
    values: np.ndarray
    """float32, and NaN where the volume does not reach."""
    fit: float = 1.0
    """How well it lies on the reference, from 0 to 1."""
    fits: bool = True
    """A volume that does not fit is reported, and never measured."""
    transform: "sitk.Transform | None" = None
    """Takes points of the reference volume to points of this volume as it was acquired."""


@dataclass(frozen=True, eq=False)
class AlignedStudy:
    """The used volumes of a study after registration."""

    grid: Grid
    modality: Modality
    agent: Agent
    reference: AlignedVolume
    volumes: tuple[AlignedVolume, ...]
    """Every used volume, the reference among them. Passes are in order of time."""

    def passes(self, *phases: Phase) -> list[AlignedVolume]:
        """The measurable volumes of these phases."""
        return [volume for volume in self.volumes if volume.fits and volume.call.phase in phases]

    def best(self, phase: Phase) -> AlignedVolume | None:
        """The reference if it is of this phase; else the first late arterial or portal pass, or the last of others."""
        passes = self.passes(phase)
        if self.reference in passes:
            return self.reference
        late = [volume for volume in passes if volume.call.arterial_timing is ArterialTiming.LATE]
        return next(iter(late or (passes if phase is Phase.PORTAL else passes[::-1])), None)

    def scale_conflict(self, *volumes: AlignedVolume) -> str | None:
        """Why the values of these volumes, in order of time, cannot be compared with each other. None if they can.

        Whatever subtracts or divides the values of two volumes asks here first.
        """
        if self.modality is Modality.CT:
            return None
        return next(filter(None, (self._conflict(*pair) for pair in combinations(volumes, 2))), None)

    def _conflict(self, earlier: AlignedVolume, later: AlignedVolume) -> str | None:
        first, second = earlier.call.volume.acquisition, later.call.volume.acquisition
        if stated := scale.stated_conflict(first, second):
            return stated
        # Any scanner may adjust its gain between series, and no header says so.
        if first.series_instance_uid != second.series_instance_uid and {earlier, later} <= self._least_gains.keys():
            return scale.measured_conflict(self._least_gains[earlier], self._least_gains[later])
        return None

    @cached_property
    def _least_gains(self) -> dict[AlignedVolume, float]:
        before = self.best(Phase.PRECONTRAST)
        return {each: scale.least_gain(before.values, each.values) for each in self.passes(*DYNAMIC)} if before else {}
