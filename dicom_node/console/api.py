"""The JSON API. docs/api.md describes it."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Query, Request
from fastapi.responses import Response

from dicom_node.admin import peers
from dicom_node.config import Peer
from dicom_node.console import viewing
from dicom_node.console.access import TheNode, api_actor
from dicom_node.console.inputs import FactsChange, Number, PatientId, Text
from dicom_node.service import operations, patient_facts
from dicom_node.service.operations import AuditEntry, NodeOverview, StudyDetail, StudySummary
from inference.domain.facts import ClinicalFacts
from storage.tables import State

router = APIRouter(prefix="/api", dependencies=[Depends(api_actor)])

Actor = Annotated[str, Depends(api_actor)]
Limit = Annotated[int, Query(ge=1, le=1000)]


@router.get("/overview")
def overview(node: TheNode) -> NodeOverview:
    return operations.overview(node.index, node.live.current())


@router.get("/studies")
def list_studies(
    node: TheNode,
    actor: Actor,
    search: Text = "",
    state: State | None = None,
    limit: Limit = 50,
    before: Number | None = None,
) -> list[StudySummary]:
    return operations.browse(node.index, search, state, limit, before, actor=actor)


@router.get("/studies/{number}")
def show(node: TheNode, actor: Actor, number: Number) -> StudyDetail:
    return operations.show(node.index, number, actor=actor)


@router.get("/studies/{number}/findings")
def findings(node: TheNode, actor: Actor, number: Number) -> dict[str, Any]:
    found = viewing.findings(viewing.current(operations.show(node.index, number, actor=actor)))
    if found is None:
        raise HTTPException(404, f"Study {number} has no findings here.")
    return found


@router.get("/studies/{number}/key-images/{result}", response_class=Response)
def key_image(node: TheNode, actor: Actor, number: Number, result: Number) -> Response:
    return Response(viewing.key_image(node.index, number, result, actor), media_type="image/png")


@router.post("/studies/{number}/rerun", status_code=202)
def rerun(node: TheNode, actor: Actor, number: Number) -> dict[str, int]:
    operations.rerun(node.index, number, actor=actor)
    return {"id": number}


@router.post("/studies/{number}/resend", status_code=202)
def resend(node: TheNode, actor: Actor, number: Number, peer: Text | None = None) -> dict[str, int]:
    return {"id": number, "objects": operations.resend(node.index, node.live.current(), number, actor=actor, peer=peer)}


@router.delete("/studies/{number}")
def delete(node: TheNode, actor: Actor, number: Number) -> dict[str, int]:
    operations.delete(node.index, number, actor=actor)
    return {"id": number}


@router.get("/peers")
def list_peers(node: TheNode) -> dict[str, Peer]:
    return node.live.current().peers


@router.post("/peers/{name}/echo")
def echo(node: TheNode, name: str) -> peers.Echo:
    config = node.live.current()
    if name not in config.peers:
        raise HTTPException(404, f"No peer is named {name!r}.")
    return peers.echo(config, name)


@router.get("/facts")
def facts(node: TheNode, actor: Actor, patient_id: PatientId, issuer: Text = "") -> ClinicalFacts:
    return patient_facts.see_facts(node.index, patient_id, issuer, actor=actor)


@router.patch("/facts")
def change_facts(node: TheNode, actor: Actor, change: FactsChange) -> dict[str, list[int]]:
    return {"rerun": change.record(node.index, actor)}


@router.get("/audit")
def audit(
    node: TheNode, study: Number | None = None, limit: Limit = 100, before: Number | None = None
) -> list[AuditEntry]:
    return operations.audit_trail(node.index, study, limit=limit, before=before)


@router.get("/openapi.json")
def schema(request: Request) -> dict[str, Any]:
    return request.app.openapi()
