import numpy as np
import pytest

from inference.training import metrics
from inference.training.comparison.paired import difference
from inference.training.metrics import auc

PATIENTS = [f"p{number}" for number in range(12)]


@pytest.fixture(autouse=True)
def few_resamples(monkeypatch):
    monkeypatch.setattr(metrics, "RESAMPLES", 200)


def test_a_small_steady_gain_shows_although_patients_differ_widely():
    old = np.linspace(0.1, 0.9, 12)
    [found] = difference("Dice", PATIENTS, old, old + 0.02)
    assert (found.verdict, f"{found.difference:+.2f}") == ("better", "+0.02 (+0.02 to +0.02)")
    assert difference("Error", PATIENTS, old, old + 0.02, lower_is_better=True)[0].verdict == "worse"
    assert difference("Dice", PATIENTS, old, old)[0].verdict == "no difference shown"
    assert difference("Dice", PATIENTS[:9], old[:9], old[:9] + 0.02)[0].verdict == "too few patients"


def test_many_lesions_of_one_patient_prove_nothing():
    patients = PATIENTS + ["p0"] * 40
    [found] = difference("Sensitivity", patients, [1] * 12 + [0] * 40, [1] * 52)
    assert found.difference.value > 0.7 and found.verdict == "no difference shown"


def test_what_is_undefined_for_one_model_counts_for_neither():
    [found] = difference("Dice", PATIENTS[:3], [0.5, 0.1, np.nan], [0.6, np.nan, 0.9])
    assert (found.installed, found.candidate, found.count) == (0.5, 0.6, 1)
    assert difference("AUC", PATIENTS[:2], [0, 1], [1, 0], against=(auc, [True, True])) == []
