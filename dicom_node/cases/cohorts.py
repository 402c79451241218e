"""The rows that one kept case adds to each model's manifest. A label that no person stands behind is in none."""

from collections.abc import Iterator

from dicom_node.cases.case_file import LESIONS_FILE, MASK_FILE, KeptCase, KeptLesion, KeptStudy
from inference.domain.card import Scope
from inference.domain.lesion import Aspect, LesionType, Presence
from inference.domain.study import Modality
from inference.lesions.classifiers.lirads.classifier import NETWORK_OF
from inference.lesions.classifiers.verdicts import class_of
from inference.training.cards import PROPOSED
from inference.training.classifiers.cohort import OTHER
from inference.training.classifiers.systems import CT, LIRADS, MR
from inference.training.fibrosis.system import FIBROSIS
from inference.training.prepared import IMAGE_PHASES

Cells = dict[str, object]


def rows_of(study: KeptStudy, folder: str) -> Iterator[tuple[str, Cells]]:
    """Each row with the name of the model that it is for. `folder` leads from a manifest to the case's files."""
    case = study.case
    images = _images(case, folder)
    if case.marks_all_lesions:
        yield f"{case.modality.lower()}-lesions", images | _mask(case, folder)
    shared = images | {"agent": case.agent} if case.modality is Modality.MR else images
    shared = shared | case.patient | {"mask": f"{folder}/{LESIONS_FILE}"}
    for system in (CT, MR):
        if _is_within(case, system.scope):
            yield from ((system.name, shared | cells) for cells in _types(study, system.scope))
    if _is_within(case, LIRADS.scope):
        yield from ((LIRADS.name, shared | cells) for cells in filter(None, map(_features, case.lesions)))
    if study.stage is not None and _is_within(case, FIBROSIS.scope):
        yield FIBROSIS.name, shared | {"stage": study.stage}


def _images(case: KeptCase, folder: str) -> Cells:
    cells: Cells = {"modality": case.modality, "simulated": case.simulated}
    cells |= {"image": f"{folder}/{case.reference.file}", "phase": case.reference.phase}
    for each in case.passes:
        if each.phase in IMAGE_PHASES:
            cells[each.name] = f"{folder}/{each.file}"
            cells |= {} if each.seconds is None else {f"{each.name}_seconds": round(each.seconds, 1)}
    return cells


def _mask(case: KeptCase, folder: str) -> Cells:
    """The liver is not among the labels: nobody has reviewed its outline."""
    labels = {lesion.number: _label(lesion) for lesion in case.lesions} | {case.unsure_label: "unsure"}
    if set(labels.values()) == {"unsure"}:  # an unused label says that lesions were looked for
        labels[max(labels) + 1] = "lesion"
    return {
        "mask": f"{folder}/{MASK_FILE}",
        "labels": " ".join(f"{number}={name}" for number, name in sorted(labels.items())),
        "rough": any(lesion.outline != "drawn" for lesion in case.lesions),
        PROPOSED: True,
    }


def _label(lesion: KeptLesion) -> str:
    if not lesion.is_confirmed:
        return "unsure"
    return "approximate lesion" if lesion.outline == "approximate" else "lesion"


def _is_within(case: KeptCase, scope: Scope) -> bool:
    has_phases = set(scope.phases) <= {each.phase for each in case.passes} and case.reference.phase in IMAGE_PHASES
    has_agent = not scope.agents or case.agent in scope.agents
    return case.modality == scope.modality and has_phases and has_agent and case.shares_one_scale


def _types(study: KeptStudy, scope: Scope) -> Iterator[Cells]:
    """Only the CT model has a class for false detections, and only it reads a lesion's box without its outline."""
    is_ct = study.case.modality is Modality.CT
    for lesion in study.case.lesions:
        diagnosis = study.diagnoses.get(lesion.number)
        kind = diagnosis or (lesion.type if _stands(Aspect.TYPE, lesion) else None)
        is_known = is_ct if kind == OTHER else kind and class_of(LesionType(kind), scope.classes)
        if is_ct and kind == LesionType.CYST:
            kind, is_known = OTHER, True
        if is_known and not lesion.is_treated and (is_ct or lesion.outline != "approximate"):
            is_proposed = not (diagnosis or Aspect.TYPE in lesion.corrected)
            yield {"lesion": lesion.number, "type": kind, PROPOSED: is_proposed}
    for number in study.case.rejected if is_ct else ():
        yield {"lesion": number, "type": OTHER, PROPOSED: False}


def _features(lesion: KeptLesion) -> Cells | None:
    seen = {column: lesion.features.get(feature, Presence.NOT_ASSESSABLE) for feature, column in NETWORK_OF.items()}
    is_graded = lesion.category in LIRADS.scope.classes and Presence.NOT_ASSESSABLE not in seen.values()
    if not (is_graded and _stands(Aspect.FEATURES, lesion) and lesion.outline != "approximate"):
        return None
    flags = {column: presence is Presence.PRESENT for column, presence in seen.items()}
    return {"lesion": lesion.number, **flags, "diameter_mm": lesion.long_axis_mm, PROPOSED: True}


def _stands(aspect: Aspect, lesion: KeptLesion) -> bool:
    """A reader who overrules the category alone has not agreed to the type and features that led to another."""
    return aspect in lesion.corrected or (aspect in lesion.confirmed and Aspect.CATEGORY not in lesion.corrected)
