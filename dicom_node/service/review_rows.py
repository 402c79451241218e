"""A study's review as the index holds it. The rows belong to the study, and go when it is deleted."""

from pydantic import TypeAdapter

from dicom_node.analysis.job import WorklistLine
from inference.domain.edits import RecordedEdit
from inference.domain.review import Review
from storage.tables import EditRow, ReviewRow, ReviewState, SignOffRow, StudyRow

_EDIT, _REVIEW = TypeAdapter(RecordedEdit), TypeAdapter(Review)


def edit_of(row: EditRow) -> RecordedEdit:
    return _EDIT.validate_python(row.content)


def edits_in_force(study: StudyRow) -> list[RecordedEdit]:
    """Those that are not undone, signed or not, the oldest first."""
    return [edit_of(row) for row in study.edits if row.undone_step is None]


def add_edit(study: StudyRow, edit: RecordedEdit, request: str | None) -> None:
    study.edits.append(EditRow(step=edit.id, content=_EDIT.dump_python(edit, mode="json"), request=request))


def signed(study: StudyRow) -> Review | None:
    """The latest sign-off."""
    return _REVIEW.validate_python(study.sign_offs[-1].content) if study.sign_offs else None


def add_sign_off(study: StudyRow, review: Review) -> None:
    content = _REVIEW.dump_python(review, mode="json")
    study.sign_offs.append(SignOffRow(step=review.step, at=review.at, by=review.by, content=content))


def signed_step(study: StudyRow) -> int:
    return study.sign_offs[-1].step if study.sign_offs else 0


def has_unsigned_changes(study: StudyRow) -> bool:
    """Whether the edits in force are others than those at the latest sign-off."""
    step = signed_step(study)
    return any(row.step > step if row.undone_step is None else row.step < step < row.undone_step for row in study.edits)


def follow_analysis(study: StudyRow, line: WorklistLine | None) -> None:
    """Brings the study's line in the worklist up to its new analysis. `line` is None if that cannot be reviewed."""
    if study.review is None and line is None:
        return
    study.review = row = study.review or ReviewRow(step=0)
    row.concern, row.headline = (line.concern, line.headline) if line else (None, "")
    follow_edits(study, has_open_points=bool(line and line.has_open_points))


def follow_edits(study: StudyRow, *, has_open_points: bool = False, is_unsent: bool = False) -> None:
    """Sets the review's state. `has_open_points` is that of the study's results."""
    assert study.review is not None
    if has_unsigned_changes(study):
        study.review.state = ReviewState.DRAFT
    elif is_unsent:
        study.review.state = ReviewState.UNSENT
    elif study.sign_offs:
        study.review.state = ReviewState.OPEN if has_open_points else ReviewState.SIGNED
    else:
        study.review.state = ReviewState.UNREAD
