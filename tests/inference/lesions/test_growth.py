import pytest

from inference.domain.lesion import Change, Feature
from inference.lesions.signs.growth import growth


@pytest.mark.parametrize(
    ("size_mm", "change", "treated", "expected"),
    [
        (15, Change(10, 184), None, Feature.THRESHOLD_GROWTH),
        (15, Change(10.4, 90), None, Feature.THRESHOLD_GROWTH),
        (15, Change(10, 185), None, Feature.SUBTHRESHOLD_GROWTH),
        (14, Change(10, 90), None, Feature.SUBTHRESHOLD_GROWTH),
        (16, Change(13, 80, ((170, 10),)), None, Feature.THRESHOLD_GROWTH),
        (6, Change(4, 90), None, None),
        (30, Change(None, 90), None, Feature.SUBTHRESHOLD_GROWTH),
        (30, Change(None, 90, doubt="it is too faint"), None, None),
        (30, Change(10, 90, doubt="unlike phases"), None, None),
        (20, Change(30, 90, doubt="unlike phases"), False, None),
        (20, Change(20, 800, doubt="unlike phases"), False, None),
        (16, Change(13, 80, ((170, 10),), comparable_days=80), None, Feature.SUBTHRESHOLD_GROWTH),
        (12, Change(10, 80, ((170, 8),)), None, None),
        (30, None, None, None),
        (20, Change(30, 90), False, Feature.SIZE_REDUCTION),
        (20, Change(30, 90), None, None),
        (20, Change(21, 300, ((730, 19),)), False, Feature.SIZE_STABILITY),
        (20, Change(21, 729), False, None),
        (20, Change(21, 800), None, None),
    ],
)
def test_growth(size_mm, change, treated, expected):
    assert {each.feature for each in growth(size_mm, change, treated) if each.present} == {expected} - {None}
