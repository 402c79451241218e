"""A model's card: what it was trained on, what it needs, and how it did on patients it never saw."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, JsonValue

from inference.domain.outside import Run


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Scope(_Part):
    """Outside it the model abstains. An empty field sets no bound."""

    modality: Literal["CT", "MR"] | None = None
    classes: tuple[str, ...] = ()
    phases: tuple[str, ...] = ()
    agents: tuple[str, ...] = ()
    smallest_mm: float | None = None
    largest_mm: float | None = None


class Validation(_Part):
    on: Literal["patients", "simulation"]
    cohort: str
    patients: int
    figures: dict[str, float]
    phases: tuple[str, ...] | None = None
    """For a segmentation model, those that every study of the cohort had. None on a card that does not say."""


class Card(_Part):
    format: Literal[1] = 1
    name: str
    version: str
    description: str
    trained_on: Literal["patients", "simulation", "patients and simulation", "unknown data"]
    training_data: tuple[str, ...] = ()
    terms: str = ""
    scope: Scope = Scope()
    validation: tuple[Validation, ...] = ()
    limits: tuple[str, ...] = ()
    details: dict[str, JsonValue] = {}
    """What only this kind of model needs, such as a staging scale."""
    runs: Run | None = None
    """How an outside model is run. None for the models of this project."""
    sha256: dict[str, str] = {}
    """Of each of the model's files, by its path within the folder."""

    @property
    def validated_on_patients(self) -> bool:
        return any(validation.on == "patients" and validation.patients > 0 for validation in self.validation)
