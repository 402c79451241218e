"""Selects features by their ANOVA F-score, and grows extremely randomised trees on them."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_selection import f_classif

from inference.domain.card import Card, Scope
from inference.domain.protocol import Agent, Phase
from inference.lesions.classifiers.distribution import write_distributions
from inference.lesions.classifiers.mr.forest import Forest
from inference.models.library import Model, seal
from inference.training.classifiers.cohort import LesionEntry, patients_of
from inference.training.classifiers.fitting import fit_distribution
from inference.training.progress import Tracker
from inference.training.settings import MrSettings

SCOPE = Scope(
    modality="MR",
    classes=("adenoma", "cyst", "haemangioma", "hcc", "metastasis"),
    phases=(Phase.PRECONTRAST, Phase.ARTERIAL, Phase.PORTAL, Phase.DELAYED, Phase.T2),
    agents=(Agent.EXTRACELLULAR,),
    smallest_mm=5,
)
FEWEST_IN_LEAF = 5
IN_DISTRIBUTION_SHARE = 0.96


@dataclass(frozen=True, eq=False)
class Table:
    """Feature values with a row for each lesion, and each lesion's class as a number."""

    names: np.ndarray
    values: np.ndarray
    truth: np.ndarray
    classes: int

    @classmethod
    def of(cls, entries: Sequence[LesionEntry[Mapping[str, float], str]], classes: Sequence[str]) -> "Table":
        names = list(entries[0].sample)
        values = np.array([[entry.sample[name] for name in names] for entry in entries])
        return cls(np.array(names), values, np.array([classes.index(entry.label) for entry in entries]), len(classes))

    def rows(self, chosen: np.ndarray) -> "Table":
        return Table(self.names, self.values[chosen], self.truth[chosen], self.classes)

    def columns(self, names: Sequence[str] | np.ndarray) -> "Table":
        order = [self.names.tolist().index(name) for name in names]
        return Table(self.names[order], self.values[:, order], self.truth, self.classes)


def fit_mr(
    entries: Sequence[LesionEntry[Mapping[str, float], str]],
    card: Card,
    settings: MrSettings,
    folder: Path,
    work: Path,
    track: Tracker,
) -> Model:
    """Grows the trees, and writes them with the training distribution of their features."""
    track.say(f"Growing {settings.trees} trees")
    table = Table.of(entries, card.scope.classes)
    forest = grow(table, settings)
    distribution = fit_distribution(table.columns(forest.features).values, patients_of(entries), IN_DISTRIBUTION_SHARE)
    return seal(folder, card, [forest.write(folder), write_distributions(folder, {"features": distribution})])


def grow(table: Table, settings: MrSettings) -> Forest:
    """Selects features and grows trees on them, in one step so that no fold can leak through the selection."""
    with warnings.catch_warnings(action="ignore"):  # a feature that never varies has no F-score, and comes last
        scores = np.nan_to_num(f_classif(table.values, table.truth)[0], nan=-1)
    best = table.columns(table.names[np.argsort(-scores, kind="stable")[: settings.features]])
    trees = ExtraTreesClassifier(
        settings.trees,
        min_samples_leaf=FEWEST_IN_LEAF,
        max_features="sqrt",
        class_weight="balanced",
        random_state=settings.seed,
    )
    return as_forest(trees.fit(best.values, best.truth), best.names, table.classes)


def as_forest(fitted: ExtraTreesClassifier, features: np.ndarray, classes: int) -> Forest:
    """Copies scikit-learn's fitted trees into plain arrays."""
    trees = [estimator.tree_ for estimator in fitted.estimators_]
    counts = [tree.node_count for tree in trees]
    roots = np.cumsum([0, *counts[:-1]])
    children = np.concatenate([np.column_stack([tree.children_left, tree.children_right]) for tree in trees])
    leaf = children[:, 0] < 0
    shares = np.zeros((len(leaf), classes), np.float16)
    shares[:, fitted.classes_] = np.concatenate([tree.value[:, 0] for tree in trees]) * leaf[:, None]
    return Forest(
        features=features,
        roots=roots,
        column=np.concatenate([tree.feature for tree in trees]).astype(np.int16),
        threshold=np.concatenate([tree.threshold for tree in trees]).astype(np.float32),
        children=np.where(leaf[:, None], -1, children + np.repeat(roots, counts)[:, None]).astype(np.int32),
        shares=shares,
    )
