from dataclasses import replace

import pytest

from inference.board.response import Events, baseline, by_sums, diameter_mm, follow_up
from inference.domain.board import ResponseCriteria
from inference.domain.lesion import Change
from tests.support.lesions import FIRST_DAY, after, lesion

RECIST, MRECIST = ResponseCriteria
PROGRESSIVE, STABLE, PARTIAL = "progressive disease", "stable disease", "partial response"
COMPLETE, OPEN = "complete response", "not evaluable"


def start(criteria, *lesions):
    return baseline(criteria, {x.number: diameter_mm(criteria, x.timeline.points[-1]) for x in lesions}, FIRST_DAY)


def then(criteria, earlier, now, *others, doubt="", **events):
    """From a baseline of one lesion."""
    return follow_up(start(criteria, earlier), [after(earlier, now, doubt), *others], Events(**events))


@pytest.mark.parametrize(
    ("sum_mm", "baseline_mm", "nadir_mm", "recist", "mrecist"),
    [
        (70, 100, 100, PARTIAL, PARTIAL),
        (71, 100, 100, STABLE, STABLE),
        (119, 100, 100, STABLE, STABLE),
        (120, 100, 100, PROGRESSIVE, PROGRESSIVE),
        (59, 100, 50, PARTIAL, PARTIAL),
        (60, 100, 50, PROGRESSIVE, PROGRESSIVE),
        (24, 20, 20, STABLE, PROGRESSIVE),
        (25, 20, 20, PROGRESSIVE, PROGRESSIVE),
        (0, 100, 50, COMPLETE, COMPLETE),
        (0, 100, 0, COMPLETE, COMPLETE),
        (4, 100, 0, PROGRESSIVE, PROGRESSIVE),
    ],
)
def test_each_limit_of_the_sums(sum_mm, baseline_mm, nadir_mm, recist, mrecist):
    assert [by_sums(each, sum_mm, baseline_mm, nadir_mm) for each in ResponseCriteria] == [recist, mrecist]


def test_the_targets_are_the_two_largest_that_are_measurable():
    found = baseline(RECIST, {1: 30, 2: 12, 3: 45, 4: None}, FIRST_DAY)
    assert (found.targets, found.sum_mm, found.response) == ((1, 3), 75, "baseline")
    assert baseline(RECIST, {1: 10, 2: 9}, FIRST_DAY, slice_mm=5).targets == (1,)
    assert baseline(RECIST, {1: 16, 2: 15}, FIRST_DAY, slice_mm=8).targets == (1,)
    assert baseline(RECIST, {1: 9}, FIRST_DAY) is None


def test_progression_counts_from_the_nadir_and_response_from_the_baseline():
    target, responses = lesion(1, 100), []
    state = start(RECIST, target)
    for mm in (75, 50, 56, 60):
        target = after(target, lesion(1, mm))
        state = follow_up(state, [target], Events())
        responses.append(state.response)
    assert responses == [STABLE, PARTIAL, PARTIAL, PROGRESSIVE]
    assert (state.baseline_mm, state.nadir_mm, state.sum_mm) == (100, 50, 60)
    assert (target.timeline.baseline.long_axis_mm, target.timeline.nadir.long_axis_mm) == (100, 50)


def test_mrecist_measures_what_enhances():
    for now, expected in [
        (lesion(1, 50, "nonviable"), COMPLETE),
        (lesion(1, 50, "viable", 35), PARTIAL),
        (lesion(1, 50, "viable", 36), STABLE),
        (lesion(1, 50, "equivocal"), OPEN),
        (lesion(1, 50, "nonevaluable"), OPEN),
    ]:
        assert then(MRECIST, lesion(1, 50), now).response == expected
        assert then(RECIST, lesion(1, 50), now).response == STABLE


def test_a_target_with_a_size_is_not_said_to_lack_one():
    hidden = then(MRECIST, lesion(1, 50), lesion(1, 50, "equivocal"))
    assert hidden.reason == "what enhances in lesion 1 could not be measured"
    assert follow_up(start(MRECIST, lesion(1, 50)), [], Events()).reason == "lesion 1 could not be measured"


def test_an_ablation_zone_that_is_larger_than_its_tumour_is_no_progression():
    zone = lesion(1, 38, "nonviable")
    assert then(RECIST, lesion(1, 22), zone).response == OPEN
    assert then(MRECIST, lesion(1, 22), zone, doubt="unconfirmed").response == COMPLETE


def test_what_is_equivocal_ends_a_complete_response_without_being_progression():
    dead = after(lesion(1, 30), lesion(1, 30, "nonviable"))
    complete = follow_up(start(MRECIST, lesion(1, 30)), [dead], Events())
    assert follow_up(complete, [after(dead, lesion(1, 30, "equivocal", 8))], Events()).response == OPEN
    assert follow_up(complete, [after(dead, lesion(1, 30, "viable", 12))], Events()).response == PROGRESSIVE


@pytest.mark.parametrize("mm", [30, 70])
def test_outlines_alone_give_neither_response_nor_progression_nor_a_nadir(mm):
    found = then(RECIST, lesion(1, 50), lesion(1, mm), doubt="unlike phases")
    assert found.response == OPEN and "lesion 1" in found.reason
    back = after(after(lesion(1, 50), lesion(1, mm)), lesion(1, 50))
    assert follow_up(found, [back], Events()).nadir_mm == 50


def test_a_target_counts_as_gone_only_if_that_is_shown_and_then_stays_so():
    one, two = lesion(1, 40), lesion(2, 30)
    first, same = start(RECIST, one, two), [after(one, one)]
    missed = follow_up(first, same, Events())
    assert (missed.response, missed.sum_mm) == (OPEN, None)
    assert follow_up(first, [after(one, lesion(1, 84))], Events()).response == PROGRESSIVE
    gone = follow_up(first, same, Events(vanished=frozenset({2})))
    assert gone.response == follow_up(gone, same, Events()).response == PARTIAL
    assert follow_up(first, [after(one, lesion(1, 70))], Events(merged={2: 1})).response == STABLE
    assert follow_up(first, same, Events(merged={2: 3})).response == OPEN


def test_a_complete_response_needs_all_other_tumour_gone_too():
    treated = lesion(1, 40), lesion(1, 40, "nonviable")
    assert then(MRECIST, *treated, lesion(3, 12, "nonviable")).response == COMPLETE
    assert then(MRECIST, *treated, lesion(3, 12, "equivocal")).response == PARTIAL
    assert then(MRECIST, *treated, may_remain=True).response == PARTIAL


@pytest.mark.parametrize(
    ("mm", "category", "doubt", "recist", "mrecist"),
    [
        (10, "LR-5", "", PROGRESSIVE, PROGRESSIVE),
        (9, "LR-4", "", PROGRESSIVE, STABLE),
        (25, "LR-4", "", PROGRESSIVE, STABLE),
        (25, "LR-3", "", STABLE, STABLE),
        (25, "LR-5", "it may have been missed", STABLE, STABLE),
    ],
)
def test_a_new_lesion(mm, category, doubt, recist, mrecist):
    new = lesion(2, mm, category, change=Change(None, 90, doubt=doubt))
    found = [then(each, lesion(1, 40), lesion(1, 40), new) for each in ResponseCriteria]
    assert [each.response for each in found] == [recist, mrecist]
    assert ("lesion 2" in found[0].reason) is (category != "LR-3")


def test_a_new_lesion_is_still_progression_in_the_next_study():
    one, new = lesion(1, 40), lesion(2, 15, change=Change(None, 90))
    later = follow_up(then(RECIST, one, one, new), [after(one, one), after(new, replace(new, change=None))], Events())
    assert later.response == PROGRESSIVE


def test_progression_outside_the_targets():
    def with_other(before_mm, now_mm, doubt=""):
        other = after(lesion(3, before_mm), lesion(3, now_mm), doubt)
        return then(RECIST, lesion(1, 60), lesion(1, 60), other).response

    assert [with_other(30, 45), with_other(12, 22)] == [PROGRESSIVE] * 2
    assert [with_other(30, 44), with_other(12, 21), with_other(30, 60, "unconfirmed")] == [STABLE] * 3
    assert then(RECIST, lesion(1, 60), lesion(1, 30), new_in_vein=True).response == PROGRESSIVE


def test_a_target_that_is_outlined_as_one_with_its_neighbour_has_not_progressed():
    one = lesion(1, 40)

    def joined(mm):
        now = replace(after(one, lesion(1, mm)), change=Change(70, 90))
        return follow_up(start(RECIST, one), [now], Events(merged={3: 1})).response

    assert [joined(72), joined(90)] == [OPEN, PROGRESSIVE]


def test_measuring_the_same_again_does_not_confirm_a_doubtful_change():
    first = lesion(1, 50)
    second = after(first, lesion(1, 70), "unlike phases")

    def third(mm):
        now = replace(after(second, lesion(1, mm)), change=Change(70, 90, comparable_days=90))
        return follow_up(follow_up(start(RECIST, first), [second], Events()), [now], Events()).response

    assert [third(70), third(83), third(84), third(50)] == [OPEN, OPEN, PROGRESSIVE, STABLE]


def test_what_comes_back_after_a_complete_response_is_no_partial_response():
    dead, other = after(lesion(1, 40), lesion(1, 40, "nonviable")), lesion(2, 15, "nonviable")
    complete = follow_up(start(MRECIST, lesion(1, 40)), [dead, other], Events())

    def later(now):
        return follow_up(complete, [after(dead, dead), now], Events())

    assert later(after(other, lesion(2, 15, "viable", 12))).response == PROGRESSIVE
    at_margin = later(lesion(3, 15, "viable", 15, change=Change(None, 90, doubt="it adjoins")))
    assert at_margin.response == OPEN and "lesion 3, not detected before, may mean progression" in at_margin.reason
