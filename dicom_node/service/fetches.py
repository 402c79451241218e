"""Asks for a study from an archive, and tells its images from those that a peer sends by itself."""

from datetime import date, datetime

from dicom_node.network.access import Origin
from dicom_node.service import retries
from storage import journal
from storage.tables import ArrivalRow, FetchRow, Purpose, State, StudyRow, now

BEING_FETCHED = "it is being fetched"
COHORT_PRIORITY = 1_000_000
"""Behind every other study, however old."""


def priority(study: StudyRow) -> int:
    """Lower goes first: today's studies before a backlog, a prior with the study that waits for it, a cohort last."""
    age_days = (date.today() - study.study_date).days if study.study_date else 1
    own = 1 + max(0, age_days)
    if study.fetch is None:
        return own
    return min(own, study.fetch.priority) if study.arrivals else study.fetch.priority


def ask(study: StudyRow, peer: str, purpose: Purpose, rank: int, asked_at: datetime, why: str) -> FetchRow:
    """Has a locked study fetched. Its row is there before any image, so that none is taken for a new study."""
    fetch = study.fetch = study.fetch or FetchRow(patient_id="", issuer="", birth_date="", sex="")
    fetch.peer, fetch.purpose, fetch.priority = peer, purpose, rank
    fetch.series_done, fetch.ended_at = [], None
    retries.start(fetch, asked_at)
    if study.state is State.SKIPPED and not study.current:
        study.arrivals.clear()  # they led to nothing, and must not pass for a sign that the study is here whole
    if not study.current and not study.arrivals:
        study.state, study.reason, study.due_at, study.settled_at = State.WAITING, BEING_FETCHED, None, None
        study.revision += 1
    journal.note(study, "to be fetched", f"from {peer}, {why}")
    return fetch


def is_fetched(study: StudyRow, origin: Origin, is_archive: bool) -> bool:
    """Whether an instance answers the node's own request. `is_archive` says whether the node fetches from its sender.

    An archive need not mark the images of a C-MOVE. While one may be running, unmarked images count as its own. If
    marked ones follow, the others were sent after all, and the study gets its arrival.
    """
    fetch = study.fetch
    if fetch is None:
        return bool(origin.fetched and is_archive)  # the study was deleted while it was being fetched
    if origin.fetched:
        fetch.is_marked = fetch.is_marked or origin.study_uid is None
        if fetch.is_marked and fetch.unmarked_sender:
            add_arrival(study, Origin(fetch.unmarked_sender, origin.called_ae_title, to_node=True))
            fetch.unmarked_sender = None
        return True
    is_moving = fetch.moving_until is not None and now() < fetch.moving_until
    if origin.fetched is None and origin.to_node and is_moving and not fetch.is_marked:
        fetch.unmarked_sender = origin.peer
        return True
    return False


def add_arrival(study: StudyRow, origin: Origin) -> bool:
    """Records that a peer has sent the study. Returns whether that way is new."""
    way = origin.peer, origin.called_ae_title
    is_new = all((arrival.peer, arrival.called_ae_title) != way for arrival in study.arrivals)
    if is_new:
        study.arrivals.append(ArrivalRow(peer=way[0], called_ae_title=way[1], to_node=origin.to_node, at=now()))
    return is_new
