"""The phase that a pass's enhancement shows. CT has absolute units; MR needs the unenhanced pass, or ratios."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from inference.phases.enhancement import Levels
from inference.phases.evidence import ENHANCED_PHASES, HINT, LATE_PHASES, LEANING, Evidence
from inference.phases.passes import Pass
from inference.phases.protocol import ArterialTiming, Phase

UNENHANCED_HU = Levels(aorta=42, portal_vein=42, vena_cava=42, liver=55, spleen=48, kidney=33)
UNENHANCED_BLOOD_MAX_HU = 65.0  # even with a high haematocrit
UNENHANCED_KIDNEY_MAX_HU = 60.0  # the kidneys hold iodine long after the blood has lost it
# How far blood has enhanced in a venous pass with nothing to compare it to.
SURELY_PORTAL_HU, LIKELY_PORTAL_HU, LIKELY_DELAYED_HU = 105.0, 68.0, 48.0
FILLED_PORTAL_VEIN_HU, FILLED_SPLEEN_HU = 60.0, 55.0

# The aorta's enhancement over the portal vein's and the liver's, which are about 1 and 2 in the portal phase.
ARTERIAL_OVER_VEIN = (1.15, 1.4)
ARTERIAL_OVER_LIVER = (2.6, 3.4)
SURELY_ARTERIAL_OVER_LIVER = 6.0
MIXED_CAVA_SHARE = 0.8  # of the aorta's enhancement: the bolus has been round the body
WASHED_OUT_SHARE = (0.75, 0.88)  # of the blood's enhancement in the portal phase

MR_ENHANCED_SHARE = 0.3  # of the unenhanced liver's signal; inflow and scaling move blood by less
MR_FILLED_VEIN_SHARE = 0.25  # of the aorta's enhancement
MR_UPTAKE_OVER_BLOOD = (1.15, 2.0)  # relative enhancement of the liver over that of blood and spleen
MR_BRIGHT_AORTA, MR_ARTERIAL_AORTA, MR_DARK_VEIN = 1.3, 2.2, 0.8  # over the liver's signal

VENOUS_PHASES = LATE_PHASES | {Phase.PORTAL}
_ARTERIAL_OR_PORTAL = frozenset({Phase.ARTERIAL, Phase.PORTAL})


@dataclass(frozen=True)
class Patterns:
    evidence: Mapping[Pass, Evidence]
    rises: Mapping[Pass, Levels]
    """Enhancement over the unenhanced pass."""
    taken_up: tuple[Pass, ...] = ()
    """Passes in which the liver has enhanced more than blood, as only a hepatobiliary agent makes it."""


def on_ct(passes: Sequence[Pass]) -> Patterns:
    levels = {p: p.measured.levels for p in passes if p.measured and p.measured.levels.aorta is not None}
    unenhanced = [p for p in levels if _is_unenhanced_ct(levels[p])]
    own_liver = next((levels[p].liver for p in unenhanced if levels[p].liver is not None), UNENHANCED_HU.liver)
    rises = {p: levels[p].above(replace(UNENHANCED_HU, liver=own_liver)) for p in levels if p not in unenhanced}
    found = dict.fromkeys(unenhanced, _seen("no contrast", Phase.PRECONTRAST))
    for p, rise in rises.items():
        is_filled = _at_least(rise.portal_vein, FILLED_PORTAL_VEIN_HU) or _at_least(rise.spleen, FILLED_SPLEEN_HU)
        if arterial := _arterial(rise, is_filled):
            found[p] = arterial
    venous = {p: rise for p, rise in rises.items() if p not in found}
    found |= {p: _venous_ct(rise, list(venous.values())) for p, rise in venous.items()}
    return Patterns({p: _with_figures(seen, levels[p].describe(" HU")) for p, seen in found.items()}, rises)


def on_mr(passes: Sequence[Pass]) -> Patterns:
    levels = {
        p: p.measured.levels for p in passes if p.measured and p.measured.levels.aorta and p.measured.levels.liver
    }
    found: dict[Pass, Evidence] = {}
    rises: dict[Pass, Levels] = {}
    taken_up: list[Pass] = []
    for sequence in dict.fromkeys(p.sequence for p in levels):
        alike = {p: levels[p] for p in levels if p.sequence == sequence}
        if baseline := _mr_baseline(alike):
            patterns = _against_baseline(alike, alike[baseline])
            found |= patterns.evidence
            rises |= patterns.rises
            taken_up += patterns.taken_up
    bright = [p for p in levels if p in rises or (p not in found and _has_bright_blood(levels[p]))]
    found |= {p: _by_ratios(p, levels[p], bright) for p in levels if p not in found}
    return Patterns({p: _with_figures(seen, levels[p].describe("")) for p, seen in found.items()}, rises, (*taken_up,))


def _seen(what: str, best: Phase | None, also: frozenset[Phase] = frozenset(), *, binding: bool = True) -> Evidence:
    return Evidence(what, best, also - {best}, LEANING, binding)


def _with_figures(seen: Evidence, figures: str) -> Evidence:
    return replace(seen, reason=f"The images show {seen.reason} ({figures}).")


def _at_least(value: float | None, least: float) -> bool:
    return value is not None and value >= least


def _is_unenhanced_ct(levels: Levels) -> bool:
    return not _at_least(levels.aorta, UNENHANCED_BLOOD_MAX_HU) and not _at_least(
        levels.kidney, UNENHANCED_KIDNEY_MAX_HU
    )


def _arterial(rise: Levels, vein_is_filled: bool) -> Evidence | None:
    """Both ratios must agree, since a thrombosed vein or a fatty liver mimics the arterial phase in one of them."""
    aorta = rise.aorta or 0.0
    if aorta <= 0 or _at_least(rise.vena_cava, MIXED_CAVA_SHARE * aorta):
        return None
    over_vein, over_liver = (None if x is None else aorta / max(x, aorta / 100) for x in (rise.portal_vein, rise.liver))
    ratios = [(r, limits) for r, limits in ((over_vein, ARTERIAL_OVER_VEIN), (over_liver, ARTERIAL_OVER_LIVER)) if r]
    if not ratios or any(ratio < low for ratio, (low, _) in ratios):
        return None
    clear = [ratio >= high for ratio, (_, high) in ratios]
    if sum(clear) < 2 and not (all(clear) and _at_least(over_liver, SURELY_ARTERIAL_OVER_LIVER)):
        seen = _seen(
            "the change from arterial to portal", Phase.ARTERIAL if any(clear) else Phase.PORTAL, _ARTERIAL_OR_PORTAL
        )
        return replace(seen, arterial_timing=ArterialTiming.LATE)
    if vein_is_filled:
        return replace(_seen("a late arterial phase", Phase.ARTERIAL), arterial_timing=ArterialTiming.LATE)
    return replace(_seen("an early arterial phase", Phase.ARTERIAL), arterial_timing=ArterialTiming.EARLY)


def _venous_ct(rise: Levels, venous: Sequence[Levels]) -> Evidence:
    both = frozenset({Phase.PORTAL, Phase.DELAYED})
    peak = max(venous, key=lambda other: other.liver or 0)
    blood, peak_blood = rise.blood or 0.0, max(peak.blood or 0.0, 1.0)
    if blood <= WASHED_OUT_SHARE[1] * peak_blood:
        is_clear = blood <= WASHED_OUT_SHARE[0] * peak_blood
        return _seen("less contrast than another venous pass", Phase.DELAYED, frozenset() if is_clear else both)
    has_fainter = any((other.blood or 0.0) <= WASHED_OUT_SHARE[0] * blood for other in venous)
    brightest = max(rise.aorta or 0.0, rise.portal_vein or 0.0)
    if brightest >= LIKELY_PORTAL_HU or (has_fainter and brightest >= LIKELY_DELAYED_HU):
        is_clear = (brightest >= SURELY_PORTAL_HU and rise is peak) or (has_fainter and brightest >= LIKELY_PORTAL_HU)
        return _seen("a portal phase", Phase.PORTAL, frozenset() if is_clear else both)
    if brightest < LIKELY_DELAYED_HU:
        return _seen("little contrast, evenly spread", Phase.DELAYED, both)
    return _seen("a weak portal phase or a delayed one", None, both)


def _has_bright_blood(levels: Levels) -> bool:
    return _at_least(levels.aorta, MR_BRIGHT_AORTA * (levels.liver or 0.0))


def _mr_baseline(alike: Mapping[Pass, Levels]) -> Pass | None:
    """The pass that is darkest in both blood and liver, if another has clearly enhanced after it."""
    darkest = min(alike, key=lambda p: (alike[p].blood or 0.0) + (alike[p].liver or 0.0))
    enhanced = [p for p in alike if _has_enhanced(alike[p].above(alike[darkest]), alike[darkest])]
    if not enhanced or any(p.precedes(darkest) and p.clock is not None for p in enhanced):
        return None
    base = alike[darkest]
    if any((alike[p].liver or 0.0) < (1 - MR_ENHANCED_SHARE / 2) * (base.liver or 0.0) for p in enhanced):
        return None
    # Inflow brightens the aorta without any contrast, but not the portal vein.
    is_bright = _at_least(base.aorta, MR_ARTERIAL_AORTA * (base.liver or 0.0))
    is_bright |= _has_bright_blood(base) and _at_least(base.portal_vein, 1.1 * (base.liver or 0.0))
    return None if is_bright else darkest


def _has_enhanced(rise: Levels, baseline: Levels) -> bool:
    """A change of scale alone, which raises everything alike, is no enhancement."""
    least = MR_ENHANCED_SHARE * (baseline.liver or 0.0)
    gains = [gain for gain in _relative(rise, baseline) if gain is not None]
    return (_at_least(rise.aorta, least) or _at_least(rise.liver, least)) and max(gains) - min(gains) > 0.1


def _relative(rise: Levels, baseline: Levels) -> list[float | None]:
    """Of the liver, the aorta, the portal vein and the spleen."""
    pairs = ((getattr(rise, n), getattr(baseline, n)) for n in ("liver", "aorta", "portal_vein", "spleen"))
    return [gain / base if gain is not None and base else None for gain, base in pairs]


def _against_baseline(alike: Mapping[Pass, Levels], baseline: Levels) -> Patterns:
    rises = {p: rise for p in alike if _has_enhanced(rise := alike[p].above(baseline), baseline)}
    found = {}
    for p in alike.keys() - rises.keys():
        # A pass after the bolus with little left of it is not unenhanced.
        is_after = any(other.precedes(p) for other in rises)
        found[p] = _seen("little contrast", None, LATE_PHASES) if is_after else _seen("no contrast", Phase.PRECONTRAST)
    taken_up = []
    for p, rise in rises.items():
        liver, *others = (gain for gain in _relative(rise, baseline) if gain is not None)
        over_blood = liver / max(sorted(others)[len(others) // 2], 0.01)
        if over_blood >= MR_UPTAKE_OVER_BLOOD[0]:
            best = Phase.HEPATOBILIARY if over_blood >= MR_UPTAKE_OVER_BLOOD[1] else Phase.TRANSITIONAL
            found[p] = _seen("uptake by the liver", best, frozenset({Phase.TRANSITIONAL, Phase.HEPATOBILIARY}))
            taken_up.append(p)
        elif arterial := _arterial(rise, _at_least(rise.portal_vein, MR_FILLED_VEIN_SHARE * (rise.aorta or 0.0))):
            found[p] = arterial
    venous = {p: rise.blood or 0.0 for p, rise in rises.items() if p not in found}
    for p, blood in venous.items():
        if blood <= WASHED_OUT_SHARE[1] * max(venous.values()):
            found[p] = _seen("less contrast than another venous pass", Phase.DELAYED, VENOUS_PHASES)
        else:
            is_peak = len(rises) > 1 and blood == max(venous.values())
            found[p] = _seen("a venous phase", Phase.PORTAL if is_peak else None, VENOUS_PHASES)
    return Patterns(found, rises, tuple(taken_up))


def _by_ratios(this: Pass, levels: Levels, bright: Sequence[Pass]) -> Evidence:
    """Without an unenhanced pass of the same sequence, nothing is certain enough to overrule a name."""
    aorta, liver = levels.aorta or 0.0, levels.liver or 0.0
    if aorta >= MR_ARTERIAL_AORTA * liver and not _at_least(levels.portal_vein, aorta / ARTERIAL_OVER_VEIN[1]):
        return _seen("an aorta far brighter than the veins and liver", Phase.ARTERIAL, binding=False)
    if this in bright:
        return replace(_seen("bright vessels", None, ENHANCED_PHASES, binding=False), weight=HINT)
    if any(other.precedes(this) for other in bright):
        best = None if _at_least(levels.blood, MR_DARK_VEIN * liver) else Phase.HEPATOBILIARY
        return _seen("vessels that have faded", best, LATE_PHASES, binding=False)
    best = Phase.PRECONTRAST if any(this.precedes(other) for other in bright) else None
    return _seen("vessels no brighter than the liver", best, LATE_PHASES | {Phase.PRECONTRAST}, binding=False)
