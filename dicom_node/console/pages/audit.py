"""The audit trail's page."""

from typing import Annotated

from fastapi import APIRouter, Depends, Request
from fastapi.responses import Response

from dicom_node.console import rendering
from dicom_node.console.access import TheNode
from dicom_node.console.inputs import Number, audit_conditions
from dicom_node.service import operations
from storage import journal

router = APIRouter()


@router.get("/audit")
def audit(
    request: Request, node: TheNode, wanted: Annotated[dict, Depends(audit_conditions)], before: Number | None = None
) -> Response:
    trail = operations.audit_trail(node.index, limit=rendering.PAGE_ROWS, before=before, **wanted)
    with node.index.read() as session:
        actions = journal.actions(session)
    older = rendering.older(request, trail)
    return rendering.render(request, "audit.html", trail=trail, wanted=wanted, actions=actions, older=older)
