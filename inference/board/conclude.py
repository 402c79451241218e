"""Gathers what a tumour board asks, from a study's findings and the prior study's."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date

from inference.board.next_step import next_step
from inference.board.response import Events, baseline, diameter_mm, follow_up
from inference.board.transplant import in_doubt, qualified, transplant_criteria
from inference.domain.board import Board, Burden, LiverResponse, ResponseCriteria, Transplant
from inference.domain.findings import Findings
from inference.domain.liver import LiverAssessment
from inference.domain.ranking import is_benign, is_tumour
from inference.domain.study import ADULT_YEARS, Modality, Study
from inference.domain.treatment import TreatmentKind
from inference.domain.veins import TumourInVein
from inference.domain.words import lesions_named, listed
from inference.priors.comparison import Past

# About the upper limit of normal for the heaviest adults, so that no weight need be known.
LARGEST_SPLEEN_ML = 500
# The customary 13 mm is from ultrasound. On CT a normal vein measures about 15 mm, and up to this.
WIDEST_PORTAL_VEIN_MM = 19


def conclude(findings: Findings, study: Study, past: Past | None) -> Board:
    """The conclusions that apply to this patient."""
    age_years, facts = study.patient.age_years, findings.facts
    is_adult = age_years is None or age_years >= ADULT_YEARS
    signs = portal_hypertension(findings.liver, findings.veins.portal_trunk_mm) if is_adult else ()
    if findings.search is None:
        return Board(portal_hypertension=signs)
    lesions, in_vein = findings.lesions, findings.veins.tumour_in_vein
    resected = {each.lesion for each in facts.treatments or () if each.kind is TreatmentKind.RESECTION}
    undetected = [
        (each.number, round(each.prior_long_axis_mm))
        for each in (findings.comparison.undetected if findings.comparison else ())
        if past and each.number in past.living - resected
    ]
    is_adult_ct = is_adult and findings.aligned.modality is Modality.CT
    # With the risk unknown, a study that was not made for HCC gives no cause to speak of a transplant.
    has_hcc = facts.at_risk or (facts.at_risk is None and not facts.primary_tumour and any(map(is_tumour, lesions)))
    baselines = tuple(_baselines(findings, study.date)) if study.date else ()
    return Board(
        responses=tuple(_responses(findings, baselines, past, may_remain=bool(undetected))),
        baselines=baselines,
        transplant=_transplant(findings, undetected) if has_hcc and is_adult else None,
        burden=_burden(findings),
        portal_hypertension=signs,
        next_step=next_step(lesions, in_vein, facts, is_adult_ct=is_adult_ct, is_adequate=findings.adequacy.for_hcc),
    )


def of_incomplete_study(board: Board) -> Board:
    """What still holds where images are missing, so that lesions may be missed or cut short."""
    transplant = board.transplant and in_doubt(board.transplant, "images are missing")
    return replace(board, responses=(), transplant=transplant, next_step=None)


def _transplant(findings: Findings, undetected: list[tuple[int, int]]) -> Transplant | None:
    veins = findings.veins
    found = transplant_criteria(findings.lesions, veins.tumour_in_vein, undetected)
    if found and not findings.adequacy.for_hcc:
        found = in_doubt(found, "the study is not adequate to exclude further HCC")
    if found and (unsized := [each.number for each in findings.lesions if each.is_unsized and not is_benign(each)]):
        found = in_doubt(found, f"the size of {lesions_named(unsized)} is not known")
    if found and veins.tumour_in_vein is TumourInVein.NOT_SEEN and veins.not_assessable:
        found = qualified(found, f"the {listed([vein.label for vein in veins.not_assessable])} could not be assessed")
    return found


def portal_hypertension(liver: LiverAssessment, portal_trunk_mm: float | None) -> tuple[str, ...]:
    """The signs that are present in an adult."""
    spleen_ml, vein_mm = round(liver.spleen_volume_ml or 0), round(portal_trunk_mm or 0)
    at_least = "at least " * liver.spleen_volume_is_partial
    signs = {
        f"splenomegaly ({at_least}{spleen_ml} mL)": spleen_ml > LARGEST_SPLEEN_ML,
        f"a wide main portal vein ({vein_mm} mm)": vein_mm > WIDEST_PORTAL_VEIN_MM,
    }
    return tuple(sign for sign, present in signs.items() if present)


def _burden(findings: Findings) -> Burden | None:
    volumes_ml = [each.size.volume_ml for each in findings.lesions if is_tumour(each)]
    percent = None if findings.liver.volume_is_partial else 100 * sum(volumes_ml) / findings.liver.volume_ml
    return Burden(len(volumes_ml), sum(volumes_ml), percent) if volumes_ml else None


def _criteria(findings: Findings) -> tuple[ResponseCriteria, ...]:
    return (ResponseCriteria.RECIST,) if findings.facts.prone_to_hcc is False else tuple(ResponseCriteria)


def _baselines(findings: Findings, day: date) -> Iterator[LiverResponse]:
    slice_mm = max(findings.aligned.reference.call.volume.grid.spacing_mm)
    for criteria in _criteria(findings):
        tumours = (each for each in findings.lesions if is_tumour(each) and not each.is_unsized)
        sizes = {each.number: diameter_mm(criteria, each.timeline.points[-1]) for each in tumours}
        if found := baseline(criteria, sizes, day, slice_mm):
            yield found


def _responses(
    findings: Findings, baselines: tuple[LiverResponse, ...], past: Past | None, *, may_remain: bool
) -> Iterator[LiverResponse]:
    if past is None or findings.comparison is None:
        yield from baselines
        return
    earlier = {each.criteria: each for each in _earlier(findings, past, findings.comparison.prior_date)}
    in_vein = findings.veins.tumour_in_vein
    may_be_in_vein = in_vein in (TumourInVein.PRESENT, TumourInVein.SUSPECTED)
    invaded = {each.veins[0] for each in findings.veins.thrombi if each.tumour is TumourInVein.PRESENT}
    was_clear, was_new = past.tumour_in_vein is TumourInVein.NOT_SEEN, any(x.new_in_vein for x in earlier.values())
    is_limited = findings.adequacy.reasons if findings.facts.prone_to_hcc else findings.adequacy.general
    doubts = {
        "tumour in vein may be new, and mean progression": may_be_in_vein
        and past.tumour_in_vein is not TumourInVein.PRESENT,
        "this limited study may miss new tumour": is_limited,
    }
    events = Events(
        frozenset(each.number for each in findings.comparison.vanished),
        past.merged,
        may_remain or may_be_in_vein or bool(is_limited),
        new_in_vein=bool(invaded) and (was_new or (was_clear and not invaded.isdisjoint(past.patent))),
        doubts=tuple(clause for clause, holds in doubts.items() if holds),
    )
    for criteria in _criteria(findings):
        if criteria in earlier:
            yield follow_up(earlier[criteria], findings.lesions, events)
        else:
            yield from (each for each in baselines if each.criteria is criteria)


def _earlier(findings: Findings, past: Past, prior_date: date) -> tuple[LiverResponse, ...]:
    """What the prior study hands on. It is the baseline itself if the first recorded treatment came after it."""
    if past.responses is None:
        # Its record does not say which lesions were tumours, so those that are tumours now stand in.
        known = [each for each in findings.lesions if is_tumour(each) and len(each.timeline.points) > 1]
        sizes = {each.number: each.timeline.points[-2].long_axis_mm for each in known}
        found = baseline(ResponseCriteria.RECIST, sizes, prior_date)
        return (found,) if found else ()
    treatments = findings.facts.treatments
    return past.baselines if treatments and treatments[0].day >= prior_date else past.responses
