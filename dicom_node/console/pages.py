"""The pages behind the login."""

from datetime import date
from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Form, HTTPException, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response

from dicom_node.admin import peers
from dicom_node.console import facts_form, monitoring, viewing
from dicom_node.console.access import COOKIE, NodeContext, TheNode, browser_actor, browser_session
from dicom_node.console.inputs import Blank, Number, Text
from dicom_node.console.rendering import render
from dicom_node.facts.kinds import QUESTIONS
from dicom_node.results.kinds import ResultKind
from dicom_node.results.page import read_page
from dicom_node.service import lesion_history, operations, patient_facts
from dicom_node.service.operations import OperationError, StudySummary
from inference.domain.facts import LABORATORY, ClinicalFacts, FactError
from inference.domain.treatment import TreatmentKind
from storage.tables import State

router = APIRouter(dependencies=[Depends(browser_session)], include_in_schema=False)

PAGE_ROWS = 50
Actor = Annotated[str, Depends(browser_actor)]
_UNDER_WAY = (State.ANALYSING, State.QUEUED, State.WAITING, State.DELIVERING)
_STUCK = (State.HELD, State.FAILED, State.REFUSED)
_REPORT_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'none'"


@router.get("/")
def queue(request: Request, node: TheNode) -> Response:
    """The front page. It names no patient, so it may stay on a screen, and its reloads stay out of the audit trail."""
    config = node.live.current()
    overview = operations.overview(node.index, config)
    return render(
        request,
        "queue.html",
        config=config,
        overview=overview,
        problems=monitoring.problems(node, overview),
        config_problem=node.live.problem,
        stuck=_in_states(node, _STUCK),
        stuck_count=sum(overview.studies[state] for state in _STUCK),
        under_way=_in_states(node, _UNDER_WAY),
        under_way_count=sum(overview.studies[state] for state in _UNDER_WAY),
    )


@router.get("/studies")
def studies(
    request: Request,
    node: TheNode,
    actor: Actor,
    search: Text = "",
    state: Annotated[State | None, Blank] = None,
    before: Number | None = None,
) -> Response:
    found = operations.browse(node.index, search, state, PAGE_ROWS, before, actor=actor)
    older = urlencode({"search": search, "state": state or "", "before": found[-1].id}) if _is_full(found) else ""
    filtered = bool(search or state or before)
    return render(
        request, "studies.html", studies=found, search=search, state=state, states=State, older=older, filtered=filtered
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
    return HTMLResponse(read_page(files).html(), headers={"Content-Security-Policy": _REPORT_POLICY})


@router.post("/studies/{number}/rerun")
def rerun(request: Request, node: TheNode, actor: Actor, number: Number) -> Response:
    operations.rerun(node.index, number, actor=actor)
    text = "The study is due again. It gets new results only if its images, facts or models have changed."
    return _tell(request, f"/studies/{number}", text)


@router.post("/studies/{number}/resend")
def resend(
    request: Request, node: TheNode, actor: Actor, number: Number, peer: Annotated[str, Form()] = ""
) -> Response:
    try:
        count = operations.resend(node.index, node.live.current(), number, actor=actor, peer=peer or None)
    except OperationError as error:
        return _tell(request, f"/studies/{number}", f"{error}.", "bad")
    return _tell(request, f"/studies/{number}", f"{count} objects are due to be sent.")


@router.post("/studies/{number}/withdraw")
def withdraw(request: Request, node: TheNode, actor: Actor, number: Number, peer: Annotated[str, Form()]) -> Response:
    try:
        count = operations.withdraw(node.index, number, actor=actor, peer=peer)
    except OperationError as error:
        return _tell(request, f"/studies/{number}", f"{error}.", "bad")
    return _tell(request, f"/studies/{number}", f"{count} objects will not be sent to {peer}.")


@router.post("/studies/{number}/delete")
def delete(request: Request, node: TheNode, actor: Actor, number: Number) -> Response:
    operations.delete(node.index, number, actor=actor)
    return _tell(request, "/studies", f"Deleted study {number}.")


@router.get("/peers")
def list_peers(request: Request, node: TheNode) -> Response:
    config = node.live.current()
    pending = operations.overview(node.index, config).pending_deliveries
    return render(request, "peers.html", config=config, pending=pending)


@router.post("/peers/echo")
def echo(request: Request, node: TheNode, peer: Annotated[str, Form()]) -> Response:
    result = peers.echo(node.live.current(), peer)
    if result.answered:
        return _tell(request, "/peers", f"{peer} {result.detail}.")
    return _tell(request, "/peers", f"The test of {peer} failed: {result.detail}", "bad")


@router.get("/facts")
def facts(request: Request, node: TheNode, actor: Actor, patient_id: Text = "", issuer: Text = "") -> Response:
    return _facts_page(request, node, actor, patient_id, issuer, {})


async def _fields(request: Request) -> dict[str, str]:
    return {name: str(value) for name, value in (await request.form()).items()}


@router.post("/facts")
def change_facts(
    request: Request,
    node: TheNode,
    actor: Actor,
    patient_id: Annotated[Text, Form()],
    typed: Annotated[dict[str, str], Depends(_fields)],
    issuer: Annotated[Text, Form()] = "",
) -> Response:
    try:
        again = facts_form.read(typed).record(node.index, actor)
    except FactError as error:
        request.state.session.messages.append(("bad", f"Nothing was saved. {error}."))
        return _facts_page(request, node, actor, patient_id, issuer, typed)
    text = f"Saved. Studies that are analysed again: {', '.join(map(str, again)) or 'none'}."
    return _tell(request, f"/facts?{urlencode({'patient_id': patient_id, 'issuer': issuer})}", text)


@router.get("/audit")
def audit(
    request: Request, node: TheNode, study: Annotated[Number | None, Blank] = None, before: Number | None = None
) -> Response:
    trail = operations.audit_trail(node.index, study, limit=PAGE_ROWS, before=before)
    older = urlencode({"study": study or "", "before": trail[-1].id}) if _is_full(trail) else ""
    return render(request, "audit.html", trail=trail, study=study, older=older)


@router.post("/logout")
def log_out(request: Request, node: TheNode) -> Response:
    node.logins.end(request.cookies[COOKIE])
    response = RedirectResponse("/login", 303)
    response.delete_cookie(COOKIE)
    return response


def _facts_page(
    request: Request, node: NodeContext, actor: str, patient_id: str, issuer: str, typed: dict[str, str]
) -> Response:
    """With the name on the patient's studies, by which a mistyped ID shows."""
    found = operations.list_studies(node.index, patient_id) if patient_id else []
    names = (study.patient_name for study in found if (study.patient_id, study.issuer) == (patient_id, issuer))
    known = patient_facts.see_facts(node.index, patient_id, issuer, actor=actor) if patient_id else ClinicalFacts()
    return render(
        request,
        "facts.html",
        422 if typed else 200,
        patient_id=patient_id,
        issuer=issuer,
        name=next(names, None),
        other_issuers=patient_facts.other_issuers(node.index, patient_id, issuer),
        facts=known.known(),
        at_risk=known.at_risk,
        lesions=lesion_history.see_lesions(node.index, patient_id, issuer, actor=actor),
        treatment_kinds=TreatmentKind,
        typed=typed,
        flags=QUESTIONS,
        tests=LABORATORY,
        today=date.today(),
    )


def _in_states(node: NodeContext, states: tuple[State, ...]) -> list[StudySummary]:
    return [study for state in states for study in operations.list_studies(node.index, state=state, limit=15)]


def _is_full(rows: list) -> bool:
    return len(rows) == PAGE_ROWS


def _tell(request: Request, page: str, text: str, tone: str = "good") -> Response:
    request.state.session.messages.append((tone, text))
    return RedirectResponse(page, 303)
