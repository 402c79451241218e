"""The fibrosis model as a system that `runs.py` can train and validate."""

import math
from collections import Counter
from collections.abc import Sequence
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
from inference.training.fibrosis.cohort import FibrosisEntry, StagedStudies, label, read_cohort, shortage
from inference.training.fibrosis.evaluation import evaluate_question, evaluate_stages
from inference.training.fibrosis.fitting import RIVALS, fit
from inference.training.manifest import Case, Split
from inference.training.metrics import Estimate, beats_chance, best_cut_off
from inference.training.progress import Tracker
from inference.training.reader import CohortReader
from inference.training.report import EvaluationReport
from inference.training.settings import FibrosisSettings
from inference.training.system import Cohort, CohortError, EvaluationResult, System

RIVAL_FILES = {name: f"{name.replace(' ', '-')}.skops" for name in RIVALS}
ROLES = {True: f"The node uses it as the folder {MODEL_NAME} of its models.", False: "The node will not use it."}
LIMITS = ("Radiomics depends on the scanner and the protocol. Validate it again when either changes.",)


class FibrosisSystem(System[FibrosisEntry]):
    """The fibrosis model, which learns from a manifest with one row for each staged study."""

    name = MODEL_NAME
    scope = Scope(
        modality="MR", classes=tuple(q.words for q in StageQuestion), phases=PHASES, agents=(Agent.GADOXETATE,)
    )
    columns = ("stage",)
    roles = ROLES

    def check_labels(self, cases: Sequence[Case]) -> None:
        for case in cases:
            label(case)

    def require_enough(self, manifest: Path, cases: Sequence[Case], split: Split) -> None:
        if lack := shortage(map(label, cases)):
            raise CohortError(f"{manifest}: {'Training' if split is Split.TRAIN else 'Validation'} needs {lack}.")

    def read(self, cases: Sequence[Case], scope: Scope, reader: CohortReader, track: Tracker) -> Cohort[FibrosisEntry]:
        return read_cohort([label(case) for case in cases], reader, track)

    def new_card(
        self, cohort: Cohort[FibrosisEntry], settings: FibrosisSettings, sources: Sequence[str], terms: str
    ) -> Card:
        studies = StagedStudies(cohort.entries)
        details = Details(
            scale=settings.scale,
            prefix=settings.prefix,
            population=settings.population,
            cut_offs={question.name: _cut_offs(studies, question) for question in StageQuestion},
        )
        return cards.new_card(
            cohort.entries,
            (f"{len(cohort.entries)} studies of {cards.patient_count(cohort.entries)} livers", *sources),
            details.model_dump(),
            name=self.name,
            description="Stages fibrosis by dynamic radiomics on five phases of gadoxetate MR",
            terms=terms,
            scope=self.scope,
            limits=LIMITS,
        )

    def fit(
        self,
        cohort: Cohort[FibrosisEntry],
        card: Card,
        settings: FibrosisSettings,
        folder: Path,
        work: Path,
        track: Tracker,
    ) -> Model:
        studies = StagedStudies(cohort.entries)
        files = {CLASSIFIERS_FILE: None, **{RIVAL_FILES[name]: sources for name, sources in RIVALS.items()}}
        for file, sources in track.each([*files.items()], "Fitting the model and its rivals"):
            fitted = {
                q: fit(studies.features, studies.truth(q), studies.patients, settings.seed, sources)
                for q in StageQuestion
            }
            save_classifiers(fitted, folder / file)
        (folder / RANGES_FILE).write_text(Ranges.of(studies.features).model_dump_json(), encoding="utf-8")
        return seal(folder, card, [folder / file for file in (*files, RANGES_FILE)])

    def evaluate(
        self,
        model: Model,
        seen: Cohort[FibrosisEntry],
        unseen: Cohort[FibrosisEntry],
        report: EvaluationReport,
        track: Tracker,
        **options: bool,
    ) -> EvaluationResult:
        studies, loaded = StagedStudies(unseen.entries), StagingModel.load(model)
        _describe(report, studies, loaded.details)
        rivals = {rival: load_classifiers(model, file) for rival, file in RIVAL_FILES.items()}
        figures, at_chance = {}, []
        for question in StageQuestion:
            others = {name: classifiers[question] for name, classifiers in rivals.items()}
            figures[auc_name(question)] = evaluate_question(report, studies, question, loaded, others)
            scores = loaded.classifiers[question].scores(studies.features)
            if not beats_chance(studies.patients, studies.truth(question), scores, YES_FROM):
                at_chance.append(question.words)
        shares = evaluate_stages(report, studies, loaded)
        figures |= {name: Estimate(share, math.nan, math.nan) for name, share in shares.items()}
        return EvaluationResult(figures, " or ".join(at_chance))


FIBROSIS = FibrosisSystem()


def auc_name(question: StageQuestion) -> str:
    """The name of a question's AUC among the figures."""
    return f"auc_{question.name.lower()}"


def _describe(report: EvaluationReport, cohort: StagedStudies, details: Details) -> None:
    report.text(f"Scale: {details.scale}. Population: {details.population}")
    report.text("The AUCs include the studies that the node would decline.")
    counts = sorted(Counter(entry.stage for entry in cohort.entries).items())
    report.table(["Stage", "Studies"], counts, f"{len(set(cohort.patients))} validation patients")


def _cut_offs(cohort: StagedStudies, question: StageQuestion) -> dict[str, float]:
    found = {
        name: best_cut_off(cohort.truth(question)[np.isfinite(scores)], scores[np.isfinite(scores)]).threshold
        for name, scores in cohort.plain_scores.items()
    }
    return {name: threshold for name, threshold in found.items() if math.isfinite(threshold)}
