"""Which lesion a treatment belongs to, and what the lesions hand on from study to study."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pytest

from inference.detection.size import measure
from inference.domain.category import Category
from inference.domain.facts import ClinicalFacts
from inference.domain.lesion import Change, Lesion, Presence
from inference.domain.ranking import is_tumour
from inference.domain.study import Study
from inference.domain.timeline import Timeline, TimePoint
from inference.domain.treatment import Basis, RecordedTreatment, Treatment, TreatmentKind
from inference.domain.veins import Thrombus, TumourInVein, Vein, Veins
from inference.lesions import characterise as module
from inference.lesions.characterise import Lesions, characterise
from tests.support.nodules import GRID, X, Y, Z, ct

TODAY = date(2024, 6, 1)
EARLIER, BETWEEN = TODAY - timedelta(90), TODAY - timedelta(40)
LIVER, HCC, DEAD, OIL, CYST = (55, 75, 115), (45, 125, 90), (42, 43, 44), (450,) * 3, (5, 6, 7)
FLAG = {"treated": True}


@pytest.fixture(autouse=True)
def no_classifiers(monkeypatch):
    monkeypatch.setattr(module, "consult", lambda lesions, *_: ([()] * len(lesions), ()))


def read(first, second, pasts=None, veins=None, apart_mm=32, speck=False, at_risk=True, **facts):
    """A lesion of 20 mm and one of 16 mm. With `pasts` for both, there was a prior study."""
    masks = [np.sqrt((X - x) ** 2 + Y**2 + Z**2) <= r for x, r in ((-apart_mm / 2, 10), (apart_mm / 2, 8))]
    dense = speck & (np.sqrt((X + apart_mm / 2) ** 2 + Y**2 + Z**2) <= 1.7)
    values = (np.select([dense, *masks], [400, a, b], c) for a, b, c in zip(first, second, LIVER, strict=True))
    _, aligned, anatomy = ct(*values, diameter_mm=66).build()
    anatomy = replace(anatomy, lesions=np.select(masks, [1, 2]).astype(np.uint8))
    lesions = [Lesion(n, measure(anatomy.lesions == n, GRID), **(pasts or [{}] * 2)[n - 1]) for n in (1, 2)]
    study = Study((), date=TODAY, facts=ClinicalFacts(hcc_risk=at_risk, **facts).as_of(TODAY))
    return characterise(Lesions(tuple(lesions), anatomy, veins or Veins()), aligned, study, None, renumber=not pasts)


def said(*arguments, **options):
    """The verdict on the larger lesion and on the smaller."""
    lesions = sorted(read(*arguments, **options).listed, key=lambda each: -each.size.volume_ml)
    return [each.response or each.category for each in lesions]


def known(mm, category=Category.LR_5, appeared=False, **more):
    return {"change": Change(mm, 90), "timeline": Timeline((TimePoint(EARLIER, mm, category),), appeared), **more}


KNOWN, NEW = [known(20), known(16)], {"change": Change(None, 90), "timeline": Timeline(appeared=True)}


def done(kind, day=BETWEEN, lesion=None):
    return {"treatments": (RecordedTreatment(TreatmentKind(kind), day, lesion),)}


def test_a_treatment_belongs_to_the_lesion_that_it_names_from_the_next_day_on():
    treated, other = read(HCC, HCC, KNOWN, **done("ablation", lesion=1)).listed
    assert treated.treatment == Treatment(Basis.RECORDED, TreatmentKind.ABLATION, BETWEEN)
    assert (treated.response, treated.category, other.response, other.category) == ("viable", None, None, "LR-5")
    assert treated.timeline.before_treatment == TimePoint(EARLIER, 20, Category.LR_5)
    assert treated.timeline.points[-1] == TimePoint(
        TODAY, treated.size.rounded_mm, None, "viable", treated.enhancing_mm
    )
    assert said(HCC, HCC, KNOWN, **done("ablation", TODAY, 1)) == ["LR-5", "LR-5"]


def test_lipiodol_implies_a_treatment_of_that_lesion_alone():
    assert said(HCC, OIL) == said(HCC, OIL, **FLAG) == said(HCC, OIL, **done("chemoembolisation"))
    assert said(HCC, OIL) == ["LR-5", "nonviable"]
    assert said(HCC, OIL, at_risk=False) == [None, None]


def test_a_speck_of_lipiodol_counts_only_after_chemoembolisation():
    assert said(HCC, HCC, speck=True) == ["LR-5", "LR-5"]
    assert said(HCC, OIL, speck=True) == ["viable", "nonviable"]


def test_the_flag_spares_a_new_lesion_and_one_that_was_benign():
    assert said(HCC, HCC, [known(20), NEW], **FLAG) == ["viable", "LR-5"]
    assert said(HCC, CYST, [known(20), known(16, Category.LR_1)], **FLAG) == ["viable", "LR-1"]


def test_a_dead_lesion_accounts_for_the_flag_and_a_cyst_does_not():
    assert said(DEAD, HCC, **FLAG) == ["nonviable", "LR-5"]
    presumed = read(HCC, CYST, **FLAG).listed[0]
    assert (presumed.response, presumed.treatment.basis) == ("viable", "presumed")
    assert presumed.grade.reasons[-1].endswith("it is LR-5.")


def test_a_dated_treatment_spares_a_lesion_that_appeared_after_it():
    pasts = [known(20), known(16, appeared=True)]
    assert said(HCC, HCC, pasts, **done("ablation", EARLIER - timedelta(1))) == ["viable", "LR-5"]
    assert said(HCC, HCC, pasts, **done("ablation", EARLIER)) == ["viable", "viable"]


def test_a_lesion_stays_treated_in_later_studies():
    pasts = [known(20, treatment=Treatment(Basis.LIPIODOL, TreatmentKind.CHEMOEMBOLISATION)), known(16)]
    assert said(HCC, HCC, pasts) == ["viable", "LR-5"]


@pytest.mark.parametrize("kind", ["radiotherapy", "radioembolisation"])
def test_after_radiation_the_algorithm_does_not_apply(kind):
    irradiated = read(HCC, DEAD, KNOWN, **done(kind)).listed
    assert all(each.response == "nonevaluable" and "radiation" in each.viability.evidence for each in irradiated)


@pytest.mark.parametrize("kind", ["systemic", "resection"])
def test_a_treatment_that_leaves_no_treated_lesion_takes_no_category(kind):
    assert said(HCC, HCC, KNOWN, treated=True, **done(kind)) == ["LR-5", "LR-5"]


def test_what_adjoins_a_treated_lesion_is_judged_with_it():
    assert said(DEAD, HCC, [known(20), NEW], apart_mm=18, **done("ablation", lesion=1))[1] == "viable"
    assert said(DEAD, HCC, KNOWN, apart_mm=18, **done("ablation", lesion=1)) in (
        ["equivocal", "LR-5"],
        ["viable", "LR-5"],
    )


def thrombus(tumour, lesions):
    found = Thrombus(1, (Vein.RIGHT_PORTAL,), (0, 0, 0), 30, 14, 4, True, Presence.PRESENT, lesions, tumour, "")
    return Veins(tumour, (found,), distances_mm={1: {Vein.RIGHT_PORTAL: 12}, 2: {Vein.RIGHT_PORTAL: 0}})


def test_only_unequivocal_tumour_in_a_vein_makes_lr_tiv():
    assert said(HCC, HCC, veins=thrombus(TumourInVein.PRESENT, (2,))) == ["LR-5", "LR-TIV"]
    for veins in (thrombus(TumourInVein.SUSPECTED, (2,)), thrombus(TumourInVein.NOT_SEEN, (2,))):
        assert said(HCC, HCC, veins=veins) == ["LR-5", "LR-5"]
    treated = read(HCC, OIL, veins=thrombus(TumourInVein.PRESENT, (2,))).listed[0]
    assert (treated.category, treated.response) == ("LR-TIV", "viable")


def test_a_mass_that_grows_into_a_vein_is_the_worst_tumour_where_li_rads_does_not_apply():
    first, _ = read(HCC, (45, 60, 80), veins=thrombus(TumourInVein.PRESENT, (2,)), at_risk=False).listed
    assert first.size.rounded_mm < 18 and first.category is None and is_tumour(first)


def test_a_first_study_is_numbered_worst_first_in_the_masks_and_veins_too():
    found = read(CYST, HCC, veins=thrombus(TumourInVein.PRESENT, (2,)))
    assert [(each.number, each.category) for each in found.listed] == [(1, "LR-TIV"), (2, "LR-1")]
    assert found.anatomy.lesions[X > 0].max() == 1
    assert found.veins.thrombi[0].lesions == (1,) and found.veins.distances_mm[1] == {Vein.RIGHT_PORTAL: 0}


def test_naming_a_lesion_of_a_first_study_leaves_its_number():
    before, named = (read(DEAD, HCC, **facts).listed for facts in ({}, done("ablation", lesion=1)))
    assert [each.size for each in before] == [each.size for each in named]
    assert named[0].size.rounded_mm < 18 and [each.response for each in named] == ["viable", None]


@pytest.mark.parametrize(
    ("facts", "basis"),
    [
        ({"at_risk": None}, "dense"),
        ({"treated": False}, "dense"),
        ({"at_risk": None, **FLAG}, "lipiodol"),
        ({"at_risk": False, **done("systemic")}, None),
        ({"at_risk": False, **done("chemoembolisation")}, "lipiodol"),
    ],
)
def test_what_is_dense_is_lipiodol_only_if_something_else_speaks_for_it(facts, basis):
    specked, dense = sorted(read(HCC, OIL, speck=True, **facts).listed, key=lambda each: -each.size.volume_ml)
    assert (dense.treatment and dense.treatment.basis) == basis
    assert is_tumour(dense) is (specked.treatment is not None) is (basis == "lipiodol")


def test_a_lesion_that_has_become_dense_holds_lipiodol():
    assert read(HCC, OIL, KNOWN, at_risk=None).listed[1].treatment.basis == "lipiodol"


def test_a_lesion_that_the_flag_spared_as_new_is_spared_in_the_next_study():
    pasts = [known(20, None, treatment=Treatment(Basis.PRESUMED)), known(16, appeared=True)]
    assert said(HCC, HCC, pasts, **FLAG) == ["viable", "LR-5"]


def test_correcting_a_treatments_lesion_gives_the_other_its_category_back():
    pasts = [known(20, None, treatment=Treatment(Basis.RECORDED, TreatmentKind.ABLATION, BETWEEN)), known(16)]
    assert said(HCC, HCC, pasts, **done("ablation", lesion=2)) == ["LR-5", "viable"]
    assert said(HCC, HCC, pasts, **done("ablation", lesion=7)) == ["viable", "LR-5"]  # it has taken lesion 7 in


def test_a_cyst_beside_tumour_in_a_vein_stays_a_cyst():
    assert said(CYST, HCC, veins=thrombus(TumourInVein.PRESENT, (1, 2))) == ["LR-1", "LR-TIV"]


def test_a_lesion_that_touches_suspected_tumour_in_a_vein_is_not_nonviable():
    assert said(HCC, OIL, veins=thrombus(TumourInVein.SUSPECTED, (2,))) == ["LR-5", "equivocal"]
