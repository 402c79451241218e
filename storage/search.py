"""Finds studies."""

from dataclasses import dataclass
from datetime import date, datetime, time

from sqlalchemy import ColumnElement, Text, and_, cast, or_, select
from sqlalchemy.orm import InstrumentedAttribute, Session

from storage.folding import folded
from storage.tables import NamedPatientRow, State, StudyRow


@dataclass(frozen=True)
class StudyFilter:
    """The conditions of a search. All that are given must hold."""

    whole: str = ""
    """A whole accession number, patient ID or Study Instance UID: each has an index."""
    contains: str = ""
    """Words that are each part of the name, patient ID or accession number, in any case; or a whole UID."""
    state: State | None = None
    first_day: date | None = None
    last_day: date | None = None
    by_arrival: bool = False
    """Whether the days are those of the first image's arrival, and not of the examination."""


def studies_matching(session: Session, wanted: StudyFilter, limit: int, before: int | None) -> list[StudyRow]:
    """The newest studies that match. `before` is a study's number."""
    query = select(StudyRow).order_by(StudyRow.id.desc()).limit(limit)
    if text := wanted.whole.strip():
        named = or_(NamedPatientRow.accession == text, NamedPatientRow.patient_id == text)
        own = StudyRow.accession == text, StudyRow.patient_id == text, StudyRow.uid == text
        query = query.where(or_(*own, _names(named)))
    if part := wanted.contains.strip():
        words = folded(part).split() or [part]
        own_text, named = (
            and_(*(table.search_text.contains(word, autoescape=True) for word in words))
            for table in (StudyRow, NamedPatientRow)
        )
        query = query.where(or_(own_text, StudyRow.uid == part, _names(named)))
    if state := wanted.state:
        # The cast keeps SQLite from walking all studies of the state when a far better index is at hand.
        query = query.where(cast(StudyRow.state, Text) == state.value if text else StudyRow.state == state)
    if wanted.by_arrival:
        query = query.where(*on_days(StudyRow.first_received_at, wanted.first_day, wanted.last_day))
    elif wanted.first_day or wanted.last_day:
        query = query.where(StudyRow.study_date.between(wanted.first_day or date.min, wanted.last_day or date.max))
    if before is not None:
        query = query.where(StudyRow.id < before)
    return list(session.scalars(query))


def on_days(moment: InstrumentedAttribute, first: date | None, last: date | None) -> list[ColumnElement[bool]]:
    """The conditions that a time lies on these days, in the machine's time zone."""
    since = [moment >= datetime.combine(first, time.min).astimezone()] if first else []
    return since + ([moment <= datetime.combine(last, time.max).astimezone()] if last else [])


def _names(patient: ColumnElement[bool]) -> ColumnElement[bool]:
    """Whether such a patient is among the several that a held study names."""
    return StudyRow.id.in_(select(NamedPatientRow.study_id).where(patient))
