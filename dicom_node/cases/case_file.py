"""What a kept case says of its study. It names nobody. It is stored, so its fields keep their names."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from inference.domain.category import Category
from inference.domain.lesion import Aspect, Feature, LesionType, Presence
from inference.domain.protocol import Agent, Phase
from inference.domain.study import Modality

CASE_FILE = "case.json"
MASK_FILE = "mask.nii.gz"
"""For the detectors: each lesion by its number in the report, and `KeptCase.unsure_label`."""
LESIONS_FILE = "lesions.nii.gz"
"""For the classifiers: the lesions, and the false detections."""


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True)


class KeptPass(_Part):
    """One volume of a case."""

    name: str
    """Its column in a manifest, such as arterial_2."""
    phase: Phase
    seconds: float | None = None

    @property
    def file(self) -> str:
        return f"{self.name}.nii.gz"


class KeptLesion(_Part):
    """One lesion of the report, and how far a person vouches for it."""

    number: int
    is_confirmed: bool
    """Whether a person accepted, added or drew it."""
    outline: Literal["drawn", "accepted", "approximate"]
    """A person's own, the detector's, or one that a click or a merge made or a corrected size contradicts."""
    long_axis_mm: float
    is_treated: bool
    type: LesionType
    category: Category | None
    features: dict[Feature, Presence]
    confirmed: tuple[Aspect, ...]
    """What a reader saw and signed, the corrected aspects among them."""
    corrected: tuple[Aspect, ...]


class KeptCase(_Part):
    """The content of `CASE_FILE`."""

    format: Literal[1] = 1
    modality: Modality
    agent: Agent
    passes: tuple[KeptPass, ...]
    reference: KeptPass
    """The pass that the masks lie on."""
    lesions: tuple[KeptLesion, ...]
    rejected: tuple[int, ...]
    """The numbers of the false detections in `LESIONS_FILE`."""
    unsure_label: int
    """In `MASK_FILE`, what the node took for a thrombus. No review covers that."""
    marks_all_lesions: bool
    shares_one_scale: bool
    """Whether the dynamic passes can be compared, which a NIfTI file does not tell."""
    simulated: bool
    patient: dict[str, bool | float | str]
    """The age, sex and clinical facts that are known, by their columns in a manifest."""


@dataclass
class KeptStudy:
    """A kept case, with what the index knows of its study and what a file of diagnoses adds."""

    number: int
    uid: str
    accession: str
    ids: Sequence[tuple[str, str]]
    """The patient's IDs with their issuers, the surviving one first."""
    folder: Path
    case: KeptCase
    diagnoses: dict[int, str] = field(default_factory=dict)
    """By lesion number."""
    stage: int | None = None


def read_case(folder: Path) -> KeptCase:
    """The description of the case in `folder`."""
    return KeptCase.model_validate_json((folder / CASE_FILE).read_bytes())
