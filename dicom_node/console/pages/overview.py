"""The front page and the days. They name no patient, so they may stay on a screen and out of the audit trail."""

from fastapi import APIRouter, Request
from fastapi.responses import RedirectResponse, Response

from dicom_node.console import monitoring
from dicom_node.console.access import Actor, TheNode, TheSession
from dicom_node.console.rendering import render
from dicom_node.service import days, operations, outages, rejected_senders
from storage.search import StudyFilter
from storage.tables import State

front, router = APIRouter(), APIRouter()

_DAYS_SHOWN = 14
_ROWS_A_STATE = 15
_UNDER_WAY = (State.ANALYSING, State.QUEUED, State.WAITING, State.DELIVERING)
_STUCK = (State.HELD, State.FAILED, State.REFUSED)


@front.get("/")
def queue(request: Request, node: TheNode, session: TheSession) -> Response:
    if not session.is_administrator:
        return RedirectResponse("/review", 303)
    config = node.live.current()
    overview, down = operations.overview(node.index, config), outages.outages(node.index)
    blocked = {number for outage in down.values() for number in outage.studies}
    filters = (StudyFilter(state=state) for state in _STUCK + _UNDER_WAY)
    studies = [study for wanted in filters for study in operations.find(node.index, wanted, _ROWS_A_STATE)]
    stuck = [study for study in studies if study.state in _STUCK or study.id in blocked]
    return render(
        request,
        "queue.html",
        reloads=True,
        config=config,
        overview=overview,
        problems=monitoring.problems(node, overview),
        config_problem=node.live.problem,
        outages=down,
        rejected=rejected_senders.recent(node.index, config),
        today=days.last_days(node.index, 1)[0],
        stuck=stuck,
        under_way=[study for study in studies if study not in stuck],
        not_shown=sum(overview.studies[state] for state in _STUCK + _UNDER_WAY) - len(studies),
    )


@router.get("/days")
def last_days(request: Request, node: TheNode) -> Response:
    return render(request, "days.html", days=days.last_days(node.index, _DAYS_SHOWN))


@router.post("/rejected/dismiss")
def dismiss(node: TheNode, actor: Actor) -> Response:
    rejected_senders.dismiss(node.index)
    operations.audit(node.index, actor, "dismissed rejected senders")
    return RedirectResponse("/", 303)
