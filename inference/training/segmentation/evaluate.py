"""Validates a segmentation model on patients that it never saw, and writes its card and a report."""

import math
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from inference.domain.card import Card, Validation
from inference.domain.protocol import Phase
from inference.domain.structures import Structure
from inference.domain.study import Modality
from inference.models.card import write_card
from inference.models.library import Library
from inference.training import cards
from inference.training.manifest import FOLDS, Case, Split, fold
from inference.training.metrics import Estimate, bootstrap
from inference.training.progress import Tracker
from inference.training.reader import CohortReader
from inference.training.segmentation.cohort import LabelledVolume, modality_of, read_case
from inference.training.segmentation.page import write_page
from inference.training.segmentation.recipes import Task
from inference.training.segmentation.train import usable_cases
from inference.training.segmentation.trials import SCORED, Trial, run_trial, why_unscorable, with_simulated_lesions
from inference.training.tables import TableError

SIZE_BANDS_MM = {
    "under_10_mm": (0, 10),
    "10_to_20_mm": (10, 20),
    "20_to_50_mm": (20, 50),
    "from_50_mm": (50, math.inf),
    "from_10_mm": (10, math.inf),
}


@dataclass(frozen=True)
class Evaluation:
    """What `liver-node evaluate` is asked to do for one segmentation model."""

    name: str
    cohort: Path
    folder: Path
    """The model's folder. One that does not exist gets a copy of the shipped model, once that has been evaluated."""
    page: Path
    all_unseen: bool = False
    fold: int | None = None


def evaluate(job: Evaluation, reader: CohortReader, track: Tracker) -> tuple[Validation, dict[str, Estimate]]:
    """Scores a model on the validation patients, and writes the report and the card.

    A lesion model is tried on simulated lesions where the cohort's masks mark only livers, and its card says so.
    """
    model = cards.model_to_validate(job.folder, job.name) if job.folder.exists() else Library().require(job.name)
    recipe, card = SCORED[job.name], model.card
    library, cases = replace(reader.library, on_trial=model), _unseen(job, card)

    phases: list[set[Phase]] = []

    def scans(what: str) -> Iterator[LabelledVolume]:
        for case in track.each(cases, what):
            scan = read_case(case, recipe.task.column, recipe.modality, reader)
            if scan.volume.modality is not recipe.modality:
                raise case.row.error(f"it is {scan.volume.modality}, and {job.name} is for {recipe.modality}.")
            cards.refuse_training_images(card, [scan])
            own = scan.phase or (Phase.PORTAL if recipe.modality is Modality.CT else Phase.UNDETERMINED)
            phases.append({own, *(call.phase for call in scan.protocol.used if call is not scan.reference)})
            yield scan

    kinds = [(scan.simulated, _is_bare_liver(scan)) for scan in scans("Reading the cohort")]
    insert = recipe.task is Task.LESIONS and all(is_bare for _, is_bare in kinds)
    real = not insert and not any(simulated for simulated, _ in kinds)
    rng = np.random.default_rng(0)
    trials = []
    for scan in scans("Evaluating"):
        if lack := why_unscorable(recipe.task, scan, card):
            track.say(f"{scan.case.name} is left out, as {lack}.")
        else:
            trials.append(run_trial(recipe.task, with_simulated_lesions(scan, rng) if insert else scan, library))
    if not trials:
        raise TableError(f"No validation case of {job.cohort} has what {job.name} is scored on.")
    estimates, counts = _estimates(trials)
    validation = Validation(
        on="patients" if real else "simulation",
        cohort=cards.cohort_label(job.cohort.resolve().stem, cases),
        patients=len({trial.patient for trial in trials}),
        figures={name: round(e.value, 4) for name, e in estimates.items() if not math.isnan(e.value)} | counts,
        phases=tuple(phase.value for phase in Phase if all(phase in each for each in phases)),
    )
    write_page(job.page, card, validation, estimates, trials, cards.review_caveats(cases))
    if job.fold is None:
        if not job.folder.exists():
            shutil.copytree(model.folder, job.folder)
        write_card(job.folder, cards.with_validation(card, validation))
    return validation, estimates


def _is_bare_liver(scan: LabelledVolume) -> bool:
    """Whether its mask has a liver to simulate lesions in, and none of its own."""
    return scan.has_liver and not (scan.labels == Structure.LESION).any()


def _unseen(job: Evaluation, card: Card) -> list[Case]:
    recipe, details = SCORED[job.name], card.details
    seed = int(str(details.get("seed", 0)))
    cases = usable_cases(recipe, job.cohort, seed)
    training = {case.patient for case in cases if case.split is Split.TRAIN}
    held_out = {case.patient for case in cases if job.all_unseen or case.split is Split.VALIDATION}
    if job.fold is not None:
        held_out = fold(training, job.fold, seed)
    trained = cards.training_patients(card, [training, *(training - fold(training, n, seed) for n in range(FOLDS))])
    known = {case.patient for case in cases if cards.digest(case.patient) in trained}
    if job.all_unseen and known and known >= training:
        raise TableError(f"The model was trained on {job.cohort}. Leave out --all-unseen.")
    as_trained = bool(known) and known == training - held_out
    stated = job.fold is None and any(case.row.text("split") for case in cases)
    if card.runs and not (stated or job.all_unseen):
        raise TableError(
            "An outside model's card does not say which patients it has seen. Give the manifest a split column, or "
            "--all-unseen if it has seen none. Many public models have trained on LiTS and other public scans."
        )
    if not (as_trained or stated or job.all_unseen):
        raise TableError(
            f"{job.cohort} is not split as the model's training cohort was, so it may have seen these patients. "
            "Give the same --fold as in training, or the manifest a split column, or --all-unseen if it has seen none."
        )
    unseen = [case for case in cases if case.patient in held_out and modality_of(case) in (None, recipe.modality)]
    if not unseen:
        raise TableError(f"{job.cohort} has no {recipe.modality} validation case with a file in {recipe.task.column}.")
    for case in unseen:
        cards.refuse_training_patient(case, trained)
    return unseen


def _estimates(trials: list[Trial]) -> tuple[dict[str, Estimate], dict[str, float]]:
    """Means over studies and sensitivities over lesions, with intervals by patient; and the counts of lesions."""
    estimates: dict[str, Estimate] = {}
    counts: dict[str, float] = {}
    for name in dict.fromkeys(name for trial in trials for name in trial.figures):
        values = [(t.patient, t.figures[name]) for t in trials if not math.isnan(t.figures.get(name, math.nan))]
        if values:
            estimates[name] = _mean(values)
    for band, (least_mm, most_mm) in SIZE_BANDS_MM.items():
        hits = [
            (t.patient, float(d.found)) for t in trials for d in t.detections if least_mm <= d.long_axis_mm < most_mm
        ]
        if hits:
            estimates[f"sensitivity_{band}"] = _mean(hits)
            counts |= {f"lesions_{band}": float(len(hits)), f"found_{band}": sum(hit for _, hit in hits)}
            counts[f"patients_{band}"] = float(len({patient for patient, _ in hits}))
    return estimates, counts


def _mean(values: list[tuple[str, float]]) -> Estimate:
    return bootstrap(np.mean, [patient for patient, _ in values], [value for _, value in values])
