"""Evidence for a pass's phase, and how several pieces of it are weighed."""

from collections.abc import Sequence
from dataclasses import dataclass

from inference.domain.protocol import ArterialTiming, Phase

LATE_PHASES = frozenset({Phase.DELAYED, Phase.TRANSITIONAL, Phase.HEPATOBILIARY})
ENHANCED_PHASES = LATE_PHASES | {Phase.ARTERIAL, Phase.PORTAL}
CONTRAST_PHASES = ENHANCED_PHASES | {Phase.PRECONTRAST}

# Weights. A name or a time outweighs a borderline measurement, which decides only where those two disagree.
STATED, LEANING, HINT = 2.0, 1.2, 0.6
ALLOWED_SHARE = 0.6


@dataclass(frozen=True)
class PhaseEvidence:
    """What one source, such as the name, the clock or the pixels, says about a pass's phase."""

    reason: str
    best: Phase | None
    allowed: frozenset[Phase] = frozenset()
    """Phases beside the best that it does not speak against."""
    weight: float = STATED
    binding: bool = False
    """Whether it rules every other phase out, as a clear measurement does."""
    arterial_timing: ArterialTiming | None = None

    def admits(self, phase: Phase) -> bool:
        return phase is self.best or phase in self.allowed

    def support(self, phase: Phase) -> float:
        return self.weight * (1.0 if phase is self.best else ALLOWED_SHARE * (phase in self.allowed))


@dataclass(frozen=True)
class PhaseDecision:
    """A pass's phase, with the reasons and the share of the evidence that backs it."""

    phase: Phase
    confidence: float
    reasons: tuple[str, ...]
    arterial_timing: ArterialTiming | None = None


def weigh(evidence: Sequence[PhaseEvidence]) -> PhaseDecision:
    """Decides on the phase with the most support; a tie is undetermined. The most trusted evidence comes first."""
    possible = [phase for phase in CONTRAST_PHASES if all(e.admits(phase) for e in evidence if e.binding)]
    support = {phase: round(sum(e.support(phase) for e in evidence), 6) for phase in possible}
    leaders = [phase for phase in possible if support[phase] == max(support.values())]
    if len(leaders) != 1:
        reasons = tuple(e.reason for e in evidence) or ("Neither its name nor its time tells the phase.",)
        return PhaseDecision(Phase.UNDETERMINED, 0.0, reasons)
    (phase,) = leaders
    agreeing = [e for e in evidence if e.admits(phase)]
    backing = sum(e.support(phase) * (2 if e.binding and not e.allowed else 1) for e in agreeing)
    against = sum(e.weight for e in evidence if not e.admits(phase))
    reasons = tuple(e.reason if e.admits(phase) else f"Overruled: {e.reason}" for e in evidence)
    timing = next((e.arterial_timing for e in agreeing if e.arterial_timing), None)
    confidence = round(backing / (backing + against / 2 + HINT), 2)
    return PhaseDecision(phase, confidence, reasons, timing if phase is Phase.ARTERIAL else None)
