"""Clinical facts in the index, by patient ID and issuer. An empty issuer matches only an empty issuer."""

from dataclasses import fields
from datetime import date
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from inference.domain.facts import ClinicalFacts, LabValue
from storage import journal, studies
from storage.index import Index
from storage.tables import FactRow, State, StudyRow, now

FACT_NAMES = tuple(field.name for field in fields(ClinicalFacts))


def get_facts(index: Index, patient_id: str, issuer: str = "", on: date | None = None) -> ClinicalFacts:
    """A patient's recorded facts. Of each laboratory test it takes the value nearest to `on`, by default today."""
    day = on or date.today()
    with index.read() as session:
        rows = _rows(session, patient_id.strip(), issuer.strip())
    known: dict[str, Any] = {row.name: bool(row.value) for row in rows if not row.taken}
    labs = [(row.name, LabValue(row.value, date.fromisoformat(row.taken))) for row in rows if row.taken]
    nearest_last = sorted(labs, key=lambda lab: abs(lab[1].taken - day), reverse=True)
    known.update(nearest_last)
    return ClinicalFacts(**known)


def see_facts(index: Index, patient_id: str, issuer: str, *, actor: str) -> ClinicalFacts:
    """The latest facts, to be shown to a person. The audit trail records who saw them."""
    with index.write() as session:
        journal.audit(session, actor, "saw facts", detail=_patient(patient_id, issuer))
    return get_facts(index, patient_id, issuer)


def other_issuers(index: Index, patient_id: str, issuer: str) -> list[str]:
    """The issuers of this patient ID's studies, if none is `issuer`: facts under it would apply to no study."""
    with index.read() as session:
        issuers = set(session.scalars(select(StudyRow.issuer).where(StudyRow.patient_id == patient_id.strip())))
    return [] if issuer.strip() in issuers else sorted(issuers)


def set_facts(
    index: Index,
    patient_id: str,
    issuer: str,
    *facts: ClinicalFacts,
    actor: str,
    forget: tuple[str, ...] = (),
    rerun: bool = True,
) -> list[int]:
    """Drops the facts named in `forget`, then adds what `facts` know. Laboratory values of other days stay.

    If that changed anything, the patient's studies whose images are still here are run again. Returns their numbers.
    """
    patient_id, issuer = patient_id.strip(), issuer.strip()
    if not patient_id:
        raise ValueError("Clinical facts need a patient ID")
    with index.write() as session:
        rows = {(row.name, row.taken): row for row in _rows(session, patient_id, issuer)}
        old = {key: row.value for key, row in rows.items()}
        new = {key: value for key, value in old.items() if key[0] not in forget}
        given = {key: value for each in facts for key, value in _values(each).items()}
        new |= given
        for key in given.keys() & rows.keys():
            rows[key].recorded_at = now()  # a fact that is confirmed starts its retention again
        changed = {key for key in old.keys() | new.keys() if old.get(key) != new.get(key)}
        if not changed:
            return []
        for name, taken in changed:
            if (value := new.get((name, taken))) is None:
                session.delete(rows[name, taken])
            else:
                session.merge(FactRow(patient_id=patient_id, issuer=issuer, name=name, taken=taken, value=value))
        names = ", ".join(sorted({name for name, _ in changed}))
        journal.audit(session, actor, "changed facts", detail=f"{_patient(patient_id, issuer)}: {names}")
        held = studies.of_patient(session, patient_id, issuer, locked=True) if rerun else []
        affected = [study for study in held if not study.purged_at and study.state is not State.SKIPPED]
        for study in affected:
            studies.ask_again(study, f"{actor} changed the clinical facts")
        return [study.id for study in affected]


def _patient(patient_id: str, issuer: str) -> str:
    return f"patient {patient_id} {issuer}".strip()


def _rows(session: Session, patient_id: str, issuer: str) -> list[FactRow]:
    query = select(FactRow).where(FactRow.patient_id == patient_id, FactRow.issuer == issuer).order_by(FactRow.taken)
    return [row for row in session.scalars(query) if row.name in FACT_NAMES]


def _values(facts: ClinicalFacts) -> dict[tuple[str, str], float]:
    values = {}
    for name, fact in facts.known().items():
        match fact:
            case LabValue(value, taken):
                values[name, taken.isoformat()] = value
            case bool(flag):
                values[name, ""] = float(flag)
    return values
