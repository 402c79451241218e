"""Records the facts of many patients at once, beside a running node."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence

from sqlalchemy import select, union
from sqlalchemy.orm import Session

from dicom_node.service.patient_facts import FactSheet, set_facts
from inference.domain.facts import ClinicalFacts
from storage.index import Index
from storage.patients import PatientKey
from storage.tables import FactRow, MergeRow, StudyRow

_PATIENTS_PER_COMMIT = 1000
_PAUSE_SECONDS = 0.11
"""Another process that waits for SQLite's lock tries it every tenth of a second, and the listener must get it."""

Facts = Mapping[PatientKey, Sequence[ClinicalFacts]]


def import_facts(index: Index, facts: Facts, *, actor: str, rerun: bool = True) -> list[int]:
    """Does for each patient what `set_facts` does. Returns the numbers of the studies that are run again."""
    again, everyone = [], list(facts)
    for start in range(0, len(everyone), _PATIENTS_PER_COMMIT):
        if start and index.is_sqlite:
            time.sleep(_PAUSE_SECONDS)
        batch = {patient: facts[patient] for patient in everyone[start : start + _PATIENTS_PER_COMMIT]}
        with index.write() as session:
            apart = _with_images_or_other_ids(session, [patient_id for patient_id, _ in batch])
            _add(session, {patient: each for patient, each in batch.items() if patient not in apart}, actor)
        # One at a time: a transaction that locks several patients' studies could deadlock with a worker's.
        for patient in filter(apart.__contains__, batch):
            again += set_facts(index, *patient, *batch[patient], actor=actor, rerun=rerun)
    return again


def patients_under_other_issuers(index: Index, facts: Facts) -> list[PatientKey]:
    """Those of the patients whose ID has studies, but none under their issuer."""
    with index.read() as session:
        studied = {
            (each.patient_id, each.issuer) for each in session.execute(select(StudyRow.patient_id, StudyRow.issuer))
        }
    ids = {patient_id for patient_id, _ in studied}
    return [patient for patient in facts if patient[0] in ids and patient not in studied]


def _with_images_or_other_ids(session: Session, ids: list[str]) -> set[PatientKey]:
    query = union(
        select(StudyRow.patient_id, StudyRow.issuer).where(StudyRow.patient_id.in_(ids), StudyRow.purged_at.is_(None)),
        select(MergeRow.patient_id, MergeRow.issuer).where(MergeRow.patient_id.in_(ids)),
        select(MergeRow.survivor_id, MergeRow.survivor_issuer).where(MergeRow.survivor_id.in_(ids)),
    )
    return {(patient_id, issuer) for patient_id, issuer in session.execute(query)}


def _add(session: Session, facts: Facts, actor: str) -> None:
    stored = defaultdict(list)
    for row in session.scalars(select(FactRow).where(FactRow.patient_id.in_([patient_id for patient_id, _ in facts]))):
        stored[row.patient_id, row.issuer].append(row)
    for patient, news in facts.items():
        sheet = FactSheet(session, patient, stored[patient])
        for each in news:
            sheet.add(each)
        sheet.save(actor, rerun=False)
