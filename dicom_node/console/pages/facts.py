"""The page of a patient's clinical facts."""

from collections.abc import Mapping
from datetime import date

from fastapi import APIRouter, Request
from fastapi.responses import Response

from dicom_node.console import facts_form
from dicom_node.console.access import Actor, NodeContext, TheNode, TheSession, Typed, page_of
from dicom_node.console.inputs import PatientId, Text
from dicom_node.console.rendering import render, tell
from dicom_node.facts.kinds import EARLIEST_DAY, QUESTIONS
from dicom_node.results.text.wording import ROMAN
from dicom_node.service import lesion_history, operations, patient_facts
from inference.domain.facts import LABORATORY, ClinicalFacts, FactError
from inference.domain.treatment import TreatmentKind

router = APIRouter()


@router.get("/facts")
def facts(
    request: Request, node: TheNode, session: TheSession, actor: Actor, patient_id: Text = "", issuer: Text = ""
) -> Response:
    return _page(request, node, actor, patient_id, issuer, session.take_unsaved(page_of(request)))


@router.post("/facts")
def change_facts(
    request: Request, node: TheNode, actor: Actor, typed: Typed, patient_id: PatientId, issuer: Text = ""
) -> Response:
    before = patient_facts.entries(node.index, patient_id, issuer)
    try:
        again = facts_form.read(patient_id, issuer, typed).record(node.index, actor)
    except FactError as error:
        return _page(request, node, actor, patient_id, issuer, typed, f"Nothing was saved. {error}.")
    if patient_facts.entries(node.index, patient_id, issuer) == before:
        return tell(request, page_of(request), "There was nothing new to save.", "")
    if len(again) > 1:
        outcome = f"{len(again)} studies are analysed again: {', '.join(f'study {number}' for number in again)}."
    else:
        outcome = f"Study {again[0]} is analysed again." if again else "No study is analysed again."
    return tell(request, page_of(request), f"Saved. {outcome}")


def _page(
    request: Request,
    node: NodeContext,
    actor: str,
    patient_id: str,
    issuer: str,
    typed: Mapping[str, str],
    problem: str = "",
) -> Response:
    """With the name on the patient's studies, by which a mistyped ID shows."""
    found = operations.list_studies(node.index, patient_id) if patient_id else []
    names = (study.patient_name for study in found if (study.patient_id, study.issuer) == (patient_id, issuer))
    known = patient_facts.see_facts(node.index, patient_id, issuer, actor=actor) if patient_id else ClinicalFacts()
    return render(
        request,
        "facts.html",
        problem=problem,
        patient_id=patient_id,
        issuer=issuer,
        name=next(names, None),
        other_issuers=patient_facts.other_issuers(node.index, patient_id, issuer),
        other_cases=patient_facts.other_cases(node.index, patient_id) if patient_id else [],
        facts=known.known(),
        entries=patient_facts.entries(node.index, patient_id, issuer),
        at_risk=known.at_risk,
        lesions=lesion_history.see_lesions(node.index, patient_id, issuer, actor=actor),
        roman=ROMAN,
        treatment_kinds=TreatmentKind,
        typed=typed,
        flags=QUESTIONS,
        tests=LABORATORY,
        earliest=EARLIEST_DAY,
        today=date.today(),
    )
