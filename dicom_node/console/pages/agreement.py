"""How far readers agree with the node. It names no patient and no reader."""

from fastapi import APIRouter, Request
from fastapi.responses import Response

from dicom_node.console.access import TheNode
from dicom_node.console.rendering import render
from dicom_node.service import agreement

router = APIRouter()


@router.get("/agreement")
def show(request: Request, node: TheNode) -> Response:
    months, keeps_cases = agreement.by_month(node.index), node.live.current().retention.reviewed_cases
    return render(request, "agreement.html", months=months, models=agreement.by_model(months), keeps_cases=keeps_cases)
