"""What a patient's later studies learn from a review."""

import pytest

from inference.board.response import CHANGES
from inference.domain.board import OverallResponse
from inference.domain.category import Category
from inference.domain.lesion import Feature, LesionType
from inference.domain.review import Standing
from inference.domain.treatment import Basis, TreatmentKind
from storage.tables import ReviewState
from tests.support.reading_room import (
    EMPTY_PLACE,
    HCC,
    USUAL,
    ball,
    detected,
    diameter,
    outline,
    reported,
    scan,
    shown,
    study,
)


def test_a_rejected_lesion_is_neither_new_nor_vanished_in_later_studies(room):
    first = study(room, 0, EMPTY_PLACE)
    without = study(room, 0, day=90)
    again = study(room, 0, EMPTY_PLACE, day=180)
    assert without.findings.comparison.undetected and again.at(EMPTY_PLACE)

    first.edit("reject", 2)
    first.sign()
    for later in (without, again):
        comparison = later.findings.comparison
        assert (later.numbers, comparison.vanished, comparison.undetected) == ([1], (), ())
    (hidden,) = again.findings.rejected_earlier
    assert hidden.is_detected and hidden.verdict.by == "anna"
    assert again.show().draft.lesion(2).standing is Standing.REJECTED

    accepted = again.edit("accept", 2).edits[-1]
    again.sign()
    assert again.numbers == [1, 2] and not again.at(EMPTY_PLACE).change.is_new
    again.undo(accepted.id)
    assert again.show().draft.lesion(2).standing is Standing.UNDECIDED
    again.edit("reject", 2)
    again.sign()
    assert again.numbers == [1]
    again.edit("add", points_mm=diameter(EMPTY_PLACE, 14))
    again.sign()
    assert again.numbers == [1, 2] and again.at(EMPTY_PLACE).confirmation.added


@pytest.mark.parametrize("size_mm", [14, 30], ids=["worrying", "larger"])
def test_a_real_lesion_at_a_rejected_place_is_reported(room, size_mm):
    first = study(room, 0, EMPTY_PLACE)
    first.edit("reject", 2)
    first.sign()
    grown = scan(*USUAL, (HCC, size_mm))
    later = room.study(grown, [outline(grown, 0), outline(grown, EMPTY_PLACE)], day=90)
    assert "anna rejected a finding" in later.at(EMPTY_PLACE).change.doubt


def test_what_a_persons_seg_leaves_out_is_not_new_later_and_is_listed_if_it_is_worrying(room):
    first = study(room, 0, 1, EMPTY_PLACE)
    first.rerun(drawn=detected(first.made, 0))
    without = study(room, 0, day=90)
    assert (without.findings.comparison.vanished, without.findings.comparison.undetected) == ((), ())
    again = study(room, 0, 1, EMPTY_PLACE, day=180)
    assert again.at(EMPTY_PLACE) is None and again.findings.rejected_earlier[0].is_detected
    assert not again.at(1).change.is_new and "a corrected SEG rejected" in again.at(1).change.doubt


def test_a_lesion_that_was_rejected_only_to_be_marked_anew_is_followed_as_one(room):
    made = scan(*USUAL)
    first, second, third = (room.study(made, [ball(made, 2, 26)], day) for day in (0, 90, 180))
    second.edit("reject", 1)
    second.edit("add", points_mm=diameter(2, 18))
    second.sign()
    assert second.at(2).number == first.at(2).number and second.at(2).change.prior_long_axis_mm
    assert third.numbers == [1] and third.at(2).change.prior_long_axis_mm == pytest.approx(18)
    assert (third.findings.comparison.undetected, third.findings.rejected_earlier) == ((), ())


def test_a_lesion_that_only_the_later_reader_rejects_has_not_vanished(room):
    study(room, 0, EMPTY_PLACE)
    later = study(room, 0, EMPTY_PLACE, day=90)
    later.edit("reject", 2)
    later.sign()
    assert (later.numbers, later.findings.comparison.vanished, later.findings.comparison.undetected) == ([1], (), ())


def test_what_was_confirmed_reaches_the_next_study(room):
    first = study(room, 0, 1, 2, EMPTY_PLACE)
    first.edit("treatment", first.at(0).number, treatment=TreatmentKind.ABLATION)
    first.edit("size", first.at(1).number, size_mm=25)
    first.edit("category", first.at(1).number, category=Category.M)
    first.edit("type", first.at(EMPTY_PLACE).number, type=LesionType.HAEMANGIOMA)
    first.sign()
    later = study(room, 0, 1, 2, EMPTY_PLACE, day=90)
    assert (later.at(0).treatment.basis, later.at(0).treatment.kind) == (Basis.RECORDED, TreatmentKind.ABLATION)
    assert (later.at(1).change.prior_long_axis_mm, later.at(1).category) == (25, Category.M)
    assert later.at(1).timeline.points[0].category is Category.M and later.at(1).confirmation is None
    assert (later.at(EMPTY_PLACE).type, later.at(EMPTY_PLACE).category) == (LesionType.HAEMANGIOMA, Category.LR_2)
    assert shown(later.show()) == reported(later)

    grown = scan(*USUAL, (HCC, 30))
    last = room.study(grown, [outline(grown, index) for index in range(4)], day=180)
    assert (last.at(EMPTY_PLACE).type, last.at(EMPTY_PLACE).category) == (LesionType.HCC, Category.LR_5)


@pytest.mark.parametrize(
    ("then_mm", "given_mm", "now_mm", "is_shown"),
    [(30, 20, 30, False), (30, 20, 40, False), (38, 56, 30, False), (24, 40, 38, False), (30, 20, 48, True)],
    ids=["same", "a little larger", "a little smaller", "larger, like the reader's size", "larger by either size"],
)
def test_a_readers_size_against_a_later_outline_shows_only_a_plain_change(room, then_mm, given_mm, now_mm, is_shown):
    first = study(room, 0, lesions=[(HCC, then_mm)])
    outlined_mm = first.at(0).size.rounded_mm
    first.edit("size", 1, size_mm=given_mm)
    first.sign()
    later = study(room, 0, lesions=[(HCC, now_mm)], day=90)
    doubt = f"only the earlier size is a reader's, in place of its outline's {outlined_mm} mm"
    assert (later.at(0).change.prior_long_axis_mm, later.at(0).change.doubt) == (given_mm, "" if is_shown else doubt)
    assert later.at(0).has(Feature.THRESHOLD_GROWTH) is is_shown
    changes = {each.response for each in later.findings.board.responses} & {*CHANGES}
    assert changes == ({OverallResponse.PROGRESSIVE} if is_shown else set())


def test_a_size_in_the_later_study_shows_no_growth_until_the_earlier_has_a_readers_too(room):
    first, later = study(room, 0, lesions=[(HCC, 30)]), study(room, 0, lesions=[(HCC, 40)], day=90)
    preview = shown(later.edit("size", 1, size_mm=60))
    later.sign()
    assert "only today's size" in later.at(0).change.doubt and not later.at(0).has(Feature.THRESHOLD_GROWTH)
    assert preview == reported(later) and later.state is ReviewState.SIGNED
    first.edit("size", 1, size_mm=38)
    first.sign()
    assert later.at(0).has(Feature.THRESHOLD_GROWTH) and later.state is ReviewState.OPEN


def test_a_readers_category_outlasts_an_outline_that_is_too_small_again(room):
    first = study(room, 0)
    first.edit("size", 1, size_mm=50)
    first.edit("category", 1, category=Category.M)
    first.sign()
    assert study(room, 0, day=90).at(0).category is Category.M
