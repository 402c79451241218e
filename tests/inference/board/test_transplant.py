import pytest

from inference.board.transplant import transplant_criteria
from inference.domain.lesion import Feature
from inference.domain.treatment import Basis, Treatment
from inference.domain.veins import TumourInVein
from tests.support.lesions import after, lesion


def judged(*lesions, in_vein=TumourInVein.NOT_SEEN, undetected=()):
    """The first letters for Milan, UCSF and up-to-seven."""
    found = transplant_criteria(lesions, in_vein, undetected)
    return found and "".join(result[0] for result in found.by_name.values())


@pytest.mark.parametrize(
    ("sizes_mm", "expected"),
    [
        ([50], "www"),
        ([51], "bww"),
        ([60], "bww"),
        ([61], "bwb"),
        ([65], "bwb"),
        ([66], "bbb"),
        ([30, 30], "www"),
        ([31, 10], "bww"),
        ([45, 35], "bww"),
        ([45, 36], "bbw"),
        ([46, 10], "bbw"),
        ([50, 10], "bbw"),
        ([51, 10], "bbb"),
        ([30, 30, 20], "www"),
        ([30, 30, 30], "wbw"),
        ([40, 20, 20], "bww"),
        ([41, 19, 20], "bwb"),
        ([10] * 4, "bbw"),
        ([10] * 6, "bbw"),
        ([10] * 7, "bbb"),
    ],
)
def test_each_limit(sizes_mm, expected):
    assert judged(*(lesion(number, mm) for number, mm in enumerate(sizes_mm, 1))) == expected


def test_a_treated_lesion_counts_by_what_enhances():
    assert judged(lesion(1, 90, "viable", 50), lesion(2, 70, "nonviable")) == "www"
    assert judged(lesion(1, 90, "viable", 51)) == "bww"
    assert judged(lesion(1, 90, "viable")) == "bbb"


def test_what_may_be_hcc_leaves_open_only_what_it_would_change():
    assert judged(lesion(1, 40), lesion(2, 60, "LR-3"), lesion(3, 80, "LR-1")) == "www"
    assert judged(lesion(1, 20), lesion(2, 20, "LR-4")) == "www"
    for doubtful in ("LR-4", "LR-M", "LR-NC", "equivocal", "nonevaluable"):
        assert judged(lesion(1, 40), lesion(2, 20, doubtful)) == "uww"
    assert judged(lesion(1, 40), undetected=[(2, 20)]) == "uww"
    assert "lesion 1" in transplant_criteria([lesion(1, 92, "LR-4")], TumourInVein.NOT_SEEN).reason


def test_an_untreated_lr5_lesion_that_now_shows_less_may_still_count():
    assert judged(lesion(1, 40), after(lesion(2, 19), lesion(2, 19, "LR-3"))) == "uww"
    assert judged(lesion(1, 40), after(lesion(2, 19, "LR-3"), lesion(2, 19, "LR-3"))) == "www"
    assert judged(lesion(1, 40), after(lesion(2, 19), lesion(2, 19, "nonviable"))) == "www"


def test_the_veins_come_before_size():
    assert judged(lesion(1, 20), in_vein=TumourInVein.PRESENT) == judged(in_vein=TumourInVein.PRESENT) == "bbb"
    for doubt in (TumourInVein.SUSPECTED, TumourInVein.NOT_ASSESSABLE):
        assert judged(lesion(1, 55), in_vein=doubt) == "buu"
        assert doubt in transplant_criteria([lesion(1, 20), lesion(2, 90, "LR-4")], doubt).reason


def test_without_a_lesion_that_counts_nothing_is_said():
    assert judged() is judged(lesion(1, 15, "LR-4"), lesion(2, 40, "nonviable")) is None


@pytest.mark.parametrize("basis", [Basis.PRESUMED, Basis.DENSE])
def test_a_lesion_that_may_never_have_been_treated_counts_only_with_the_look_of_hcc(basis):
    hcc = [Feature.NONRIM_APHE, Feature.NONPERIPHERAL_WASHOUT]
    assert judged(lesion(1, 70, "viable", 70, treatment=Treatment(basis))) == "uuu"
    assert judged(lesion(1, 70, "viable", 70, hcc, treatment=Treatment(basis))) == "bbb"
    assert judged(after(lesion(1, 70), lesion(1, 70, "viable", 70, treatment=Treatment(basis)))) == "bbb"
