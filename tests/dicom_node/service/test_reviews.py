"""The review of one study, from its first edit to its deletion."""

from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import replace
from datetime import timedelta
from unittest.mock import patch

import numpy as np
import pytest
from sqlalchemy import func, select

from dicom_node.results.text.review import confirmation, review_impression
from dicom_node.results.text.wording import course
from dicom_node.service import operations, patient_facts, reviews, worklist
from dicom_node.service.analysis_process import OutOfTimeError
from inference import pipeline
from inference.domain.board import Eligibility
from inference.domain.category import Category
from inference.domain.facts import ClinicalFacts
from inference.domain.lesion import Aspect, Feature, LesionType, OutlineSource, Presence
from inference.domain.review import Standing
from inference.domain.treatment import Response, TreatmentKind
from inference.domain.veins import Thrombus, TumourInVein, Vein, Veins
from inference.review.checks import EditError
from storage.tables import EditRow, ReviewRow, ReviewState, SignOffRow
from tests.support import reading_room
from tests.support.network import PATIENT_ID
from tests.support.quick_analysis import CLASSES
from tests.support.reading_room import (
    ANNA,
    BEN,
    EMPTY_PLACE,
    FIRST_DAY,
    HCC,
    USUAL,
    ball,
    detected,
    diameter,
    outline,
    place,
    reported,
    scan,
    shown,
    study,
)


def test_a_draft_sends_nothing_and_a_sign_off_sends_one_set(room):
    case = study(room, 0, 1, EMPTY_PLACE)
    false, others = case.at(EMPTY_PLACE).number, sorted([case.at(0).number, case.at(1).number])
    assert case.state is ReviewState.UNREAD and shown(case.show()) == reported(case)
    case.edit("reject", false)
    case.rerun()
    assert case.state is ReviewState.DRAFT and len(room.pacs.received) == len(CLASSES)

    seen = case.show().version
    for _ in range(2):  # a double click
        assert reviews.sign_off(room.index, case.id, seen, actor=ANNA).is_revising
    room.work()
    case.sign()
    case.rerun()
    assert len(room.pacs.received) == 2 * len(CLASSES) and case.state is ReviewState.SIGNED
    assert case.numbers == others and case.findings.review.is_verified and not case.show().can_sign
    assert review_impression(case.findings) == (
        f"Signed off by anna; confirmed: lesions {others[0]} and {others[1]}; rejected: lesion {false}.",
    )
    trail = [(each.actor, each.action, each.detail) for each in operations.audit_trail(room.index, case.id)]
    assert (ANNA, "edited", f"rejected lesion {false}") in trail and trail.count((ANNA, "signed off", "")) == 1


def test_a_sign_off_whose_analysis_fails_returns_to_the_worklist_and_can_be_repeated(room):
    case = study(room, 0, EMPTY_PLACE)
    case.edit("reject", 2)
    with patch.object(room, "run", side_effect=OutOfTimeError("it took too long")):
        case.sign()
    review = case.show()
    assert (review.state, review.is_revising, review.can_sign) == (ReviewState.UNSENT, False, True)
    assert worklist.next_study(room.index, ()) == case.id and len(room.pacs.received) == len(CLASSES)
    assert case.undo(case.edit("size", 1, size_mm=33).edits[-1].id).state is ReviewState.UNSENT
    case.sign()
    assert case.state is ReviewState.SIGNED and case.numbers == [1] and case.findings.review.is_verified

    with patch.object(room, "run", side_effect=OutOfTimeError("it took too long")):
        case.rerun()
    assert case.state is ReviewState.SIGNED, "its revised set has gone out"


def test_only_the_signer_confirms_and_nobody_signs_over_a_colleagues_sign_off_unseen(room):
    case = study(room, 0)
    case.edit("add", points_mm=(place(1),))
    case.sign()
    seen = case.show().version
    case.edit("reject", 1, BEN)
    case.sign(BEN)
    assert confirmation(case.at(1)) == "confirmed by ben; also reviewed by anna; added in the review"
    with pytest.raises(reviews.Conflict):
        reviews.sign_off(room.index, case.id, seen, actor=ANNA)


def test_a_sign_off_discards_the_case_that_an_earlier_one_left(room):
    case = study(room, 0)
    (kept := room.index.files.case_folder(case.images[0].StudyInstanceUID) / "1").mkdir(parents=True)
    case.edit("reject", 1)
    assert kept.exists()
    case.sign()
    assert not kept.exists()


def test_the_draft_shows_what_the_report_will_say_and_the_conclusions_follow(room):
    case = study(room, 0, 1, 2)
    large, small = case.at(0).number, case.at(1).number
    assert case.at(0).category is case.at(1).category is Category.LR_5

    case.edit("feature", small, feature=Feature.CAPSULE, presence=Presence.ABSENT)
    draft = case.edit("feature", small, feature=Feature.NONPERIPHERAL_WASHOUT, presence=Presence.ABSENT).draft
    assert draft.lesion(small).lesion.category is Category.LR_4
    assert case.edit("size", small, size_mm=15).draft.lesion(small).lesion.category is Category.LR_3
    preview = shown(case.edit("size", large, points_mm=diameter(0, 55)))
    case.sign()
    assert reported(case) == preview == shown(case.show()) and case.findings.review.is_verified
    assert (case.at(0).number, case.at(1).number) == (large, small)
    assert case.findings.board.transplant.counted_mm == ((large, 55),)
    assert case.findings.board.transplant.milan is Eligibility.BEYOND
    said = case.at(1).confirmation
    assert (said.corrected, said.own_category) == ((Aspect.SIZE, Aspect.FEATURES), Category.LR_5)

    case.edit("type", small, type=LesionType.HAEMANGIOMA)
    preview = shown(case.edit("feature", large, feature=Feature.TUMOUR_IN_VEIN, presence=Presence.PRESENT))
    case.sign()
    assert reported(case) == preview and (case.at(0).category, case.at(1).category) == (Category.TIV, Category.LR_2)
    assert case.findings.veins.tumour_in_vein is TumourInVein.PRESENT and "in vein" in case.findings.board.next_step


def test_what_is_measured_after_the_sign_off_stays_unconfirmed_until_the_next(room):
    case = study(room, 0)
    clicked = case.edit("add", points_mm=(place(1),)).edits[-1].lesions[0]
    case.edit("add", points_mm=diameter(2, 18))
    case.edit("add", points_mm=(place(EMPTY_PLACE),))
    case.edit("treatment", 1, treatment=TreatmentKind.ABLATION, treated_on=FIRST_DAY - timedelta(40))
    case.sign()
    treated, grown, drawn, blind = map(case.at, range(4))
    assert (treated.treatment.kind, treated.confirmation.unconfirmed) == (TreatmentKind.ABLATION, (Aspect.RESPONSE,))
    assert (grown.number, grown.outline, grown.category) == (clicked, OutlineSource.GROWN, Category.LR_5)
    truth, mask = outline(case.made, 1), case.findings.anatomy.lesions == clicked
    assert 2 * (truth & mask).sum() / (truth.sum() + mask.sum()) > 0.7
    assert Aspect.CATEGORY in grown.confirmation.unconfirmed and Aspect.SIZE not in drawn.confirmation.unconfirmed
    assert (drawn.size.rounded_mm, drawn.type) == (18, LesionType.CYST)
    assert (blind.outline, blind.is_unsized, blind.category) == (OutlineSource.BALL, True, Category.NC)
    assert Aspect.SIZE not in blind.confirmation.unconfirmed
    assert case.state is ReviewState.OPEN and not case.findings.review.is_verified
    assert review_impression(case.findings)[1].startswith("NOT CONFIRMED: the response of lesion 1; ")

    assert case.findings.board.transplant.milan is not Eligibility.WITHIN
    case.edit("response", 1, response=Response.NONVIABLE)
    case.undo(next(each.id for each in case.show().edits if each.words == f"added lesion {blind.number}"))
    case.sign()
    assert case.state is ReviewState.SIGNED and case.findings.review.is_verified and case.at(EMPTY_PLACE) is None
    assert (case.at(0).response, case.at(0).enhancing_mm) == (Response.NONVIABLE, 0)


def test_a_click_in_an_outlined_lesion_makes_no_second_one(room):
    case = study(room, 0)
    volume_ml = case.at(0).size.volume_ml
    case.edit("add", points_mm=(place(0),))
    case.sign()
    assert case.numbers == [1] and case.at(0).size.volume_ml == volume_ml
    assert "already outlined" in case.show().sheet.notes[0] and not case.findings.review.is_verified


def test_an_added_lesion_takes_no_number_from_a_later_report_and_hands_on_no_made_up_size(room):
    first, later = study(room, 0), study(room, 0, 1, day=90)
    assert first.edit("add", points_mm=(place(EMPTY_PLACE),)).edits[-1].lesions == (3,)
    first.sign()
    (undetected,) = later.findings.comparison.undetected
    assert (undetected.number, undetected.is_unsized) == (3, True)
    assert first.show().draft.lesion(3).lesion.is_unsized


def test_a_mark_without_a_size_has_not_shrunk(room):
    room.study(made := scan(*USUAL, (HCC, 30)), [outline(made, EMPTY_PLACE)])
    later = study(room, day=90)
    later.edit("add", points_mm=(place(EMPTY_PLACE),))
    later.sign()
    (mark,) = later.findings.lesions
    assert (mark.number, mark.is_unsized, mark.timeline.points, course(mark)) == (1, True, (), "size not compared")
    assert {(each.response, each.sum_mm) for each in later.findings.board.responses} == {("not evaluable", None)}
    assert shown(later.show()) == reported(later)


def test_merged_lesions_are_one_until_the_merge_is_undone(room):
    made = scan(*USUAL)
    whole, column = outline(made, 0), np.rint(made.anatomy.grid.to_index(place(0))).astype(int)[2]
    columns = np.arange(whole.shape[2])
    case = room.study(made, [whole & (columns < column), whole & (columns > column)])
    merge = case.edit("merge", 2, into=1).edits[-1]
    case.sign()
    assert case.numbers == [1] and case.at(0).confirmation.merged == (2,)
    assert case.at(0).size.volume_ml == pytest.approx(whole.sum() * made.anatomy.grid.voxel_ml, rel=0.1)

    halves = case.masks
    case.rerun([whole])
    assert case.numbers == [1] and case.at(0).confirmation.merged == (2,) and not case.findings.review.lapsed
    case.rerun(halves)
    case.undo(merge.id)
    case.sign()
    assert case.numbers == [1, 2]


def test_verdicts_keep_to_their_places_under_another_model(room):
    case = study(room, 0, 1, EMPTY_PLACE)
    made, numbers = case.made, [case.at(index).number for index in (0, 1, EMPTY_PLACE)]
    case.edit("reject", numbers[2])
    case.edit("category", numbers[1], category=Category.M)
    case.sign()

    case.rerun([ball(made, EMPTY_PLACE, 17), *detected(made, 2, 1)])
    assert case.at(EMPTY_PLACE) is None and case.at(1).category is Category.M
    assert (case.at(0).number, case.at(0).outline) == (numbers[0], OutlineSource.GROWN), "a confirmed lesion stays"
    assert case.at(2).confirmation is None and case.at(2).number == 4
    assert not case.findings.review.is_verified and case.state is ReviewState.OPEN

    case.rerun([ball(made, EMPTY_PLACE, 34), ball(made, 1, 45), *detected(made, 0)])
    assert case.at(EMPTY_PLACE).confirmation is case.at(1).confirmation is None
    assert case.at(1).category is not Category.M and len(case.findings.review.lapsed) == 2
    assert [each.applies for each in case.show().edits] == [False, False, True]

    case.rerun(detected(made, 0, 1), drawn=detected(made, 1, EMPTY_PLACE))
    assert case.numbers == [numbers[1]] and case.at(1).category is Category.M
    assert "a person drew" in case.findings.review.lapsed[0]


def test_new_facts_keep_the_verdicts_and_lose_the_confirmation_of_what_they_change(room):
    case = study(room, 0, 2)
    case.sign()
    patient_facts.set_facts(room.index, PATIENT_ID, "", ClinicalFacts(cirrhosis=True), actor="test")
    room.work()
    assert case.at(0).confirmation.unconfirmed == () and not case.findings.review.is_verified
    patient_facts.set_facts(room.index, PATIENT_ID, "", ClinicalFacts(hcc_risk=False), actor="test")
    room.work()
    assert case.at(0).confirmation.unconfirmed == (Aspect.TYPE, Aspect.CATEGORY) and case.state is ReviewState.OPEN


def test_another_read_of_the_veins_alone_returns_a_signed_study_to_the_worklist(room):
    def rerun(verdict, *thrombi):
        """As with another model, which finds the same lesion."""
        veins = Veins(verdict, thrombi, not_assessable={})
        with (
            patch.object(pipeline, "read_veins", return_value=veins),
            patch.object(reading_room, "fingerprints", return_value=[repr(thrombi)]),
        ):
            case.rerun()
            state, notes = case.state, case.show().sheet.notes
            assert case.findings.review.lapsed == notes and case.at(0).confirmation.unconfirmed == ()
            case.sign()
        assert case.state is ReviewState.SIGNED and case.findings.review.is_verified
        return state, "".join(notes).removeprefix("The sign-off of anna no longer covers the veins: ")

    (case := study(room, 0)).sign()
    none, tumour = TumourInVein.NOT_SEEN, TumourInVein.PRESENT
    rerun(none)
    bland = Thrombus(1, (Vein.VENA_CAVA,), place(1), 20, 12, 2, False, Presence.ABSENT, (), none, "it is dark")
    assert rerun(none, bland) == (ReviewState.OPEN, "a thrombus is new, is no longer found, or is read differently.")
    assert rerun(none, replace(bland, length_mm=21)) == (ReviewState.SIGNED, "")
    assert rerun(tumour, replace(bland, tumour=tumour))[1].endswith("from not seen to present.")
    assert rerun(none)[0] is ReviewState.OPEN


def test_two_readers_lose_nothing(room):
    case = study(room, 0, 1, 2)
    seen, features = case.show().version, list(Feature)[7:13]

    def set_absent(index):
        case.edit("feature", 1, (ANNA, BEN)[index % 2], seen, feature=features[index], presence=Presence.ABSENT)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(set_absent, range(6)))
    for _ in range(2):
        review = case.edit("size", 2, BEN, seen, request="once", size_mm=25)
    assert len(review.edits) == 7

    for kind, fields in (("size", {"size_mm": 21}), ("reject", {})):
        with pytest.raises(reviews.Conflict, match="ben set the size of lesion 2 to 25 mm"):
            case.edit(kind, 2, ANNA, seen, **fields)
    with pytest.raises(reviews.Conflict, match="has changed"):
        reviews.sign_off(room.index, case.id, seen, actor=ANNA)

    seen, cyst = case.show().version, case.at(2).number
    case.rerun(detected(case.made, 2, 1))
    with pytest.raises(reviews.Conflict, match="analysed again"):
        case.edit("reject", 1, ANNA, seen)
    review = case.edit("reject", cyst, ANNA, seen)
    assert case.at(2).number != cyst and review.draft.lesion(case.at(2).number).standing is Standing.REJECTED
    assert review.draft.lesion(case.at(1).number).lesion.size.rounded_mm == 25


def test_an_edit_that_makes_no_sense_is_refused_with_its_cause(room):
    case = study(room, 0, 1, 2)
    case.edit("reject", 3)
    volume = case.show().draft.volumes[0].key
    for cause, kind, lesion, fields in (
        ("no lesion 9", "accept", 9, {}),
        ("names no lesion", "accept", None, {}),
        ("takes no size_mm", "reject", 1, {"size_mm": 3}),
        ("from 2 to 400", "size", 1, {"size_mm": float("nan")}),
        ("from 2 to 400", "size", 1, {"size_mm": 2500}),
        ("two ends", "size", 1, {"points_mm": (place(0),)}),
        ("outside the liver", "add", None, {"points_mm": ((900.0, 0.0, 0.0),)}),
        ("outside the liver", "add", None, {"points_mm": ((float("nan"), 0.0, 0.0),)}),
        ("Mark the lesion", "add", None, {}),
        ("is rejected", "size", 3, {"size_mm": 12}),
        ("another lesion that is listed", "merge", 1, {"into": 3}),
        ("another lesion that is listed", "merge", 1, {"into": 1}),
        ("Only a treated", "response", 1, {"response": Response.VIABLE}),
        ("tumour in vein", "category", 1, {"category": Category.TIV}),
        ("before the study", "treatment", 1, {"treatment": TreatmentKind.ABLATION, "treated_on": FIRST_DAY}),
        ("no such series", "phase", None, {"volume": "1.2.3", "phase": "portal"}),
        ("cannot be set to t2", "phase", None, {"volume": volume, "phase": "t2"}),
    ):
        with pytest.raises(EditError, match=cause):
            case.edit(kind, lesion, **fields)
    assert len(case.show().edits) == 1


def test_a_review_follows_its_study_through_a_corrected_id_the_purge_and_deletion(room):
    case = study(room, 0, EMPTY_PLACE)
    case.edit("size", 1, size_mm=33)
    case.edit("reject", 2)
    case.sign()
    corrected = deepcopy(case.images)
    corrected[0].PatientID = "another"
    room.send(corrected)
    room.work()
    assert case.numbers == [1] and not case.findings.review.is_verified

    room.purge()
    with pytest.raises(reviews.NotReviewable, match="purged"):
        case.show()
    room.send(corrected)
    case.rerun()
    assert case.numbers == [1] and case.show().signed_by == "anna"

    operations.delete(room.index, case.id, actor="test")
    with room.index.read() as session:
        assert [session.scalar(select(func.count()).select_from(x)) for x in (ReviewRow, EditRow, SignOffRow)] == [
            0
        ] * 3
    assert not [each for each in operations.audit_trail(room.index) if "33 mm" in each.detail]
