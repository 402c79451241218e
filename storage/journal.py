"""What happened: each study's steps, and the audit trail of who sent, saw, changed or deleted what."""

from dataclasses import dataclass
from datetime import date, timedelta

from sqlalchemy import exists, func, or_, select, union, update
from sqlalchemy.orm import Session

from storage.search import on_days
from storage.tables import AuditRow, StepRow, StudyRow, now

EDITED, UNDID = "edited", "undid an edit"
_LOOKS = ("listed", "saw", "saw facts", "saw lesions")
_ONE_VISIT = timedelta(minutes=30)


@dataclass(frozen=True)
class AuditFilter:
    """The conditions on entries of the audit trail. All that are given must hold."""

    study: int | None = None
    user: str = ""
    """An actor, with or without the way in, such as "(console)". Letter case does not count."""
    action: str = ""
    accession: str = ""
    """It finds every entry of each study that has had this number."""
    first_day: date | None = None
    last_day: date | None = None


def note(study: StudyRow, name: str, detail: str = "") -> None:
    """Adds a step, unless it only repeats the last one."""
    if not study.steps or (study.steps[-1].name, study.steps[-1].detail) != (name, detail):
        study.steps.append(StepRow(name=name, detail=detail))


def audit(session: Session, actor: str, action: str, study_id: int | None = None, detail: str = "") -> None:
    """Adds an entry to the audit trail. Looking at the same thing again within half an hour adds none."""
    entry = {"actor": actor, "action": action, "study_id": study_id, "detail": detail}
    if action in _LOOKS:
        same = (getattr(AuditRow, column) == value for column, value in entry.items())
        if session.scalar(select(exists().where(AuditRow.at.between(now() - _ONE_VISIT, now()), *same))):
            return
    study = session.get(StudyRow, study_id) if study_id else None
    session.add(AuditRow(**entry, accession=study.accession if study else ""))


def patient(patient_id: str, issuer: str) -> str:
    """How the audit trail names a patient."""
    return f"patient {patient_id} {issuer}".strip()


def erase_fact_values(session: Session, patient_id: str, issuer: str) -> None:
    """Takes the old and new values out of a patient's changes of facts. Who made each, and when, stays."""
    start = f"{patient(patient_id, issuer)}: "
    # Not LIKE, which on SQLite ignores letter case and so would reach another patient.
    theirs = AuditRow.action == "changed facts", func.substr(AuditRow.detail, 1, len(start)) == start
    session.execute(update(AuditRow).where(*theirs).values(detail=f"{start}values erased"))


def erase_edits(session: Session, study_id: int) -> None:
    """Takes the findings out of the entries on a study's review. Who made each edit, and when, stays."""
    theirs = AuditRow.study_id == study_id, AuditRow.action.in_((EDITED, UNDID))
    session.execute(update(AuditRow).where(*theirs).values(detail=""))


def audit_trail(session: Session, wanted: AuditFilter, limit: int, before: int | None) -> list[AuditRow]:
    """The newest entries that match. `before` is the number of an entry."""
    query = select(AuditRow).order_by(AuditRow.id.desc()).limit(limit)
    query = query.where(*on_days(AuditRow.at, wanted.first_day, wanted.last_day))
    if wanted.study is not None:
        query = query.where(AuditRow.study_id == wanted.study)
    if user := wanted.user:
        is_named = func.lower(AuditRow.actor) == func.lower(user)
        query = query.where(or_(is_named, AuditRow.actor.istartswith(f"{user} (", autoescape=True)))
    if wanted.action:
        query = query.where(AuditRow.action == wanted.action)
    if wanted.accession:
        accession = func.lower(wanted.accession)
        then = select(AuditRow.study_id).where(func.lower(AuditRow.accession) == accession)
        today = select(StudyRow.id).where(func.lower(StudyRow.accession) == accession)
        query = query.where(AuditRow.study_id.in_(session.scalars(union(then, today)).all()))
    if before is not None:
        query = query.where(AuditRow.id < before)
    return list(session.scalars(query))


def actions(session: Session) -> list[str]:
    """The actions that the audit trail holds."""
    return sorted(session.scalars(select(AuditRow.action).distinct()))
