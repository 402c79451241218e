"""A study's phases and anatomy on one grid: the reference volume's own, cropped to the liver and spleen."""

from dataclasses import dataclass

import numpy as np

from inference.domain.protocol import Agent, ArterialTiming, Phase, PhaseCall
from inference.domain.study import Modality
from inference.imaging.grid import Grid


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
