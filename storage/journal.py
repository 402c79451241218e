"""What happened: each study's steps, and the audit trail of who sent, saw, changed or deleted what."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from storage.tables import AuditRow, StepRow, StudyRow


def note(study: StudyRow, name: str, detail: str = "") -> None:
    """Adds a step, unless it only repeats the last one."""
    if not study.steps or (study.steps[-1].name, study.steps[-1].detail) != (name, detail):
        study.steps.append(StepRow(name=name, detail=detail))


def audit(session: Session, actor: str, action: str, study_id: int | None = None, detail: str = "") -> None:
    """Adds an entry to the audit trail."""
    session.add(AuditRow(actor=actor, action=action, study_id=study_id, detail=detail))


def patient(patient_id: str, issuer: str) -> str:
    """How the audit trail names a patient."""
    return f"patient {patient_id} {issuer}".strip()


def audit_trail(session: Session, study_id: int | None, limit: int, before: int | None) -> list[AuditRow]:
    """The newest entries. `before` is the number of an entry."""
    query = select(AuditRow).order_by(AuditRow.id.desc()).limit(limit)
    if study_id is not None:
        query = query.where(AuditRow.study_id == study_id)
    if before is not None:
        query = query.where(AuditRow.id < before)
    return list(session.scalars(query))
