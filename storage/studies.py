"""Queries on studies, and the changes of state that more than one part of the node makes."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import and_, func, or_, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session

from storage.journal import note
from storage.patients import ids_of
from storage.tables import (
    AnalysisRow,
    DeliveryRow,
    DeliveryState,
    ImageRow,
    ResultRow,
    ReviewState,
    State,
    StudyRow,
    now,
)

IN_PROGRESS = (State.WAITING, State.QUEUED, State.ANALYSING)
WITH_RESULTS = (State.DELIVERING, State.DELIVERED, State.REFUSED, State.KEPT)
WITHHELD = (*IN_PROGRESS, State.HELD)
"""No result is sent in these states. Images that are not examined yet may name another patient."""
UNCOMMITTED = "it has not yet committed the results"
RECEPTION_COVER = timedelta(seconds=0.25)
"""For so long after `last_received_at`, instances may arrive without the index being told."""


def lock(session: Session, study_id: int) -> StudyRow | None:
    """The study, which nobody else can change until the transaction ends. It guards all that the study owns."""
    return session.get(StudyRow, study_id, with_for_update=True, populate_existing=True)


def lock_or_create(session: Session, uid: str) -> StudyRow:
    """Locks the study with this Study Instance UID, which is made if it is new."""
    query = select(StudyRow).where(StudyRow.uid == uid).with_for_update()
    if study := session.scalar(query):
        return study
    session.execute(_insert(session, StudyRow).values(uid=uid).on_conflict_do_nothing())
    return session.scalars(query).one()


def add_images(session: Session, study_id: int, identities: dict[str, str], *, overrule: bool) -> None:
    """Records the identity of each image. For one that is known already, the new one counts only with `overrule`."""
    rows = [{"study_id": study_id, "instance": name, "identity": identity} for name, identity in identities.items()]
    insert = _insert(session, ImageRow.__table__)
    if overrule:
        insert = insert.on_conflict_do_update(
            index_elements=["study_id", "instance"], set_={"identity": insert.excluded.identity}
        )
    if rows:
        session.execute(insert if overrule else insert.on_conflict_do_nothing(), rows)


def _insert(session: Session, table: Any) -> Any:
    return (sqlite.insert if session.get_bind().dialect.name == "sqlite" else postgresql.insert)(table)


def count_by_state(session: Session) -> dict[State, int]:
    counts = session.execute(select(StudyRow.state, func.count()).group_by(StudyRow.state))
    return dict.fromkeys(State, 0) | dict(counts.all())


def of_patient(session: Session, patient_id: str, issuer: str, *, locked: bool = False) -> list[StudyRow]:
    """A patient's studies, under merged IDs too, oldest row first. An empty ID matches none."""
    if not patient_id:
        return []
    ids = ids_of(session, (patient_id, issuer))
    theirs = (and_(StudyRow.patient_id == each[0], StudyRow.issuer == each[1]) for each in ids)
    query = select(StudyRow).where(or_(*theirs)).order_by(StudyRow.id)
    return list(session.scalars(query.with_for_update() if locked else query))


def prior_records(session: Session, study: StudyRow) -> list[str]:
    """The paths of the records of the patient's other studies, for comparison."""
    others = [other for other in of_patient(session, study.patient_id, study.issuer) if other.id != study.id]
    return [analysis.record for analysis in in_force(others) if analysis.record]


def in_force(studies: Iterable[StudyRow]) -> list[AnalysisRow]:
    """The current analyses of those of the studies whose patient is not in doubt."""
    analyses = [study.current for study in studies if study.current and study.state is not State.HELD]
    return [analysis for analysis in analyses if not analysis.wrong_patient]


def make_due(study: StudyRow, at: datetime | None, reason: str = "") -> None:
    """Has the study examined at that time, and outdates any work on it that is under way.

    With no time, it waits for whatever is going to make it due.
    """
    study.state, study.reason, study.due_at, study.settled_at = State.WAITING, reason, at, None
    study.revision += 1
    study.failures = 0


def ask_again(study: StudyRow, why: str) -> None:
    """Has the study analysed although its images are the same. One that is still arriving keeps its time."""
    study.inputs = None
    study.last_received_at = min(study.last_received_at, now())  # the clock may have been set back
    make_due(study, max(study.due_at or now(), study.last_received_at + RECEPTION_COVER))
    note(study, "re-run", why)


def outdate_results(study: StudyRow) -> None:
    """Has the study's next examination make new results, even from the same inputs."""
    study.analyses[-1].identity = study.inputs = None


def conclude(study: StudyRow, state: State, reason: str) -> None:
    """Ends an examination that made no results. A held or failed study's earlier results are no longer sent."""
    if state is not State.SKIPPED:
        withdraw_results(study, f"the study {'is held' if state is State.HELD else 'has failed'}")
    study.state, study.reason, study.due_at = state, reason, None
    study.revision += 1
    study.settled_at = now() if state is State.SKIPPED else None
    note(study, state.value, reason)
    if study.review and study.review.state is ReviewState.SIGNED and study.lacks_sign_off:
        study.review.state = ReviewState.UNSENT
        study.review.step += 1  # so that open pages learn of it


def follow_deliveries(study: StudyRow) -> None:
    """Gives a study with results the state that their deliveries, and those of its rejection notes, amount to."""
    analysis = study.analyses[-1]
    deliveries = [each for each in study.deliveries if each.result.analysis is analysis or each.result.is_note]
    unfinished = [each for each in deliveries if each.due_at or each.commit_due_at]
    refused = [each for each in deliveries if each.state is DeliveryState.REFUSED]
    if unfinished or refused:
        reasons = ((d.peer, d.reason or (UNCOMMITTED if d.commit_due_at else "")) for d in unfinished + refused)
        study.reason = "; ".join(sorted({f"{peer}: {reason}" for peer, reason in reasons if reason}))
        study.state, study.settled_at = State.DELIVERING if unfinished else State.REFUSED, None
    else:
        is_delivered = any(each.state is DeliveryState.DELIVERED for each in analysis.deliveries)
        study.state = State.DELIVERED if is_delivered else State.KEPT
        study.reason, study.settled_at = analysis.reason, now()


def follow_if_released(study: StudyRow) -> None:
    """`follow_deliveries`, unless the study has since become due again, been held or failed."""
    if study.state in WITH_RESULTS:
        follow_deliveries(study)


def send(result: ResultRow, peer: str) -> DeliveryRow:
    """Makes a result due for a peer now, whether or not it was sent before."""
    delivery = next((delivery for delivery in result.deliveries if delivery.peer == peer), None)
    if delivery is None:
        result.deliveries.append(delivery := DeliveryRow(peer=peer))
    delivery.state, delivery.attempts, delivery.reason, delivery.due_at = DeliveryState.PENDING, 0, "", now()
    delivery.unwanted, delivery.commit_requests, delivery.commit_failures = False, 0, 0
    delivery.transaction_uid = delivery.commit_due_at = delivery.committed_at = None
    return delivery


def withdraw_results(study: StudyRow, reason: str) -> None:
    """Cancels the study's pending deliveries. Rejection notes go on, since they only take results back."""
    withdraw((each for each in study.deliveries if not each.result.is_note), reason)


def withdraw(deliveries: Iterable[DeliveryRow], reason: str) -> None:
    """Cancels those of the deliveries that are pending."""
    for delivery in deliveries:
        if delivery.state is DeliveryState.PENDING:
            delivery.state, delivery.reason, delivery.due_at = DeliveryState.WITHDRAWN, reason, None
