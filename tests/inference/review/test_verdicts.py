"""The rules by which a verdict finds its lesion, holds in a later study, and changes the read of a vein."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inference.domain.edits import Edit, EditKind, Place, RecordedEdit
from inference.domain.evidence import LesionFeatures
from inference.domain.lesion import Aspect, Category, EarlierVerdict, Feature, LesionType, Observation, Presence
from inference.domain.places import is_same, pair
from inference.domain.treatment import Basis, Treatment
from inference.domain.veins import Thrombus, TumourInVein, Vein, Veins
from inference.lesions import overruled
from inference.lesions.decision import decide
from inference.review.veins import as_read, with_thrombus_verdicts
from tests.support.lesions import FIRST_DAY, lesion
from tests.support.nodules import AT_RISK

APHE, WASHOUT = Feature.NONRIM_APHE, Feature.NONPERIPHERAL_WASHOUT
VERDICT = EarlierVerdict("anna", FIRST_DAY, 15, (APHE,))


def place(x_mm, size_mm):
    return Place("volume", 1, (x_mm, 0, 0), ((x_mm - size_mm / 2, 0, 0), (x_mm + size_mm / 2, 0, 0)))


def feature_edit(step, feature, presence):
    return RecordedEdit(step, "anna", datetime.now(UTC), Edit(EditKind.FEATURE, 1, feature=feature, presence=presence))


def measured(size_mm, *present, verdict=None, edits=()):
    observations = tuple(Observation.of(feature, True, "seen") for feature in present)
    return LesionFeatures(lesion(1, size_mm, earlier_verdict=verdict), (), observations, edits=edits)


places = st.lists(st.builds(place, st.integers(0, 60), st.integers(4, 40)), max_size=6, unique_by=lambda x: x.centre_mm)


@given(places, places)
def test_no_two_verdicts_share_a_lesion_and_an_unchanged_analysis_keeps_all(judged, found):
    paired = pair(judged, found)
    assert len(set(paired.values())) == len(paired)
    assert all(is_same(judged[one], found[other]) for one, other in paired.items())
    assert pair(judged, judged[::-1]) == {index: len(judged) - 1 - index for index in range(len(judged))}


def test_a_verdict_between_two_lesions_goes_to_neither():
    assert pair([place(0, 10)], [place(3, 10)]) == {0: 0}
    assert pair([place(0, 10)], [place(3, 10), place(-4, 10)]) == {}


@pytest.mark.parametrize(
    ("size_mm", "present", "holds"),
    [(17, {APHE}, True), (8, set(), True), (18, {APHE}, False), (15, {APHE, WASHOUT}, False)],
)
def test_growth_or_a_new_grave_feature_ends_a_verdict(size_mm, present, holds):
    assert overruled.is_as_judged(VERDICT, size_mm, present) is holds


@pytest.mark.parametrize(
    ("given_category", "size_mm", "category"),
    [("LR-2", 15, "LR-2"), ("LR-2", 19, "LR-3"), ("LR-5", 19, "LR-5"), ("LR-5", 10, "LR-3")],
)
def test_an_earlier_readers_category_holds_as_long_as_that_is_safe(given_category, size_mm, category):
    verdict = replace(VERDICT, category=Category(given_category), corrected=(Aspect.CATEGORY,))
    assert decide(measured(size_mm, APHE, verdict=verdict), (), AT_RISK).category == category


def test_a_feature_that_is_set_excludes_its_rival():
    edits = (feature_edit(1, APHE, Presence.PRESENT),)
    assert decide(measured(25, Feature.RIM_APHE, WASHOUT), (), AT_RISK).category is Category.M
    decided = decide(measured(25, Feature.RIM_APHE, WASHOUT, edits=edits), (), AT_RISK)
    assert (decided.category, decided.type) == (Category.LR_5, LesionType.HCC)


def test_what_was_called_untreated_stays_so_until_something_new_shows_a_treatment():
    verdict, presumed = replace(VERDICT, untreated=True), Treatment(Basis.PRESUMED)
    since = replace(presumed, day=FIRST_DAY + timedelta(10))
    assert overruled.own_treatment(measured(15, verdict=verdict), presumed) is None
    assert overruled.own_treatment(measured(15, verdict=verdict), since) is since
    assert overruled.own_treatment(measured(15, Feature.LIPIODOL, verdict=verdict), presumed) is presumed


def test_a_thrombus_stays_tumour_until_no_lesion_grows_into_it():
    thrombus = Thrombus(
        1,
        (Vein.LEFT_PORTAL,),
        (0, 0, 0),
        20,
        12,
        2,
        True,
        Presence.PRESENT,
        (1, 2),
        TumourInVein.PRESENT,
        "it enhances",
    )
    veins = Veins(TumourInVein.PRESENT, (thrombus,), not_assessable={})
    edits = {1: [feature_edit(1, Feature.TUMOUR_IN_VEIN, Presence.ABSENT)]}
    invading = lesion(2, 30, features=[Feature.TUMOUR_IN_VEIN])
    assert as_read(veins, [lesion(1, 30), invading], edits).thrombi == (thrombus,)
    bland = as_read(veins, [lesion(1, 30), lesion(2, 30)], edits)
    assert bland.tumour_in_vein is bland.thrombi[0].tumour is TumourInVein.NOT_SEEN
    assert bland.thrombi[0].evidence == "read as no tumour by anna; measured: it enhances"


def test_a_thrombus_can_be_judged_unless_a_lesion_grows_into_it():
    thrombus = Thrombus(
        1, (Vein.VENA_CAVA,), (0, 0, 0), 20, 12, 2, True, Presence.PRESENT, (1,), TumourInVein.PRESENT, ""
    )
    veins = Veins(TumourInVein.PRESENT, (thrombus,), not_assessable={}, thrombus_numbers=np.ones(3, np.uint8))

    def judged(presence, lesions=(), x_mm=2):
        edit = Edit(EditKind.THROMBUS, points_mm=((x_mm, 0, 0),), presence=presence)
        return with_thrombus_verdicts(veins, lesions, [RecordedEdit(1, "anna", datetime.now(UTC), edit)])

    bland, gone = judged(Presence.ABSENT).veins, judged(None)
    assert bland.tumour_in_vein is bland.thrombi[0].tumour is gone.veins.tumour_in_vein is TumourInVein.NOT_SEEN
    assert not (gone.veins.thrombi or gone.veins.thrombus_numbers.any()) and "anna read it" in gone.removed[0]
    for unused in (judged(None, x_mm=30), judged(None, [lesion(1, 30, features=[Feature.TUMOUR_IN_VEIN])])):
        assert unused.veins is veins and unused.lapsed and not unused.applied
