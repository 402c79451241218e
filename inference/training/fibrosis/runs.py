"""From a manifest to a fibrosis model with its card, and from there to a report and a validated card."""

import math
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np

from inference.fibrosis.model import (
    CLASSIFIERS_FILE,
    RANGES_FILE,
    Details,
    Question,
    Ranges,
    StagingModel,
    load_classifiers,
    save_classifiers,
)
from inference.fibrosis.region import PHASES
from inference.fibrosis.staging import MODEL_NAME
from inference.models.card import Card, ModelError, Scope, Validation, read_card, write_card
from inference.models.library import Model, seal
from inference.phases.protocol import Agent
from inference.tables import TableError
from inference.training.examination import Reader
from inference.training.fibrosis.cohort import Cohort, Entry, Labelled, Progress, digest, label, read_cohort, shortage
from inference.training.fibrosis.evaluation import evaluate_question, evaluate_stages
from inference.training.fibrosis.fitting import RIVALS, fit
from inference.training.manifest import Split, read_manifest
from inference.training.metrics import Estimate, best_cut_off
from inference.training.report import Report

RIVAL_FILES = {name: f"{name.replace(' ', '-')}.skops" for name in RIVALS}
LIMITS = ("Radiomics depends on the scanner and the protocol. Validate it again when either changes.",)


@dataclass(frozen=True)
class Provenance:
    scale: str
    prefix: str
    population: str
    sources: Sequence[str] = ()
    terms: str = ""


def train(manifest: Path, out: Path, provenance: Provenance, seed: int, reader: Reader, progress: Progress) -> Model:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise ModelError(f"{out} is not an empty folder. Train into a new one, so that no model is lost.")
    rows = [row for row in map(label, read_manifest(manifest, ["stage"], seed)) if row.case.split is Split.TRAIN]
    _require_patients(rows, manifest, "Training")
    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    # It is built in a hidden folder, so that a running node never sees half a model.
    with tempfile.TemporaryDirectory(prefix=".", dir=out.parent) as work:
        cohort = read_cohort(rows, reader, progress)
        _require_patients(cohort.entries, manifest, "Training")
        built = train_on(cohort, Path(work) / MODEL_NAME, provenance, seed, progress)
        built.folder.replace(out)
    return Model(out, built.card)


def train_on(cohort: Cohort, folder: Path, provenance: Provenance, seed: int, progress: Progress) -> Model:
    folder.mkdir()
    for file, sources in {CLASSIFIERS_FILE: None, **{RIVAL_FILES[name]: RIVALS[name] for name in RIVALS}}.items():
        progress(f"Fitting {file}")
        fitted = {q: fit(cohort.features, cohort.truth(q), cohort.patients, seed, sources) for q in Question}
        save_classifiers(fitted, folder / file)
    (folder / RANGES_FILE).write_text(Ranges.of(cohort.features).model_dump_json(), encoding="utf-8")
    return seal(folder, _new_card(cohort, provenance), list(folder.iterdir()))


def evaluate(
    manifest: Path, folder: Path, page: Path, reader: Reader, progress: Progress
) -> tuple[dict[Question, Estimate], str]:
    """Writes the report and the card. Returns the AUCs, and what has become of the card."""
    model = Model(folder, read_card(folder))
    if model.card.name != MODEL_NAME:
        raise ModelError(f"{folder} holds the model {model.card.name}, not {MODEL_NAME}.")
    details, rows = StagingModel.load(model).details, []
    for row in map(label, read_manifest(manifest, ["stage"])):
        stated = row.case.split if row.case.row.text("split") else None
        seen = digest(row.case.patient) in details.training_patients
        if seen and stated is Split.VALIDATION:
            raise row.case.row.error("the model was trained on a patient of this name, who cannot validate it.")
        if not seen and stated is not Split.TRAIN:
            rows.append(row)
    _require_patients(rows, manifest, "Validation")
    cohort = read_cohort(rows, reader, progress)
    _require_patients(cohort.entries, manifest, "Validation")
    return evaluate_on(cohort, manifest.name, model, page)


def evaluate_on(cohort: Cohort, name: str, model: Model, page: Path) -> tuple[dict[Question, Estimate], str]:
    loaded = StagingModel.load(model)
    for entry in cohort.entries:
        if entry.fingerprint in loaded.details.training_studies:
            raise entry.case.row.error("the model was trained on these images, which therefore cannot validate it.")
    simulated = any(entry.simulated for entry in cohort.entries)
    report = Report(f"{MODEL_NAME} {model.card.version} on {name}")
    if simulated:
        report.notice("These studies are simulated. The figures say nothing about patients.")
    _describe(report, cohort, loaded.details)
    rivals = {rival: load_classifiers(model, file) for rival, file in RIVAL_FILES.items()}
    aucs = {q: evaluate_question(report, cohort, q, loaded, {r: rivals[r][q] for r in rivals}) for q in Question}
    figures = {f"auc_{q.name.lower()}": aucs[q].value for q in Question} | evaluate_stages(report, cohort, loaded)
    validation = Validation(
        on="simulation" if simulated else "patients",
        cohort=name,
        patients=len(set(cohort.patients)),
        figures={key: round(value, 3) for key, value in figures.items()},
    )
    card, outcome = _with_validation(model.card, validation, [q.words for q in Question if not aucs[q].low > 0.5])
    report.heading("The model's card")
    report.notice(outcome)
    report.write(page)
    write_card(model.folder, card)
    return aucs, outcome


def _with_validation(card: Card, validation: Validation, at_chance: list[str]) -> tuple[Card, str]:
    """A validation on patients puts the stage into reports, so one that shows nothing must not be recorded as such."""
    if validation.on == "patients" and at_chance:
        limit = f"On {validation.cohort} it was not shown to beat chance for {' or '.join(at_chance)}."
        kept = tuple(earlier for earlier in card.validation if earlier.on != "patients")
        update = {"validation": kept, "limits": tuple(dict.fromkeys((*card.limits, limit)))}
        return card.model_copy(update=update), f"{limit} The node will not use it."
    others = [other for other in card.validation if (other.on, other.cohort) != (validation.on, validation.cohort)]
    card = card.model_copy(update={"validation": (*others, validation)})
    use = f"uses it as the folder {MODEL_NAME} of its models" if card.validated_on_patients else "will not use it"
    return card, f"The card now shows this validation on {validation.on}. The node {use}."


def _describe(report: Report, cohort: Cohort, details: Details) -> None:
    report.text(f"Scale: {details.scale}. Population: {details.population}")
    report.text(
        "Intervals are 95%, from resampling patients. The AUCs include the studies that the node would decline."
    )
    counts = sorted(Counter(entry.stage for entry in cohort.entries).items())
    report.table(["Stage", "Studies"], counts, f"{len(set(cohort.patients))} validation patients")
    if cohort.left_out:
        report.table(["Line", "Case", "Reason"], [(c.row.line, c.name, why) for c, why in cohort.left_out], "Left out")


def _require_patients(staged: Sequence[Labelled | Entry], manifest: Path, purpose: str) -> None:
    if lack := shortage(staged):
        raise TableError(f"{manifest}: {purpose} needs {lack}.")


def _new_card(cohort: Cohort, provenance: Provenance) -> Card:
    details = Details(
        scale=provenance.scale,
        prefix=provenance.prefix,
        population=provenance.population,
        training_patients=sorted(set(map(digest, cohort.patients))),
        training_studies=sorted(entry.fingerprint for entry in cohort.entries),
        cut_offs={question.name: _cut_offs(cohort, question) for question in Question},
    )
    simulated = [entry.simulated for entry in cohort.entries]
    return Card(
        name=MODEL_NAME,
        version=f"{date.today():%Y.%m.%d}",
        description="Stages fibrosis by dynamic radiomics on five phases of gadoxetate MR",
        trained_on="simulation" if all(simulated) else "patients and simulation" if any(simulated) else "patients",
        training_data=(
            f"{len(cohort.entries)} studies of {len(details.training_patients)} livers",
            *provenance.sources,
        ),
        terms=provenance.terms,
        scope=Scope(modality="MR", classes=tuple(q.words for q in Question), phases=PHASES, agents=(Agent.GADOXETATE,)),
        limits=LIMITS,
        details=details.model_dump(),
    )


def _cut_offs(cohort: Cohort, question: Question) -> dict[str, float]:
    found = {
        name: best_cut_off(cohort.truth(question)[np.isfinite(scores)], scores[np.isfinite(scores)]).threshold
        for name, scores in cohort.plain_scores.items()
    }
    return {name: threshold for name, threshold in found.items() if math.isfinite(threshold)}
