"""Fetches the studies that were asked for, series by series, through the same intake as every other image."""

import logging
from datetime import timedelta

from sqlalchemy import ColumnElement, and_, exists, or_, select

from dicom_node.config import Config
from dicom_node.network import connect
from dicom_node.network.access import Origin
from dicom_node.network.archive import Archive, PeerError
from dicom_node.service import fetches, queries, retries
from dicom_node.service.intake import Intake
from dicom_node.service.reception import Reception
from inference.phases.rules import RulesError, load_rules
from storage import files, journal, studies
from storage.index import Index
from storage.tables import FetchRow, Purpose, State, StudyRow, now

log = logging.getLogger(__name__)

_MOVE_OUTLASTS_US = timedelta(hours=1)
"""An archive may go on with a C-MOVE, or repeat it, after the node has died or given up on it."""
_LONGEST_MOVE = timedelta(days=1)


def is_due(*, cohort: bool) -> ColumnElement[bool]:
    """The condition for a fetch that should begin now. A cohort's begins only while no study is in the queue."""
    is_cohort = and_(FetchRow.purpose == Purpose.COHORT, FetchRow.priority >= fetches.COHORT_PRIORITY)
    is_busy = or_(
        exists().where(StudyRow.state == State.QUEUED).correlate(None),
        exists().where(StudyRow.due_at <= now()).correlate(None),
    )
    return and_(retries.is_due(FetchRow.due_at), and_(is_cohort, ~is_busy) if cohort else ~is_cohort)


def archive_of(config: Config, peer: str) -> Archive:
    """The peer, if the node may fetch from it. Raises `PeerError` if not."""
    if peer not in config.archives:
        raise PeerError(f"the configuration has no peer {peer} with priors = true")
    return connect.archive(config, peer)


def fetch_next(reception: Reception, peer: str, *, cohort: bool) -> None:
    """Makes one attempt at the most urgent fetch from this peer: the latest prior, or a cohort's oldest study."""
    config, index = reception.live.current(), reception.index
    by_date = StudyRow.study_date if cohort else StudyRow.study_date.desc()
    query = select(FetchRow.study_id).join(StudyRow).where(FetchRow.peer == peer, is_due(cohort=cohort))
    with index.read() as session:
        study_id = session.scalar(query.order_by(FetchRow.attempts > 0, FetchRow.priority, by_date).limit(1))
    if study_id is None or (study := _claim(config, index, study_id)) is None:
        return
    try:
        _record(index, study, "", _fetch(config, reception, study))
    except (PeerError, RulesError) as error:
        _record(index, study, str(error), "")


def _claim(config: Config, index: Index, study_id: int) -> StudyRow | None:
    with index.write() as session:
        study = studies.lock(session, study_id)
        if study is None or study.fetch is None or study.fetch.due_at is None:
            return None
        retries.claim(study.fetch)
        peer = config.peers.get(study.fetch.peer)
        if peer and peer.port and peer.retrieve == "move":
            study.fetch.moving_until = now() + _LONGEST_MOVE
        return study


def _fetch(config: Config, reception: Reception, study: StudyRow) -> str:
    """Fetches the series that an earlier attempt has not finished, and says how many the study has."""
    fetch, index = study.fetch, reception.index
    assert fetch is not None
    retries.require_attempts_left(fetch)
    archive = archive_of(config, fetch.peer)
    wanted = offered = queries.series_of(archive, study.uid)
    if fetch.purpose is not Purpose.REQUEST:
        wanted = queries.useful(load_rules(config.node.phase_rules), study.description, offered)
    origin = Origin(fetch.peer, config.node.ae_title, to_node=True, fetched=True, study_uid=study.uid)
    for series in (each for each in wanted if each.uid not in fetch.series_done):
        with index.write() as session:
            if (current := _same_fetch(studies.lock(session, study.id), fetch)) is None:
                break
            if current.moving_until:
                fetches.expect_move(current, series.uid, is_partly_here=_has_series(index, study, series.uid))
        archive.retrieve(study.uid, series.uid, Intake(reception, origin))
        with index.write() as session:
            if (current := _same_fetch(studies.lock(session, study.id), fetch)) is None:
                break
            if not _has_series(index, study, series.uid):
                raise PeerError("it reported success, but no image came; it may have another address for the node")
            current.series_done = [*current.series_done, series.uid]
    return f"{len(wanted)} of its {len(offered)} CT and MR series"


def _has_series(index: Index, study: StudyRow, series_uid: str) -> bool:
    return any(name.series == files.digest(series_uid) for name in index.files.instance_names(study.uid))


def _same_fetch(study: StudyRow | None, claimed: FetchRow) -> FetchRow | None:
    """None if the study was deleted, or asked for anew, since the attempt began."""
    fetch = study.fetch if study else None
    return fetch if fetch and (fetch.attempts, fetch.purpose) == (claimed.attempts, claimed.purpose) else None


def _record(index: Index, claimed: StudyRow, problem: str, what: str) -> None:
    assert claimed.fetch is not None
    with index.write() as session:
        study = studies.lock(session, claimed.id)
        if study is None or (fetch := _same_fetch(study, claimed.fetch)) is None:
            return
        retries.settle(fetch, problem)
        if problem:
            journal.note(study, "fetch failed", f"{fetch.peer}: {problem}")
            log.warning("Study %d: the fetch from %s failed: %s", study.id, fetch.peer, problem)
        else:
            journal.note(study, "fetched", f"{what} from {fetch.peer}")
            journal.audit(session, "node", "fetched", study.id, f"from {fetch.peer}")
            log.info("Study %d: fetched from %s", study.id, fetch.peer)
        if fetch.due_at:
            return
        fetch.ended_at, fetch.unmarked_sender = now(), None
        if fetch.moving_until:
            fetch.moving_until = now() + _MOVE_OUTLASTS_US if problem or fetch.attempts > 1 else None
        # The archive has said that it is done, so only a peer that sends by itself needs the quiet period.
        earliest = min(study.last_received_at, now()) + studies.RECEPTION_COVER
        studies.make_due(study, max(earliest, study.due_at or earliest) if study.arrivals else earliest)
