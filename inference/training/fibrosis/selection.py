"""Chooses five features: a Spearman filter, and then LASSO."""

import numpy as np
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from sklearn.svm import l1_min_c

KEPT = 5
LEAST_CORRELATION = 0.2
SIGNIFICANCE = 0.05
PERMUTATIONS = 999
LOOSENINGS = np.geomspace(1.2, 1000, 20)
"""The LASSO path, as multiples of the strength at which the first feature enters."""


def select(table: np.ndarray, truth: np.ndarray, seed: int) -> dict[int, float]:
    """Columns with their coefficients on z-scores, the weightiest first. Fewer than five where fewer are of use."""
    columns = spearman_filter(table, truth, seed)
    standard = StandardScaler().fit_transform(table[:, columns])
    weights = np.zeros(len(columns))
    for strength in l1_min_c(standard, truth, loss="log") * LOOSENINGS:
        lasso = LogisticRegression(C=strength, l1_ratio=1, solver="liblinear", max_iter=1000, random_state=seed)
        weights = lasso.fit(standard, truth).coef_[0]
        if np.count_nonzero(weights) >= min(KEPT, len(columns)):
            break
    order = np.argsort(-np.abs(weights), kind="stable")[: np.clip(np.count_nonzero(weights), 1, KEPT)]
    return {int(columns[index]): float(weights[index]) for index in order}


def spearman_filter(table: np.ndarray, truth: np.ndarray, seed: int) -> np.ndarray:
    """The columns that correlate with the truth by a permutation test, or the best five if fewer do."""
    ranks, labels = StandardScaler().fit_transform(stats.rankdata(table, axis=0)), stats.zscore(truth.astype(float))
    strength = np.abs(labels @ ranks) / len(labels)
    shuffled = np.random.default_rng(seed).permuted(np.tile(labels, (PERMUTATIONS, 1)), axis=1)
    as_strong = np.abs(shuffled @ ranks) / len(labels) >= strength - 1e-12
    p_values = (1 + as_strong.sum(0)) / (1 + PERMUTATIONS)
    passed = np.flatnonzero((strength > LEAST_CORRELATION) & (p_values < SIGNIFICANCE))
    return passed if len(passed) >= KEPT else np.argsort(-strength, kind="stable")[:KEPT]
