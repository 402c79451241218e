"""From a manifest to a model with its card, and from there to a report and a validated card."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from inference.domain.card import Card
from inference.models.library import Model
from inference.training import cards
from inference.training.cards import digest
from inference.training.classifiers.cohort import CohortError, LesionCohort, LesionEntry, patients_of, read_cohort
from inference.training.classifiers.sections import EvaluationResult, describe_cohort
from inference.training.classifiers.settings import Settings
from inference.training.classifiers.systems import LIRADS, System
from inference.training.manifest import FOLDS, Split, read_manifest
from inference.training.progress import Tracker
from inference.training.reader import CohortReader

SIMULATED_LIMIT = "It learnt from simulated lesions, whose looks follow textbooks and not patients."
ROLES = {True: "It speaks alone, with its probabilities.", False: "It is a second reader only."}


def train(
    system: System,
    manifest: Path,
    out: Path,
    settings: Settings,
    reader: CohortReader,
    track: Tracker,
    sources: Sequence[str] = (),
    terms: str = "",
) -> Model:
    cards.require_empty(out)
    cases = [case for case in read_manifest(manifest, system.columns, settings.seed) if case.split is Split.TRAIN]
    _require_patients([case.patient for case in cases])
    cohort = read_cohort(cases, system.scope, system.label_of, system.sample_of, reader, track)
    return train_on(system, cohort, out, settings, track, sources, terms)


def train_on(
    system: System,
    cohort: LesionCohort,
    out: Path,
    settings: Settings,
    track: Tracker,
    sources: Sequence[str] = (),
    terms: str = "",
) -> Model:
    """The model is built in a hidden folder beside `out`, so that a running node never sees half of one."""
    _require_patients(patients_of(cohort.entries))
    card = _new_card(system, cohort.entries, settings, sources, terms)
    inputs = [(sorted(one.case.row.cells.items()), one.long_axis_mm, one.fingerprint) for one in cohort.entries]
    out = out.resolve()
    work = out.with_name(f".{out.name}.{digest(repr([settings, inputs]))}")
    work.mkdir(parents=True, exist_ok=True)
    built = system.fit(cohort.entries, card, settings, work / "model", work, track)
    built.folder.replace(out)
    shutil.rmtree(work)
    return Model(out, built.card)


def evaluate(
    system: System, manifest: Path, folder: Path, page: Path, reader: CohortReader, track: Tracker, **options: bool
) -> tuple[EvaluationResult, str]:
    """Writes the report and the card. Returns the figures, and what has become of the card."""
    model = cards.model_to_validate(folder, system.name)
    trained, listed = cards.training_patients(model.card), read_manifest(manifest, system.columns)
    unseen = [case for case in listed if cards.validates(case, trained)]
    seen = [case for case in listed if digest(case.patient) in trained]
    if not unseen and not (seen and system.leaves_one_out):
        raise CohortError(f"{manifest} has no validation patients.")
    cohort = read_cohort([*seen, *unseen], model.card.scope, system.label_of, system.sample_of, reader, track)
    return evaluate_on(system, cohort, model, page, track, **options)


def evaluate_on(
    system: System, cohort: LesionCohort, model: Model, page: Path, track: Tracker, **options: bool
) -> tuple[EvaluationResult, str]:
    trained = cards.training_patients(model.card)
    seen = [entry for entry in cohort.entries if digest(entry.case.patient) in trained]
    unseen = [entry for entry in cohort.entries if digest(entry.case.patient) not in trained]
    cards.refuse_training_images(model.card, unseen)
    if not unseen and not (system.leaves_one_out and set(map(digest, patients_of(seen))) == trained):
        raise CohortError("No lesion of a validation patient is left to evaluate.")
    judged = unseen or seen
    if not unseen and not any(entry.simulated for entry in seen) and model.card.trained_on != "patients":
        # Leaving one out trains anew on the cohort, and so says nothing of a model that learnt from other lesions.
        raise CohortError("The model learnt from simulated lesions in these patients' livers. Evaluate it on others.")

    report = cards.open_report(model.card, cohort.manifest.name, judged, cohort.left_out)
    report.heading("Cohort")
    classes = [system.class_of(entry) for entry in (*seen, *unseen)]
    kinds = {name: [kind == name for kind in classes] for name in model.card.scope.classes}
    describe_cohort(report, {"Training": seen, "Validation": unseen}, kinds)
    result = system.evaluate(model, seen, unseen, report, track, **options)

    name = f"{cohort.manifest.name}, {len(judged)} lesions" + ("" if unseen else ", leaving one patient out")
    validation = cards.validation_of(judged, name, {key: figure.value for key, figure in result.figures.items()})
    return result, cards.conclude(model, validation, result.at_chance, ROLES, report, page)


def _new_card(
    system: System, entries: Sequence[LesionEntry], settings: Settings, sources: Sequence[str], terms: str
) -> Card:
    classes = tuple(name for name in system.scope.classes if name in map(system.class_of, entries))
    if len(classes) < 2:
        raise CohortError(f"All training lesions are {classes[0]}. Training needs at least two classes.")
    if system is LIRADS:  # the table gives any category from the features, whichever ones the cohort had
        classes = system.scope.classes
    sizes_mm = [round(entry.long_axis_mm) for entry in entries]
    bounds = {"classes": classes, "smallest_mm": float(min(sizes_mm)), "largest_mm": float(max(sizes_mm))}
    return cards.new_card(
        entries,
        (f"{len(entries)} lesions in {cards.patient_count(entries)} livers", *sources),
        {"settings": asdict(settings)},
        name=system.name,
        description=system.description,
        terms=terms,
        scope=system.scope.model_copy(update=bounds),
        limits=(SIMULATED_LIMIT,) if any(entry.simulated for entry in entries) else (),
    )


def _require_patients(patients: Sequence[str]) -> None:
    if len(set(patients)) < FOLDS:
        raise CohortError(f"Training needs usable lesions of at least {FOLDS} patients, and has {len(set(patients))}.")
