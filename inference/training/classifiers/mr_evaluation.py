"""The MR lesion paper's tables and plots, for a trained model and for its method."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from inference.lesions.classifiers.mr.classifier import MrClassifier
from inference.lesions.classifiers.mr.features import RISK, T2
from inference.lesions.classifiers.mr.forest import Forest
from inference.lesions.classifiers.verdicts import MALIGNANT
from inference.models.library import Model
from inference.training.classifiers import sections
from inference.training.classifiers.cohort import LesionEntry, patients_of
from inference.training.classifiers.mr_training import Table, grow
from inference.training.classifiers.sections import Answers
from inference.training.manifest import FOLDS, fold
from inference.training.metrics import Rates, auc, best_cut_off, bootstrap, mcnemar_p
from inference.training.progress import Tracker
from inference.training.report import EvaluationReport, draw_roc, p_value, panels
from inference.training.settings import MrSettings
from inference.training.system import EvaluationResult

FEATURE_SETS: dict[str, Callable[[str], bool]] = {
    "A": lambda source: source == T2,
    "B": lambda source: source in (T2, RISK),
    "C": lambda source: source != RISK,
    "D": lambda source: True,
}
SET_FEATURES = 19
"""The number of features kept from each set: as many as the smallest has, for a fair comparison."""
SEARCHED_TREES = range(100, 801, 50)
SEARCH_STEP = 10

Lesions = Sequence[LesionEntry[Mapping[str, float], str]]


def evaluate_mr(
    model: Model, seen: Lesions, unseen: Lesions, report: EvaluationReport, track: Tracker, search: bool = False
) -> EvaluationResult:
    """Reports the stored model on unseen patients, and the method by leaving one patient out.

    The result is the stored model's, or the leave-one-out result where there are no unseen patients.
    """
    classes, settings = model.card.scope.classes, MrSettings(**model.card.model_dump()["details"]["settings"])
    result = None
    if unseen:
        report.heading("Validation patients")
        probabilities, distances = MrClassifier.load(model).predict([entry.sample for entry in unseen])
        answers = Answers(classes, Table.of(unseen, classes).truth, probabilities, patients_of(unseen))
        result = _describe(report, answers)
        sections.describe_abstentions(report, answers, distances)
    if result and not seen:
        return result

    table, patients = Table.of([*seen, *unseen], classes), patients_of([*seen, *unseen])
    each = [{patient} for patient in sorted(set(patients))]
    report.heading("Leave one patient out")
    report.text("The method on the whole cohort: selection and trees are made anew without each patient.")
    probabilities, selected = cross_validate(table, patients, track.each(each, "Leaving one patient out"), settings)
    left_out = _describe(report, Answers(classes, table.truth, probabilities, patients))
    report.table(
        ["Feature", "Share of folds"], [(name, n / len(each)) for name, n in selected.most_common()], "Selected"
    )

    by_set = {}
    for name, uses in track.each([*FEATURE_SETS.items()], "Feature sets"):
        part = table.columns([feature for feature in table.names if uses(feature.partition(":")[0])])
        probabilities = cross_validate(part, patients, each, replace(settings, features=SET_FEATURES))[0]
        by_set[name] = Answers(classes, table.truth, probabilities, patients)
    _compare_sets(report, by_set)
    if search:
        _search(report, Table.of(seen, classes), patients_of(seen), settings, track)
    return result or left_out


def cross_validate(
    table: Table, patients: Sequence[str], folds: Iterable[set[str]], settings: MrSettings
) -> tuple[np.ndarray, Counter[str]]:
    """Each lesion's probabilities from the fold that left its patient out, and how often each feature was selected."""
    probabilities, selected = np.zeros((len(patients), table.classes)), Counter[str]()
    for group in folds:
        held_out = np.isin(patients, list(group))
        forest = grow(table.rows(~held_out), settings)
        probabilities[held_out] = _probabilities(forest, table.rows(held_out))
        selected.update(forest.features.tolist())
    return probabilities, selected


def _probabilities(forest: Forest, table: Table) -> np.ndarray:
    return forest.probabilities(table.columns(forest.features).values)


def _describe(report: EvaluationReport, answers: Answers) -> EvaluationResult:
    result = sections.describe_answers(report, answers)
    malignant = np.isin(answers.classes, MALIGNANT)
    truth, called = malignant[answers.truth], malignant[answers.called]
    scores = answers.probabilities[:, malignant].sum(1)
    cut_offs = {name: best_cut_off(*curve) for name, curve in (answers.curves | {"malignant": (truth, scores)}).items()}
    report.table(
        ["Class", "Cut-off", "True positive rate", "False positive rate", "False negative rate"],
        [
            [name, cut.threshold, cut.rates.sensitivity, 1 - cut.rates.specificity, 1 - cut.rates.sensitivity]
            for name, cut in cut_offs.items()
        ],
        "The best cut-offs by Youden's index. They were chosen on these same lesions, so their rates flatter",
    )
    area = bootstrap(auc, answers.patients, truth, scores)
    rows = [
        [name, *sections.rate_estimates(answers.patients, truth == side, called == side), area]
        for name, side in (("benign", False), ("malignant", True))
    ]
    report.table(["Group", *map(str.capitalize, sections.RATES), "AUC"], rows, "Benign against malignant")
    figure, (axes,) = panels()
    draw_roc(axes, {"malignant": (truth, scores)})
    report.figure(figure, "ROC curve of the malignant classes' added probabilities")
    return EvaluationResult(result.figures | {"auc_malignant": area}, result.at_chance)


def _compare_sets(report: EvaluationReport, sets: dict[str, Answers]) -> None:
    def cell(answers: Answers, at: int) -> str:
        rates = Rates.of(answers.truth == at, answers.called == at)
        return f"{rates.sensitivity:.2f} / {rates.specificity:.2f} / {rates.precision:.2f}".replace("nan", "–")

    report.heading("Feature sets")
    report.text(f"A: T2. B: T2 and risk factors. C: T2 and the dynamic series. D: all. Each keeps {SET_FEATURES}.")
    rows: list[list[object]] = [
        [name, *(cell(answers, at) for answers in sets.values())] for at, name in enumerate(sets["A"].classes)
    ]
    rows.append(["Accuracy", *(bootstrap(np.mean, answers.patients, answers.right) for answers in sets.values())])
    tests = [p_value(mcnemar_p(sets["A"].right, sets[name].right)) for name in "BCD"]
    rows.append(["McNemar's P against A", None, *tests])
    report.table(["", *sets], rows, "Sensitivity / specificity / precision, leaving one patient out")


def _search(
    report: EvaluationReport, table: Table, patients: Sequence[str], settings: MrSettings, track: Tracker
) -> None:
    counts = [*range(SEARCH_STEP, len(table.names), SEARCH_STEP), len(table.names)]
    right = np.zeros((len(counts), len(SEARCHED_TREES)))
    for row, features in zip(right, track.each(counts, "Searching"), strict=True):
        for number in range(FOLDS):
            held_out = np.isin(patients, list(fold(patients, number, settings.seed)))
            forest = grow(table.rows(~held_out), replace(settings, features=features, trees=SEARCHED_TREES[-1]))
            tested = table.rows(held_out)
            for at, trees in enumerate(SEARCHED_TREES):
                called = _probabilities(replace(forest, roots=forest.roots[:trees]), tested).argmax(1)
                row[at] += np.count_nonzero(called == tested.truth)
    report.heading("Numbers of features and trees")
    rows = [[features, *row / len(patients)] for features, row in zip(counts, right, strict=True)]
    report.table(
        ["Features (rows) and trees", *SEARCHED_TREES], rows, "Accuracy in five folds of the training patients"
    )
