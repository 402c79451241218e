import numpy as np
import pytest
import skops.io

from inference.liver.fibrosis.features import over_time
from inference.models.classical import TRUSTED_TYPES
from inference.training.fibrosis import fitting
from inference.training.fibrosis.selection import select, spearman_filter
from inference.training.metrics import auc

NAMES = [f"feature_{number}" for number in range(91)]


def cohort(count, seed):
    """Each feature has a level of its own in each patient. Disease bends one curve, by a fraction of that spread."""
    rng = np.random.default_rng(seed)
    truth = np.arange(count) % 3 == 0
    curves = rng.normal(0, 10, (count, 1, 91)) + rng.normal(0, 0.3, (count, 5, 91))
    curves[:, 4, 7] += 1.5 * truth
    studies = [over_time({"volume": rng.normal()}, [dict(zip(NAMES, row, strict=True)) for row in c]) for c in curves]
    return studies, truth, [f"p{number}" for number in range(count)]


@pytest.fixture(scope="module")
def cohorts():
    return cohort(90, 0), cohort(240, 1)


def test_a_signal_in_time_is_found_that_single_phases_miss(cohorts):
    training, (studies, truth, _) = cohorts
    dynamic = fitting.fit(*training, seed=0)
    assert len(dynamic.weights) == 5
    assert len(dynamic.fold_aucs) == 6
    assert dynamic.fold_aucs[dynamic.kind] == max(dynamic.fold_aucs.values())
    assert auc(truth, dynamic.scores(studies)) > 0.95
    for rival in ("hepatobiliary", "all phases"):
        assert auc(truth, fitting.fit(*training, 0, fitting.RIVALS[rival]).scores(studies)) < 0.62


def test_shuffled_labels_give_chance_even_within_the_folds(cohorts):
    """Features that were selected before the folds were cut would do far better there."""
    (studies, truth, patients), (unseen, unseen_truth, _) = cohorts
    fitted = [fitting.fit(studies, np.random.default_rng(n).permutation(truth), patients, n) for n in range(8)]
    assert np.mean([list(one.fold_aucs.values()) for one in fitted]) == pytest.approx(0.5, abs=0.1)
    assert np.mean([auc(unseen_truth, one.scores(unseen)) for one in fitted]) == pytest.approx(0.5, abs=0.1)


def test_the_filter_keeps_either_sign_and_drops_noise_and_constants():
    rng = np.random.default_rng(0)
    truth = np.arange(200) % 2 == 0
    table = rng.normal(size=(200, 30))
    table[:, :6] += np.outer(truth, [1, -1, 1, -1, 1, -4])
    table[:, 6] = 3
    assert spearman_filter(table, truth, 0).tolist() == [0, 1, 2, 3, 4, 5]
    column, weight = next(iter(select(table, truth, 0).items()))
    assert (column, np.sign(weight)) == (5, -1)


@pytest.mark.parametrize("kind", fitting.candidates(0))
def test_every_kind_of_classifier_loads_with_the_trusted_types(kind):
    table = np.random.default_rng(0).normal(size=(20, 5))
    fitted = fitting.candidates(0)[kind].fit(table, table[:, 0] > 0)
    loaded = skops.io.loads(skops.io.dumps(fitted), trusted=TRUSTED_TYPES)
    assert np.array_equal(loaded.predict_proba(table), fitted.predict_proba(table))
