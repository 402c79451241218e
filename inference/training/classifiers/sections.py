"""The parts that the classifiers' evaluation reports share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import stats

from inference.training.classifiers.cohort import LesionEntry
from inference.training.metrics import Estimate, Rates, auc, balanced_accuracy, bootstrap, confusion
from inference.training.report import EvaluationReport, draw_roc, p_value, panels
from inference.training.system import EvaluationResult

RATES = ("sensitivity", "specificity", "precision", "accuracy")


@dataclass(frozen=True, eq=False)
class Answers:
    """A classifier's probabilities for lesions of patients it never saw."""

    classes: Sequence[str]
    truth: np.ndarray
    probabilities: np.ndarray
    patients: Sequence[str]

    @property
    def called(self) -> np.ndarray:
        return np.asarray(self.probabilities.argmax(1))

    @property
    def right(self) -> np.ndarray:
        return np.asarray(self.called == self.truth)

    @property
    def curves(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """Each class against the others."""
        return {name: (self.truth == at, self.probabilities[:, at]) for at, name in enumerate(self.classes)}


def describe_answers(report: EvaluationReport, answers: Answers) -> EvaluationResult:
    """The confusion matrix, each class's figures and the ROC curves."""
    accuracy = bootstrap(np.mean, answers.patients, answers.right)
    balanced = bootstrap(balanced_accuracy, answers.patients, answers.truth, answers.right)
    chance = 1 / len(np.unique(answers.truth))
    report.text(f"Accuracy {accuracy}; mean of the classes' sensitivities {balanced}, where chance is {chance:.2f}.")
    confusion_table(report, answers.classes, answers.truth, answers.called)
    aucs = {name: bootstrap(auc, answers.patients, *curve) for name, curve in answers.curves.items()}
    rows = [
        [name, *rate_estimates(answers.patients, answers.truth == at, answers.called == at), aucs[name]]
        for at, name in enumerate(answers.classes)
    ]
    report.table(["Class", *map(str.capitalize, RATES), "AUC"], rows, "Each class against the others")
    figure, (axes,) = panels()
    draw_roc(axes, answers.curves)
    report.figure(figure, "ROC curve of each class against the others")
    figures = {"accuracy": accuracy, "balanced_accuracy": balanced} | {f"auc_{name}": aucs[name] for name in aucs}
    if lacking := [name for at, name in enumerate(answers.classes) if at not in answers.truth]:
        return EvaluationResult(figures, f"{' or '.join(lacking)}, which no validation patient has")
    return EvaluationResult(figures, "" if balanced.low > chance else "the type of lesion")


def describe_abstentions(report: EvaluationReport, answers: Answers, distances: np.ndarray) -> None:
    """Says how many lesions are out of distribution."""
    report.text(
        f"The pipeline would abstain on {np.count_nonzero(distances > 1)} of these {len(answers.truth)} lesions as "
        "unlike the training data. They are counted above all the same."
    )


def rate_estimates(patients: Sequence[str], truth: np.ndarray, called: np.ndarray) -> list[Estimate]:
    """Sensitivity, specificity, precision and accuracy with their intervals, in the order of `RATES`."""
    return [bootstrap(partial(_rate, name), patients, truth, called) for name in RATES]


def confusion_table(
    report: EvaluationReport,
    classes: Sequence[str],
    truth: np.ndarray,
    called: np.ndarray,
    caption: str = "Confusion matrix",
) -> None:
    """Adds a confusion matrix to the report."""
    rows = [[name, *counts] for name, counts in zip(classes, confusion(truth, called, len(classes)), strict=True)]
    report.table(["True (rows) and called (columns)", *classes], rows, caption)


def describe_cohort(
    report: EvaluationReport, groups: Mapping[str, Sequence[LesionEntry]], kinds: Mapping[str, Sequence[bool]]
) -> None:
    """The groups side by side. `kinds` says which lesions, of all groups in turn, are of each kind."""
    entries = list(groups.values())
    people = [list({entry.case.patient: entry.patient for entry in group}.values()) for group in entries]
    ages = [[person.age_years for person in group if person.age_years is not None] for group in people]
    sizes = [[entry.long_axis_mm for entry in group] for group in entries]
    sexes = np.array([[sum(person.sex == sex for person in group) for sex in "MF"] for group in people])
    comparable = sexes.sum(0).all() and sexes.sum(1).all()
    sex_p = stats.chi2_contingency(sexes).pvalue if comparable else np.nan
    rows: list[list[object]] = [
        ["Patients", *map(len, people), None],
        ["Men / women", *(f"{men} / {women}" if men + women else None for men, women in sexes), p_value(sex_p)],
        ["Age in years", *map(_quartiles, ages), _rank_sum_p(ages)],
        ["Lesions", *map(len, entries), None],
        ["Long axis in mm", *map(_quartiles, sizes), _rank_sum_p(sizes)],
    ]
    for kind, flags in kinds.items():
        rows.append([kind, *(int(part.sum()) for part in np.split(np.array(flags), [len(entries[0])])), None])
    report.table(["", *groups, "P"], rows, "Medians with quartiles; rank-sum and chi-squared tests")


def _rate(name: str, truth: np.ndarray, called: np.ndarray) -> float:
    return getattr(Rates.of(truth, called), name)


def _quartiles(values: Sequence[float]) -> str | None:
    return "{1:.0f} ({0:.0f} to {2:.0f})".format(*np.percentile(values, [25, 50, 75])) if values else None


def _rank_sum_p(groups: Sequence[Sequence[float]]) -> str | None:
    return p_value(stats.ranksums(*groups).pvalue) if all(groups) else None
