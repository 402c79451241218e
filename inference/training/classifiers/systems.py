"""The three lesion classifiers as systems that `runs.py` can train and validate."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from inference.domain.card import Card, Scope
from inference.lesions.classifiers.ct.crops import crops_of
from inference.lesions.classifiers.lirads.classifier import NETWORK_OF
from inference.lesions.classifiers.lirads.cubes import neighbourhood_of
from inference.lesions.classifiers.lirads.networks import CATEGORIES
from inference.lesions.classifiers.loading import CT_LESION_TYPE, LIRADS_FEATURES, MR_LESION_TYPE
from inference.lesions.classifiers.mr.features import features_of
from inference.lesions.classifiers.target import Target
from inference.models.library import Model
from inference.training import cards
from inference.training.classifiers import ct_training, lirads_training, mr_training
from inference.training.classifiers.cohort import LesionEntry, read_cohort, type_label, type_or_other
from inference.training.classifiers.ct_evaluation import evaluate_ct
from inference.training.classifiers.lirads_evaluation import evaluate_lirads
from inference.training.classifiers.mr_evaluation import evaluate_mr
from inference.training.classifiers.sections import describe_cohort
from inference.training.manifest import FOLDS, Case, Split
from inference.training.progress import Tracker
from inference.training.reader import CohortReader
from inference.training.report import EvaluationReport
from inference.training.system import Cohort, CohortError, EvaluationResult, System
from inference.training.tables import Row

SIMULATED_LIMIT = "It learnt from simulated lesions, whose looks follow textbooks and not patients."
ROLES = {True: "It decides alone, and gives its probabilities.", False: "It is a second reader only."}


@dataclass(eq=False)
class LesionSystem(System[LesionEntry]):
    """A lesion classifier, which learns from a manifest with one row for each lesion."""

    name: str
    description: str
    scope: Scope
    columns: Sequence[str]
    label_of: Callable[[Row, tuple[str, ...]], Any]
    """Reads a row's label, given the model's classes."""
    class_of: Callable[[LesionEntry], str]
    sample_of: Callable[[Target], Any]
    """Makes the model's input, as the pipeline does."""
    fit_model: Callable[..., Model]
    evaluate_model: Callable[..., EvaluationResult]
    leaves_one_out: bool = False
    roles = ROLES
    reports_on_training = True

    def require_enough(self, manifest: Path, cases: Sequence[Case], split: Split) -> None:
        if split is Split.TRAIN and (patients := len({case.patient for case in cases})) < FOLDS:
            raise CohortError(f"Training needs usable lesions of at least {FOLDS} patients, and has {patients}.")

    def read(self, cases: Sequence[Case], scope: Scope, reader: CohortReader, track: Tracker) -> Cohort[LesionEntry]:
        return read_cohort(cases, scope, self.label_of, self.sample_of, reader, track)

    def new_card(self, cohort: Cohort[LesionEntry], settings: Any, sources: Sequence[str], terms: str) -> Card:
        entries = cohort.entries
        classes = tuple(name for name in self.scope.classes if name in map(self.class_of, entries))
        if len(classes) < 2:
            raise CohortError(f"All training lesions are {classes[0]}. Training needs at least two classes.")
        if self is LIRADS:  # the table gives any category from the features, whichever ones the cohort had
            classes = self.scope.classes
        sizes_mm = [round(entry.long_axis_mm) for entry in entries]
        bounds = {"classes": classes, "smallest_mm": float(min(sizes_mm)), "largest_mm": float(max(sizes_mm))}
        return cards.new_card(
            entries,
            (f"{len(entries)} lesions in {cards.patient_count(entries)} livers", *sources),
            {"settings": asdict(settings)},
            name=self.name,
            description=self.description,
            terms=terms,
            scope=self.scope.model_copy(update=bounds),
            limits=(SIMULATED_LIMIT,) if any(entry.simulated for entry in entries) else (),
        )

    def fit(
        self, cohort: Cohort[LesionEntry], card: Card, settings: Any, folder: Path, work: Path, track: Tracker
    ) -> Model:
        return self.fit_model(cohort.entries, card, settings, folder, work, track)

    def evaluate(
        self,
        model: Model,
        seen: Cohort[LesionEntry],
        unseen: Cohort[LesionEntry],
        report: EvaluationReport,
        track: Tracker,
        **options: bool,
    ) -> EvaluationResult:
        report.heading("Cohort")
        classes = [self.class_of(entry) for entry in (*seen.entries, *unseen.entries)]
        kinds = {name: [kind == name for kind in classes] for name in model.card.scope.classes}
        describe_cohort(report, {"Training": seen.entries, "Validation": unseen.entries}, kinds)
        return self.evaluate_model(model, seen.entries, unseen.entries, report, track, **options)

    def inputs_of(self, entry: LesionEntry) -> list[object]:
        return [*super().inputs_of(entry), entry.long_axis_mm]  # a mask that was redrawn changes the size

    def cohort_name(self, judged: Cohort[LesionEntry]) -> str:
        return f"{judged.manifest.name}, {len(judged.entries)} lesions"


CT = LesionSystem(
    CT_LESION_TYPE,
    "A multiphase convolutional dense network (after Cao et al.) that types liver lesions on CT.",
    ct_training.SCOPE,
    ["type"],
    type_or_other,
    lambda entry: entry.label,
    crops_of,
    ct_training.fit_ct,
    evaluate_ct,
)
MR = LesionSystem(
    MR_LESION_TYPE,
    "Extremely randomised trees that type liver lesions from dynamic and T2-weighted MR and risk factors.",
    mr_training.SCOPE,
    ["type"],
    type_label,
    lambda entry: entry.label,
    features_of,
    mr_training.fit_mr,
    evaluate_mr,
    leaves_one_out=True,
)
LIRADS = LesionSystem(
    LIRADS_FEATURES,
    "3D networks that read a lesion's diameter, APHE, washout and capsule on gadoxetate MR.",
    lirads_training.SCOPE,
    list(NETWORK_OF.values()),
    lirads_training.reading_label,
    lambda entry: CATEGORIES[lirads_training.true_category(entry)],
    neighbourhood_of,
    lirads_training.fit_lirads,
    evaluate_lirads,
)
SYSTEMS = {system.name: system for system in (CT, MR, LIRADS)}
