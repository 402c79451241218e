"""Has a prior that arrives late compared with the studies that follow it."""

from sqlalchemy.orm import Session

from storage import studies
from storage.tables import State, StudyRow


def compare_later_studies(session: Session, prior: StudyRow) -> None:
    """Has the patient's later studies examined again, now that `prior` has a new record.

    A study only ever asks this of those with a later date, so it ends, and no two studies wait for each other's lock.
    """
    if prior.study_date is None:
        return
    others = studies.of_patient(session, prior.patient_id, prior.issuer)
    for day, study_id in sorted((other.study_date, other.id) for other in others if other.study_date):
        study = studies.lock(session, study_id) if day > prior.study_date else None
        if study is None or study.purged_at or study.state in (State.HELD, State.FAILED):
            continue
        if study.state is State.ANALYSING or (study.current and study.current.record):
            studies.ask_again(study, f"the earlier study {prior.id} has new results")
