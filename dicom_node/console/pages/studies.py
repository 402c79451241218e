"""The list of studies, each study's page, and what an administrator does to a study."""

from contextlib import suppress
from typing import Annotated, Literal

from fastapi import APIRouter, Form, HTTPException, Request
from fastapi.responses import HTMLResponse, Response

from dicom_node.admin import peers
from dicom_node.console import rendering, viewing
from dicom_node.console.access import Actor, TheNode
from dicom_node.console.inputs import Blank, DayOrBlank, Number, Text
from dicom_node.console.rendering import render, tell
from dicom_node.facts.kinds import QUESTIONS
from dicom_node.results.kinds import ResultKind
from dicom_node.results.page import read_page
from dicom_node.service import operations, patient_facts
from dicom_node.service.operations import OperationError, UnknownStudy
from inference.domain.facts import LABORATORY
from storage.search import StudyFilter
from storage.studies import IN_PROGRESS
from storage.tables import State

router, changes = APIRouter(), APIRouter()

_REPORT_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'none'"
_WAY_BACK = (
    "<style>nav a {{ display: inline-block; margin-bottom: 1rem; color: #5cc0d0 }} "
    "@media print {{ nav {{ display: none }} }}</style>"
    '</head><body><nav><a href="/studies/{number}">← Back to study {number}</a></nav>'
)


@router.get("/studies")
def studies(
    request: Request,
    node: TheNode,
    actor: Actor,
    search: Text = "",
    state: Annotated[State | None, Blank] = None,
    dated: Literal["examined", "received"] = "examined",
    first_day: DayOrBlank = None,
    last_day: DayOrBlank = None,
    before: Number | None = None,
) -> Response:
    wanted = StudyFilter("", search, state, first_day, last_day, by_arrival=dated == "received")
    found = operations.browse(node.index, wanted, rendering.PAGE_ROWS, before, actor=actor, whole_first=not before)
    return render(
        request,
        "studies.html",
        studies=found,
        wanted=wanted,
        states=State,
        older=rendering.older(request, found),
        filtered=any((search, state, first_day, last_day, before)),
    )


@router.get("/studies/{number}")
def study(request: Request, node: TheNode, actor: Actor, number: Number) -> Response:
    detail = operations.show(node.index, number, actor=actor)
    summary, current = detail.study, viewing.current(detail)
    stored = [result for result in current.results if result.path] if current else []
    facts = patient_facts.get_facts(node.index, summary.patient_id, summary.issuer, summary.study_date)
    return render(
        request,
        "study.html",
        reloads=summary.state in (*IN_PROGRESS, State.DELIVERING),
        study=summary,
        steps=detail.steps,
        analyses=detail.analyses[::-1],
        patients=detail.patients,
        can_send=bool(stored) and summary.state is not State.HELD,
        awaiting=sorted({d.peer for each in detail.analyses for r in each.results for d in r.deliveries if d.is_open}),
        key_images=[result.id for result in stored if result.kind == ResultKind.KEY_IMAGES],
        impression=(viewing.findings(current) or {}).get("impression", []),
        peers=peers.destinations(node.live.current()),
        facts=facts.known(),
        flags=QUESTIONS,
        tests=LABORATORY,
    )


@router.get("/studies/{number}/key-images/{result}")
def key_image(node: TheNode, actor: Actor, number: Number, result: Number) -> Response:
    return Response(viewing.key_image(node.index, number, result, actor), media_type="image/png")


@router.get("/studies/{number}/report")
def report(node: TheNode, actor: Actor, number: Number) -> Response:
    files = viewing.stored_files(viewing.current(operations.show(node.index, number, actor=actor)))
    if not files:
        raise HTTPException(404, f"Study {number} has no report here.")
    page = read_page(files).html().replace("</head>\n<body>", _WAY_BACK.format(number=number), 1)
    return HTMLResponse(page, headers={"Content-Security-Policy": _REPORT_POLICY})


@changes.post("/studies/{number}/rerun")
def rerun(request: Request, node: TheNode, actor: Actor, number: Number) -> Response:
    operations.rerun(node.index, number, actor=actor)
    text = "The study is due again. It gets new results only if its images, facts or models have changed."
    return tell(request, f"/studies/{number}", text)


@changes.post("/studies/{number}/resend")
def resend(
    request: Request, node: TheNode, actor: Actor, number: Number, peer: Annotated[str, Form()] = ""
) -> Response:
    try:
        count = operations.resend(node.index, node.live.current(), number, actor=actor, peer=peer or None)
    except OperationError as error:
        return tell(request, f"/studies/{number}", f"{error}.", "bad")
    return tell(request, f"/studies/{number}", f"{count} objects are due to be sent.")


@changes.post("/studies/{number}/withdraw")
def withdraw(request: Request, node: TheNode, actor: Actor, number: Number, peer: Annotated[str, Form()]) -> Response:
    try:
        count = operations.withdraw(node.index, number, actor=actor, peer=peer)
    except OperationError as error:
        return tell(request, f"/studies/{number}", f"{error}.", "bad")
    return tell(request, f"/studies/{number}", f"{count} objects will not be sent to {peer}.")


@changes.get("/studies/{number}/delete")
def confirm_deletion(request: Request, node: TheNode, actor: Actor, number: Number) -> Response:
    return render(request, "delete.html", study=operations.show(node.index, number, actor=actor).study)


@changes.post("/studies/{number}/delete")
def delete(request: Request, node: TheNode, actor: Actor, number: Number) -> Response:
    with suppress(UnknownStudy):  # the second of a double click
        operations.delete(node.index, number, actor=actor)
    return tell(request, "/studies", f"Study {number} is deleted.")
