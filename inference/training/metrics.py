"""How well a classifier does, and how sure we can be of that. A figure that is undefined is NaN."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from sklearn.metrics import roc_curve

RESAMPLES = 1000


@dataclass(frozen=True)
class Estimate:
    """A figure with its 95% confidence interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return format(self)

    def __format__(self, spec: str) -> str:
        if math.isnan(self.value):
            return "–"
        value, low, high = (format(number, spec or ".2f") for number in (self.value, self.low, self.high))
        return value if math.isnan(self.low) else f"{value} ({low} to {high})"


@dataclass(frozen=True)
class Rates:
    """The counts of true and false calls of one class against all the others, and the rates that follow from them."""

    true_positives: int
    false_positives: int
    false_negatives: int
    true_negatives: int

    @classmethod
    def of(cls, truth: ArrayLike, called: ArrayLike) -> "Rates":
        truth, called = np.asarray(truth, bool), np.asarray(called, bool)
        cells = truth & called, ~truth & called, truth & ~called, ~truth & ~called
        return cls(*(int(cell.sum()) for cell in cells))

    @property
    def sensitivity(self) -> float:
        return _share(self.true_positives, self.false_negatives)

    @property
    def specificity(self) -> float:
        return _share(self.true_negatives, self.false_positives)

    @property
    def precision(self) -> float:
        """The positive predictive value."""
        return _share(self.true_positives, self.false_positives)

    @property
    def accuracy(self) -> float:
        return _share(self.true_positives + self.true_negatives, self.false_positives + self.false_negatives)

    @property
    def f1(self) -> float:
        return _share(2 * self.true_positives, self.false_positives + self.false_negatives)


@dataclass(frozen=True)
class CutOff:
    """A threshold with its rates. Scores from `threshold` up are called positive."""

    threshold: float
    rates: Rates


def confusion(truth: ArrayLike, called: ArrayLike, classes: int) -> np.ndarray:
    """Counts by true class (rows) and called class (columns). Classes are numbered from 0."""
    cells = np.asarray(truth, int) * classes + np.asarray(called, int)
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes)


def auc(truth: ArrayLike, scores: ArrayLike) -> float:
    """The area under the ROC curve. It is taken from ranks, which is quick enough to bootstrap."""
    truth = np.asarray(truth, bool)
    positives, negatives = int(truth.sum()), int((~truth).sum())
    if not positives or not negatives:
        return math.nan
    return float(stats.rankdata(scores)[truth].sum() - positives * (positives + 1) / 2) / (positives * negatives)


def balanced_accuracy(truth: np.ndarray, right: np.ndarray) -> float:
    """The mean of the sensitivities of the classes that occur."""
    counts = np.bincount(truth)
    return float((np.bincount(truth, right)[counts > 0] / counts[counts > 0]).mean())


def brier(truth: ArrayLike, probabilities: ArrayLike) -> float:
    """The Brier score: the mean squared error of the probabilities."""
    return float(np.mean((np.asarray(probabilities) - np.asarray(truth, bool)) ** 2))


def best_cut_off(truth: ArrayLike, scores: ArrayLike) -> CutOff:
    """The threshold with the highest Youden index. Its rates flatter, unless other cases chose it."""
    if math.isnan(auc(truth, scores)):
        return CutOff(math.nan, Rates(0, 0, 0, 0))
    false_rates, true_rates, thresholds = (values[1:] for values in roc_curve(np.asarray(truth, bool), scores))
    threshold = float(thresholds[np.argmax(true_rates - false_rates)])
    return CutOff(threshold, Rates.of(truth, np.asarray(scores) >= threshold))


def bootstrap(
    statistic: Callable[..., float], patients: Sequence[str] | np.ndarray, *columns: ArrayLike, seed: int = 0
) -> Estimate:
    """`statistic(*columns)` with a percentile interval. Whole patients are drawn, as one patient's rows are alike."""
    arrays = [np.asarray(column) for column in columns]
    if not len(patients):
        return Estimate(math.nan, math.nan, math.nan)
    names, owner = np.unique(patients, return_inverse=True)
    value = float(statistic(*arrays))
    if len(names) < 2:
        return Estimate(value, math.nan, math.nan)
    random, values = np.random.default_rng(seed), []
    for _ in range(RESAMPLES):
        times_drawn = np.bincount(random.integers(len(names), size=len(names)), minlength=len(names))
        rows = np.repeat(np.arange(len(owner)), times_drawn[owner])
        values.append(statistic(*(array[rows] for array in arrays)))
    defined = [drawn for drawn in values if not math.isnan(drawn)]
    low, high = np.percentile(defined, [2.5, 97.5]) if defined else (math.nan, math.nan)
    return Estimate(value, float(low), float(high))


def beats_chance(patients: Sequence[str], truth: np.ndarray, scores: np.ndarray, threshold: float) -> bool:
    """Whether both the AUC and the balanced accuracy at `threshold` have their intervals above 0.5.

    A good AUC alone can go with saying yes to everyone.
    """
    answers = bootstrap(balanced_accuracy, patients, truth, (scores >= threshold) == truth)
    return answers.low > 0.5 and bootstrap(auc, patients, truth, scores).low > 0.5


def delong_p(truth: ArrayLike, first: ArrayLike, second: ArrayLike, second_truth: ArrayLike | None = None) -> float:
    """DeLong's two-sided test that two sets of scores for the same cases have the same AUC.

    With `second_truth` the second scores answer another question about those cases.
    """
    one, other = _influence(truth, first), _influence(truth if second_truth is None else second_truth, second)
    if one is None or other is None:
        return math.nan
    difference, error = one[0] - other[0], float(np.linalg.norm(one[1] - other[1]))
    if error < 1e-12:
        return 1.0 if math.isclose(difference, 0, abs_tol=1e-12) else math.nan
    return float(2 * stats.norm.sf(abs(difference) / error))


def mcnemar_p(first_right: ArrayLike, second_right: ArrayLike) -> float:
    """McNemar's exact test that two classifiers are right equally often on the same cases."""
    rates = Rates.of(first_right, second_right)
    discordant = rates.false_positives + rates.false_negatives
    return float(stats.binomtest(rates.false_positives, discordant).pvalue) if discordant else 1.0


def _influence(truth: ArrayLike, scores: ArrayLike) -> tuple[float, np.ndarray] | None:
    """The AUC, and each case's term in it, scaled so that their squares add up to DeLong's variance."""
    truth, scores = np.asarray(truth, bool), np.asarray(scores)
    if min(truth.sum(), (~truth).sum()) < 2:
        return None
    ranks, terms = stats.rankdata(scores), np.empty(len(truth))
    for group, sign in ((truth, 1), (~truth, -1)):
        count = int(group.sum())
        beaten = (ranks[group] - stats.rankdata(scores[group])) / (len(truth) - count)
        terms[group] = sign * (beaten - beaten.mean()) / math.sqrt(count * (count - 1))
    return auc(truth, scores), terms


def _share(hits: int, misses: int) -> float:
    return hits / (hits + misses) if hits + misses else math.nan
