"""The phase that goes with a time after the injection."""

import math

from inference.domain.protocol import Agent, ArterialTiming, Phase
from inference.phases.evidence import STATED, PhaseEvidence

USUAL_SECONDS = {Phase.ARTERIAL: 30.0, Phase.PORTAL: 70.0}
LATE_ARTERIAL_FROM_SECONDS = 28.0  # when the portal vein usually begins to fill
HEPATOBILIARY_FROM_SECONDS = 12 * 60.0
GADOBENATE_UPTAKE_FROM_SECONDS = 40 * 60.0  # no other extracellular agent is worth imaging so late

# Each window is its end in seconds, its likeliest phase, and another that circulation times allow.
Window = tuple[float, Phase, Phase | None]
FIRST_PASS: tuple[Window, ...] = (
    (5, Phase.PRECONTRAST, None),
    (12, Phase.PRECONTRAST, Phase.ARTERIAL),
    (40, Phase.ARTERIAL, None),
    (48, Phase.ARTERIAL, Phase.PORTAL),
    (58, Phase.PORTAL, Phase.ARTERIAL),
    (95, Phase.PORTAL, None),
)
WASHING_OUT: tuple[Window, ...] = (
    (115, Phase.PORTAL, Phase.DELAYED),
    (140, Phase.DELAYED, Phase.PORTAL),
    (GADOBENATE_UPTAKE_FROM_SECONDS, Phase.DELAYED, None),
)
TAKEN_UP: tuple[Window, ...] = (
    (115, Phase.PORTAL, Phase.TRANSITIONAL),
    (140, Phase.TRANSITIONAL, Phase.PORTAL),
    (8 * 60, Phase.TRANSITIONAL, None),
    (HEPATOBILIARY_FROM_SECONDS, Phase.TRANSITIONAL, Phase.HEPATOBILIARY),
    (math.inf, Phase.HEPATOBILIARY, None),
)


def by_seconds(seconds: float, agent: Agent, source: str, weight: float = STATED) -> PhaseEvidence:
    """What a time since the injection says about the phase. `source` begins the reason: "The name puts it"."""
    last: Window = (math.inf, Phase.DELAYED if agent is Agent.IODINE else Phase.HEPATOBILIARY, Phase.DELAYED)
    windows = (*FIRST_PASS, *(TAKEN_UP if agent is Agent.GADOXETATE else WASHING_OUT), last)
    best, also = next((best, also) for end, best, also in windows if seconds < end)
    timing = ArterialTiming.LATE if seconds >= LATE_ARTERIAL_FROM_SECONDS else ArterialTiming.EARLY
    span = f"{abs(seconds):.0f} s" if abs(seconds) < 120 else f"{abs(seconds) / 60:.1f} min"
    reason = f"{source} {span} {'after' if seconds >= 0 else 'before'} the injection."
    # Circulation varies too much for a time near the border to tell early from late.
    is_clear = abs(seconds - LATE_ARTERIAL_FROM_SECONDS) >= 5
    return PhaseEvidence(reason, best, frozenset({also} if also else ()), weight, False, timing if is_clear else None)
