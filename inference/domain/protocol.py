"""Which volume of a study is which phase."""

from dataclasses import dataclass
from enum import StrEnum

from inference.domain.study import Volume


class Phase(StrEnum):
    """A contrast phase or, on MR, a kind of sequence."""

    PRECONTRAST = "precontrast"
    ARTERIAL = "arterial"
    PORTAL = "portal"
    DELAYED = "delayed"
    TRANSITIONAL = "transitional"
    HEPATOBILIARY = "hepatobiliary"
    T2 = "t2"
    DWI = "dwi"
    ADC = "adc"
    IN_PHASE = "in_phase"
    OPPOSED_PHASE = "opposed_phase"
    OTHER = "other"
    UNDETERMINED = "undetermined"


VENOUS = (Phase.PORTAL, Phase.DELAYED)
"""The phases in which the veins of the liver are filled, the better one first."""


class ArterialTiming(StrEnum):
    """Whether an arterial pass is early, or late as LI-RADS prefers."""

    EARLY = "early"
    LATE = "late"


class Agent(StrEnum):
    """The class of contrast agent."""

    NONE = "none"
    IODINE = "iodine"
    EXTRACELLULAR = "extracellular"
    GADOXETATE = "gadoxetate"
    UNKNOWN = "unknown"


@dataclass(frozen=True, eq=False)
class PhaseCall:
    """The phase that a volume was identified as, with the reasons."""

    volume: Volume
    phase: Phase
    confidence: float = 1.0
    reasons: tuple[str, ...] = ()
    arterial_timing: ArterialTiming | None = None
    seconds: float | None = None
    """Since the injection. Where only the passes' own times are known, the first enhanced pass is put at 30."""
    used: bool = True
    """False for what is of no use, and for a worse reconstruction of a pass that is used."""
    corrected_by: str = ""
    """The reader who set the phase."""


@dataclass(frozen=True)
class Protocol:
    """The phases of a study, its contrast agent and its reference volume."""

    calls: tuple[PhaseCall, ...]
    """One for each volume. Passes are in order of time."""
    agent: Agent
    reference: PhaseCall | None
    """The axial volume that carries the masks."""
    agent_reason: str = ""

    @property
    def used(self) -> tuple[PhaseCall, ...]:
        return tuple(call for call in self.calls if call.used)
