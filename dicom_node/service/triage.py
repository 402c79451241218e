"""Whether a study that is due should be analysed at all, judged from its folder, its headers and the routes."""

from collections import Counter
from dataclasses import dataclass

from sqlalchemy.orm import Session

from dicom_node.config import Config
from dicom_node.service import routing
from dicom_node.service.header import Header, stored_header
from dicom_node.service.intake import REFUSED_STEP
from storage import journal, studies
from storage.files import FileStore, StoredImage
from storage.tables import State, StudyRow


class NoAnalysis(Exception):
    """The study is not to be analysed. It gets `state`, and the text as its reason."""

    def __init__(self, state: State, reason: str) -> None:
        super().__init__(reason)
        self.state = state


@dataclass(frozen=True)
class StudyContents:
    """What a study's folder holds."""

    images: list[StoredImage]
    headers: list[Header]
    """One for each way in which the images name the patient; the one that came last is last."""
    instances: int

    @property
    def series(self) -> Counter[str]:
        """The number of images in each series."""
        return Counter(image.series for image in self.images)


def contents(store: FileStore, study_uid: str) -> StudyContents:
    """Lists the study's folder, and reads one header for each way in which its images name the patient."""
    images = store.images(study_uid)
    latest = sorted({image.identity: position for position, image in enumerate(images)}.values())
    return StudyContents(images, [stored_header(images[at].path) for at in latest], store.count_instances(study_uid))


def plan(config: Config, session: Session, study: StudyRow, found: StudyContents) -> routing.Plan:
    """Checks the study and routes it, or raises `NoAnalysis`. The study takes the patient that its images now name."""
    _check_whole(study, found, config.limits.study_instances)
    if _several_patients(found.headers):
        raise NoAnalysis(
            State.HELD, "its images name more than one patient; correct them in the PACS, or delete it here and re-send"
        )
    _take_identity(session, study, found.headers[-1])
    if study.current and Counter(study.current.series) - found.series:
        raise NoAnalysis(State.SKIPPED, "images came after the purge; send the whole study again for a new analysis")
    study.images = len(found.images)
    if not study.arrivals:  # it was found on disk; a skip would have it purged
        raise NoAnalysis(State.HELD, "its sender is not known; send it again or delete it")
    try:
        routed = routing.plan(config, study)
    except routing.NotRouted as error:
        raise NoAnalysis(State.SKIPPED, str(error)) from None
    for name in routed.destinations:
        if name not in config.peers or config.peers[name].port is None:
            raise NoAnalysis(State.HELD, f"results cannot go back to {name}; give it a port or a route, then re-run")
    return routed


def _check_whole(study: StudyRow, found: StudyContents, most_instances: int) -> None:
    refusals = [step.detail for step in study.steps if step.name == REFUSED_STEP]
    if not found.images and refusals and not study.current:
        raise NoAnalysis(State.FAILED, f"no image was accepted; refused {refusals[-1]}")
    if not found.images:
        raise NoAnalysis(State.SKIPPED, "no CT or MR images came")
    if found.instances + bool(refusals) > most_instances:
        raise NoAnalysis(State.HELD, f"it has more than {most_instances} instances (limits.study_instances)")


def _several_patients(headers: list[Header]) -> bool:
    """A name may be spelt in two ways, and an issuer left out; an ID may not."""
    ids = {header.patient_id or header.patient_name for header in headers}
    return len(ids) > 1 or len({header.issuer for header in headers} - {""}) > 1


def _take_identity(session: Session, study: StudyRow, header: Header) -> None:
    former = study.patient_id, study.issuer
    header.describe(study)
    if not study.analyses or former == (study.patient_id, study.issuer):
        return
    journal.note(study, "patient corrected", "earlier results name another patient; remove them from the PACS")
    journal.audit(session, "node", "changed patient", study.id, f"from {former[0]} to {study.patient_id}")
    for analysis in study.analyses:
        studies.withdraw(analysis.deliveries, "it names another patient")
    for other in studies.of_patient(session, *former, locked=True):
        _unlink_prior(other, study)


def _unlink_prior(study: StudyRow, prior: StudyRow) -> None:
    why = f"study {prior.id}, which may have served as its prior, is another patient's"
    if study.current and study.current.at > prior.analyses[0].at:
        study.current.identity = study.inputs = None  # the same images must now give new results
        if study.purged_at:
            study.reason = f"{why}; send it again for new results"
            journal.note(study, "prior unlinked", study.reason)
        else:
            studies.ask_again(study, why)
    elif study.state is State.ANALYSING:
        studies.ask_again(study, why)
