"""Phases on MR, whose signal has no unit.

A pass is compared with the unenhanced pass of the same sequence, or else its vessels are compared with its liver.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from inference.domain.protocol import Phase
from inference.phases.enhancement import Levels
from inference.phases.evidence import ENHANCED_PHASES, HINT, LATE_PHASES, PhaseEvidence
from inference.phases.passes import Pass
from inference.phases.patterns.shared import (
    ARTERIAL_OVER_VEIN,
    LIKELY_DELAYED_SHARE,
    Patterns,
    arterial,
    at_least,
    seen,
    with_figures,
)

# Gains, as shares of the unenhanced signal. Inflow alone can brighten the aorta, but not double it.
ENHANCED_ORGAN_GAIN, ENHANCED_AORTA_GAIN, NO_GAIN = 0.25, 1.0, 0.15
UNEVEN_GAIN = 1.1  # between the most and the least enhanced structure; a change of scale raises all alike
UPTAKE_OVER_BLOOD, HEPATOBILIARY_OVER_BLOOD = 1.15, 2.0  # the liver's gain over that of vessels and spleen
# Signal over the liver's, which without contrast is brighter than blood, spleen and kidney.
BRIGHT_AORTA, ARTERIAL_AORTA, BRIGHT_ORGAN, DARK = 1.3, 2.2, 0.95, 0.7
VENOUS = LATE_PHASES | {Phase.PORTAL}


def patterns_on_mr(passes: Sequence[Pass]) -> Patterns:
    """What the signal of vessels and organs says about the phase of each measured MR pass."""
    levels = {p: m.levels for p in passes if (m := p.measured) and m.levels.aorta and m.levels.liver}
    found: dict[Pass, PhaseEvidence] = {}
    rises: dict[Pass, Levels] = {}
    for sequence in dict.fromkeys(p.sequence for p in levels):
        alike = {p: levels[p] for p in levels if p.sequence == sequence}
        if baseline := _baseline(alike):
            own = {p: alike[p].above(alike[baseline]) for p in alike if _has_enhanced(alike[p], alike[baseline])}
            evidence = _against_baseline(alike, own, alike[baseline])
            comparable = baseline.volume.acquisition.shares_scale_with
            found |= {p: replace(e, binding=comparable(p.volume.acquisition)) for p, e in evidence.items()}
            rises |= own
    bright = [p for p in levels if p in rises or (p not in found and _looks_enhanced(levels[p]))]
    found |= {p: _by_ratios(p, levels[p], bright) for p in levels if p not in found}
    taken_up = tuple(p for p in found if found[p].best in (Phase.TRANSITIONAL, Phase.HEPATOBILIARY))
    return Patterns({p: with_figures(evidence, levels[p], "") for p, evidence in found.items()}, rises, taken_up)


def _looks_enhanced(levels: Levels) -> bool:
    liver = levels.liver or 0.0
    has_bright_organ = at_least(levels.spleen, BRIGHT_ORGAN * liver) or at_least(levels.kidney, BRIGHT_ORGAN * liver)
    return at_least(levels.aorta, BRIGHT_AORTA * liver) and has_bright_organ


def _baseline(alike: Mapping[Pass, Levels]) -> Pass | None:
    """The pass that is darkest in both blood and liver, if another has clearly enhanced after it."""
    darkest = min(alike, key=lambda p: (alike[p].blood or 0.0) + (alike[p].liver or 0.0))
    base = alike[darkest]
    enhanced = [p for p in alike if _has_enhanced(alike[p], base)]
    if not enhanced or any(p.precedes(darkest) and p.clock is not None for p in enhanced):
        return None
    if any(_gains(alike[p], base)["liver"] < -NO_GAIN for p in enhanced):
        return None
    return None if _looks_enhanced(base) and at_least(base.portal_vein, base.liver or 0.0) else darkest


def _gains(levels: Levels, baseline: Levels) -> dict[str, float]:
    pairs = {
        name: (getattr(levels, name), getattr(baseline, name)) for name in ("liver", "aorta", "portal_vein", "spleen")
    }
    return {name: value / base - 1 for name, (value, base) in pairs.items() if value and base}


def _has_enhanced(levels: Levels, baseline: Levels) -> bool:
    gains = _gains(levels, baseline)
    aorta = gains.pop("aorta")
    is_raised = aorta >= ENHANCED_AORTA_GAIN or max(gains.values()) >= ENHANCED_ORGAN_GAIN
    return is_raised and 1 + max(aorta, *gains.values()) > UNEVEN_GAIN * (1 + min(aorta, *gains.values()))


def _uptake(gains: Mapping[str, float]) -> float:
    """The liver's gain over that of blood. The spleen counts as blood, and is measured better than small vessels."""
    blood = sorted(gain for name, gain in gains.items() if name != "liver")
    return gains["liver"] / max(blood[len(blood) // 2], gains.get("spleen", 0), NO_GAIN)


def _against_baseline(
    alike: Mapping[Pass, Levels], rises: Mapping[Pass, Levels], baseline: Levels
) -> dict[Pass, PhaseEvidence]:
    found = {}
    for p, levels in alike.items():
        gains = _gains(levels, baseline)
        if p not in rises:
            follows_contrast = p.clock is not None and any(other.precedes(p) for other in rises)
            if max(gains.values()) < NO_GAIN and not follows_contrast:
                found[p] = seen("no contrast", Phase.PRECONTRAST)
        elif _uptake(gains) >= UPTAKE_OVER_BLOOD:
            best = Phase.HEPATOBILIARY if _uptake(gains) >= HEPATOBILIARY_OVER_BLOOD else Phase.TRANSITIONAL
            found[p] = seen("uptake by the liver", best, {Phase.TRANSITIONAL, Phase.HEPATOBILIARY})
        elif evidence := arterial(rises[p], rises.values()):
            found[p] = evidence
    venous = {p: rise.blood or 0.0 for p, rise in rises.items() if p not in found}
    for p, blood in venous.items():
        if blood <= LIKELY_DELAYED_SHARE * max(venous.values()):
            found[p] = seen("less contrast than another venous pass", Phase.DELAYED, VENOUS)
        else:
            is_peak = len(rises) > 1 and blood == max(venous.values())
            found[p] = seen("a venous phase", Phase.PORTAL if is_peak else None, VENOUS)
    return found


def _by_ratios(this: Pass, levels: Levels, bright: Sequence[Pass]) -> PhaseEvidence:
    """The evidence where there is no unenhanced pass of the same sequence. It is too weak to overrule a name."""
    aorta, liver = levels.aorta or 0.0, levels.liver or 0.0
    has_inflow = this.volume.acquisition.is_3d is False
    if (
        aorta >= ARTERIAL_AORTA * liver
        and not has_inflow
        and not at_least(levels.portal_vein, aorta / ARTERIAL_OVER_VEIN[1])
    ):
        return seen("an aorta far brighter than the veins and liver", Phase.ARTERIAL, binding=False)
    if this in bright:
        return replace(seen("bright vessels", None, ENHANCED_PHASES, binding=False), weight=HINT)
    if any(other.precedes(this) for other in bright):
        if at_least(levels.portal_vein or aorta, DARK * liver) or at_least(levels.spleen, DARK * liver):
            return seen("vessels that have faded", None, LATE_PHASES, binding=False)
        return seen(
            "a liver brighter than vessels and spleen", Phase.HEPATOBILIARY, {Phase.TRANSITIONAL}, binding=False
        )
    if any(this.precedes(other) for other in bright):
        return seen("no contrast", Phase.PRECONTRAST, binding=False)
    return replace(seen("no bright vessels", None, LATE_PHASES | {Phase.PRECONTRAST}, binding=False), weight=HINT)
