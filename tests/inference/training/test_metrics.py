import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import roc_auc_score

from inference.training.metrics import (
    Rates,
    auc,
    beats_chance,
    best_cut_off,
    bootstrap,
    brier,
    confusion,
    delong_p,
    mcnemar_p,
)

# The MR lesion paper's Table 4: adenoma, cyst, haemangioma, HCC and metastasis, with the truth in the rows.
TABLE_4 = np.array([[32, 0, 2, 4, 2], [0, 27, 2, 0, 0], [3, 2, 47, 0, 4], [3, 0, 0, 22, 5], [3, 0, 6, 13, 36]])
TRUTH, CALLED = (np.repeat(index.ravel(), TABLE_4.ravel()) for index in np.indices(TABLE_4.shape))


def test_what_the_mr_paper_calls_specificity_is_precision():
    rates = [Rates.of(kind == TRUTH, kind == CALLED) for kind in range(5)]
    assert (confusion(TRUTH, CALLED, 5) == TABLE_4).all()
    assert [round(rate.sensitivity, 2) for rate in rates] == [0.80, 0.93, 0.84, 0.73, 0.62]
    assert [round(rate.precision, 2) for rate in rates] == [0.78, 0.93, 0.82, 0.56, 0.77]
    assert [rate.specificity for rate in rates] == [164 / 173, 182 / 184, 147 / 157, 166 / 183, 144 / 155]
    # The paper prints 0.99 for cysts, where its own matrix gives 209 of 213.
    assert [round(rate.accuracy, 2) for rate in rates] == [0.92, 0.98, 0.91, 0.88, 0.85]


def test_the_mr_papers_benign_against_malignant():
    malignant, benign = Rates.of(TRUTH >= 3, CALLED >= 3), Rates.of(TRUTH < 3, CALLED < 3)
    figures = malignant.sensitivity, malignant.specificity, malignant.precision, benign.precision
    assert [round(figure, 2) for figure in (*figures, malignant.accuracy)] == [0.86, 0.92, 0.88, 0.91, 0.90]


def test_undefined_figures_are_nan():
    assert math.isnan(Rates.of([0, 0], [0, 0]).sensitivity)
    assert math.isnan(auc([1, 1], [0.2, 0.3]))
    assert math.isnan(best_cut_off([1, 1], [0.2, 0.3]).threshold)
    assert math.isnan(delong_p([1, 1, 0], [3, 2, 1], [1, 2, 3]))
    assert str(bootstrap(np.mean, [], [])) == "–"
    assert str(bootstrap(np.mean, ["a", "a"], [1, 0])) == "0.50"


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5)), max_size=30))
def test_auc_agrees_with_scikit_learn_under_ties(cases):
    truth, scores = zip((True, 1), (False, 2), *cases, strict=True)
    assert auc(truth, scores) == pytest.approx(roc_auc_score(truth, scores))


def test_brier_f1_and_cut_off_by_hand():
    assert brier([1, 0], [0.8, 0.4]) == pytest.approx((0.04 + 0.16) / 2)
    cut_off = best_cut_off([0, 0, 1, 0, 1, 1, 1], [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7])
    assert (cut_off.threshold, cut_off.rates) == (0.5, Rates(3, 0, 1, 3))
    assert cut_off.rates.f1 == 6 / 7


def test_copies_of_a_patients_lesion_do_not_narrow_the_interval():
    right, patients = np.arange(30) % 3 > 0, np.arange(30)
    once = bootstrap(np.mean, patients, right)
    assert once.low < once.value == pytest.approx(2 / 3) and once.high - once.low == pytest.approx(0.34, abs=0.04)
    assert bootstrap(np.mean, patients.repeat(4), right.repeat(4)) == once


def test_a_perfect_ranking_that_says_yes_to_everyone_does_not_beat_chance():
    patients, truth = np.arange(20), np.arange(20) % 2 > 0
    assert beats_chance(patients, truth, 0.4 + 0.2 * truth, 0.5)
    assert not beats_chance(patients, truth, 0.6 + 0.2 * truth, 0.5)
    assert not beats_chance(patients, truth | True, np.ones(20), 0.5)


def test_delong_agrees_with_its_definition():
    random = np.random.default_rng(0)
    truth = np.arange(40) < 15
    scores = np.round([truth * 2 + random.normal(size=40), truth + random.normal(size=40)], 1)
    wins = (np.sign(scores[:, truth, None] - scores[:, None, ~truth]) + 1) / 2
    covariance = np.cov(wins.mean(2)) / 15 + np.cov(wins.mean(1)) / 25
    z = (wins[0].mean() - wins[1].mean()) / np.sqrt([1, -1] @ covariance @ [1, -1])
    assert delong_p(truth, *scores) == pytest.approx(2 * stats.norm.sf(abs(z)))
    assert delong_p(truth, scores[0], scores[0]) == 1
    assert delong_p(truth, scores[0], -scores[1], ~truth) == pytest.approx(delong_p(truth, *scores))


def test_mcnemar_counts_only_disagreements():
    assert mcnemar_p([1] * 6 + [1, 0] * 9, [0] * 6 + [1, 0] * 9) == pytest.approx(2 / 2**6)
    assert mcnemar_p([1, 0], [1, 0]) == 1
