"""Which patient IDs are one patient's, after the hospital has merged them. An ID always goes with its issuer."""

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from storage.tables import MergeRow

PatientKey = tuple[str, str]
"""A patient ID and its issuer."""


def survivor(session: Session, patient: PatientKey) -> PatientKey:
    """The ID under which the patient's facts are kept."""
    merged = session.get(MergeRow, patient)
    return (merged.survivor_id, merged.survivor_issuer) if merged else patient


def ids_of(session: Session, patient: PatientKey) -> list[PatientKey]:
    """All of the patient's IDs, the surviving one first."""
    patient_id, issuer = survivor(session, patient)
    query = select(MergeRow).where(MergeRow.survivor_id == patient_id, MergeRow.survivor_issuer == issuer)
    return [(patient_id, issuer), *sorted((row.patient_id, row.issuer) for row in session.scalars(query))]


def merge(session: Session, retired: PatientKey, into: PatientKey) -> None:
    """Makes the ID `into` the survivor of both patients, whatever either was merged with before."""
    formers = {survivor(session, retired), survivor(session, into)} - {into}
    if row := session.get(MergeRow, into):
        session.delete(row)
    heir = {"survivor_id": into[0], "survivor_issuer": into[1]}
    for patient_id, issuer in formers:
        theirs = MergeRow.survivor_id == patient_id, MergeRow.survivor_issuer == issuer
        session.execute(update(MergeRow).where(*theirs).values(heir))
        session.add(MergeRow(patient_id=patient_id, issuer=issuer, **heir))
    session.flush()
