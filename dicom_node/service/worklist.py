"""Which studies wait for a review, and how a reader gets to one."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path
from typing import Any

from sqlalchemy import ColumnElement, Select, func, select
from sqlalchemy.orm import Session

from dicom_node.results import slices_file
from dicom_node.results.kinds import Status
from dicom_node.service import operations
from dicom_node.service.operations import StudySummary
from dicom_node.service.reviews import Version
from storage import journal, studies
from storage.index import Index
from storage.search import StudyFilter
from storage.tables import AnalysisRow, ResultRow, ReviewRow, ReviewState, SignOffRow, State, StudyRow

_MOST_NAMESAKES = 50
_CAN_BE_OPENED = ReviewRow.concern.is_not(None), StudyRow.purged_at.is_(None), StudyRow.state != State.HELD
_WAITS = *_CAN_BE_OPENED, ReviewRow.state != ReviewState.SIGNED
_GRAVEST_FIRST = ReviewRow.concern.desc(), ReviewRow.study_id


@dataclass(frozen=True)
class Line:
    """One study of the worklist."""

    id: int
    accession: str
    patient_id: str
    patient_name: str
    description: str
    modality: str
    study_date: date | None
    state: ReviewState
    concern: int
    headline: str
    signed_by: str | None
    signed_at: datetime | None


def lines(index: Index, *, signed: bool, limit: int, offset: int, actor: str) -> list[Line]:
    """The studies that wait, the gravest and then the oldest first; or the signed ones, the newest first."""
    query = _joined(StudyRow, ReviewRow).limit(limit).offset(offset)
    if signed:
        query = query.where(*_CAN_BE_OPENED, ReviewRow.state == ReviewState.SIGNED).order_by(_signed_at().desc())
    else:
        query = query.where(*_WAITS).order_by(*_GRAVEST_FIRST)
    with index.read() as session:
        found = [_line(study, review) for study, review in session.execute(query)]
    if found:
        operations.audit(index, actor, "listed", detail="studies " + ", ".join(str(line.id) for line in found))
    return found


def count_waiting(index: Index) -> int:
    with index.read() as session:
        return session.scalars(_joined(func.count()).where(*_WAITS)).one()


def next_study(index: Index, but: Collection[int]) -> int | None:
    """The number of the first study that waits."""
    query = _joined(StudyRow.id).where(*_WAITS, StudyRow.id.not_in(but)).order_by(*_GRAVEST_FIRST).limit(1)
    with index.read() as session:
        return session.scalar(query)


def with_accession(index: Index, accession: str, patient_id: str = "") -> list[StudySummary]:
    """The studies with this whole accession number, in any letter case, and with this patient ID if one is given."""
    whole = operations.find(index, StudyFilter(whole=accession), _MOST_NAMESAKES)
    alike = operations.find(index, StudyFilter(contains=accession), _MOST_NAMESAKES)
    return [
        study
        for study in {study.id: study for study in whole + alike}.values()
        if study.accession.casefold() == accession.casefold() and patient_id in ("", study.patient_id)
    ]


def version(index: Index, study_id: int) -> Version | None:
    """How far the review has got, at little cost. None where it cannot be opened."""
    latest = select(func.max(AnalysisRow.id)).where(AnalysisRow.study_id == study_id).scalar_subquery()
    with index.read() as session:
        row = session.execute(_joined(latest, ReviewRow.step).where(StudyRow.id == study_id, *_CAN_BE_OPENED)).first()
    return Version(*row) if row else None


def results_folder(index: Index, study_id: int, analysis_id: int) -> Path | None:
    """Where one of the study's analyses has, or had, its files."""
    with index.read() as session:
        return _folder(index, session, study_id, analysis_id)


def lacks_slices(index: Index, study_id: int) -> bool:
    """Whether only a new analysis stands between the study and a review."""
    with index.read() as session:
        study = session.get(StudyRow, study_id)
        return study is not None and _lacks_slices(index, session, study)


def prepare(index: Index, study_id: int, *, actor: str) -> None:
    """Has such a study analysed again. Its results are replaced too, so that the page shows what the PACS holds."""
    with index.write() as session:
        study = operations.locked_study(session, study_id)
        if _lacks_slices(index, session, study):
            studies.outdate_results(study)
            study.may_wait = False
            studies.ask_again(study, f"for a review by {actor}")
            journal.audit(session, actor, "re-ran", study.id, "for a review")


def _lacks_slices(index: Index, session: Session, study: StudyRow) -> bool:
    analysis = study.current
    if study.purged_at or study.state not in studies.WITH_RESULTS or not analysis or analysis.status != Status.ANALYSED:
        return False
    folder = _folder(index, session, study.id, analysis.id)
    return folder is not None and slices_file.description(folder) is None


def _folder(index: Index, session: Session, study_id: int, analysis_id: int) -> Path | None:
    query = select(ResultRow.path).join(AnalysisRow).where(AnalysisRow.study_id == study_id)
    path = session.scalar(query.where(AnalysisRow.id == analysis_id).order_by(ResultRow.id).limit(1))
    return (index.files.root / path).parent if path else None


def _joined(*columns: Any) -> Select:
    return select(*columns).select_from(ReviewRow).join(StudyRow)


def _signed_at() -> ColumnElement[datetime]:
    return select(func.max(SignOffRow.at)).where(SignOffRow.study_id == StudyRow.id).scalar_subquery()


def _line(study: StudyRow, review: ReviewRow) -> Line:
    last = study.sign_offs[-1] if review.state is not ReviewState.UNREAD and study.sign_offs else None
    return Line(
        study.id,
        study.accession,
        study.patient_id,
        study.patient_name,
        study.description,
        study.modality,
        study.study_date,
        review.state,
        review.concern or 0,
        review.headline,
        last.by if last else None,
        last.at if last else None,
    )
