"""From a manifest to a fibrosis model with its card, and from there to a report and a validated card."""

import math
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from inference.domain.card import Card, Scope
from inference.domain.protocol import Agent
from inference.liver.fibrosis.model import (
    CLASSIFIERS_FILE,
    RANGES_FILE,
    YES_FROM,
    Details,
    Ranges,
    StageQuestion,
    StagingModel,
    load_classifiers,
    save_classifiers,
)
from inference.liver.fibrosis.region import PHASES
from inference.liver.fibrosis.staging import MODEL_NAME
from inference.models.library import Model, seal
from inference.training import cards
from inference.training.fibrosis.cohort import FibrosisCohort, FibrosisEntry, StagedCase, label, read_cohort, shortage
from inference.training.fibrosis.evaluation import evaluate_question, evaluate_stages
from inference.training.fibrosis.fitting import RIVALS, fit
from inference.training.manifest import Split, read_manifest
from inference.training.metrics import Estimate, beats_chance, best_cut_off
from inference.training.progress import Tracker
from inference.training.reader import CohortReader
from inference.training.report import EvaluationReport
from inference.training.tables import TableError

RIVAL_FILES = {name: f"{name.replace(' ', '-')}.skops" for name in RIVALS}
ROLES = {True: f"The node uses it as the folder {MODEL_NAME} of its models.", False: "The node will not use it."}
LIMITS = ("Radiomics depends on the scanner and the protocol. Validate it again when either changes.",)


@dataclass(frozen=True)
class Provenance:
    scale: str
    prefix: str
    population: str
    sources: Sequence[str] = ()
    terms: str = ""


def train(manifest: Path, out: Path, provenance: Provenance, seed: int, reader: CohortReader, track: Tracker) -> Model:
    cards.require_empty(out)
    rows = [row for row in map(label, read_manifest(manifest, ["stage"], seed)) if row.case.split is Split.TRAIN]
    _require_patients(rows, manifest, "Training")
    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    # It is built in a hidden folder, so that a running node never sees half a model.
    with tempfile.TemporaryDirectory(prefix=".", dir=out.parent) as work:
        cohort = read_cohort(rows, reader, track)
        _require_patients(cohort.entries, manifest, "Training")
        built = train_on(cohort, Path(work) / MODEL_NAME, provenance, seed, track)
        built.folder.replace(out)
    return Model(out, built.card)


def train_on(cohort: FibrosisCohort, folder: Path, provenance: Provenance, seed: int, track: Tracker) -> Model:
    folder.mkdir()
    files = [(CLASSIFIERS_FILE, None), *((RIVAL_FILES[name], sources) for name, sources in RIVALS.items())]
    for file, sources in track.each(files, "Fitting the model and its rivals"):
        fitted = {q: fit(cohort.features, cohort.truth(q), cohort.patients, seed, sources) for q in StageQuestion}
        save_classifiers(fitted, folder / file)
    (folder / RANGES_FILE).write_text(Ranges.of(cohort.features).model_dump_json(), encoding="utf-8")
    return seal(folder, _new_card(cohort, provenance), list(folder.iterdir()))


def evaluate(
    manifest: Path, folder: Path, page: Path, reader: CohortReader, track: Tracker
) -> tuple[dict[StageQuestion, Estimate], str]:
    """Writes the report and the card. Returns the AUCs, and what has become of the card."""
    model = cards.model_to_validate(folder, MODEL_NAME)
    trained = cards.training_patients(model.card)
    rows = [row for row in map(label, read_manifest(manifest, ["stage"])) if cards.validates(row.case, trained)]
    _require_patients(rows, manifest, "Validation")
    cohort = read_cohort(rows, reader, track)
    _require_patients(cohort.entries, manifest, "Validation")
    return evaluate_on(cohort, manifest.name, model, page)


def evaluate_on(
    cohort: FibrosisCohort, name: str, model: Model, page: Path
) -> tuple[dict[StageQuestion, Estimate], str]:
    loaded = StagingModel.load(model)
    cards.refuse_training_images(model.card, cohort.entries)
    report = cards.open_report(model.card, name, cohort.entries, cohort.left_out)
    _describe(report, cohort, loaded.details)
    rivals = {rival: load_classifiers(model, file) for rival, file in RIVAL_FILES.items()}
    aucs = {q: evaluate_question(report, cohort, q, loaded, {r: rivals[r][q] for r in rivals}) for q in StageQuestion}
    figures = {f"auc_{q.name.lower()}": aucs[q].value for q in StageQuestion} | evaluate_stages(report, cohort, loaded)
    scores = {q: loaded.classifiers[q].scores(cohort.features) for q in StageQuestion}
    at_chance = [
        q.words for q in StageQuestion if not beats_chance(cohort.patients, cohort.truth(q), scores[q], YES_FROM)
    ]
    validation = cards.validation_of(cohort.entries, name, figures)
    return aucs, cards.conclude(model, validation, " or ".join(at_chance), ROLES, report, page)


def _describe(report: EvaluationReport, cohort: FibrosisCohort, details: Details) -> None:
    report.text(f"Scale: {details.scale}. Population: {details.population}")
    report.text("The AUCs include the studies that the node would decline.")
    counts = sorted(Counter(entry.stage for entry in cohort.entries).items())
    report.table(["Stage", "Studies"], counts, f"{len(set(cohort.patients))} validation patients")


def _require_patients(staged: Sequence[StagedCase | FibrosisEntry], manifest: Path, purpose: str) -> None:
    if lack := shortage(staged):
        raise TableError(f"{manifest}: {purpose} needs {lack}.")


def _new_card(cohort: FibrosisCohort, provenance: Provenance) -> Card:
    details = Details(
        scale=provenance.scale,
        prefix=provenance.prefix,
        population=provenance.population,
        cut_offs={question.name: _cut_offs(cohort, question) for question in StageQuestion},
    )
    return cards.new_card(
        cohort.entries,
        (f"{len(cohort.entries)} studies of {cards.patient_count(cohort.entries)} livers", *provenance.sources),
        details.model_dump(),
        name=MODEL_NAME,
        description="Stages fibrosis by dynamic radiomics on five phases of gadoxetate MR",
        terms=provenance.terms,
        scope=Scope(
            modality="MR", classes=tuple(q.words for q in StageQuestion), phases=PHASES, agents=(Agent.GADOXETATE,)
        ),
        limits=LIMITS,
    )


def _cut_offs(cohort: FibrosisCohort, question: StageQuestion) -> dict[str, float]:
    found = {
        name: best_cut_off(cohort.truth(question)[np.isfinite(scores)], scores[np.isfinite(scores)]).threshold
        for name, scores in cohort.plain_scores.items()
    }
    return {name: threshold for name, threshold in found.items() if math.isfinite(threshold)}
