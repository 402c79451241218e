"""Works out a study's protocol: what each volume is, which are used, and which carries the masks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from inference.domain.organs import Organs
from inference.domain.protocol import Phase, PhaseCall, Protocol
from inference.domain.study import Modality, Study, Volume
from inference.imaging.cores import side_by_side
from inference.phases import enhancement
from inference.phases.contrast import Contrast, time_passes
from inference.phases.hounsfield import why_not_hounsfield
from inference.phases.kinds import VolumeKind, is_reformat, kind_of, weak_clue
from inference.phases.names import Name, name_of
from inference.phases.passes import SAME_PASS_SECONDS, Pass, group, holds, preference
from inference.phases.rules import Rules, load_rules
from inference.phases.scope import LONGEST_PART_MM
from inference.phases.selection import COVERING_SHARE, Measure, choose_reference, choose_sequences, unused

HEADER_CONFIDENCE = 0.9
SLAB_MM = 40.0  # too little of a liver, unless the study has nothing much taller
LAST_RESORT_MM = 80.0  # across its slices; localisers and bolus tracking cover less
SAME_LEVEL_SHARE = 0.04  # of the aorta's value: reconstructions of one pass differ by less
TIME_ORDER = (
    Phase.PRECONTRAST,
    Phase.ARTERIAL,
    Phase.PORTAL,
    Phase.UNDETERMINED,
    Phase.DELAYED,
    Phase.TRANSITIONAL,
    Phase.HEPATOBILIARY,
)


def identify(study: Study, organs_of: Callable[[Volume], Organs] | None, site_rules: Path | None = None) -> Protocol:
    """Gives every volume its phase, and chooses those that are used and the reference.

    Without `organs_of`, no pixel is read. With it, only the pixels of volumes that could be used are read.
    If no usual volume shows the liver, one with a weak clue against it is tried, and then one that is not axial.
    """
    rules = load_rules(site_rules)
    measure = cache(lambda volume: enhancement.measure(organs_of(volume))) if organs_of else None
    usual = _identify(study, measure, rules, heeds_weak_clues=True)
    if _shows_liver(usual, measure):
        return usual
    recut = [v.as_axial() if not v.is_axial and v.height_mm >= LAST_RESORT_MM else v for v in study.volumes]
    for volumes in dict.fromkeys([study.volumes, tuple(recut)]):
        protocol = _identify(replace(study, volumes=volumes), measure, rules, heeds_weak_clues=False)
        if _shows_liver(protocol, measure):
            return protocol
    return usual if usual.reference else protocol


def _shows_liver(protocol: Protocol, measure: Measure | None) -> bool:
    reference = protocol.reference
    return reference is not None and (measure is None or measure(reference.volume).shows_liver)


def _identify(study: Study, measure: Measure | None, rules: Rules, *, heeds_weak_clues: bool) -> Protocol:
    names = {volume: name_of(volume, rules) for volume in study.volumes}
    kinds = {volume: kind_of(volume, names[volume], study.volumes, rules) for volume in study.volumes}
    for volume, name in names.items():
        if (heeds_weak_clues or volume.height_mm < LAST_RESORT_MM) and (words := weak_clue(volume, name, rules)):
            kinds[volume] = VolumeKind(Phase.OTHER, f'The name says "{words}".')
    modality = _main_modality(kinds)
    kinds |= _second_best(kinds, names, modality, rules)

    passes = group([(volume, names[volume]) for volume, kind in kinds.items() if kind.phase is None])
    unusable = {p: reason for p in passes if (reason := _why_unusable(p, passes))}
    if measure:
        usable = [p for p in passes if p not in unusable]
        reasons = side_by_side(partial(_measured, measure=measure), usable)
        unusable |= {p: reason for p, reason in zip(usable, reasons, strict=True) if reason}
        unusable |= _without_liver(passes)
    contrast = time_passes(study, passes, modality, rules)

    stated = [PhaseCall(v, kind.phase, HEADER_CONFIDENCE, (kind.reason,)) for v, kind in kinds.items() if kind.phase]
    calls = [
        *_pass_calls(passes, contrast, unusable),
        *choose_sequences([call for call in stated if call.phase is not Phase.OTHER], names),
        *(replace(call, used=False) for call in stated if call.phase is Phase.OTHER),
    ]
    return _protocol(calls, contrast, measure)


def _measured(this: Pass, measure: Measure) -> str | None:
    """Gives a pass its measurement, or says why its values allow none."""
    if this.volume.modality is Modality.CT and (reason := why_not_hounsfield(this.volume.pixels)):
        return reason
    this.measured = measure(this.volume)
    return None


def _protocol(calls: Sequence[PhaseCall], contrast: Contrast, measure: Measure | None) -> Protocol:
    reference = choose_reference(calls, measure)
    kept = (
        unused(call, "nothing can be concluded from an unknown phase")
        if call.used and call.phase is Phase.UNDETERMINED and call is not reference
        else call
        for call in calls
    )
    return Protocol(tuple(kept), contrast.agent, reference, contrast.agent_reason)


def _main_modality(kinds: Mapping[Volume, VolumeKind]) -> Modality:
    useful = [volume.modality for volume, kind in kinds.items() if kind.phase is not Phase.OTHER]
    return max(Modality, key=(useful or [volume.modality for volume in kinds]).count)


def _second_best(
    kinds: Mapping[Volume, VolumeKind], names: Mapping[Volume, Name], modality: Modality, rules: Rules
) -> dict[Volume, VolumeKind]:
    """Sets aside the other modality, and reformats and other body parts where the study has something better."""
    other = {v: VolumeKind(Phase.OTHER, f"The study is {modality}.") for v in kinds if v.modality is not modality}
    passes = [volume for volume, kind in kinds.items() if kind.phase is None and volume not in other]
    originals = [volume for volume in passes if not is_reformat(volume, names[volume])]
    elsewhere = {}
    for volume in passes:
        name = names[volume]
        sources = [names[original].phases for original in originals if holds(original, volume)]
        if volume not in originals and any(not (name.phases and own) or own == name.phases for own in sources):
            other[volume] = VolumeKind(Phase.OTHER, "It is a reformat, and the study has the original images.")
        elif not name.phases and (regions := rules.find("regions", name.text)).keys() == {"elsewhere"}:
            elsewhere[volume] = VolumeKind(Phase.OTHER, f'The name says "{regions["elsewhere"]}".')
    rest = [volume for volume in passes if volume not in other and volume not in elsewhere]
    # A scan of chest and abdomen is often named for the chest alone.
    return other | {v: kind for v, kind in elsewhere.items() if rest and v.height_mm < LONGEST_PART_MM}


def _why_unusable(this: Pass, passes: Sequence[Pass]) -> str | None:
    if not this.volume.is_axial:
        return "not axial"
    tallest_mm = max(p.volume.height_mm for p in passes if p.volume.is_axial)
    return "only a few slices" if this.volume.height_mm < min(SLAB_MM, tallest_mm / 2) else None


def _without_liver(passes: Sequence[Pass]) -> dict[Pass, str]:
    """The passes that show no liver. If none shows one, all are kept, and the analysis says that it found none."""
    without = [p for p in passes if p.measured and not p.measured.shows_liver]
    if len(without) == sum(p.measured is not None for p in passes):
        return {}
    for this in without:
        this.measured = None
    return dict.fromkeys(without, "it does not show the liver")


def _pass_calls(passes: Sequence[Pass], contrast: Contrast, unusable: Mapping[Pass, str]) -> Iterator[PhaseCall]:
    timed = all(p.clock is not None for p in passes)

    def order(p: Pass) -> tuple[float, ...]:
        verdict = contrast.verdicts[p]
        stage = (
            TIME_ORDER.index(verdict.phase),
            verdict.arterial_timing == "late",
            contrast.seconds.get(p, p.clock or 0),
        )
        return (p.clock or 0,) if timed else stage

    usable = [p for p in passes if p not in unusable]
    for this in sorted(passes, key=order):
        verdict = contrast.verdicts[this]
        call = PhaseCall(
            this.volume,
            verdict.phase,
            verdict.confidence,
            verdict.reasons,
            verdict.arterial_timing,
            contrast.seconds.get(this),
        )
        reason = unusable.get(this) or _why_surplus(this, usable, contrast)
        yield unused(call, reason) if reason else call
        yield from (
            unused(replace(call, volume=volume), "this pass has a better reconstruction") for volume in this.others
        )


def _why_surplus(this: Pass, usable: Sequence[Pass], contrast: Contrast) -> str | None:
    """Why another pass is used in place of this one, if it is."""
    phase = contrast.verdicts[this].phase
    rivals = [p for p in usable if contrast.verdicts[p].phase is phase]
    enhanced = [p.sequence for p in usable if contrast.verdicts[p].phase in (Phase.ARTERIAL, Phase.PORTAL)]
    if phase is not Phase.PRECONTRAST:
        rivals = [p for p in rivals if p is this or _are_one_pass(this, p)]
    most_ml = max(p.measured.liver_ml if p.measured else 0 for p in rivals)

    def order(p: Pass) -> tuple[object, ...]:
        is_short = p.measured is not None and p.measured.liver_ml < COVERING_SHARE * most_ml
        return p.sequence not in enhanced, is_short, preference(p.volume)[:-1], -(p.clock or 0)

    if min(rivals, key=order) is this:
        return None
    return (
        "another unenhanced pass serves better"
        if phase is Phase.PRECONTRAST
        else "this pass has a better reconstruction"
    )


def _are_one_pass(a: Pass, b: Pass) -> bool:
    """Whether two passes of one phase are reconstructions of one scan, though their headers did not show it."""
    first, second = a.volume.acquisition, b.volume.acquisition
    if first.series_instance_uid == second.series_instance_uid and first.series_instance_uid:
        return first.pass_index == second.pass_index
    if a.clock is not None and b.clock is not None:
        return abs(a.clock - b.clock) <= SAME_PASS_SECONDS[a.volume.modality]
    if a.name.seconds != b.name.seconds or a.volume.modality is Modality.MR:
        return False
    if first.kev != second.kev:
        return True
    if not (a.measured and b.measured):
        return first.pass_index == second.pass_index and bool(a.name.phases) and a.name.found == b.name.found
    change = a.measured.levels.above(b.measured.levels)
    limit = SAME_LEVEL_SHARE * (a.measured.levels.aorta or 0)
    return all(abs(value) <= limit for value in (change.aorta, change.liver, change.spleen) if value is not None)
