"""Clinical facts in the index, by patient ID and issuer. An empty issuer matches only an empty issuer."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from datetime import date
from typing import Any, NamedTuple

from sqlalchemy import func, select, union
from sqlalchemy.orm import Session

from inference.domain.facts import LABORATORY, ClinicalFacts, LabValue
from inference.domain.treatment import RecordedTreatment, TreatmentKind
from storage import journal, patients, studies
from storage.index import Index
from storage.patients import PatientKey
from storage.tables import FactRow, State, StudyRow, now

FACT_NAMES = tuple(field.name for field in fields(ClinicalFacts))
_TREATMENTS = "treatments"


class _Key(NamedTuple):
    """A treatment's name also holds its kind and its lesion, as in "treatments:ablation:2"."""

    name: str
    taken: str

    @property
    def fact(self) -> str:
        return self.name.partition(":")[0]

    @property
    def id(self) -> str:
        return f"{self.name}/{self.taken}"

    @property
    def treatment(self) -> RecordedTreatment:
        _, kind, lesion = self.name.split(":")
        return RecordedTreatment(TreatmentKind(kind), date.fromisoformat(self.taken), int(lesion) if lesion else None)


@dataclass(frozen=True)
class Entry:
    """One recorded answer, laboratory value or treatment. It can be removed by its `id`."""

    id: str
    fact: str
    text: str


class FactSheet:
    """One patient's facts while a transaction changes them. A merged patient's are kept under the surviving ID."""

    def __init__(self, session: Session, patient: PatientKey, loaded: Iterable[FactRow] | None = None) -> None:
        """`loaded` are all the rows of a patient who was never merged, where the caller has read them already."""
        if loaded is None:
            patient = patients.survivor(session, patient)
            loaded = session.scalars(select(FactRow).filter_by(patient_id=patient[0], issuer=patient[1]))
        self._session, self._patient = session, patient
        rows = {_Key(row.name, row.taken): row for row in loaded}
        self._stored = {key: row for key, row in rows.items() if key.fact in FACT_NAMES}
        self._rows = dict(self._stored)
        self._before = self._values()

    def on(self, day: date | None) -> ClinicalFacts:
        """The facts, with each laboratory test's value nearest to the day, by default today."""
        return _facts(self._values(), day)

    def add(self, facts: ClinicalFacts, source: str | None = None) -> None:
        """Records what `facts` know. With the `source` of a message, a yes or no overrules none that is recorded."""
        for key, value in _encoded(facts).items():
            old = self._rows.get(key)
            if old and source and not key.taken:
                old.recorded_at = now() if old.value == value else old.recorded_at
            else:
                self._put(key, value, source).recorded_at = now()  # a confirmed fact starts its retention again

    def forget(self, names: tuple[str, ...]) -> None:
        self._rows = {key: row for key, row in self._rows.items() if key.fact not in names}

    def remove(self, ids: tuple[str, ...]) -> None:
        self._rows = {key: row for key, row in self._rows.items() if key.id not in ids}

    def entries(self) -> list[Entry]:
        """All that is recorded, the newest day first."""
        entries = []
        for key, value in sorted(self._values().items(), key=lambda each: (each[0].taken, each[0]), reverse=True):
            text = _shown(key, value) + (f" on {key.taken}" if key.taken else "")
            entries.append(Entry(key.id, key.fact, str(key.treatment) if key.fact == _TREATMENTS else text))
        return entries

    def withdraw(self, source: str) -> None:
        """Drops what an earlier message from this source said."""
        self._rows = {key: row for key, row in self._rows.items() if row.source != source}

    def take_over(self, other: "FactSheet") -> None:
        """Moves another ID's facts here. Of two that contradict, the one that was recorded last stays."""
        for key, row in other._rows.items():
            if key not in self._rows or self._rows[key].recorded_at < row.recorded_at:
                self._put(key, row.value, row.source).recorded_at = row.recorded_at
        other._rows = {}

    def forget_lesion_numbers(self) -> None:
        """Keeps each treatment, and no longer says of which lesion."""
        for key in [key for key in self._rows if key.fact == _TREATMENTS and not key.name.endswith(":")]:
            row = self._rows.pop(key)
            self._put(_Key(key.name.rstrip("0123456789"), key.taken), row.value, row.source).recorded_at = now()

    def save(self, actor: str, *, rerun: bool = True) -> list[int]:
        """Writes the changes. Returns the studies that are run again, since their images are here and facts differ."""
        session, old, new = self._session, self._before, self._values()
        for key in self._stored.keys() - self._rows.keys():
            session.delete(self._stored[key])
        session.add_all(self._rows.values())
        if not (changed := sorted(key for key in old.keys() | new.keys() if old.get(key) != new.get(key))):
            return []
        changes = "; ".join(_change(key, old.get(key), new.get(key)) for key in changed)
        detail = f"{journal.patient(*self._patient)}: {changes}"
        journal.audit(session, actor, "changed facts", detail=detail)
        affected = []
        for study in studies.of_patient(session, *self._patient, locked=True) if rerun else []:
            before, after = (_facts(values, study.study_date).as_of(study.study_date) for values in (old, new))
            if before != after and not study.purged_at and study.state is not State.SKIPPED:
                studies.ask_again(study, f"{actor} changed the clinical facts")
                affected.append(study.id)
        return affected

    def _put(self, key: _Key, value: float, source: str | None) -> FactRow:
        patient_id, issuer = self._patient
        row = self._rows[key] = self._stored.get(key) or FactRow(patient_id=patient_id, issuer=issuer, **key._asdict())
        row.value, row.source = value, source
        return row

    def _values(self) -> dict[_Key, float]:
        return {key: row.value for key, row in self._rows.items()}


def get_facts(index: Index, patient_id: str, issuer: str = "", on: date | None = None) -> ClinicalFacts:
    """A patient's recorded facts. Of each laboratory test it takes the value nearest to `on`, by default today."""
    with index.read() as session:
        return FactSheet(session, (patient_id.strip(), issuer.strip())).on(on)


def see_facts(index: Index, patient_id: str, issuer: str, *, actor: str) -> ClinicalFacts:
    """The latest facts, to be shown to a person. The audit trail records who saw them."""
    with index.write() as session:
        journal.audit(session, actor, "saw facts", detail=journal.patient(patient_id, issuer))
    return get_facts(index, patient_id, issuer)


def entries(index: Index, patient_id: str, issuer: str) -> list[Entry]:
    """Everything that is recorded of a patient, with the laboratory values of every day."""
    with index.read() as session:
        return FactSheet(session, (patient_id.strip(), issuer.strip())).entries()


def other_cases(index: Index, patient_id: str) -> list[PatientKey]:
    """The patients, with studies or facts, whose IDs differ from this one in letter case alone."""
    queries = (
        select(table.patient_id, table.issuer).where(func.lower(table.patient_id) == func.lower(patient_id))
        for table in (StudyRow, FactRow)
    )
    with index.read() as session:
        return sorted((other, issuer) for other, issuer in session.execute(union(*queries)) if other != patient_id)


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
    remove: tuple[str, ...] = (),
    rerun: bool = True,
) -> list[int]:
    """Drops the facts named in `forget` and the entries in `remove`, then adds what `facts` know. The rest stays.

    The patient's studies whose facts that changes, and whose images are here, are run again. Returns their numbers.
    """
    if not patient_id.strip():
        raise ValueError("Clinical facts need a patient ID")
    with index.write() as session:
        sheet = FactSheet(session, (patient_id.strip(), issuer.strip()))
        sheet.forget(forget)
        sheet.remove(remove)
        for each in facts:
            sheet.add(each)
        return sheet.save(actor, rerun=rerun)


def erase_history(index: Index, patient_id: str, issuer: str, *, actor: str) -> None:
    """Erases the values of a patient's facts from the audit trail, under each of their IDs."""
    patient = patient_id.strip(), issuer.strip()
    with index.write() as session:
        for each in patients.ids_of(session, patient):
            journal.erase_fact_values(session, *each)
        journal.audit(session, actor, "erased facts", detail=journal.patient(*patient))
    index.erase_traces()


def _change(key: _Key, old: float | None, new: float | None) -> str:
    """One change, as the audit trail words it."""
    if key.fact == _TREATMENTS:
        return f"{'added' if new else 'removed'} {key.treatment}"
    name = f"{LABORATORY[key.name].name} on {key.taken}" if key.taken else key.name
    return f"{name}: {_shown(key, old)} → {_shown(key, new)}"


def _shown(key: _Key, value: float | None) -> str:
    if value is None:
        return "unknown"
    return f"{value:g} {LABORATORY[key.name].unit}" if key.name in LABORATORY else "yes" if value else "no"


def _facts(values: dict[_Key, float], on: date | None) -> ClinicalFacts:
    day = on or date.today()
    known: dict[str, Any] = {key.name: bool(value) for key, value in values.items() if not key.taken}
    dated = [(key, value, date.fromisoformat(key.taken)) for key, value in sorted(values.items()) if key.taken]
    for key, value, taken in sorted(dated, key=lambda each: abs(each[2] - day), reverse=True):
        if key.fact == _TREATMENTS:
            known[_TREATMENTS] = (*known.get(_TREATMENTS, ()), key.treatment)
        else:
            known[key.name] = LabValue(value, taken)
    return ClinicalFacts(**known).as_of(None)


def _encoded(facts: ClinicalFacts) -> dict[_Key, float]:
    values = {
        _Key(f"{_TREATMENTS}:{each.kind}:{each.lesion or ''}", each.day.isoformat()): 1.0
        for each in facts.treatments or ()
    }
    for name, fact in facts.known().items():
        match fact:
            case LabValue(value, taken):
                values[_Key(name, taken.isoformat())] = value
            case bool(flag):
                values[_Key(name, "")] = float(flag)
    return values
