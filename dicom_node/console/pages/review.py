"""The review page, and what its script asks for."""

import time
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Request
from fastapi.responses import Response
from pydantic import BaseModel, ConfigDict, ValidationError

from dicom_node.console import review_state
from dicom_node.console.access import Actor, NodeContext, TheNode, TheSession, Typed
from dicom_node.console.inputs import Number, Text, explain
from dicom_node.console.rendering import POLICY, render
from dicom_node.results import slices_file
from dicom_node.results.text import wording as words
from dicom_node.service import operations, reviews, worklist
from dicom_node.service.reviews import NotReviewable, Version
from inference.domain.category import Category
from inference.domain.edits import Edit
from inference.domain.lesion import Feature, LesionType
from inference.domain.treatment import Response as TreatmentResponse
from inference.domain.treatment import TreatmentKind
from inference.review.checks import PHASES
from storage.studies import IN_PROGRESS

router = APIRouter(prefix="/review/{number}")

_POLICY = f"{POLICY}; script-src 'self'; connect-src 'self'"
_MAJOR_FEATURES = (
    Feature.NONRIM_APHE,
    Feature.NONPERIPHERAL_WASHOUT,
    Feature.CAPSULE,
    Feature.THRESHOLD_GROWTH,
    Feature.TUMOUR_IN_VEIN,
)
_CHOICES = {
    "major_features": _MAJOR_FEATURES,
    "other_features": [each for each in Feature if each not in _MAJOR_FEATURES],
    "types": {each: "HCC" if each is LesionType.HCC else each for each in LesionType},
    "categories": [each for each in Category if each is not Category.TIV],  # that one follows from its feature
    "treatments": TreatmentKind,
    "responses": TreatmentResponse,
}


class Change(BaseModel):
    """An edit, the number of one to undo, or the sign-off."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    seen: Version
    request: Text
    """The page's own name for it, since it repeats a request that got no answer."""
    edit: Edit | None = None
    undo: Number | None = None
    sign_off: bool = False


def _change(typed: Typed) -> Change:
    """It comes as a field of a form, beside the session's token."""
    try:
        return Change.model_validate_json(typed.get("change", ""))
    except ValidationError as error:
        raise HTTPException(422, explain(error.errors())) from None


@router.get("")
def page(request: Request, node: TheNode, actor: Actor, number: Number) -> Response:
    study = operations.show(node.index, number, actor=actor).study
    try:
        review = reviews.show(node.index, number, actor=actor)
        if slices_file.description(review.folder) is None:
            raise NotReviewable(f"The slices of study {number} are not here")
    except NotReviewable as error:
        is_coming, can_prepare = study.state in IN_PROGRESS, worklist.lacks_slices(node.index, number)
        return render(request, "no_review.html", reloads=is_coming, study=study, cause=error, can_prepare=can_prepare)
    offered = {*PHASES[review.sheet.modality], *(volume.phase for volume in review.sheet.volumes)}
    choices = _CHOICES | {"phases": {phase: name for phase, name in words.PHASES.items() if phase in offered}}
    return render(request, "review.html", headers={"Content-Security-Policy": _POLICY}, study=study, choices=choices)


@router.get("/state")
def state(
    request: Request, node: TheNode, session: TheSession, number: Number, analysis: int = 0, step: int = 0
) -> dict[str, Any]:
    """The page asks every few seconds, and gets the review only if it is not the one that the page has."""
    session.reloading = session.reloading | {request.url.path}
    session.reviewing = number, time.monotonic()
    is_known = worklist.version(node.index, number) == Version(analysis, step)
    return {
        "user": session.user,
        "token": session.form_token,
        "colleagues": node.logins.reviewers(but=session).get(number, []),
        "review": None if is_known else review_state.describe(reviews.show(node.index, number, actor=session.actor)),
    }


@router.post("/changes")
def change(node: TheNode, actor: Actor, number: Number, change: Annotated[Change, Depends(_change)]) -> dict[str, Any]:
    if change.edit:
        review = reviews.record(node.index, number, change.edit, change.seen, actor=actor, request=change.request)
    elif change.undo:
        review = reviews.undo(node.index, number, change.undo, actor=actor)
    elif change.sign_off:
        review = reviews.sign_off(node.index, number, change.seen, actor=actor)
    else:
        raise HTTPException(422, "The request names no change.")
    return review_state.describe(review)


@router.get("/slices/{analysis}")
def slices(node: TheNode, actor: Actor, number: Number, analysis: Number) -> dict[str, Any]:
    if described := slices_file.description(_folder(node, actor, number, analysis)):
        study = operations.show(node.index, number, actor=actor).study
        return described | {"patient": repr((study.patient_name, study.patient_id, study.accession))}
    raise HTTPException(404, f"The slices of study {number} are not here.")


@router.get("/slices/{analysis}/{position}")
def one_slice(node: TheNode, actor: Actor, number: Number, analysis: Number, position: Number) -> Response:
    if planes := slices_file.read_slice(_folder(node, actor, number, analysis), position - 1):
        return Response(planes, media_type="application/octet-stream")
    raise HTTPException(404, f"Study {number} holds no such slice.")


def _folder(node: NodeContext, actor: str, number: int, analysis: int) -> Path:
    if (folder := worklist.results_folder(node.index, number, analysis)) is None:
        raise HTTPException(404, f"Study {number} has no such analysis.")
    operations.audit(node.index, actor, "saw", number)
    return folder
