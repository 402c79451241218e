"""The JSON API. docs/integration.md describes it."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Query, Request
from fastapi.responses import Response

from dicom_node.admin import peers
from dicom_node.config import Peer
from dicom_node.console import viewing
from dicom_node.console.access import TheNode, api_actor, api_administrator
from dicom_node.console.inputs import DayOrBlank, FactsChange, Number, PatientId, Text, audit_conditions
from dicom_node.service import days, lesion_history, operations, patient_facts
from dicom_node.service.operations import AuditEntry, NodeOverview, StudyDetail, StudySummary
from inference.domain.facts import ClinicalFacts
from storage.search import StudyFilter
from storage.tables import State

router = APIRouter(prefix="/api", dependencies=[Depends(api_actor)])
administration = APIRouter(prefix="/api", dependencies=[Depends(api_administrator)])

Actor = Annotated[str, Depends(api_actor)]
Limit = Annotated[int, Query(ge=1, le=1000)]


@administration.get("/overview")
def overview(node: TheNode) -> NodeOverview:
    """Studies by state, pending objects by peer, workers and free disk space."""
    return operations.overview(node.index, node.live.current())


@administration.get("/days")
def last_days(node: TheNode, count: Annotated[int, Query(ge=1, le=366)] = 14) -> list[days.Day]:
    """What was received, delivered and failed on each day, with the turnaround."""
    return days.last_days(node.index, count)


@router.get("/studies")
def list_studies(
    node: TheNode,
    actor: Actor,
    search: Text = "",
    contains: Text = "",
    state: State | None = None,
    first_day: DayOrBlank = None,
    last_day: DayOrBlank = None,
    limit: Limit = 50,
    before: Number | None = None,
) -> list[StudySummary]:
    """The newest studies that match."""
    return operations.browse(
        node.index, StudyFilter(search, contains, state, first_day, last_day), limit, before, actor=actor
    )


@router.get("/studies/{number}")
def show(node: TheNode, actor: Actor, number: Number) -> StudyDetail:
    """One study with its steps, analyses and deliveries."""
    return operations.show(node.index, number, actor=actor)


@router.get("/studies/{number}/findings")
def findings(node: TheNode, actor: Actor, number: Number) -> dict[str, Any]:
    """The study's current findings.json."""
    found = viewing.findings(viewing.current(operations.show(node.index, number, actor=actor)))
    if found is None:
        raise HTTPException(404, f"Study {number} has no findings here.")
    return found


@router.get("/studies/{number}/key-images/{result}", response_class=Response)
def key_image(node: TheNode, actor: Actor, number: Number, result: Number) -> Response:
    """One key image as a PNG."""
    return Response(viewing.key_image(node.index, number, result, actor), media_type="image/png")


@administration.post("/studies/{number}/rerun", status_code=202)
def rerun(node: TheNode, actor: Actor, number: Number) -> dict[str, int]:
    """Has the study examined again."""
    operations.rerun(node.index, number, actor=actor)
    return {"id": number}


@administration.post("/studies/{number}/resend", status_code=202)
def resend(node: TheNode, actor: Actor, number: Number, peer: Text | None = None) -> dict[str, int]:
    """Sends the study's current results again."""
    return {"id": number, "objects": operations.resend(node.index, node.live.current(), number, actor=actor, peer=peer)}


@administration.post("/studies/{number}/withdraw")
def withdraw(node: TheNode, actor: Actor, number: Number, peer: Text | None = None) -> dict[str, int]:
    """Gives up on the study's pending, refused or uncommitted results."""
    return {"id": number, "objects": operations.withdraw(node.index, number, actor=actor, peer=peer)}


@administration.delete("/studies/{number}")
def delete(node: TheNode, actor: Actor, number: Number) -> dict[str, int]:
    """Removes the study's images, results and history from the node."""
    operations.delete(node.index, number, actor=actor)
    return {"id": number}


@administration.get("/peers")
def list_peers(node: TheNode) -> dict[str, Peer]:
    """Each peer's settings, by name."""
    return node.live.current().peers


@administration.post("/peers/{name}/echo")
def echo(node: TheNode, name: str) -> peers.Echo:
    """Tests whether the peer answers."""
    config = node.live.current()
    if name not in config.peers:
        raise HTTPException(404, f"No peer is named {name!r}.")
    return peers.echo(config, name)


@router.get("/facts")
def facts(node: TheNode, actor: Actor, patient_id: PatientId, issuer: Text = "") -> ClinicalFacts:
    """The clinical facts that are recorded for a patient."""
    return patient_facts.see_facts(node.index, patient_id, issuer, actor=actor)


@router.get("/facts/entries")
def fact_entries(node: TheNode, actor: Actor, patient_id: PatientId, issuer: Text = "") -> list[patient_facts.Entry]:
    """Each recorded answer, laboratory value and treatment, with the `id` that removes it."""
    patient_facts.see_facts(node.index, patient_id, issuer, actor=actor)
    return patient_facts.entries(node.index, patient_id, issuer)


@router.patch("/facts")
def change_facts(node: TheNode, actor: Actor, change: FactsChange) -> dict[str, list[int]]:
    """Records clinical facts, and answers with the studies that are analysed again."""
    return {"rerun": change.record(node.index, actor)}


@router.get("/lesions")
def lesions(
    node: TheNode, actor: Actor, patient_id: PatientId, issuer: Text = ""
) -> list[lesion_history.LesionHistory]:
    """A patient's lesions over time, each with its baseline and nadir."""
    return lesion_history.see_lesions(node.index, patient_id, issuer, actor=actor)


@administration.get("/audit")
def audit(
    node: TheNode, wanted: Annotated[dict, Depends(audit_conditions)], limit: Limit = 100, before: Number | None = None
) -> list[AuditEntry]:
    """The audit trail, newest first."""
    return operations.audit_trail(node.index, limit=limit, before=before, **wanted)


@router.get("/openapi.json")
def schema(request: Request) -> dict[str, Any]:
    """The OpenAPI schema of these calls."""
    return request.app.openapi()
