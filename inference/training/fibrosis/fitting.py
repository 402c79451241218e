"""Fits one question's classifier: the best of six by five-fold validation, with every step redone in each fold."""

from collections.abc import Sequence

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from inference.liver.fibrosis.features import SHAPE, Features, source_of
from inference.liver.fibrosis.model import StageClassifier
from inference.liver.fibrosis.region import PHASES
from inference.training.fibrosis.selection import select
from inference.training.manifest import FOLDS
from inference.training.metrics import auc

SMOTE_NEIGHBOURS = 3
RIVALS = {phase.value: {SHAPE, phase.value} for phase in PHASES} | {"all phases": {SHAPE, *PHASES}}
"""The paper's other radiomics models, by the sources of their features. None of them sees change over time."""


def candidates(seed: int) -> dict[str, BaseEstimator]:
    """The six kinds of classifier, unfitted. The simplest come first, and win a tie."""
    return {
        "logistic regression": LogisticRegression(),
        "linear discriminant": LinearDiscriminantAnalysis(),
        "naive Bayes": GaussianNB(),
        "support vector machine": CalibratedClassifierCV(SVC(), cv=3, ensemble=False),
        "nearest neighbours": KNeighborsClassifier(algorithm="brute"),
        "decision tree": DecisionTreeClassifier(max_depth=3, random_state=seed),
    }


def fit(
    studies: Sequence[Features], truth: np.ndarray, patients: Sequence[str], seed: int, sources: set[str] | None = None
) -> StageClassifier:
    """The best classifier for one question, from the features of `sources` or from all."""
    names = [name for name in studies[0] if sources is None or source_of(name) in sources]
    table = np.array([[study[name] for name in names] for study in studies])
    aucs: dict[str, list[float]] = {kind: [] for kind in candidates(seed)}
    for learn, check in StratifiedGroupKFold(FOLDS, shuffle=True, random_state=seed).split(table, truth, patients):
        chosen, pipelines = _fit_steps(table[learn], truth[learn], candidates(seed), seed)
        for kind, pipeline in pipelines.items():
            aucs[kind].append(auc(truth[check], pipeline.predict_proba(table[np.ix_(check, [*chosen])])[:, 1]))
    means = {kind: float(np.nanmean(values)) for kind, values in aucs.items()}
    best = max(means, key=lambda kind: means[kind])
    chosen, pipelines = _fit_steps(table, truth, {best: candidates(seed)[best]}, seed)
    return StageClassifier(best, {names[column]: weight for column, weight in chosen.items()}, pipelines[best], means)


def _fit_steps(
    table: np.ndarray, truth: np.ndarray, estimators: dict[str, BaseEstimator], seed: int
) -> tuple[dict[int, float], dict[str, Pipeline]]:
    """Selects and scales the features, balances the classes, and fits each estimator.

    SMOTE comes after the selection, whose tests take the patients to be independent.
    """
    from imblearn.over_sampling import SMOTE  # from the extra, whose absence `read_cohort` explains

    chosen = select(table, truth, seed)
    scaler = StandardScaler()
    standard = scaler.fit_transform(table[:, [*chosen]])
    neighbours = min(SMOTE_NEIGHBOURS, int(np.bincount(truth).min()) - 1)
    balanced = SMOTE(k_neighbors=neighbours, random_state=seed).fit_resample(standard, truth)
    return chosen, {
        kind: Pipeline([("z_scores", scaler), ("classifier", estimator.fit(*balanced))])
        for kind, estimator in estimators.items()
    }
