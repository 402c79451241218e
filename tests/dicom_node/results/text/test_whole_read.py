"""Veins, treatment and the tumour board in the text and in findings.json."""

import json
import re
from dataclasses import replace
from datetime import date

import pytest

from dicom_node.results import findings_file
from dicom_node.results.rounding import rounded
from dicom_node.results.stack import Stack
from dicom_node.results.text.report import compose
from dicom_node.results.text.wording import volume
from inference.board.conclude import conclude, of_incomplete_study
from inference.board.response import baseline
from inference.domain.board import ResponseCriteria
from inference.domain.category import Category
from inference.domain.facts import ClinicalFacts
from inference.domain.findings import Adequacy, Comparison, UndetectedLesion
from inference.domain.lesion import Change, Feature, Grade, LesionType, Observation, Presence, Viability
from inference.domain.study import Study
from inference.domain.timeline import Timeline, TimePoint
from inference.domain.treatment import Basis, RecordedTreatment, Response, Treatment, TreatmentKind
from inference.domain.veins import Thrombus, TumourInVein, Vein, Veins
from inference.priors.comparison import Past
from tests.support.analysed import CYST, HCC, findings_for
from tests.support.lesions import line

FIRST, PRIOR, TREATED_ON, TODAY = date(2023, 8, 1), date(2024, 2, 6), date(2024, 3, 7), date(2024, 5, 6)
TREATED = {
    "grade": Grade(None, False, ("A treated lesion takes a response in place of a category.",)),
    "treatment": Treatment(Basis.RECORDED, TreatmentKind.ABLATION, TREATED_ON),
    "viability": Viability(Response.VIABLE, "a masslike part enhances", line(14.4)),
    "enhancing_mm": 14,
    "change": Change(28, 90),
    "timeline": Timeline(
        (TimePoint(PRIOR, 28, Category.LR_5, None, 28), TimePoint(TODAY, 27, None, Response.VIABLE, 14))
    ),
}


def written(findings, source):
    findings, stack = rounded(findings), Stack(source.study.volumes[0], source)
    report = compose(findings, stack, ())
    return report, json.loads(findings_file.as_text(findings_file.describe(findings, report, stack, "id"), "1", "id"))


def veins(tumour, lesions=()):
    where = (Vein.RIGHT_PORTAL, Vein.PORTAL_TRUNK)
    return Veins(
        tumour,
        (Thrombus(1, where, (0, 0, 0), 41.3, 17.8, 6.24, True, Presence.PRESENT, lesions, tumour, "90 HU"),),
        (Vein.LEFT_PORTAL, Vein.VENA_CAVA),
        {Vein.HEPATIC: "not filled with contrast"},
        21.2,
        {1: {Vein.RIGHT_PORTAL: 0, Vein.HEPATIC: 6.4, Vein.VENA_CAVA: 30}, 2: {Vein.HEPATIC: 40, Vein.VENA_CAVA: 25}},
    )


def followed(source, responses, treatments=None, patent=(), **changes):
    """The treated lesion, 90 days after a study that hands on these responses."""
    findings = findings_for(source, TREATED, CYST, CYST, comparison=Comparison("2.25.9", PRIOR), **changes)
    now = Timeline((TimePoint(TODAY, 15),))
    lesions = (findings.lesions[0], *(replace(each, timeline=now) for each in findings.lesions[1:]))
    findings = replace(findings, lesions=lesions, facts=ClinicalFacts(hcc_risk=True, treatments=treatments))
    fresh = tuple(baseline(each, {1: 28}, PRIOR) for each in ResponseCriteria)
    past = Past(responses, fresh, TumourInVein.NOT_SEEN, frozenset({1}), {}, patent)
    return replace(findings, board=conclude(findings, Study((), date=TODAY), past))


def test_the_impression_runs_from_adequacy_over_veins_and_lesions_to_the_conclusion(source):
    responses = tuple(baseline(each, {1: 28}, PRIOR) for each in ResponseCriteria)
    findings = followed(
        source, responses, adequacy=Adequacy(("it is noisy",)), veins=veins(TumourInVein.SUSPECTED, (1,))
    )
    report, _ = written(findings, source)
    assert report.impression == (
        "Limited study, not adequate to exclude HCC: it is noisy.",
        "Suspected tumour in vein: 41 mm long, in the right portal vein and main portal vein, "
        "in contact with lesion 1.",
        "Lesion 1: 27 mm, treated by ablation 60 days earlier, LR-TR viable; largest enhancing part 14 mm; "
        "no definite change in size (was 28 mm 90 days earlier); LR-5 before treatment; series 4, image 11.",
        "2 further liver lesions, up to 19 mm: cyst pattern (2).",
        "Response, for the liver alone: stable disease by RECIST 1.1 (sum 27 mm, baseline 28 mm), "
        "partial response by mRECIST (sum 14 mm, baseline 28 mm); tumour in vein may be new, and mean progression; "
        "this limited study may miss new tumour.",
        "Transplant criteria, as far as the liver shows them: undetermined for Milan, UCSF and up-to-seven "
        "(tumour in vein is suspected; the study is not adequate to exclude further HCC).",
        "A wide main portal vein (21 mm) may indicate portal hypertension.",
        "The usual next step for a treated lesion that is viable is multidisciplinary discussion.",
    )
    assert "Treatment: ablation on 2024-03-07, as recorded." in report.lesions[0]
    assert "Tumour burden: 7.5 mL in 1 treated or probably malignant lesion, 2% of the liver." in report.board
    assert not re.search(r"\d{4}-\d\d", " ".join(report.impression))


def test_the_last_study_before_the_first_treatment_becomes_the_baseline(source):
    old = (baseline(ResponseCriteria.RECIST, {1: 15}, FIRST),)
    assert followed(source, old).board.responses[0].response == "progressive disease"
    since = followed(source, old, (RecordedTreatment(TreatmentKind.ABLATION, TREATED_ON, 1),)).board.responses[0]
    assert (since.response, since.baseline_date) == ("stable disease", PRIOR)


def test_an_older_record_gives_a_baseline_for_recist_alone(source):
    recist, mrecist = followed(source, None).board.responses
    assert (recist.response, recist.baseline_mm, mrecist.response) == ("stable disease", 28, "baseline")


def test_findings_json_has_the_response_the_history_and_the_veins(source):
    _, found = written(followed(source, (), veins=veins(TumourInVein.SUSPECTED, (1,))), source)
    treated, cyst = found["lesions"][:2]
    assert (treated["response"], treated["lirads"], treated["enhancing_mm"]) == ("viable", None, 14)
    assert treated["treatment"] == {"basis": "recorded", "kind": "ablation", "day": "2024-03-07"}
    assert (treated["before_treatment"]["category"], treated["nadir"]["long_axis_mm"]) == ("LR-5", 27)
    assert treated["vein_distances_mm"] == {"right_portal": 0, "hepatic": 6, "vena_cava": 30}
    assert cyst["response"] is cyst["treatment"] is None
    assert found["veins"]["tumour_in_vein"] == "suspected" and found["veins"]["thrombi"][0]["length_mm"] == 41
    assert found["board"]["transplant"]["milan"] == "undetermined"


def test_each_kind_of_thrombus_reads_differently(source):
    def first_line(*arguments, lesion=HCC):
        return written(findings_for(source, lesion, veins=veins(*arguments)), source)[0].impression[0]

    graded = HCC | {"grade": Grade(Category.TIV, False, ())}
    assert first_line(TumourInVein.PRESENT, (1,), lesion=graded).startswith("Tumour in vein (LR-TIV): 41 mm")
    assert re.fullmatch(r"Tumour in vein \(LR-TIV\).*no outlined lesion beside it.", first_line(TumourInVein.PRESENT))
    assert re.fullmatch(r"Bland thrombus: .* main portal vein.", first_line(TumourInVein.NOT_SEEN))
    assert "LR-TIV" not in first_line(TumourInVein.SUSPECTED, (1,))


def test_the_veins_are_open_or_not_assessed_by_name_and_lesions_are_placed_against_them(source):
    report, _ = written(findings_for(source, veins=veins(TumourInVein.NOT_SEEN)), source)
    assert "No filling defect was found in the left portal vein or inferior vena cava." in report.veins
    assert any("not assessed in the hepatic veins (not filled with contrast)" in each for each in report.not_assessed)
    assert "Main veins: in contact with the right portal vein; about 6 mm from the hepatic veins." in report.lesions[0]
    assert "Main veins: about 25 mm from the inferior vena cava." in report.lesions[1]


def test_after_radiation_no_response_is_named(source):
    irradiated = {
        "treatment": Treatment(Basis.RECORDED, TreatmentKind.RADIOTHERAPY, TREATED_ON),
        "viability": Viability(Response.NONEVALUABLE, "it was irradiated"),
    }
    report, _ = written(findings_for(source, TREATED | irradiated, CYST, CYST), source)
    assert "algorithm does not apply" in report.impression[0] and "LR-TR" not in str(report)


def test_a_category_is_never_called_indeterminate_and_lr_nc_is_not_guessed(source):
    def headline(category, conditional):
        lesion = {"type": LesionType.INDETERMINATE, "grade": Grade(category, conditional, ("by the table",))}
        return written(findings_for(source, lesion, CYST, CYST), source)[0].lesions[0]

    assert headline(Category.LR_4, False)[0].startswith("Lesion 1: 27 mm, LR-4 (probably HCC);")
    assert "indeterminate" in headline(Category.NC, True)[0] and "LR-NC" not in str(headline(Category.NC, True))


def test_a_treatment_of_a_lesion_that_is_not_there_is_pointed_out(source):
    facts = ClinicalFacts(treatments=(RecordedTreatment(TreatmentKind.ABLATION, TREATED_ON, 9),))
    report, _ = written(findings_for(source, facts=facts), source)
    assert any("ablation of lesion 9 on 2024-03-07 belongs to no lesion" in each for each in report.limitations)


def test_a_small_volume_has_no_false_precision():
    assert [volume(0.092), volume(0.34), volume(801)] == ["under 0.1 mL", "0.3 mL", "801 mL"]


def test_within_milan_needs_an_adequate_and_complete_study_and_names_the_veins_that_were_not_read(source):
    clear, earlier = veins(TumourInVein.NOT_SEEN), (baseline(ResponseCriteria.RECIST, {1: 28}, PRIOR),)
    board = followed(source, earlier, veins=clear).board
    assert (board.transplant.milan, board.transplant.reason) == ("within", "the hepatic veins could not be assessed")
    limited = followed(source, earlier, veins=clear, adequacy=Adequacy(arterial=("it is early",))).board
    incomplete = of_incomplete_study(board)
    assert limited.transplant.milan == incomplete.transplant.milan == "undetermined" and not incomplete.responses


def test_tumour_in_vein_is_progression_only_where_that_vein_was_patent_and_then_stays_so(source):
    def response(earlier, *patent):
        return followed(source, (earlier,), patent=patent, veins=veins(TumourInVein.PRESENT)).board.responses[0]

    first = baseline(ResponseCriteria.RECIST, {1: 28}, PRIOR)
    unread, new = response(first, Vein.LEFT_PORTAL), response(first, Vein.RIGHT_PORTAL)
    assert unread.response == "stable disease" and "may be new" in unread.reason
    assert new.response == response(new).response == "progressive disease"


def test_a_thrombus_has_its_signs_and_its_image_in_the_text(source):
    line = written(findings_for(source, veins=veins(TumourInVein.PRESENT)), source)[0].veins[0]
    assert re.search(r"41 x 18 mm, expands the vein, and enhances \(90 HU\); series 4, image \d+\.$", line)


def test_what_may_be_calcium_is_not_called_treated(source):
    report, _ = written(findings_for(source, TREATED | {"treatment": Treatment(Basis.DENSE)}, CYST, CYST), source)
    assert report.impression[0].startswith("Lesion 1: 27 mm, lipiodol or calcium, viable if treated;")
    assert "LR-TR" not in str(report) and "before treatment" not in str(report)


def test_a_number_that_no_earlier_study_confirms_is_pointed_out(source):
    facts = ClinicalFacts(treatments=(RecordedTreatment(TreatmentKind.ABLATION, TREATED_ON, 1),))
    report, _ = written(findings_for(source, TREATED, facts=facts), source)
    assert any("is taken to use this report's numbers" in each for each in report.limitations)


def test_a_resected_tumour_does_not_leave_the_transplant_criteria_open(source):
    comparison = Comparison("2.25.9", PRIOR, undetected=(UndetectedLesion(9, 45, "its place is gone"),))
    findings = replace(followed(source, (), veins=veins(TumourInVein.NOT_SEEN)), comparison=comparison)
    past = Past((), (), TumourInVein.NOT_SEEN, frozenset({1, 9}), {})

    def milan(kind):
        facts = ClinicalFacts(hcc_risk=True, treatments=(RecordedTreatment(kind, TREATED_ON, 9),))
        return conclude(replace(findings, facts=facts), Study((), date=TODAY), past).transplant.milan

    assert (milan(TreatmentKind.ABLATION), milan(TreatmentKind.RESECTION)) == ("undetermined", "within")


@pytest.mark.parametrize(("count", "day"), [(0, TODAY), (0, None), (99, TODAY), (99, None)])
def test_the_impression_stays_short_with_any_number_of_lesions_and_without_a_date(source, count, day):
    findings = findings_for(source, HCC, facts=ClinicalFacts(hcc_risk=True))
    timeline = Timeline((TimePoint(day, 27, Category.LR_5, None, 27),) if day else ())
    findings = replace(
        findings, lesions=tuple(replace(findings.lesions[0], number=n + 1, timeline=timeline) for n in range(count))
    )
    report, found = written(replace(findings, board=conclude(findings, Study((), date=day), None)), source)
    assert len(report.impression) <= 10 and bool(found["board"]["responses"]) is bool(count and day)
    assert ("beyond Milan" in " ".join(report.impression)) is bool(count)


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"grade": Grade(Category.LR_4, False, ())}, ["LR-5 in the prior study"]),
        ({"grade": Grade(Category.LR_5, False, ())}, []),
        (TREATED | {"grade": Grade(None, True, ())}, ["LR-5 (if at risk for HCC) before treatment"]),
        (TREATED | {"grade": Grade(None, False, (), excluded=True)}, []),
    ],
)
def test_an_earlier_category_is_given_where_it_differs_and_li_rads_may_apply(source, changes, said):
    past = {"change": TREATED["change"], "timeline": TREATED["timeline"]}
    headline = written(findings_for(source, past | changes, CYST, CYST), source)[0].impression[0]
    assert [part for part in headline.split("; ")[1:] if "LR-" in part] == said


@pytest.mark.parametrize(("mm", "named"), [(19, False), (20, True)])
def test_a_mass_is_named_in_the_impression_whatever_its_category(source, mm, named):
    findings = findings_for(source, HCC)
    hcc = findings.lesions[0]
    size = replace(hcc.size, long_axis=replace(hcc.size.long_axis, length_mm=mm))
    mass = replace(hcc, number=4, size=size, type=LesionType.INDETERMINATE, grade=Grade(Category.LR_3, False, ()))
    lesions = (*(replace(hcc, number=number) for number in (1, 2, 3)), mass)
    assert written(replace(findings, lesions=lesions), source)[0].impression[3].startswith("Lesion 4:") is named


def test_a_mass_with_tumour_in_vein_is_not_indeterminate_where_li_rads_does_not_apply(source):
    in_vein = (Observation.of(Feature.TUMOUR_IN_VEIN, True, "in the vena cava"),)
    mass = {"type": LesionType.INDETERMINATE, "grade": Grade(None, False, (), excluded=True), "observations": in_vein}
    headline = written(findings_for(source, mass, CYST, CYST), source)[0].lesions[0][0]
    assert headline.startswith("Lesion 1: 27 mm, probably malignant, with tumour in vein;")
