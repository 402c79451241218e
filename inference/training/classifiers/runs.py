"""From a manifest to a model with its card, and from there to a report and a validated card."""

import hashlib
import math
import shutil
from collections.abc import Sequence
from dataclasses import asdict
from datetime import date
from pathlib import Path
from typing import Any

from inference.models.card import Card, ModelError, Validation, read_card, write_card
from inference.models.library import SHIPPED, Model
from inference.training.classifiers.cohort import Cohort, CohortError, Entry, Progress, patients_of, read_cohort
from inference.training.classifiers.sections import Result, describe_cohort
from inference.training.classifiers.systems import LIRADS, System
from inference.training.examination import Reader
from inference.training.manifest import FOLDS, Split, read_manifest
from inference.training.report import Report

FEWEST_VALIDATION_PATIENTS = 10
"""With fewer, an interval that is drawn by patient means nothing."""
SIMULATED_LIMIT = "It learnt from simulated lesions, whose looks follow textbooks and not patients."


def train(
    system: System,
    manifest: Path,
    out: Path,
    settings: Any,
    reader: Reader,
    progress: Progress,
    sources: Sequence[str] = (),
    terms: str = "",
) -> Model:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise ModelError(f"{out} is not an empty folder. Train into a new one, so that no model is lost.")
    cases = [case for case in read_manifest(manifest, system.columns, settings.seed) if case.split is Split.TRAIN]
    _require_patients([case.patient for case in cases])
    cohort = read_cohort(cases, system.scope, system.label_of, system.sample_of, reader, progress)
    return train_on(system, cohort, out, settings, progress, sources, terms)


def train_on(
    system: System,
    cohort: Cohort,
    out: Path,
    settings: Any,
    progress: Progress,
    sources: Sequence[str] = (),
    terms: str = "",
) -> Model:
    """The model is built in a hidden folder beside `out`, so that a running node never sees half of one."""
    _require_patients(patients_of(cohort.entries))
    card = _new_card(system, cohort.entries, settings, sources, terms)
    run = _digest(
        repr([settings, *((sorted(entry.case.row.cells.items()), entry.long_axis_mm) for entry in cohort.entries)])
    )
    out = out.resolve()
    work = out.with_name(f".{out.name}.{run}")
    work.mkdir(parents=True, exist_ok=True)
    built = system.fit(cohort.entries, card, settings, work / "model", work, progress)
    built.folder.replace(out)
    shutil.rmtree(work)
    return Model(out, built.card)


def evaluate(
    system: System, manifest: Path, folder: Path, page: Path, reader: Reader, progress: Progress, **options: Any
) -> tuple[Result, str]:
    """Writes the report and the card. Returns the figures, and what has become of the card."""
    if folder.resolve().is_relative_to(SHIPPED.resolve()):
        raise ModelError(
            f"An upgrade would replace this card. Copy {folder} into your models folder, and evaluate it there."
        )
    model = Model(folder, read_card(folder))
    if model.card.name != system.name:
        raise ModelError(f"{folder} holds the model {model.card.name}, not {system.name}.")
    model.verify()
    trained, cases = _training_patients(model.card), []
    for case in read_manifest(manifest, system.columns):
        stated = case.split if case.row.text("split") else None
        if _digest(case.patient) in trained and stated is Split.VALIDATION:
            raise case.row.error("the model was trained on a patient of this name, who therefore cannot validate it.")
        if _digest(case.patient) in trained or stated is not Split.TRAIN:
            cases.append(case)
    if not cases or not (system.leaves_one_out or any(_digest(case.patient) not in trained for case in cases)):
        raise CohortError(f"{manifest} has no validation patients.")
    cohort = read_cohort(cases, model.card.scope, system.label_of, system.sample_of, reader, progress)
    return evaluate_on(system, cohort, model, page, progress, **options)


def evaluate_on(
    system: System, cohort: Cohort, model: Model, page: Path, progress: Progress, **options: Any
) -> tuple[Result, str]:
    trained = _training_patients(model.card)
    seen = [entry for entry in cohort.entries if _digest(entry.case.patient) in trained]
    unseen = [entry for entry in cohort.entries if _digest(entry.case.patient) not in trained]
    if not unseen and not (system.leaves_one_out and set(map(_digest, patients_of(seen))) == trained):
        raise CohortError("No lesion of a validation patient is left to evaluate.")
    judged = unseen or seen
    simulated = any(entry.simulated for entry in judged)
    if not unseen and not simulated and model.card.trained_on != "patients":
        # Leaving one out trains anew on the cohort, and so says nothing of a model that learnt from other lesions.
        raise CohortError("The model learnt from simulated lesions in these patients' livers. Evaluate it on others.")

    report = Report(f"{system.name} {model.card.version} on {cohort.manifest.name}")
    if simulated:
        report.notice("These lesions are simulated. The figures say nothing about patients.")
    report.text("Intervals are 95%, from resampling patients.")
    report.heading("Cohort")
    classes = [system.class_of(entry) for entry in (*seen, *unseen)]
    kinds = {name: [kind == name for kind in classes] for name in model.card.scope.classes}
    describe_cohort(report, {"Training": seen, "Validation": unseen}, kinds)
    if cohort.left_out:
        rows = sorted((case.row.line, case.name, reason) for case, reason in cohort.left_out)
        report.table(["Line", "Case", "Reason"], rows, "Left out")
    result = system.evaluate(model, seen, unseen, report, progress, **options)

    name = f"{cohort.manifest.name}, {len(judged)} lesions" + ("" if unseen else ", leaving one patient out")
    figures = {key: round(figure.value, 3) for key, figure in result.figures.items() if not math.isnan(figure.value)}
    patients = len(set(patients_of(judged)))
    validation = Validation(
        on="simulation" if simulated else "patients", cohort=name, patients=patients, figures=figures
    )
    card, outcome = _with_validation(model.card, validation, result.beats_chance)
    report.heading("The model's card")
    report.notice(outcome)
    report.write(page)
    write_card(model.folder, card)
    return result, outcome


def _with_validation(card: Card, validation: Validation, beats_chance: bool) -> tuple[Card, str]:
    """A validation on patients lets the model speak alone, so one that shows nothing must not be recorded as such."""
    if validation.on == "patients" and validation.patients < FEWEST_VALIDATION_PATIENTS:
        return card, f"The card is unchanged: validation needs at least {FEWEST_VALIDATION_PATIENTS} patients."
    limit = f"On {validation.cohort}, it was not shown to beat chance in all classes."
    if validation.on == "patients" and not beats_chance:
        kept = tuple(earlier for earlier in card.validation if earlier.on != "patients")
        limits = tuple(dict.fromkeys((*card.limits, limit)))
        return card.model_copy(update={"validation": kept, "limits": limits}), f"{limit} It is a second reader only."
    others = [
        earlier for earlier in card.validation if (earlier.on, earlier.cohort) != (validation.on, validation.cohort)
    ]
    limits = tuple(earlier for earlier in card.limits if earlier != limit or validation.on != "patients")
    card = card.model_copy(update={"validation": (*others, validation), "limits": limits})
    role = "It speaks alone, with its probabilities" if card.validated_on_patients else "It is a second reader only"
    return card, f"The card now shows this validation on {validation.on}. {role}."


def _new_card(system: System, entries: Sequence[Entry], settings: Any, sources: Sequence[str], terms: str) -> Card:
    classes = tuple(name for name in system.scope.classes if name in map(system.class_of, entries))
    if len(classes) < 2:
        raise CohortError(f"All training lesions are {classes[0]}. Training needs at least two classes.")
    if system is LIRADS:  # the table gives any category from the features, whichever ones the cohort had
        classes = system.scope.classes
    sizes_mm, simulated = [round(entry.long_axis_mm) for entry in entries], [entry.simulated for entry in entries]
    bounds = {"classes": classes, "smallest_mm": float(min(sizes_mm)), "largest_mm": float(max(sizes_mm))}
    patients = set(patients_of(entries))
    return Card(
        name=system.name,
        version=f"{date.today():%Y.%m.%d}",
        description=system.description,
        trained_on="simulation" if all(simulated) else "patients and simulation" if any(simulated) else "patients",
        training_data=(f"{len(entries)} lesions in {len(patients)} livers", *sources),
        terms=terms,
        scope=system.scope.model_copy(update=bounds),
        limits=(SIMULATED_LIMIT,) if any(simulated) else (),
        details={"settings": asdict(settings), "training_patients": [*sorted(map(_digest, patients))]},
    )


def _require_patients(patients: Sequence[str]) -> None:
    if len(set(patients)) < FOLDS:
        raise CohortError(f"Training needs usable lesions of at least {FOLDS} patients, and has {len(set(patients))}.")


def _training_patients(card: Card) -> set[str]:
    return set(card.model_dump()["details"].get("training_patients", ()))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
