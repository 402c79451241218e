"""Kept cases without images."""

from pathlib import Path

from dicom_node.cases.case_file import KeptCase, KeptLesion, KeptPass, KeptStudy
from inference.domain.lesion import Aspect

HCC_FEATURES = {"nonrim_aphe": "present", "nonperipheral_washout": "present", "capsule": "absent"}


def kept_lesion(number=1, **changes):
    """An HCC that a reader has accepted as it was."""
    fields = {"is_confirmed": True, "outline": "accepted", "long_axis_mm": 24.0, "is_treated": False, "type": "hcc"}
    fields |= {"category": "LR-5", "features": HCC_FEATURES, "confirmed": tuple(Aspect), "corrected": ()}
    return KeptLesion(number=number, **fields | changes)


def kept_case(*lesions, phases=("arterial", "portal"), **changes):
    passes = {phase: KeptPass(name=phase, phase=phase) for phase in phases}
    fields = {"modality": "CT", "agent": "iodine", "rejected": (), "unsure_label": len(lesions) + 1, "patient": {}}
    fields |= {"marks_all_lesions": True, "shares_one_scale": True, "simulated": False}
    return KeptCase(passes=tuple(passes.values()), reference=passes["portal"], lesions=lesions, **fields | changes)


def kept_study(case, accession="A1", patient_id="P1"):
    return KeptStudy(1, "2.25.1", accession, [(patient_id, "")], Path(), case)
