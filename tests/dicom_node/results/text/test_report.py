from dataclasses import replace
from datetime import date

import pytest

from dicom_node.results.rounding import rounded, scaled
from dicom_node.results.stack import Stack
from dicom_node.results.text.report import DETAILED_LESIONS, compose, compose_refusal
from inference.domain.aligned import AlignedVolume
from inference.domain.facts import ClinicalFacts
from inference.domain.findings import Adequacy, Comparison, LesionSearch, NotAnalysed, UndetectedLesion, VanishedLesion
from inference.domain.lesion import Category, Change, Feature, Grade, LesionType, Observation
from inference.domain.protocol import ArterialTiming, Phase, PhaseCall
from tests.support.analysed import CYST, HCC, SENSITIVITY, findings_for


def report_of(findings, source):
    return compose(rounded(findings), Stack(source.study.volumes[0], source), ())


def test_the_worst_lesion_comes_first_whatever_its_size(source):
    unknown = {"type": LesionType.INDETERMINATE}
    assert report_of(findings_for(source, CYST, unknown, HCC), source).impression == (
        "Lesion 3: 14 mm, segment VII/VIII, HCC pattern, LR-5; series 4, image 9.",
        "Lesion 2: 19 mm, indeterminate; series 4, image 13.",
        "1 further liver lesion, 27 mm: cyst pattern (1).",
    )


def test_a_lesions_paragraph_gives_its_evidence(source):
    assert report_of(findings_for(source), source).lesions[0][1:] == (
        "Size: 27 x 21 mm, 7.5 mL.",
        "Lesion/liver (HU): arterial 132/74, portal venous 88/112.",
        "Features present: nonrim APHE (57 HU above liver); "
        "nonperipheral washout (24 HU below liver, where ≥ 10 counts).",
        "Features absent: enhancing capsule.",
        "LI-RADS: 20 mm or more with nonrim APHE and washout.",
        "Type: Nonrim APHE with washout.",
    )


def test_of_dozens_the_most_important_are_detailed_and_the_rest_counted(riddled):
    report = report_of(findings_for(riddled, *[CYST] * 35), riddled)
    assert all("LR-5" in line for line in report.impression[:5])
    assert report.impression[5].startswith("35 further liver lesions, up to ")
    assert report.impression[5].endswith(": cyst pattern (35).")
    assert len(report.lesions) == DETAILED_LESIONS + 1
    assert report.lesions[-1][0].startswith("30 further liver lesions")


def test_finding_nothing_not_looking_and_not_analysing_never_read_alike(healthy):
    def first_line(search):
        return report_of(findings_for(healthy, search=search), healthy).impression[0]

    assert first_line(LesionSearch(SENSITIVITY, True)) == f"No lesion detected. {SENSITIVITY}"
    assert first_line(LesionSearch(SENSITIVITY, False)).startswith("Lesions cannot be excluded")
    assert first_line(None) == "Lesions were not looked for."
    assert compose_refusal(NotAnalysed("no liver was found"), ()).impression[0] == "NOT ANALYSED. No liver was found."


def test_lesions_from_a_detector_without_validation_come_with_a_warning(source):
    for is_validated in (True, False):
        report = report_of(findings_for(source, search=LesionSearch(SENSITIVITY, is_validated)), source)
        assert any("not validated" in line for line in report.limitations) is not is_validated


NO_ARTERIAL, NOISY = "there is no arterial phase", "the images are noisy"


@pytest.mark.parametrize(
    ("risk", "adequacy", "lead"),
    [
        (True, Adequacy((), (NO_ARTERIAL,)), f"Limited study, not adequate to exclude HCC: {NO_ARTERIAL}."),
        (True, Adequacy((NOISY,)), f"Limited study, not adequate to exclude HCC: {NOISY}."),
        (
            None,
            Adequacy((), (NO_ARTERIAL,)),
            f"If at risk for HCC, the study is not adequate to exclude it: {NO_ARTERIAL}.",
        ),
        (None, Adequacy((NOISY,), (NO_ARTERIAL,)), f"Limited study: {NOISY}."),
        (False, Adequacy((NOISY,), (NO_ARTERIAL,)), f"Limited study: {NOISY}."),
    ],
)
def test_a_shortfall_leads_the_impression_and_no_sensitivity_is_promised(healthy, source, risk, adequacy, lead):
    for study in (source, healthy):
        findings = findings_for(study, facts=ClinicalFacts(hcc_risk=risk), adequacy=adequacy)
        impression = report_of(findings, study).impression
        assert impression[0] == lead
    assert impression[-1] == "Lesions cannot be excluded, although none was marked."


def test_a_patient_without_risk_needs_no_arterial_phase(healthy):
    findings = findings_for(healthy, facts=ClinicalFacts(hcc_risk=False), adequacy=Adequacy((), (NO_ARTERIAL,)))
    report = report_of(findings, healthy)
    assert report.impression[0] == f"No lesion detected. {SENSITIVITY}"
    assert report.limitations == ("The study has no usable arterial or delayed phase.",)


def test_a_cut_off_liver_has_a_lower_bound_for_its_volume(healthy):
    findings = findings_for(healthy)
    partial = replace(findings, liver=replace(findings.liver, volume_is_partial=True))
    assert report_of(partial, healthy).liver[0] == "Liver volume, lesions included: at least 439 mL (partly imaged)."


def test_absent_washout_comes_with_its_numbers(source):
    absent = Observation.of(Feature.NONPERIPHERAL_WASHOUT, False, "it was already darker")
    report = report_of(findings_for(source, HCC | {"observations": (absent,)}), source)
    assert "Features absent: nonperipheral washout (it was already darker)." in report.lesions[0]


def test_an_unknown_risk_makes_the_category_conditional(source):
    report = report_of(findings_for(source, HCC | {"grade": Grade(Category.LR_5, True, ("by the table",))}), source)
    assert "LR-5 if at risk for HCC" in report.impression[0]
    assert "LI-RADS, if at risk for HCC: By the table." in report.lesions[0]


@pytest.mark.parametrize(
    ("prior_mm", "is_threshold_growth", "words"),
    [
        (None, False, "new"),
        (26.2, False, "no definite change in size (was 26 mm 90 days earlier)"),
        (21.0, False, "larger (was 21 mm 90 days earlier)"),
        (15.0, True, "threshold growth (was 15 mm 90 days earlier)"),
        (40.0, False, "smaller (was 40 mm 90 days earlier)"),
    ],
)
def test_change_since_the_prior(source, prior_mm, is_threshold_growth, words):
    growth = Observation.of(Feature.THRESHOLD_GROWTH, is_threshold_growth, "as measured")
    comparison = Comparison("2.25.9", date(2024, 2, 6), (VanishedLesion(7, 11.6),))
    lesion = HCC | {"change": Change(prior_mm, 90), "observations": (growth,)}
    report = report_of(findings_for(source, lesion, comparison=comparison), source)
    assert f"; {words}; series 4" in report.impression[0]
    assert "No longer visible: lesion 7 (was 12 mm)." in report.impression
    assert "Compared with the study of 2024-02-06." in report.technique


@pytest.mark.parametrize(
    ("prior_mm", "words"),
    [
        (None, "not detected before"),
        (15.0, "measures larger (was 15 mm 90 days earlier, uncertain)"),
        (26.2, "no definite change in size (was 26 mm 90 days earlier, uncertain)"),
    ],
)
def test_a_change_that_the_images_do_not_show_is_not_claimed(source, prior_mm, words):
    comparison = Comparison("2.25.9", date(2024, 2, 6), undetected=(UndetectedLesion(7, 11.6, "it is faint"),))
    lesion = HCC | {"change": Change(prior_mm, 90, doubt="the phases differ")}
    report = report_of(findings_for(source, lesion, comparison=comparison), source)
    assert f"; {words}; series 4" in report.impression[0]
    doubt = "The change is uncertain" if prior_mm else "Whether it is new could not be told"
    assert f"{doubt}: the phases differ." in report.lesions[0]
    assert "Not detected now, but may remain: lesion 7 (was 12 mm)." in report.impression
    assert "Whether the earlier lesion 7 is gone could not be told: it is faint." in report.not_assessed
    assert "No longer" not in " ".join(report.impression)


def test_the_technique_says_which_series_was_which_phase_and_what_did_not_fit(healthy):
    findings = findings_for(healthy)
    volume = healthy.study.volumes[0]
    other = replace(
        volume, acquisition=replace(volume.acquisition, series_number=3, series_description="ART", pass_count=2)
    )
    call = PhaseCall(other, Phase.ARTERIAL, arterial_timing=ArterialTiming.LATE, seconds=34.6)
    unfit = AlignedVolume(call, findings.aligned.reference.values, fit=0.2, fits=False)
    findings = replace(
        findings,
        protocol=replace(findings.protocol, calls=(call, *findings.protocol.calls)),
        aligned=replace(findings.aligned, volumes=(unfit, *findings.aligned.volumes)),
    )
    report = report_of(findings, healthy)
    assert report.limitations == (
        "Not aligned with the other phases, and so not measured: late arterial (series 3).",
        "The study has no usable arterial or delayed phase.",
    )
    technique = report.technique
    assert technique[:2] == (
        'Late arterial: series 3 "ART", images 1 to 21, at about 35 s.',
        "Portal venous: series 4, at about 70 s, carries the outlines.",
    )
    assert technique[-1] == "Model: ct-lesions 1.2, tested on 8 patients."


def test_the_technique_names_the_clinical_facts_that_were_given(healthy):
    findings = replace(findings_for(healthy), facts=ClinicalFacts(cirrhosis=True, treated=False))
    assert "Clinical facts given: Cirrhosis (yes); Treated liver lesion (no)." in report_of(findings, healthy).technique
    assert "Clinical facts" not in str(report_of(replace(findings, facts=ClinicalFacts()), healthy).technique)


@pytest.mark.parametrize(("value", "expected"), [(1543.4, 1543), (87.26, 87.3), (0.0684, 0.068), (-0.0, 0), (0.996, 1)])
def test_small_values_are_never_rounded_to_nothing(value, expected):
    assert scaled(value) == expected
