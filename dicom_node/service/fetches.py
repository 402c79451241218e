"""Asks for a study from an archive, and tells its images from those that a peer sends by itself."""

from datetime import date, datetime

from dicom_node.network.access import Origin
from dicom_node.service import retries
from storage import journal
from storage.tables import ArrivalRow, FetchRow, Purpose, State, StudyRow, now

BEING_FETCHED = "it is being fetched"
COHORT_PRIORITY = 1_000_000
"""Behind every other study, however old."""
_MOVED = "moved "
"""In `series_done`, before the UID of a series, once for each C-MOVE whose images may come."""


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
    may_go_on = fetch.series_done if _is_moving(fetch) else []
    fetch.series_done, fetch.ended_at = [each for each in may_go_on if each.startswith(_MOVED)], None
    retries.start(fetch, asked_at)
    if study.state is State.SKIPPED and not study.current:
        study.arrivals.clear()  # they led to nothing, and must not pass for a sign that the study is here whole
    if not study.current and not study.arrivals:
        study.state, study.reason, study.due_at, study.settled_at = State.WAITING, BEING_FETCHED, None, None
        study.revision += 1
    journal.note(study, "to be fetched", f"from {peer}, {why}")
    return fetch


def expect_move(fetch: FetchRow, series_uid: str, *, is_partly_here: bool) -> None:
    """Records a C-MOVE of a series before it is asked for. Images that are here already count as an earlier one."""
    fetch.series_done = [*fetch.series_done, *[_MOVED + series_uid] * (1 + is_partly_here)]


def is_fetched(study: StudyRow, origin: Origin, series_uid: str, *, is_copy: bool, is_archive: bool) -> bool:
    """Whether an instance answers the node's own request. `is_archive` says whether the node fetches from its sender.

    An archive need not mark the images of a C-MOVE. While one may be running, unmarked images count as its own, until
    one cannot be: its series was not asked for, or it is the second copy in a series that was asked for once. Then, or
    if marked ones follow, the study was sent after all, and gets its arrival.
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
    if not may_be_moved(fetch, origin):
        return False
    if fetch.unmarked_sender in (None, fetch.peer):
        fetch.unmarked_sender = origin.peer
    if fetch.series_done.count(_MOVED + series_uid) <= is_copy:
        sender = fetch.unmarked_sender or origin.peer
        if add_arrival(study, Origin(sender, origin.called_ae_title, to_node=True)):
            journal.note(study, "receiving", f"from {sender}, beside the fetch")
    return True


def may_be_moved(fetch: FetchRow | None, origin: Origin) -> bool:
    """Whether what comes this way may answer a C-MOVE without saying so."""
    return bool(fetch and _is_moving(fetch) and not fetch.is_marked and origin.fetched is None and origin.to_node)


def _is_moving(fetch: FetchRow) -> bool:
    return fetch.moving_until is not None and now() < fetch.moving_until


def add_arrival(study: StudyRow, origin: Origin) -> bool:
    """Records that a peer has sent the study. Returns whether that way is new."""
    way = origin.peer, origin.called_ae_title
    is_new = all((arrival.peer, arrival.called_ae_title) != way for arrival in study.arrivals)
    if is_new:
        study.arrivals.append(ArrivalRow(peer=way[0], called_ae_title=way[1], to_node=origin.to_node, at=now()))
    return is_new
