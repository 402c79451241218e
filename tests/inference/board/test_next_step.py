import pytest

from inference.board.conclude import portal_hypertension
from inference.board.next_step import next_step
from inference.domain.facts import ClinicalFacts
from inference.domain.lesion import Feature, LesionType
from inference.domain.liver import LiverAssessment
from inference.domain.treatment import Basis, Treatment
from inference.domain.veins import TumourInVein
from tests.support.lesions import after, lesion

AT_RISK, UNKNOWN = ClinicalFacts(hcc_risk=True), ClinicalFacts()
LOW, HIGH = (ClinicalFacts(hcc_risk=False, primary_tumour=known) for known in (False, True))


def step(facts, *lesions, in_vein=TumourInVein.NOT_SEEN, is_adult_ct=True):
    return next_step(lesions, in_vein, facts, is_adult_ct=is_adult_ct)


@pytest.mark.parametrize(
    ("verdicts", "words"),
    [
        (["LR-2", "LR-1"], "LR-2 is routine surveillance"),
        (["LR-1", "LR-3"], "LR-3 is repeat or other multiphase imaging in 3 to 6 months"),
        (["LR-3", "nonviable"], "nonviable is multiphase imaging again in about 3 months"),
        (["nonviable", "LR-4"], "LR-4 is multidisciplinary"),
        (["LR-NC", "viable"], "viable is multidisciplinary"),
        (["LR-NC"], "LR-NC is repeat"),
    ],
)
def test_the_worst_category_decides(verdicts, words):
    assert words in step(AT_RISK, *(lesion(number, 20, each) for number, each in enumerate(verdicts, 1)))


def test_a_tumour_in_a_vein_needs_no_lesion():
    assert step(AT_RISK) is None
    for in_vein in (TumourInVein.PRESENT, TumourInVein.SUSPECTED):
        assert "tumour in vein is multidisciplinary" in step(AT_RISK, in_vein=in_vein)


@pytest.mark.parametrize(
    ("mm", "changes", "low", "high"),
    [
        (9, {}, "no further imaging", "liver MR in 3 to 6 months"),
        (10, {}, "prompt liver MR", "prompt liver MR or biopsy"),
        (40, {"type": LesionType.CYST}, "no further imaging", "no further imaging"),
        (15, {"features": [Feature.NONRIM_APHE]}, "no further imaging", "prompt liver MR or biopsy"),
        (16, {"features": [Feature.NONRIM_APHE]}, "prompt liver MR", "prompt liver MR or biopsy"),
        (12, {"features": [Feature.NONRIM_APHE, Feature.NONPERIPHERAL_WASHOUT]}, "prompt liver MR", "or biopsy"),
    ],
)
def test_an_incidental_lesion(mm, changes, low, high):
    found = lesion(1, mm, None, **changes)
    assert step(LOW, found).endswith(f"is {low}.") and step(HIGH, found).endswith(f"{high}.")
    assert low in step(UNKNOWN, found) and high in step(UNKNOWN, found)


def test_the_guidance_is_for_a_first_finding_on_an_adults_ct():
    found = lesion(1, 20, None)
    assert step(LOW, after(found, found)) is step(LOW, found, is_adult_ct=False) is None


def test_with_the_risk_unknown_a_missing_phase_leads_to_the_incidental_follow_up():
    assert step(UNKNOWN, lesion(1, 20, "LR-NC")).startswith("If lesion 1 is an incidental finding")
    assert step(UNKNOWN, lesion(1, 20, "LR-4")).startswith("If the patient is at risk for HCC")


def test_signs_of_portal_hypertension():
    assert portal_hypertension(LiverAssessment(1500, spleen_volume_ml=500.4), 19.4) == ()
    assert portal_hypertension(LiverAssessment(1500), None) == ()
    signs = portal_hypertension(LiverAssessment(1500, spleen_volume_ml=501, spleen_volume_is_partial=True), 20)
    assert signs == ("splenomegaly (at least 501 mL)", "a wide main portal vein (20 mm)")


def test_a_study_that_cannot_exclude_hcc_never_leads_to_routine_surveillance():
    def limited(*lesions):
        return next_step(lesions, TumourInVein.NOT_SEEN, AT_RISK, is_adult_ct=True, is_adequate=False)

    assert limited() == limited(lesion(1, 20, "LR-1")) and limited().endswith("imaging within 3 months.")
    assert "LR-5 is multidisciplinary" in limited(lesion(1, 20))


def test_a_dead_lesion_does_not_hide_what_another_asks_for():
    dead, calcified = lesion(1, 20, "nonviable"), lesion(1, 8, "nonviable", treatment=Treatment(Basis.DENSE))
    assert step(HIGH, dead, lesion(2, 25, None, type=LesionType.METASTASIS)).endswith("multidisciplinary discussion.")
    assert step(HIGH, dead, lesion(2, 25, None)).endswith("prompt liver MR or biopsy.")
    assert step(UNKNOWN, calcified, lesion(2, 25, "LR-NC")).startswith("If lesion 2 is an incidental finding")
