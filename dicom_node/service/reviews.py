"""A radiologist's review of one study: opening it, each edit and undo, and the sign-off.

Each edit is stored at once and changes one thing, so people who work at the same time keep all of theirs. Nothing is
sent before a sign-off, which has the study analysed again. Every function returns the review as it then stands.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from sqlalchemy.orm import Session

from dicom_node.results.sheet_file import read_sheet
from dicom_node.service import kept_cases, operations, review_rows
from dicom_node.service.operations import OperationError
from inference.domain.edits import Edit, EditKind, Place, RecordedEdit
from inference.domain.review import Review, Sheet, Standing
from inference.review.checks import VERDICTS, EditError, check, in_words
from inference.review.draft import Draft, apply
from storage import journal, studies
from storage.index import Index
from storage.tables import AnalysisRow, ReviewRow, ReviewState, State, StudyRow, now

MOST_EDITS = 5000


class NotReviewable(OperationError):
    """The study has nothing that can be reviewed now."""


class Conflict(OperationError):
    """Something has changed that the reader has not seen. Nothing was done, and the page should load anew."""


@dataclass(frozen=True)
class Version:
    """What a reader has seen of a review."""

    analysis: int
    step: int


@dataclass(frozen=True)
class LoggedEdit:
    """One edit that is in force, as a list of them shows it."""

    id: int
    by: str
    at: datetime
    words: str
    """As in "rejected lesion 2"."""
    lesions: tuple[int, ...]
    is_signed: bool
    applies: bool
    """False where a later analysis has no such lesion or series."""


@dataclass(frozen=True)
class OpenReview:
    """A study's review as it stands."""

    version: Version
    folder: Path
    """Of the current analysis' results."""
    sheet: Sheet
    draft: Draft
    edits: tuple[LoggedEdit, ...]
    state: ReviewState
    signed_by: str | None
    signed_at: datetime | None
    is_revising: bool
    """The results of the latest sign-off are being made."""
    can_sign: bool
    """False where a sign-off would say nothing new."""


@dataclass(frozen=True)
class _Desk:
    """A locked study with its current sheet."""

    session: Session
    study: StudyRow
    row: ReviewRow
    analysis: AnalysisRow
    folder: Path
    sheet: Sheet

    def draft(self) -> Draft:
        return apply(self.sheet, review_rows.edits_in_force(self.study))

    @property
    def is_behind(self) -> bool:
        """Whether the results are from before the latest sign-off."""
        return self.sheet.step != review_rows.signed_step(self.study)

    @property
    def is_unsent(self) -> bool:
        """Whether they will stay so, since the analysis that was to take it in has failed."""
        return self.is_behind and self.study.state not in studies.IN_PROGRESS

    def next_step(self) -> int:
        self.row.step += 1
        return self.row.step


def show(index: Index, study_id: int, *, actor: str) -> OpenReview:
    """Opens the review. The audit trail records who saw the study."""
    with _desk(index, study_id) as desk:
        journal.audit(desk.session, actor, "saw", study_id)
        return _open(desk)


def record(
    index: Index, study_id: int, edit: Edit, seen: Version, *, actor: str, request: str | None = None
) -> OpenReview:
    """Stores one edit, whose lesion numbers are those of `seen`. A `request` that has come before changes nothing.

    Raises EditError for one that makes no sense, and Conflict where it would overwrite an unseen edit by someone else.
    """
    with _desk(index, study_id) as desk:
        if request is None or all(row.request != request for row in desk.study.edits):
            if len(desk.study.edits) >= MOST_EDITS:
                raise EditError(f"A study can have {MOST_EDITS} edits at most.")
            edit = _in_current_numbers(index, desk, edit, seen)
            draft = desk.draft()
            check(edit, draft, desk.sheet)
            _check_unseen(desk, edit, draft, seen, _name(actor))
            recorded = _add(desk, edit, draft, _name(actor), request)
            _changed(desk, actor, journal.EDITED, recorded, desk.draft())
        return _open(desk)


def undo(index: Index, study_id: int, edit_id: int, *, actor: str) -> OpenReview:
    """Takes back one edit, whoever made it. To take back a signed one needs a new sign-off."""
    with _desk(index, study_id) as desk:
        row = next((row for row in desk.study.edits if row.step == edit_id), None)
        if row is None:
            raise EditError(f"There is no edit {edit_id}.")
        if row.undone_step is None:
            before = desk.draft()
            row.undone_step, row.undone_by = desk.next_step(), _name(actor)
            _changed(desk, actor, journal.UNDID, review_rows.edit_of(row), before)
        return _open(desk)


def sign_off(index: Index, study_id: int, seen: Version, *, actor: str) -> OpenReview:
    """Signs the review, and has one revised set of results made. Signing the same again changes nothing.

    The lesions without a verdict are accepted. Raises Conflict unless `seen` is the review as it stands.
    """
    with _desk(index, study_id) as desk:
        draft, name = desk.draft(), _name(actor)
        rest = [each.number for each in draft.lesions if each.standing is Standing.UNDECIDED]
        is_signed = not rest and not _says_anything_new(desk, draft)
        if is_signed and desk.study.sign_offs[-1].by == name:
            return _open(desk)
        if seen.analysis != desk.analysis.id:
            raise Conflict("The study has been analysed again since you opened it. Look again before you sign.")
        if seen.step != desk.row.step:
            raise Conflict("The review has changed since you last saw it. Look again before you sign.")
        if is_signed:
            return _open(desk)
        for number in rest:
            _add(desk, Edit(EditKind.ACCEPT, number), draft, name, None)
        review = _review(desk, desk.draft(), desk.next_step(), name)
        review_rows.add_sign_off(desk.study, review)
        review_rows.follow_edits(desk.study)
        kept_cases.discard(index.files, desk.study)  # or labels that were taken back could still be exported
        journal.audit(desk.session, actor, "signed off", study_id)
        studies.ask_again(desk.study, f"signed off by {name}")
        return _open(desk)


@contextmanager
def _desk(index: Index, study_id: int) -> Iterator[_Desk]:
    with index.write() as session:
        study = operations.locked_study(session, study_id)
        analysis = study.current
        if study.purged_at:
            raise NotReviewable(f"The images of study {study_id} were purged; send it again from the PACS to review it")
        if analysis is None or not analysis.results:
            raise NotReviewable(f"Study {study_id} has no results to review")
        if analysis.wrong_patient or study.state is State.HELD:
            raise NotReviewable(f"Study {study_id} cannot be reviewed while it is held, or its patient is in doubt")
        folder = _folder(index, analysis)
        if study.review is None or (sheet := read_sheet(folder)) is None:
            why = analysis.reason or "lesions were not looked for, or its results are from before a purge or an upgrade"
            raise NotReviewable(f"Study {study_id} has nothing to review: {why}")
        yield _Desk(session, study, study.review, analysis, folder, sheet)


def _folder(index: Index, analysis: AnalysisRow) -> Path:
    return (index.files.root / analysis.results[0].path).parent


def _name(actor: str) -> str:
    """Without the way in, such as "(console)"."""
    return re.sub(r" \([^()]*\)$", "", actor)


def _in_current_numbers(index: Index, desk: _Desk, edit: Edit, seen: Version) -> Edit:
    """An edit that was made on an earlier analysis' page, for the lesions that lie in the same places now."""
    if seen.analysis == desk.analysis.id:
        return edit
    outdated = Conflict("The study has been analysed again, and that finding has changed. Look at it again.")
    earlier = next((each for each in desk.study.analyses if each.id == seen.analysis and each.results), None)
    sheet = read_sheet(_folder(index, earlier)) if earlier else None
    if sheet is None or sheet.reference != desk.sheet.reference:
        raise outdated
    edits = review_rows.edits_in_force(desk.study)
    then = apply(sheet, edits)
    check(edit, then, sheet)
    if edit.lesion is None:
        return edit
    trial = RecordedEdit(desk.row.step + 1, "", now(), edit, _places(edit, then))
    if (numbers := apply(desk.sheet, [*edits, trial]).numbers.get(trial.id)) is None:
        raise outdated
    return replace(edit, lesion=numbers[0], into=edit.into and numbers[1])


def _check_unseen(desk: _Desk, edit: Edit, draft: Draft, seen: Version, name: str) -> None:
    for other in review_rows.edits_in_force(desk.study):
        numbers = draft.numbers.get(other.id)
        if other.id > seen.step and other.by != name and numbers is not None and _clash(edit, other.edit, numbers):
            done = in_words(other.edit, numbers, draft)
            raise Conflict(f"Meanwhile {other.by} {done}. Repeat your edit to overrule that.")


def _clash(edit: Edit, other: Edit, numbers: tuple[int, ...]) -> bool:
    """Whether an edit would undo the effect of another, which is of the lesions with these numbers."""
    if replace(other, lesion=edit.lesion) == edit or edit.kind is EditKind.ADD:
        return False
    if edit.kind is EditKind.PHASE:
        return other.kind is EditKind.PHASE and other.volume == edit.volume
    if edit.kind is EditKind.THROMBUS:
        return other.kind is EditKind.THROMBUS and other.points_mm == edit.points_mm
    if edit.lesion not in numbers:
        return False
    if edit.kind is EditKind.ACCEPT:
        return other.kind in VERDICTS and edit.lesion == numbers[0]
    return edit.kind in VERDICTS or (edit.kind, edit.feature) == (other.kind, other.feature)


def _add(desk: _Desk, edit: Edit, draft: Draft, name: str, request: str | None) -> RecordedEdit:
    step, places = desk.next_step(), _places(edit, draft)
    if edit.kind is EditKind.ADD:
        x, y, z = (sum(values) / len(values) for values in zip(*edit.points_mm, strict=True))
        ends_mm = edit.points_mm if edit.length_mm else ()
        places = (Place(desk.sheet.reference, _unused_number(desk, draft), (x, y, z), ends_mm, added_by=step),)
    recorded = RecordedEdit(step, name, now(), edit, places)
    review_rows.add_edit(desk.study, recorded, request)
    return recorded


def _unused_number(desk: _Desk, draft: Draft) -> int:
    """Unused in the patient's later reports too, since a recorded treatment may name any of their numbers."""
    analyses = studies.in_force(studies.of_patient(desk.session, desk.study.patient_id, desk.study.issuer))
    reported = (row.number for analysis in analyses for row in analysis.lesions)
    return max([desk.sheet.next_number - 1, *reported, *(each.number for each in draft.lesions)]) + 1


def _places(edit: Edit, draft: Draft) -> tuple[Place, ...]:
    return tuple(found.place for number in (edit.lesion, edit.into) if (found := draft.lesion(number)))


def _changed(desk: _Desk, actor: str, action: str, recorded: RecordedEdit, draft: Draft) -> None:
    words = in_words(recorded.edit, draft.numbers.get(recorded.id, ()), draft)
    journal.audit(desk.session, actor, action, desk.study.id, words)
    has_open_points = desk.sheet.has_open_points and not desk.is_behind
    review_rows.follow_edits(desk.study, has_open_points=has_open_points, is_unsent=desk.is_unsent)


def _review(desk: _Desk, draft: Draft, step: int, name: str) -> Review:
    lesions, sheet = tuple(each.signed() for each in draft.lesions), desk.sheet
    return Review(
        step, name, now(), sheet.basis, lesions, dict(draft.numbers), draft.phases, draft.thrombi, sheet.veins
    )


def _says_anything_new(desk: _Desk, draft: Draft) -> bool:
    last = review_rows.signed(desk.study)
    if last is None or review_rows.has_unsigned_changes(desk.study) or desk.is_unsent:
        return True
    if desk.is_behind:
        return last.basis != desk.sheet.basis
    has_undecided = any(each.standing is Standing.UNDECIDED for each in draft.lesions)
    return desk.sheet.has_open_points or has_undecided or last.basis != desk.sheet.basis


def _open(desk: _Desk) -> OpenReview:
    study, draft, step = desk.study, desk.draft(), review_rows.signed_step(desk.study)
    logged = []
    for each in review_rows.edits_in_force(study):
        numbers = draft.numbers.get(each.id)
        words = in_words(each.edit, numbers or (), draft)
        logged.append(LoggedEdit(each.id, each.by, each.at, words, numbers or (), each.id < step, numbers is not None))
    last = study.sign_offs[-1] if study.sign_offs else None
    return OpenReview(
        Version(desk.analysis.id, desk.row.step),
        desk.folder,
        desk.sheet,
        draft,
        tuple(logged),
        desk.row.state,
        last.by if last else None,
        last.at if last else None,
        is_revising=desk.is_behind and not desk.is_unsent,
        can_sign=_says_anything_new(desk, draft),
    )
