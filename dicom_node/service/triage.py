"""Whether a study that is due should be analysed at all, judged from its folder, its headers and the routes."""

from collections import Counter
from datetime import datetime, timedelta
from itertools import combinations

from sqlalchemy.orm import Session

from dicom_node.analysis.job import Analysis
from dicom_node.config import Config
from dicom_node.service import fetches, kept_cases, priors, rejections, retries, routing
from dicom_node.service.contents import StudyContents
from dicom_node.service.header import Header, contradicts, name_two_patients
from dicom_node.service.reception import REFUSED_STEP
from storage import journal, patients, studies
from storage.files import FileStore
from storage.tables import NamedPatientRow, Purpose, Rejection, State, StudyRow, now


class NoAnalysis(Exception):
    """The study is not to be analysed. It gets `state`, and the text as its reason."""

    def __init__(self, state: State, reason: str) -> None:
        super().__init__(reason)
        self.state = state


class NotYet(NoAnalysis):
    """The study waits for an archive, at most `until`. With None, the end of its fetch makes it due."""

    def __init__(self, reason: str, until: datetime | None) -> None:
        super().__init__(State.WAITING, reason)
        self.until = until


def end_of_wait(config: Config, study: StudyRow) -> datetime:
    """Until when the study may wait for images that are missing or still on the scanner."""
    return study.last_received_at + timedelta(minutes=config.node.incomplete_wait_minutes)


def plan(config: Config, session: Session, study: StudyRow, found: StudyContents) -> routing.Plan:
    """Checks the study and routes it, or raises `NoAnalysis`. The study takes the patient that its images now name."""
    study.named_patients.clear()
    _check_fetch(config, session, study, found)
    _check_size(study, found, config.limits.study_instances)
    _check_one_patient(study, found)
    if study.may_wait and (found.awaited or found.superseded) and now() < end_of_wait(config, study):
        raise NoAnalysis(State.WAITING, _lacking(found.awaited + found.superseded))
    _check_images(study, found)
    own = [header for header in found.headers if (header.patient_id, header.issuer) == (study.patient_id, study.issuer)]
    _take_identity(config, session, study, (own or found.headers)[0])
    study.images = len(found.images)
    routed = _route(config, study)
    if study.may_wait and found.awaited:
        raise NoAnalysis(State.HELD, f"{_lacking(found.awaited)}; send it again, or re-run to analyse it without them")
    return routed


def await_priors(config: Config, session: Session, study: StudyRow, routed: routing.Plan) -> tuple[str, ...]:
    """Raises `NotYet` while priors are worth waiting for. Returns what the report must say of those that it lacks."""
    if Analysis.LESIONS not in routed.analyses:
        return ()
    if routed.has_results:
        priors.begin_search(config, session, study)
    standing = priors.standing(config, session, study)
    if standing.waits:
        raise NotYet(priors.AWAITED, min(standing.waits))
    return tuple(sorted(standing.limitations))


def _check_fetch(config: Config, session: Session, study: StudyRow, found: StudyContents) -> None:
    """A study is analysed only once it has been fetched whole, unless a peer has sent it too."""
    if (fetch := study.fetch) is None:
        return
    until = retries.awaited_until(config, fetch)
    if fetch.due_at and (until or not study.arrivals):
        raise NotYet(fetches.BEING_FETCHED, until if study.arrivals else None)
    if study.arrivals:
        return
    is_prior = fetch.purpose is Purpose.PRIOR
    if fetch.problem:
        state = State.SKIPPED if is_prior or study.current else State.FAILED
        raise NoAnalysis(state, f"it could not be fetched from {fetch.peer}: {fetch.problem}")
    ids = patients.ids_of(session, (fetch.patient_id, fetch.issuer))
    for header in found.headers if is_prior else ():
        if (header.patient_id, header.issuer) not in ids or contradicts(header, fetch):
            header.describe(study)
            raise NoAnalysis(State.SKIPPED, priors.OTHER_PATIENT)


def _lacking(images: int) -> str:
    return f"{images} of its images {'was' if images == 1 else 'were'} refused, cut short or lost"


def _last_refusal(study: StudyRow) -> str:
    return next((step.detail for step in reversed(study.steps) if step.name == REFUSED_STEP), "")


def _check_size(study: StudyRow, found: StudyContents, most_instances: int) -> None:
    if found.instances + bool(found.refused or "limits.study_instances" in _last_refusal(study)) > most_instances:
        raise NoAnalysis(State.HELD, f"it has more than {most_instances} instances (limits.study_instances)")


def _check_one_patient(study: StudyRow, found: StudyContents) -> None:
    """Another patient is a correction only if all images name that one, and they are those that were analysed."""
    named: list[Header | StudyRow] = [*found.headers]
    reason = "its images name more than one patient; correct them in the PACS, or delete it here and re-send"
    if found.has_unordered_copies:
        reason = "its images came under several identities, and it is not known which came last; send it again"
    elif _lacks_analysed_images(study, found):
        named.insert(0, study)
        reason = (
            "its results and its new images name different patients; if the patient was corrected, send the whole "
            "study again, and else give the new images a study UID of their own and delete this study here"
        )
    if found.has_unordered_copies or any(name_two_patients(a, b) for a, b in combinations(named, 2)):
        columns = ("patient_id", "issuer", "patient_name", "birth_date", "sex", "accession")
        study.named_patients = [NamedPatientRow(**{name: getattr(each, name) for name in columns}) for each in named]
        raise NoAnalysis(State.HELD, reason)


def _check_images(study: StudyRow, found: StudyContents) -> None:
    if found.superseded:
        raise NoAnalysis(State.HELD, "images under a corrected patient or accession were not stored; send it again")
    if not found.images and not study.current:
        if refusal := _last_refusal(study):
            raise NoAnalysis(State.FAILED, f"no image was accepted; refused {refusal}")
        if found.awaited:
            raise NoAnalysis(State.FAILED, f"{_lacking(found.awaited)}, and it has no others; send it again")
    if _lacks_analysed_images(study, found) and found.awaited and study.may_wait and not study.purged_at:
        raise NoAnalysis(State.HELD, f"{_lacking(found.awaited)}; send it again")
    if not found.images:
        raise NoAnalysis(State.SKIPPED, "no CT or MR images came")
    if _lacks_analysed_images(study, found):
        reason = "images that were analysed are gone, as after the purge; send the whole study again for a new analysis"
        raise NoAnalysis(State.SKIPPED, reason)


def _lacks_analysed_images(study: StudyRow, found: StudyContents) -> bool:
    return bool(study.current and Counter(study.current.series) - found.series)


def _route(config: Config, study: StudyRow) -> routing.Plan:
    if not study.arrivals and not study.fetch:  # it was found on disk; a skip would have it purged
        raise NoAnalysis(State.HELD, "its sender is not known; send it again or delete it")
    try:
        routed = routing.plan(config, study)
    except routing.NotRouted as error:
        raise NoAnalysis(State.HELD if isinstance(error, routing.TitleGone) else State.SKIPPED, str(error)) from None
    for name in routed.destinations:
        if not config.reaches(name):
            raise NoAnalysis(State.HELD, f"results cannot go back to {name}; give it a port or a route, then re-run")
    return routed


def _take_identity(config: Config, session: Session, study: StudyRow, header: Header) -> None:
    """Another ID is a correction, unless the hospital has merged the two: then the results are only outdated."""
    former, named = (study.patient_id, study.issuer), (header.patient_id, header.issuer)
    is_changed = former != named or name_two_patients(study, header)
    is_merged = former != named and named in patients.ids_of(session, former) and not contradicts(study, header)
    header.describe(study)
    if not study.analyses or not is_changed:
        return
    rejections.reject_results(config, study, Rejection.REVISED if is_merged else Rejection.MISFILED)
    studies.outdate_results(study)  # an archive would not take rejected objects again
    if not is_merged:
        kept_cases.discard(FileStore(config.node.data_dir), study)
    if former == named or is_merged:
        return
    journal.note(study, "patient corrected", "earlier results name another patient; remove them from the PACS")
    journal.audit(session, "node", "changed patient", study.id, f"from {former[0]} to {study.patient_id}")
    for other in studies.of_patient(session, *former, locked=True):
        _unlink_prior(other, study)


def _unlink_prior(study: StudyRow, prior: StudyRow) -> None:
    why = f"study {prior.id}, which may have served as its prior, is another patient's"
    if study.current and study.current.id > prior.analyses[0].id:
        studies.outdate_results(study)
        if study.purged_at:
            study.reason = f"{why}; send it again for new results"
            journal.note(study, "prior unlinked", study.reason)
        else:
            studies.ask_again(study, why)
    elif study.state is State.ANALYSING:
        studies.ask_again(study, why)
