"""What is known about the patient apart from the images. None always means unknown."""

from dataclasses import dataclass
from datetime import date


@dataclass(frozen=True)
class LabValue:
    value: float
    taken: date


@dataclass(frozen=True)
class ClinicalFacts:
    hcc_risk: bool | None = None
    cirrhosis: bool | None = None
    hepatitis_b: bool | None = None
    steatosis: bool | None = None
    primary_tumour: bool | None = None
    treated: bool | None = None
    ast_u_per_l: LabValue | None = None
    alt_u_per_l: LabValue | None = None
    platelets_1e9_per_l: LabValue | None = None
