"""What training and validation write on the card of a model."""

import hashlib
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any, Protocol

from inference.domain.card import Card, Validation
from inference.models.card import ModelError, read_card, write_card
from inference.models.library import SHIPPED, Model
from inference.training.manifest import Case, Split
from inference.training.report import EvaluationReport

PATIENTS, STUDIES = "training_patients", "training_studies"
"""The entries of a card's details that list the digests of its training patients and of their images."""
PROPOSED = "proposed"
"""The manifest's column that says whether a row's labels began as the node's own results."""
FEWEST_VALIDATION_PATIENTS = 10
"""With fewer, an interval that is drawn by patient means nothing."""


class Member(Protocol):
    """A lesion, scan or study of a cohort."""

    @property
    def case(self) -> Case: ...

    @property
    def simulated(self) -> bool: ...

    @property
    def fingerprint(self) -> str:
        """A digest that the same images have under any name."""


@dataclass(frozen=True)
class Trace:
    """A `Member` without its images, for a trainer that cannot keep them all in memory."""

    case: Case
    simulated: bool
    fingerprint: str


def digest(text: str) -> str:
    """A short hash, which stands for a name or an image on a card."""
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def require_empty(out: Path) -> None:
    """Raises unless `out` is absent or an empty folder."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise ModelError(f"{out} is not an empty folder. Train into a new one, so that no model is lost.")


def counted(count: int, noun: str) -> str:
    """As in "1 scan" or "2 scans"."""
    return f"{count} {noun}{'s' * (count != 1)}"


def patient_count(members: Sequence[Member]) -> int:
    """How many patients the members belong to."""
    return len({one.case.patient for one in members})


def new_card(
    members: Sequence[Member],
    training_data: Sequence[str],
    details: Mapping[str, Any],
    parent: Card | None = None,
    **fields: Any,
) -> Card:
    """The card of a model that was trained on `members`, starting from the model with the card `parent`.

    It holds digests of the training patients and their images, by which validation refuses them. `fields` are the
    card's other fields, and may replace `version` and `trained_on`.
    """
    simulated, patients = [one.simulated for one in members], {digest(one.case.patient) for one in members}
    studies = {one.fingerprint for one in members}
    if parent:
        patients |= training_patients(parent)
        studies |= training_images(parent)
        training_data = (*training_data, *parent.training_data)
        fields["terms"] = " ".join(dict.fromkeys(filter(None, (fields.get("terms"), parent.terms))))
    defaults: dict[str, Any] = {
        "version": f"{date.today():%Y.%m.%d}",
        "trained_on": "simulation" if all(simulated) else "patients and simulation" if any(simulated) else "patients",
    }
    return Card(
        training_data=tuple(dict.fromkeys(training_data)),
        details={**details, PATIENTS: [*sorted(patients)], STUDIES: [*sorted(studies)]},
        **defaults | fields,
    )


def model_to_validate(folder: Path, name: str) -> Model:
    """The verified model in `folder`, which must be called `name` and must not be a shipped one."""
    if folder.resolve().is_relative_to(SHIPPED.resolve()):
        raise ModelError(
            f"An upgrade would replace this card. Copy {folder} into your models folder, and evaluate it there."
        )
    model = Model(folder, read_card(folder))
    if model.card.name != name:
        raise ModelError(f"{folder} holds the model {model.card.name}, not {name}.")
    model.verify()
    return model


def training_images(card: Card) -> set[str]:
    """The fingerprints of the images that a model was trained on."""
    return _listed(card, STUDIES)


def training_patients(card: Card, splits: Iterable[set[str]] = ()) -> set[str]:
    """The digests of the patients that a model was trained on.

    Segmentation cards of release 0.1.0 hold one digest of all the names together. Their patients are known only
    if they are one of `splits`, the sets of names that the model may have been trained on.
    """
    whole = card.details.get("training_patients_digest")
    named = next((names for names in splits if digest(repr(sorted(names)))[:10] == whole), set())
    return _listed(card, PATIENTS) | set(map(digest, named))


def refuse_training_patient(case: Case, trained: set[str]) -> None:
    """Raises if the case's patient is among the digests `trained`."""
    if digest(case.patient) in trained:
        raise case.row.error("the model was trained on a patient of this name, who therefore cannot validate it.")


def validates(case: Case, trained: set[str]) -> bool:
    """Whether a case belongs to validation. Without a stated split, every patient whom the model never saw does."""
    stated = case.split if case.row.text("split") else None
    if stated is Split.VALIDATION:
        refuse_training_patient(case, trained)
    return digest(case.patient) not in trained and stated is not Split.TRAIN


def refuse_training_images(card: Card, members: Sequence[Member]) -> None:
    """Raises if the model was trained on a member's images, as a second export often has a new pseudonym."""
    trained = training_images(card)
    for one in members:
        if one.fingerprint in trained:
            raise one.case.row.error("the model was trained on these images, which therefore cannot validate it.")


def caveats(members: Sequence[Member]) -> list[str]:
    """What limits any figure that is measured on `members`."""
    sentences = []
    if any(one.simulated for one in members):
        sentences.append("These images are simulated. The figures say nothing about patients.")
    if patient_count(members) < FEWEST_VALIDATION_PATIENTS:
        sentences.append(f"With fewer than {FEWEST_VALIDATION_PATIENTS} patients, the intervals are too narrow.")
    return sentences + review_caveats([one.case for one in members])


def review_caveats(cases: Sequence[Case]) -> list[str]:
    """A sentence if some of the labels are the node's own results, which a reviewer let stand."""
    count = sum(bool(case.row.flag(PROPOSED)) for case in cases)
    sentence = (
        f"In {count} of {len(cases)} rows the reference comes from a review of the node's own results, "
        "which favours the models that gave them."
    )
    return [sentence] if count else []


def cohort_label(name: str, cases: Sequence[Case]) -> str:
    """How a card names a cohort, so that figures from reviews never pass for an independent validation."""
    return f"{name}, from reviews of the node's own results" if review_caveats(cases) else name


def open_report(
    card: Card, cohort: str, members: Sequence[Member], left_out: Sequence[tuple[Case, str]]
) -> EvaluationReport:
    """A new report that begins with the caveats of this cohort and the cases that were left out."""
    report = EvaluationReport(f"{card.name} {card.version} on {cohort}")
    report.text("Intervals are 95%, from resampling patients.")
    for caveat in caveats(members):
        report.notice(caveat)
    if left_out:
        rows = sorted((case.row.line, case.name, reason) for case, reason in left_out)
        report.table(["Line", "Case", "Reason"], rows, "Left out")
    return report


def validation_of(members: Sequence[Member], cohort: str, figures: Mapping[str, float]) -> Validation:
    """The card's entry for figures that were measured on `members`."""
    return Validation(
        on="simulation" if any(one.simulated for one in members) else "patients",
        cohort=cohort_label(cohort, [one.case for one in members]),
        patients=patient_count(members),
        figures={name: round(value, 3) for name, value in figures.items() if not math.isnan(value)},
    )


def with_validation(card: Card, validation: Validation) -> Card:
    """The card with this validation in place of any earlier one of the same kind on the same cohort."""
    others = [other for other in card.validation if (other.on, other.cohort) != (validation.on, validation.cohort)]
    return card.model_copy(update={"validation": (*others, validation)})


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
    card, change = _judged(model.card, validation, at_chance)
    outcome = f"{change} {roles[card.validated_on_patients]}"
    report.heading("The model's card")
    report.notice(outcome)
    report.write(page)
    write_card(model.folder, card)
    return outcome


def _judged(card: Card, validation: Validation, at_chance: str) -> tuple[Card, str]:
    """The card after this validation, and a sentence that says what became of it.

    A validation on patients lets the model decide, so one that shows nothing must not be recorded as such.
    """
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
    card = with_validation(card, validation).model_copy(update={"limits": limits})
    return card, f"The card now shows this validation on {validation.on}."


def _listed(card: Card, entry: str) -> set[str]:
    return set(card.model_dump()["details"].get(entry, ()))
