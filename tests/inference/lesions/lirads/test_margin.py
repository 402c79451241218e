import pytest

from inference.domain.lesion import Change, Feature
from inference.lesions.lirads.category import Benign, categorise
from inference.lesions.lirads.margin import categorise_with_margin
from inference.lesions.signs.growth import growth

APHE, WASHOUT, CAPSULE = Feature.NONRIM_APHE, Feature.NONPERIPHERAL_WASHOUT, Feature.CAPSULE


def added(size_mm, appearance, prior_mm=None, **more):
    change = prior_mm and Change(prior_mm, 90)
    present = appearance | {each.feature for each in growth(size_mm, change, False) if each.present}
    plain = categorise(size_mm, present, **more)
    ruling = categorise_with_margin(size_mm, present, change, False, **more)
    assert (ruling.category, ruling.reasons[: len(plain.reasons)]) == (plain.category, plain.reasons)
    return ruling.reasons[len(plain.reasons) :]


@pytest.mark.parametrize(
    ("size_mm", "appearance", "prior_mm", "otherwise"),
    [
        (18, {APHE}, None, "20 mm would be LR-4, not LR-3"),
        (20, {APHE}, None, "19 mm would be LR-3, not LR-4"),
        (21, {APHE, CAPSULE}, None, "19 mm would be LR-4, not LR-5"),
        (9, {APHE, WASHOUT}, None, "10 mm would be LR-5, not LR-4"),
        (11, {APHE, WASHOUT}, None, "9 mm would be LR-4, not LR-5"),
        (15, {APHE}, 10, "14 mm would be LR-4, not LR-5"),
        (29, {APHE}, 20, "30 mm would be LR-5, not LR-4"),
        (11, {APHE}, 7, "10 mm would be LR-4, not LR-5"),
        (9, {APHE, WASHOUT}, 12, "10 mm would be LR-5, not LR-3"),
    ],
)
def test_a_category_that_hangs_on_two_millimetres_names_the_other(size_mm, appearance, prior_mm, otherwise):
    (reason,) = added(size_mm, appearance, prior_mm)
    assert otherwise in reason


@pytest.mark.parametrize(
    ("size_mm", "appearance", "more"),
    [
        (17, {APHE}, {}),
        (22, {APHE}, {}),
        (10, {APHE}, {}),
        (20, {APHE, WASHOUT}, {}),
        (20, {APHE, Feature.FAT_IN_MASS}, {}),
        (20, {APHE, Feature.RIM_APHE}, {}),
        (20, set(), {"prior_mm": 13}),
        (20, {APHE}, {"benign": Benign.HAEMANGIOMA}),
        (20, {APHE}, {"lacking": "no portal phase"}),
    ],
)
def test_nothing_is_added_where_two_millimetres_change_nothing(size_mm, appearance, more):
    assert added(size_mm, appearance, **more) == ()
