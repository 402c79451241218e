"""Trains any `System` from a manifest to a model with its card, and validates that model."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile

from inference.models.library import Model
from inference.training import cards
from inference.training.cards import digest
from inference.training.manifest import Split, read_manifest
from inference.training.progress import Tracker
from inference.training.reader import CohortReader
from inference.training.settings import Settings
from inference.training.system import Cohort, CohortError, EvaluationResult, System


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
    """Reads the manifest's training patients, and trains a model into the new folder `out`."""
    cards.require_empty(out)
    listed = read_manifest(manifest, system.columns, settings.seed)
    system.check_labels(listed)
    cases = [case for case in listed if case.split is Split.TRAIN]
    system.require_enough(manifest, cases, Split.TRAIN)
    out.resolve().parent.mkdir(parents=True, exist_ok=True)
    TemporaryFile(dir=out.resolve().parent).close()  # a read-only folder must show before hours of reading
    return train_on(system, system.read(cases, system.scope, reader, track), out, settings, track, sources, terms)


def train_on(
    system: System,
    cohort: Cohort,
    out: Path,
    settings: Settings,
    track: Tracker,
    sources: Sequence[str] = (),
    terms: str = "",
) -> Model:
    """Trains on a cohort that has been read.

    The model is built in a hidden folder beside `out`, so that a running node never sees half of one.
    """
    system.require_enough(cohort.manifest, [entry.case for entry in cohort.entries], Split.TRAIN)
    card = system.new_card(cohort, settings, sources, terms)
    out = out.resolve()
    work = out.with_name(f".{out.name}.{digest(repr([settings, *map(system.inputs_of, cohort.entries)]))}")
    work.mkdir(parents=True, exist_ok=True)
    built = system.fit(cohort, card, settings, work / "model", work, track)
    built.folder.replace(out)
    shutil.rmtree(work)
    return Model(out, built.card)


def evaluate(
    system: System, manifest: Path, folder: Path, page: Path, reader: CohortReader, track: Tracker, **options: bool
) -> tuple[EvaluationResult, str]:
    """Validates the model in `folder`, and writes the report and the card.

    Returns the figures, and a sentence on what has become of the card.
    """
    model = cards.model_to_validate(folder, system.name)
    trained, listed = cards.training_patients(model.card), read_manifest(manifest, system.columns)
    system.check_labels(listed)
    unseen = [case for case in listed if cards.validates(case, trained)]
    seen = [case for case in listed if system.reports_on_training and digest(case.patient) in trained]
    system.require_enough(manifest, unseen, Split.VALIDATION)
    if not unseen and not (seen and system.leaves_one_out):
        raise CohortError(f"{manifest} has no validation patients.")
    cohort = system.read([*seen, *unseen], model.card.scope, reader, track)
    return evaluate_on(system, cohort, model, page, track, **options)


def evaluate_on(
    system: System, cohort: Cohort, model: Model, page: Path, track: Tracker, **options: bool
) -> tuple[EvaluationResult, str]:
    """As `evaluate`, on a cohort that has been read."""
    trained = cards.training_patients(model.card)
    seen = replace(cohort, entries=[entry for entry in cohort.entries if digest(entry.case.patient) in trained])
    unseen = replace(cohort, entries=[entry for entry in cohort.entries if digest(entry.case.patient) not in trained])
    system.require_enough(cohort.manifest, [entry.case for entry in unseen.entries], Split.VALIDATION)
    cards.refuse_training_images(model.card, unseen.entries)
    if not unseen.entries:
        _check_leaving_one_out(system, seen, model, trained)
    judged = unseen if unseen.entries else seen

    report = cards.open_report(model.card, cohort.manifest.name, judged.entries, cohort.left_out)
    result = system.evaluate(model, seen, unseen, report, track, **options)
    name = system.cohort_name(judged) + ("" if unseen.entries else ", leaving one patient out")
    validation = cards.validation_of(judged.entries, name, {key: one.value for key, one in result.figures.items()})
    return result, cards.conclude(model, validation, result.at_chance, system.roles, report, page)


def _check_leaving_one_out(system: System, seen: Cohort, model: Model, trained: set[str]) -> None:
    """Raises unless the model learnt from exactly this cohort, on which leaving one out trains anew."""
    if not (system.leaves_one_out and {digest(entry.case.patient) for entry in seen.entries} == trained):
        raise CohortError("No lesion of a validation patient is left to evaluate.")
    if not any(entry.simulated for entry in seen.entries) and model.card.trained_on != "patients":
        raise CohortError("The model learnt from simulated lesions in these patients' livers. Evaluate it on others.")
