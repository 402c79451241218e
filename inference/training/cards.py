"""What training and validation write on the card of a lesion classifier or a fibrosis model."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any, Protocol

from inference.domain.card import Card, Validation
from inference.models.card import ModelError, read_card, write_card
from inference.models.library import SHIPPED, Model
from inference.training.manifest import Case, Split
from inference.training.report import EvaluationReport

FEWEST_VALIDATION_PATIENTS = 10
"""With fewer, an interval that is drawn by patient means nothing."""


class Member(Protocol):
    """A lesion or a study of a cohort."""

    @property
    def case(self) -> Case: ...

    @property
    def simulated(self) -> bool: ...

    @property
    def fingerprint(self) -> str:
        """A digest that the same images have under any name."""


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def require_empty(out: Path) -> None:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise ModelError(f"{out} is not an empty folder. Train into a new one, so that no model is lost.")


def new_card(
    members: Sequence[Member], noun: str, sources: Sequence[str], details: Mapping[str, Any], **fields: Any
) -> Card:
    """It holds digests of the training patients and their images, by which validation can refuse them."""
    simulated, patients = [one.simulated for one in members], {digest(one.case.patient) for one in members}
    studies = {one.fingerprint for one in members}
    return Card(
        version=f"{date.today():%Y.%m.%d}",
        trained_on="simulation" if all(simulated) else "patients and simulation" if any(simulated) else "patients",
        training_data=(f"{len(members)} {noun} {len(patients)} livers", *sources),
        details={**details, "training_patients": [*sorted(patients)], "training_studies": [*sorted(studies)]},
        **fields,
    )


def model_to_validate(folder: Path, name: str) -> Model:
    if folder.resolve().is_relative_to(SHIPPED.resolve()):
        raise ModelError(
            f"An upgrade would replace this card. Copy {folder} into your models folder, and evaluate it there."
        )
    model = Model(folder, read_card(folder))
    if model.card.name != name:
        raise ModelError(f"{folder} holds the model {model.card.name}, not {name}.")
    model.verify()
    return model


def training_patients(card: Card) -> set[str]:
    """Their digests."""
    return set(card.model_dump()["details"].get("training_patients", ()))


def validates(case: Case, trained: set[str]) -> bool:
    """Without a stated split, every patient does whom the model has not seen."""
    stated, seen = case.split if case.row.text("split") else None, digest(case.patient) in trained
    if seen and stated is Split.VALIDATION:
        raise case.row.error("the model was trained on a patient of this name, who therefore cannot validate it.")
    return not seen and stated is not Split.TRAIN


def refuse_training_images(card: Card, members: Sequence[Member]) -> None:
    """A second export of the same study often has a new pseudonym."""
    trained = set(card.model_dump()["details"].get("training_studies", ()))
    for one in members:
        if one.fingerprint in trained:
            raise one.case.row.error("the model was trained on these images, which therefore cannot validate it.")


def open_report(
    card: Card, cohort: str, members: Sequence[Member], left_out: Sequence[tuple[Case, str]]
) -> EvaluationReport:
    report = EvaluationReport(f"{card.name} {card.version} on {cohort}")
    if any(one.simulated for one in members):
        report.notice("These images are simulated. The figures say nothing about patients.")
    report.text("Intervals are 95%, from resampling patients.")
    if len({one.case.patient for one in members}) < FEWEST_VALIDATION_PATIENTS:
        report.notice(f"With fewer than {FEWEST_VALIDATION_PATIENTS} patients, the intervals are too narrow.")
    if left_out:
        rows = sorted((case.row.line, case.name, reason) for case, reason in left_out)
        report.table(["Line", "Case", "Reason"], rows, "Left out")
    return report


def validation_of(members: Sequence[Member], cohort: str, figures: Mapping[str, float]) -> Validation:
    return Validation(
        on="simulation" if any(one.simulated for one in members) else "patients",
        cohort=cohort,
        patients=len({one.case.patient for one in members}),
        figures={name: round(value, 3) for name, value in figures.items() if not math.isnan(value)},
    )


def conclude(
    model: Model,
    validation: Validation,
    at_chance: str,
    roles: Mapping[bool, str],
    report: EvaluationReport,
    page: Path,
) -> str:
    """Writes the report and the card, and returns what has become of the card.

    `at_chance` names what was not shown to beat chance. `roles` says what the node does with a model that is, and
    with one that is not, validated on patients.
    """
    card, change = _with_validation(model.card, validation, at_chance)
    outcome = f"{change} {roles[card.validated_on_patients]}"
    report.heading("The model's card")
    report.notice(outcome)
    report.write(page)
    write_card(model.folder, card)
    return outcome


def _with_validation(card: Card, validation: Validation, at_chance: str) -> tuple[Card, str]:
    """A validation on patients lets the model speak alone, so one that shows nothing must not be recorded as such."""
    limits = card.limits
    if validation.on == "patients":
        if validation.patients < FEWEST_VALIDATION_PATIENTS:
            return card, f"The card is unchanged: validation needs at least {FEWEST_VALIDATION_PATIENTS} patients."
        failure = f"On {validation.cohort}, it was not shown to beat chance"
        limits = tuple(limit for limit in limits if not limit.startswith(failure))
        if at_chance:
            kept = tuple(earlier for earlier in card.validation if earlier.on != "patients")
            limit = f"{failure} for {at_chance}."
            return card.model_copy(update={"validation": kept, "limits": (*limits, limit)}), limit
    others = [other for other in card.validation if (other.on, other.cohort) != (validation.on, validation.cohort)]
    card = card.model_copy(update={"validation": (*others, validation), "limits": limits})
    return card, f"The card now shows this validation on {validation.on}."
