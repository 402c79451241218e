"""A study and its priors: when they are searched for, how long it waits for them, and what a late one sets off."""

from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from dicom_node.config import Config
from dicom_node.service import queries, retries
from dicom_node.service.header import contradicts
from inference.domain.patient_id import is_stand_in
from storage import files, patients, studies
from storage.index import Index
from storage.tables import Purpose, SearchRow, State, StudyRow, now

AWAITED = "earlier studies are being fetched or analysed"
OTHER_PATIENT = "it was fetched as a prior, and its images name another patient ID, issuer, birth date or sex"
# For the report. They give no cause, since each change of wording would revise it.
NOT_HAD = "Earlier studies could not be had from the archive, so the comparison may be missing or incomplete."
NOT_SEARCHED = "The archive was not searched for earlier studies, because the study lacks a usable patient ID or date."
NAMESAKE = "A study in the archive with this patient ID but another issuer, birth date or sex was not compared."


@dataclass
class Standing:
    """How far a study's priors have got."""

    waits: list[datetime] = field(default_factory=list)
    """For each thing that is still worth waiting for, the end of that wait."""
    limitations: set[str] = field(default_factory=set)
    """What the report must say if it is made now."""

    def await_(self, until: datetime | None) -> None:
        if until:
            self.waits.append(until)
        else:
            self.limitations.add(NOT_HAD)


def begin_search(config: Config, session: Session, study: StudyRow) -> None:
    """Has each archive searched for the study's priors, unless it has been for this patient."""
    if not config.archives and not study.searches:
        return
    ids = patients.ids_of(session, (study.patient_id, study.issuer))
    patient = files.digest(repr((ids, study.birth_date, study.sex, study.study_date)))
    peers = config.archives if _can_be_searched_for(study) else []
    study.searches = [search for search in study.searches if search.peer in peers]
    for peer in peers:
        search = next((search for search in study.searches if search.peer == peer), None)
        if search is None:
            study.searches.append(search := SearchRow(peer=peer))
        if search.patient != patient:
            search.patient, search.found, search.found_namesake = patient, [], False
            retries.start(search, now())


def _can_be_searched_for(study: StudyRow) -> bool:
    return queries.is_searchable(study.patient_id) and study.study_date is not None


def is_of_patient(session: Session, prior: StudyRow, study: StudyRow) -> bool:
    """Whether ID and issuer are the same or merged, and neither birth date nor sex differ. Names change."""
    ids = patients.ids_of(session, (study.patient_id, study.issuer))
    return (prior.patient_id, prior.issuer) in ids and not contradicts(prior, study)


def records(session: Session, study: StudyRow) -> list[str]:
    """The paths of the records to compare with. A record tells only the rough age, so the index decides whose it is."""
    barred = _records_of_namesakes(session, study)
    return [record for record in studies.prior_records(session, study) if record not in barred]


def _records_of_namesakes(session: Session, study: StudyRow) -> set[str]:
    others = [each for each in studies.of_patient(session, study.patient_id, study.issuer) if contradicts(each, study)]
    return {analysis.record for analysis in studies.in_force(others) if analysis.record}


def standing(config: Config, session: Session, study: StudyRow) -> Standing:
    """What the study waits for, and what it lacks. A prior itself waits for older ones, to number lesions alike."""
    result = Standing()
    if study.fetch and study.fetch.purpose is Purpose.PRIOR and not any(search.patient for search in study.searches):
        for other in studies.of_patient(session, study.patient_id, study.issuer):
            if other.fetch and other.study_date and study.study_date and other.study_date < study.study_date:
                _follow(config, other, study.fetch.asked_at, result)
        return Standing(result.waits)
    if config.archives and not _can_be_searched_for(study):
        result.limitations.add(NOT_SEARCHED)
    if not is_stand_in(study.patient_id) and _records_of_namesakes(session, study):
        result.limitations.add(NAMESAKE)
    for search in study.searches:
        if search.due_at or search.problem:
            result.await_(retries.awaited_until(config, search))
        if search.found_namesake:
            result.limitations.add(NAMESAKE)
        for prior in session.scalars(select(StudyRow).where(StudyRow.id.in_(search.found))):
            if prior.state in studies.IN_PROGRESS or is_of_patient(session, prior, study):
                _follow(config, prior, search.asked_at, result)
            else:
                result.limitations.add(NAMESAKE)
    return result


def _follow(config: Config, prior: StudyRow, asked_at: datetime, result: Standing) -> None:
    """The archive has `priors_seconds`. The analysis of what it has handed over has the time of any analysis."""
    fetch, limits = prior.fetch, config.limits
    if prior.current and prior.current.record and prior.state is not State.HELD:
        # New facts have all of a patient's studies examined again, and the latest should be revised only once.
        is_examined = prior.state in studies.IN_PROGRESS and fetch and not fetch.due_at and not prior.arrivals
        if is_examined and (until := retries.within(prior.steps[-1].at, limits.analysis_seconds)):
            result.waits.append(until)
    elif fetch and fetch.due_at:
        result.await_(retries.awaited_until(config, fetch))
    elif fetch and fetch.problem:
        result.await_(None)
    elif prior.state in studies.IN_PROGRESS and fetch and fetch.ended_at:
        result.await_(retries.within(fetch.ended_at, limits.analysis_seconds))
    elif prior.state in studies.IN_PROGRESS:
        result.await_(retries.within(asked_at, limits.priors_seconds))
    elif prior.state is not State.SKIPPED or prior.reason == OTHER_PATIENT:
        result.await_(None)


def end_waits(config: Config, index: Index) -> None:
    """Makes each study due whose priors are all here, or no longer worth waiting for."""
    waiting = select(StudyRow).where(StudyRow.state == State.WAITING, StudyRow.reason == AWAITED)
    with index.read() as session:
        ready = [study for study in session.scalars(waiting).all() if not standing(config, session, study).waits]
    for seen in ready:
        with index.write() as session:
            if (study := studies.lock(session, seen.id)) and study.revision == seen.revision:
                studies.make_due(study, now())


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
