from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inference.domain.lesion import Feature
from inference.lesions.lirads.category import FAVOUR_BENIGNITY, FAVOUR_MALIGNANCY, TARGETOID, Benign, categorise

APHE, WASHOUT, CAPSULE = Feature.NONRIM_APHE, Feature.NONPERIPHERAL_WASHOUT, Feature.CAPSULE
GROWTH = Feature.THRESHOLD_GROWTH
COLUMNS = [(False, (1, 9, 10, 19)), (False, (20, 150)), (True, (1, 9)), (True, (10, 19)), (True, (20, 150))]
ROWS = {
    (): "33334",
    (CAPSULE,): "34445",
    (WASHOUT,): "34455",
    (GROWTH,): "34455",
    **dict.fromkeys([*combinations((CAPSULE, WASHOUT, GROWTH), 2), (CAPSULE, WASHOUT, GROWTH)], "44455"),
}
CELLS = [
    (size_mm, {*major, APHE} if aphe else set(major), f"LR-{digit}")
    for major, digits in ROWS.items()
    for (aphe, sizes), digit in zip(COLUMNS, digits, strict=True)
    for size_mm in sizes
]
BY_TABLE = {"LR-3": (15, {APHE}), "LR-4": (25, {APHE}), "LR-5": (25, {APHE, WASHOUT})}


@pytest.mark.parametrize(("size_mm", "present", "category"), CELLS)
def test_every_cell_and_boundary(size_mm, present, category):
    ruling = categorise(size_mm, present)
    assert ruling.category == category
    assert all(word in ruling.reasons[0] for word in (f"{size_mm} mm", category, *(each.label for each in present)))


@pytest.mark.parametrize(
    ("features", "expected"),
    [
        *(({feature}, "445") for feature in FAVOUR_MALIGNANCY),
        *(({feature}, "234") for feature in FAVOUR_BENIGNITY),
        (set(FAVOUR_MALIGNANCY), "445"),
        (set(FAVOUR_BENIGNITY), "234"),
        ({Feature.FAT_IN_MASS, Feature.SIZE_STABILITY}, "345"),
        ({Feature.NECROSIS}, "MM5"),
        *(({feature}, "MMM") for feature in TARGETOID),
    ],
)
def test_what_becomes_of_lr3_lr4_and_lr5(features, expected):
    rulings = [categorise(size_mm, major | features) for size_mm, major in BY_TABLE.values()]
    assert [ruling.category for ruling in rulings] == [f"LR-{digit}" for digit in expected]
    assert all(feature.label in " ".join(rulings[0].reasons).lower() + rulings[0].reasons[-1] for feature in features)


def test_late_darkness_does_not_raise_what_never_enhances():
    assert categorise(15, {Feature.NO_ENHANCEMENT, Feature.HEPATOBILIARY_HYPOINTENSITY}).category == "LR-3"


def test_the_order_of_the_steps():
    everything = {Feature.TUMOUR_IN_VEIN, Feature.RIM_APHE, APHE, WASHOUT}
    assert categorise(30, everything, lacking="no arterial phase").category == "LR-NC"
    assert categorise(30, everything).category == "LR-TIV"
    assert categorise(30, everything - {Feature.TUMOUR_IN_VEIN}).category == "LR-M"


@pytest.mark.parametrize("benign", Benign)
def test_a_plainly_benign_lesion_needs_no_arterial_phase_and_only_a_definite_one_is_lr1(benign):
    ruling = categorise(30, {Feature.HEPATOBILIARY_HYPOINTENSITY}, benign=benign, lacking="no arterial phase")
    assert ruling.category == ("LR-1" if benign is Benign.DEFINITE_CYST else "LR-2")


@given(st.integers(1, 200), st.sets(st.sampled_from(Feature)))
def test_lr5_always_has_aphe_and_ten_millimetres_and_every_ruling_has_a_reason(size_mm, present):
    ruling = categorise(size_mm, present)
    assert ruling.category in ruling.reasons[-1] or ruling.category in ruling.reasons[0]
    assert ruling.category != "LR-5" or (APHE in present and size_mm >= 10)
