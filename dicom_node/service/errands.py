"""The requests to archives that run beside analyses and deliveries. Each peer has a lane for each kind."""

from enum import StrEnum
from typing import NamedTuple

from sqlalchemy import select

from dicom_node.service import commitments, retries, retrieval, searches
from dicom_node.service.reception import Reception
from storage.index import Index
from storage.tables import DeliveryRow, FetchRow, SearchRow


class Task(StrEnum):
    """What an errand does. Workflows store these values."""

    SEARCH = "search"
    FETCH = "fetch"
    COHORT = "cohort"
    COMMIT = "commit"


class Errand(NamedTuple):
    """The requests of one kind to one peer, which are made one after another."""

    task: Task
    peer: str


def due(index: Index) -> set[Errand]:
    """The errands in which a request is due now."""
    peers = {
        Task.SEARCH: select(SearchRow.peer).where(retries.is_due(SearchRow.due_at)),
        Task.FETCH: select(FetchRow.peer).where(retrieval.is_due(cohort=False)),
        Task.COHORT: select(FetchRow.peer).where(retrieval.is_due(cohort=True)),
        Task.COMMIT: select(DeliveryRow.peer).where(retries.is_due(DeliveryRow.commit_due_at)),
    }
    with index.read() as session:
        return {Errand(task, peer) for task, query in peers.items() for peer in session.scalars(query.distinct())}


def run(reception: Reception, errand: Errand) -> None:
    """Makes the next request of an errand."""
    config, index = reception.live.current(), reception.index
    match errand.task:
        case Task.SEARCH:
            searches.search_next(config, index, errand.peer)
        case Task.FETCH | Task.COHORT:
            retrieval.fetch_next(reception, errand.peer, cohort=errand.task == Task.COHORT)
        case Task.COMMIT:
            commitments.request_next(config, index, errand.peer)
