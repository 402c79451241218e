"""The worklist, and the ways from it or from another system to a study's review."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.responses import RedirectResponse, Response

from dicom_node.console import rendering
from dicom_node.console.access import Actor, NodeContext, TheNode, TheSession
from dicom_node.console.inputs import Number, Text
from dicom_node.console.rendering import render, tell
from dicom_node.service import operations, worklist

router = APIRouter()


@router.get("/review")
def studies_to_review(
    request: Request,
    node: TheNode,
    session: TheSession,
    accession: Text = "",
    patient_id: Text = "",
    signed: bool = False,
    page: Annotated[int, Query(ge=1, le=10**6)] = 1,
) -> Response:
    if "accession" in request.query_params:
        return _by_accession(request, node, session.actor, accession, patient_id)
    rows = rendering.PAGE_ROWS
    found = worklist.lines(node.index, signed=signed, limit=rows + 1, offset=(page - 1) * rows, actor=session.actor)
    return render(
        request,
        "worklist.html",
        lines=found[:rows],
        has_more=len(found) > rows,
        page=page,
        signed=signed,
        waiting=worklist.count_waiting(node.index),
        open_by=node.logins.reviewers(but=session),
    )


def _by_accession(request: Request, node: NodeContext, actor: str, accession: str, patient_id: str) -> Response:
    found = worklist.with_accession(node.index, accession, patient_id) if accession else []
    if len(found) == 1:
        return RedirectResponse(f"/review/{found[0].id}", 303)
    if found:
        operations.audit(node.index, actor, "listed", detail="studies " + ", ".join(str(each.id) for each in found))
    status = 200 if found else 404
    return render(request, "accession.html", status, studies=found, accession=accession, patient_id=patient_id)


@router.get("/review/next")
def next_study(request: Request, node: TheNode, session: TheSession, signed: Number | None = None) -> Response:
    """Passes over the studies that others have open."""
    taken = node.logins.reviewers(but=session)
    number = worklist.next_study(node.index, but=[*taken, signed or 0])
    done = f"Study {signed} is signed off, and its revised results follow. " if signed else ""
    if number is None:
        return tell(request, "/review", f"{done}No other study waits for you.")
    return tell(request, f"/review/{number}", f"{done}This is the next study.") if done else _to_review(number)


@router.post("/review/{number}/prepare")
def prepare(node: TheNode, actor: Actor, number: Number) -> Response:
    worklist.prepare(node.index, number, actor=actor)
    return _to_review(number)


def _to_review(number: int) -> Response:
    return RedirectResponse(f"/review/{number}", 303)
