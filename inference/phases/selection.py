"""Chooses the volumes that are used, and the reference among them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from inference.domain.protocol import ArterialTiming, Phase, PhaseCall
from inference.domain.study import Volume
from inference.phases.enhancement import Measurement
from inference.phases.kinds import is_fat_suppressed
from inference.phases.names import Name
from inference.phases.passes import LIVER_HEIGHT_MM, preference

Measure = Callable[[Volume], Measurement]

REFERENCE_RANKS = {
    Phase.PORTAL: 0,
    Phase.DELAYED: 1,
    Phase.TRANSITIONAL: 1,
    Phase.HEPATOBILIARY: 2,
    Phase.ARTERIAL: 3,
    Phase.UNDETERMINED: 4,
    Phase.PRECONTRAST: 5,
    Phase.IN_PHASE: 6,
    Phase.T2: 7,
}
COVERING_SHARE = 0.9  # of the most liver that any volume shows
WHOLE_SHARE = 0.6  # the same, for a liver that ends inside the volume: outlines differ between sequences
BEST_T2_ECHO_MS = 85.0  # moderate weighting, on which LI-RADS judges T2 signal


def unused(call: PhaseCall, reason: str) -> PhaseCall:
    """The same call, marked as not used for the given reason."""
    return replace(call, used=False, reasons=(*call.reasons, f"Not used: {reason}."))


def choose_sequences(calls: Sequence[PhaseCall], names: Mapping[Volume, Name]) -> list[PhaseCall]:
    """Chooses among the MR sequences without contrast: one T2, one pair of echoes, one ADC and two b-values."""

    def of(phase: Phase) -> list[Volume]:
        return sorted((call.volume for call in calls if call.phase is phase and call.volume.is_axial), key=preference)

    def t2_order(volume: Volume) -> tuple[float, ...]:
        echo_ms = volume.acquisition.echo_ms or BEST_T2_ECHO_MS
        unsuppressed = not is_fat_suppressed(volume.acquisition, names[volume])
        return *preference(volume)[:2], abs(echo_ms - BEST_T2_ECHO_MS) // 40, unsuppressed

    chosen = {
        *sorted(of(Phase.T2), key=t2_order)[:1],
        *_echo_pair(of(Phase.IN_PHASE), of(Phase.OPPOSED_PHASE), names),
        *_b_values(of(Phase.DWI)),
        *of(Phase.ADC)[:1],
        *of(Phase.UNDETERMINED)[:1],
    }
    return [
        call
        if call.volume in chosen
        else unused(call, "another serves better" if call.volume.is_axial else "not axial")
        for call in calls
    ]


def choose_reference(calls: Iterable[PhaseCall], measure: Measure | None) -> PhaseCall | None:
    """The volume that carries the masks: the first in order of preference that covers the liver."""
    ranked = sorted((call for call in calls if call.used and call.phase in REFERENCE_RANKS), key=_rank)
    if not ranked:
        return None
    if measure is None:
        enough_mm = COVERING_SHARE * min(LIVER_HEIGHT_MM, max(call.volume.height_mm for call in ranked))
        return next(call for call in ranked if call.volume.height_mm >= enough_mm)
    # The passes are measured already. Other sequences are worth the time only if no pass has the whole liver.
    passes = [call for call in ranked if call.phase not in (Phase.IN_PHASE, Phase.T2)]
    if any(_is_whole(measure(call.volume)) for call in passes):
        ranked = passes
    elif _is_whole(measure(ranked[0].volume)):
        return ranked[0]
    most_ml = max(measure(call.volume).liver_ml for call in ranked)
    return next(call for call in ranked if _covers(measure(call.volume), most_ml))


def _is_whole(measured: Measurement) -> bool:
    return measured.shows_liver and not measured.liver_is_cut_off


def _covers(measured: Measurement, most_ml: float) -> bool:
    return measured.liver_ml >= (COVERING_SHARE if measured.liver_is_cut_off else WHOLE_SHARE) * most_ml


def _rank(call: PhaseCall) -> tuple[float, ...]:
    is_early = call.arterial_timing is ArterialTiming.EARLY
    return REFERENCE_RANKS[call.phase], is_early, *preference(call.volume)[:3], -round(call.confidence, 1)


def _echo_pair(in_phase: Sequence[Volume], opposed: Sequence[Volume], names: Mapping[Volume, Name]) -> Sequence[Volume]:
    """Two echoes of one breath-hold before contrast, with the shortest echo times, if there are such."""

    def order(pair: tuple[Volume, Volume]) -> tuple[object, ...]:
        a, b = (volume.acquisition for volume in pair)
        apart_seconds = abs((a.time - b.time).total_seconds()) if a.time and b.time else 0
        name = names[pair[0]]
        is_enhanced = bool(name.phases - {Phase.PRECONTRAST} or name.seconds or "enhanced" in name.found)
        is_apart = pair[0].grid != pair[1].grid or apart_seconds > 5 or a.pass_index != b.pass_index
        echoes_ms = (a.echo_ms or 0) + (b.echo_ms or 0)
        return is_apart, is_enhanced, preference(pair[0])[:2], a.time or datetime.max, a.pass_index, echoes_ms

    return min(((a, b) for a in in_phase for b in opposed), key=order, default=[*in_phase[:1], *opposed[:1]])


def _b_values(volumes: Sequence[Volume]) -> Sequence[Volume]:
    """The lowest and the highest; where none is stated, the first and the last of a series."""
    if not volumes:
        return []
    high = max(volumes, key=lambda volume: volume.acquisition.b_value or 0)
    alike = [volume for volume in volumes if volume.grid == high.grid]
    alike.sort(key=lambda volume: (volume.acquisition.b_value or 0, volume.acquisition.pass_index))
    return alike[0], alike[-1]
