"""The liver's response by RECIST 1.1 and mRECIST. The targets are fixed at the baseline."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date

from inference.domain.board import LiverResponse, OverallResponse, ResponseCriteria
from inference.domain.lesion import Category, Lesion, LesionType, has_changed
from inference.domain.ranking import is_tumour
from inference.domain.timeline import TimePoint
from inference.domain.treatment import Response
from inference.domain.words import lesions_named

MOST_TARGETS = 2
SMALLEST_TARGET_MM = 10
PARTIAL_PERCENT, PROGRESSION_PERCENT = 70, 120
RECIST_PROGRESSION_MM = 5
CHANGES = (OverallResponse.PARTIAL, OverallResponse.PROGRESSIVE)
# "Unequivocal" progression of a lesion that is no target has no number in the rules. Half as large again, and by
# as much as a measurable lesion, is beyond any doubt of measurement.
NON_TARGET_GROWTH, NON_TARGET_GROWTH_MM = 1.5, 10


@dataclass(frozen=True)
class Events:
    """What happened since the prior study, apart from the sizes of today's lesions."""

    vanished: frozenset[int] = frozenset()
    merged: Mapping[int, int] = field(default_factory=dict)
    """Earlier lesions, each with the one that now takes it in."""
    may_remain: bool = False
    """An earlier tumour was not detected and is not shown to be gone, or there may be tumour in a vein."""
    new_in_vein: bool = False
    doubts: tuple[str, ...] = ()
    """Clauses on how a progression may have gone unproven."""


def baseline(
    criteria: ResponseCriteria, sizes_mm: Mapping[int, int | None], day: date, slice_mm: float = 0
) -> LiverResponse | None:
    """Chooses the targets among tumours of these diameters. None if none is measurable."""
    least_mm = max(SMALLEST_TARGET_MM, 2 * slice_mm)
    measurable = {number: mm for number, mm in sizes_mm.items() if mm and mm >= least_mm}
    targets = sorted(sorted(measurable, key=lambda number: -measurable[number])[:MOST_TARGETS])
    sum_mm = sum(measurable[number] for number in targets)
    return (
        LiverResponse(criteria, OverallResponse.BASELINE, (*targets,), sum_mm, day, sum_mm, sum_mm) if targets else None
    )


def diameter_mm(criteria: ResponseCriteria, point: TimePoint) -> int | None:
    """What these criteria measure of a lesion."""
    return point.long_axis_mm if criteria is ResponseCriteria.RECIST else point.enhancing_mm


def by_sums(criteria: ResponseCriteria, sum_mm: int, baseline_mm: int, nadir_mm: int) -> OverallResponse:
    """The response of the target lesions."""
    least_mm = RECIST_PROGRESSION_MM if criteria is ResponseCriteria.RECIST and nadir_mm else 1
    if 100 * sum_mm >= PROGRESSION_PERCENT * nadir_mm and sum_mm - nadir_mm >= least_mm:
        return OverallResponse.PROGRESSIVE
    if sum_mm == 0:
        return OverallResponse.COMPLETE
    return OverallResponse.PARTIAL if 100 * sum_mm <= PARTIAL_PERCENT * baseline_mm else OverallResponse.STABLE


def follow_up(earlier: LiverResponse, lesions: Sequence[Lesion], events: Events) -> LiverResponse:
    """The response at this study, from that at the prior one. Each lesion's timeline ends with this study."""
    criteria = earlier.criteria
    targets = [each for each in lesions if each.number in earlier.targets and not each.is_unsized]
    merged = {number for number, into in events.merged.items() if into in earlier.targets}
    gone = {*earlier.gone, *events.vanished, *merged} & {*earlier.targets}
    sizes = {each.number: diameter_mm(criteria, each.timeline.points[-1]) for each in targets}
    unmeasured = [number for number in earlier.targets if number not in gone and sizes.get(number) is None]
    sum_mm = sum(filter(None, sizes.values()))
    shown = {each.number: _shown_mm(criteria, each) for each in targets}
    for each in targets:
        if any(into == each.number and number not in earlier.targets for number, into in events.merged.items()):
            shown[each.number] = min(shown[each.number], _without_neighbour_mm(criteria, each))
    nadir_mm = earlier.nadir_mm
    if earlier.sum_mm is not None and earlier.response is not OverallResponse.NOT_EVALUABLE:
        nadir_mm = min(nadir_mm, earlier.sum_mm)

    others = [each for each in lesions if each.number not in earlier.targets and is_tumour(each)]
    new = tuple(each.number for each in others if each.number in earlier.new or _is_new_tumour(criteria, each))
    response = by_sums(criteria, sum_mm, earlier.baseline_mm, nadir_mm)
    is_shown = response is by_sums(criteria, sum(shown.values()), earlier.baseline_mm, nadir_mm)
    # The prior study left a difference unconfirmed. Measuring the same again does not confirm it.
    if earlier.sum_mm and earlier.response is OverallResponse.NOT_EVALUABLE and response in CHANGES:
        is_shown &= response is by_sums(criteria, sum(shown.values()), earlier.sum_mm, earlier.sum_mm) or not any(
            _lost_comparability(criteria, each, earlier.baseline_date) for each in targets
        )
    questions = [*_open_questions(criteria, targets, others), *events.doubts]
    reason = ""
    if progression := "; ".join(_other_progression(criteria, others, new, events)):
        response, reason = OverallResponse.PROGRESSIVE, progression
    elif unmeasured and not (is_shown and response is OverallResponse.PROGRESSIVE):
        part = "what enhances in " * (criteria is ResponseCriteria.MRECIST and set(unmeasured) <= sizes.keys())
        response, reason = OverallResponse.NOT_EVALUABLE, f"{part}{lesions_named(unmeasured)} could not be measured"
    elif not is_shown:
        unconfirmed = [number for number, mm in shown.items() if mm != (sizes[number] or 0)]
        doubtful = f" in {lesions_named(unconfirmed)}" if unconfirmed else ""
        reason = f"the sum suggests {response}, but the images do not confirm this{doubtful}"
        response = OverallResponse.NOT_EVALUABLE
    elif response is OverallResponse.COMPLETE and (events.may_remain or any(_remains(criteria, x) for x in others)):
        # What remains after a complete response has come back, and that is no partial response.
        was_complete = earlier.response is OverallResponse.COMPLETE
        response = OverallResponse.NOT_EVALUABLE if was_complete else OverallResponse.PARTIAL
        reason = "; ".join(["tumour outside the targets remains or may remain", *questions])
    elif response is not OverallResponse.PROGRESSIVE:
        reason = "; ".join(questions)
    return replace(
        earlier,
        response=response,
        sum_mm=None if unmeasured else sum_mm,
        nadir_mm=nadir_mm,
        reason=reason,
        gone=tuple(sorted(gone)),
        new=new,
        new_in_vein=events.new_in_vein,
    )


def _shown_mm(criteria: ResponseCriteria, lesion: Lesion) -> int:
    """A target's diameter, less any change that may lie in the outlines or in the treatment alone."""
    *earlier, now = lesion.timeline.points
    now_mm = diameter_mm(criteria, now) or 0
    then_mm = diameter_mm(criteria, earlier[-1]) if earlier else None
    if then_mm is None:
        return now_mm
    if lesion.response and lesion.response is not Response.VIABLE:
        # An ablation zone is larger than its tumour, and what is equivocal is no growth.
        untreated = lesion.timeline.before_treatment if criteria is ResponseCriteria.RECIST else None
        now_mm = min(now_mm, untreated.long_axis_mm if untreated else then_mm)
    if criteria is ResponseCriteria.MRECIST and lesion.response and now_mm < then_mm:
        return now_mm
    is_doubtful = lesion.change and lesion.change.doubt and has_changed(earlier[-1].long_axis_mm, now.long_axis_mm)
    return then_mm if is_doubtful else now_mm


def _without_neighbour_mm(criteria: ResponseCriteria, lesion: Lesion) -> int:
    """A target that is now outlined as one with another lesion has grown only by what exceeds their earlier span."""
    span_mm = round(lesion.change.prior_long_axis_mm or 0) if lesion.change else 0
    then_mm = next((diameter_mm(criteria, point) for point in lesion.timeline.points[-2::-1]), None)
    return (then_mm or 0) + max(0, lesion.size.rounded_mm - span_mm)


def _lost_comparability(criteria: ResponseCriteria, lesion: Lesion, since: date) -> bool:
    """Whether a step before the latest was in doubt. What enhances in a treated lesion rests on no outline."""
    days = lesion.change.comparable_days if lesion.change else None
    is_outline = criteria is ResponseCriteria.RECIST or lesion.response is None
    return is_outline and days is not None and days < (lesion.timeline.points[-1].day - since).days


def _is_living(lesion: Lesion) -> bool:
    return lesion.response in (None, Response.VIABLE)


def _is_new_tumour(criteria: ResponseCriteria, lesion: Lesion) -> bool:
    if not (lesion.change and lesion.change.is_new and _is_living(lesion)):
        return False
    is_typical = lesion.category in (Category.LR_5, Category.TIV) or lesion.type is LesionType.HCC
    return criteria is ResponseCriteria.RECIST or (is_typical and lesion.size.rounded_mm >= SMALLEST_TARGET_MM)


def _other_progression(
    criteria: ResponseCriteria, others: Sequence[Lesion], new: Sequence[int], events: Events
) -> Iterator[str]:
    if new:
        yield f"{lesions_named(new)} appeared after the baseline"
    if events.new_in_vein:
        yield "tumour is in a vein that was read as patent before"
    viable = (each for each in others if each.response is Response.VIABLE and criteria is ResponseCriteria.MRECIST)
    if revived := [x.number for x in viable if Response.NONVIABLE in [p.response for p in x.timeline.points[-2:]]]:
        yield f"enhancement has returned in {lesions_named(revived)}"
    if grown := [each.number for each in others if _has_clearly_grown(each)]:
        yield f"there is clear growth outside the targets, in {lesions_named(grown)}"


def _open_questions(criteria: ResponseCriteria, targets: Sequence[Lesion], others: Sequence[Lesion]) -> Iterator[str]:
    """What leaves the response as it is, until a later study settles it."""
    equivocal = [each.number for each in targets if each.response is Response.EQUIVOCAL]
    if equivocal and criteria is ResponseCriteria.MRECIST:
        yield f"the enhancement in {lesions_named(equivocal)} is equivocal"
    unseen = [x.number for x in others if x.change and x.change.prior_long_axis_mm is None and _is_living(x)]
    if unseen:
        yield f"{lesions_named(unseen)}, not detected before, may mean progression"


def _has_clearly_grown(lesion: Lesion) -> bool:
    if lesion.change is None or not _is_living(lesion):
        return False
    now_mm, earlier = lesion.size.rounded_mm, (round(mm) for _, mm in lesion.change.comparable_history)
    return any(now_mm >= max(NON_TARGET_GROWTH * mm, mm + NON_TARGET_GROWTH_MM) for mm in earlier)


def _remains(criteria: ResponseCriteria, lesion: Lesion) -> bool:
    return criteria is ResponseCriteria.RECIST or lesion.response is not Response.NONVIABLE
