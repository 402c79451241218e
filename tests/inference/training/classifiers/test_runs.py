"""Leaks and cards, on made-up feature tables."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier

from inference.domain.study import Patient
from inference.lesions.classifiers.mr.forest import Forest
from inference.models.card import ModelError, read_card
from inference.models.library import SHIPPED, Model, seal
from inference.training import metrics, runs
from inference.training.classifiers import mr_evaluation
from inference.training.classifiers.cohort import LesionEntry
from inference.training.classifiers.fitting import fit_distribution
from inference.training.classifiers.mr_training import Table, as_forest
from inference.training.classifiers.systems import CT, MR
from inference.training.manifest import Case, Split
from inference.training.settings import MrSettings
from inference.training.system import Cohort, CohortError
from inference.training.tables import Row, TableError
from tests.support.classifiers import QUIET

SETTINGS = MrSettings(trees=10)
CLASSES = ("cyst", "hcc")


@pytest.fixture(autouse=True)
def few_resamples(monkeypatch):
    monkeypatch.setattr(metrics, "RESAMPLES", 100)


def cohort(prefix, patients=12, signal=6.0, simulated=False):
    """Four lesions for each patient, which only a feature of the dynamic series tells apart."""
    rng, entries = np.random.default_rng(ord(prefix)), []
    for number in range(4 * patients):
        features = {"TIC: x": signal * (number % 2) + rng.normal(), "T2: x": rng.normal(), "risk factors: x": 0.0}
        case = Case(f"<i>{number}", f"{prefix}{number // 4}", Split.TRAIN, Row(Path("site.csv"), number, {}))
        patient = Patient(age_years=60, sex="F")
        entries.append(
            LesionEntry(case, features, CLASSES[number % 2], 10 + number, patient, simulated, case.patient[::-1])
        )
    return Cohort(Path("site.csv"), entries)


@pytest.fixture
def model(tmp_path):
    return runs.train_on(MR, cohort("t"), tmp_path / "model", SETTINGS, QUIET)


def evaluated(model, lesions, **options):
    current = Model(model.folder, read_card(model.folder))
    runs.evaluate_on(MR, lesions, current, model.folder.parent / "report.html", QUIET, **options)
    return read_card(model.folder)


def test_the_card_has_the_scope_of_the_cohort_and_no_validation_yet(model):
    scope = model.card.scope
    assert (scope.classes, scope.smallest_mm, scope.largest_mm) == (CLASSES, 10, 57)
    assert model.card.trained_on == "patients" and not model.card.validated_on_patients
    assert '"t1"' not in (model.folder / "card.json").read_text()


def test_only_enough_real_patients_and_a_result_above_chance_validate_a_model(model):
    assert not evaluated(model, cohort("v", simulated=True)).validated_on_patients
    assert not evaluated(model, cohort("v", patients=9)).validated_on_patients
    card = evaluated(model, cohort("v"))
    assert card.validated_on_patients and card.validation[-1].patients == 12
    assert card.validation[-1].figures["accuracy"] > 0.9 and evaluated(model, cohort("v")) == card
    card = evaluated(model, cohort("w", signal=0))
    assert not card.validated_on_patients and "not shown to beat chance" in card.limits[-1]
    assert evaluated(model, cohort("w")).limits == ()


def test_a_cohort_that_lacks_a_class_does_not_validate(model):
    card = evaluated(model, replace(cohort("v"), entries=cohort("v").entries[::2]))
    assert not card.validated_on_patients and "for hcc, which no validation patient has" in card.limits[-1]


def test_a_model_from_simulation_is_not_validated_by_leaving_out_its_host_patients(tmp_path):
    model = runs.train_on(MR, cohort("t", simulated=True), tmp_path / "model", SETTINGS, QUIET)
    with pytest.raises(CohortError, match="simulated lesions in these patients"):
        evaluated(model, cohort("t"))
    assert not read_card(model.folder).validated_on_patients


def test_without_validation_patients_each_is_left_out_in_turn(model, monkeypatch):
    monkeypatch.setattr(mr_evaluation, "SEARCHED_TREES", range(5, 11, 5))
    lesions = cohort("t")
    card = evaluated(model, replace(lesions, left_out=[(lesions.entries[0].case, "no mask")]), search=True)
    assert card.validated_on_patients and "leaving one patient out" in card.validation[0].cohort
    page = (model.folder.parent / "report.html").read_text(encoding="utf-8")
    assert "<td>McNemar&#39;s P against A</td><td>–</td>" in page and "<td>&lt; 0.001</td><td>&lt; 0.001</td>" in page
    assert "Numbers of features and trees" in page and "&lt;i&gt;0" in page
    with pytest.raises(CohortError, match="No lesion of a validation patient"):
        evaluated(model, cohort("t", patients=11))


def test_cross_validation_gains_nothing_from_noise_or_from_a_patients_twin_lesions():
    rng, patients = np.random.default_rng(0), np.arange(40).repeat(3).astype(str)
    values, truth = rng.normal(size=(40, 2000)).repeat(3, 0), (np.arange(40) % 2).repeat(3)
    table = Table(np.arange(2000).astype(str), values, truth, 2)
    folds = [set(patients[start : start + 12]) for start in range(0, 120, 12)]
    probabilities, _ = mr_evaluation.cross_validate(table, patients, folds, MrSettings(features=20, trees=20))
    assert np.mean(probabilities.argmax(1) == truth) < 0.68


def test_a_training_patient_cannot_validate(model, tmp_path):
    (tmp_path / "new.csv").write_text("case,patient,split,type\na,v1,validation,hcc\nb,T3,validation,hcc\n")
    with pytest.raises(TableError, match="line 3: the model was trained on a patient of this name"):
        runs.evaluate(MR, tmp_path / "new.csv", model.folder, tmp_path / "report.html", None, QUIET)


def test_nor_can_training_images_under_a_new_name(model):
    (known, *_), others = cohort("t").entries, cohort("v")
    renamed = replace(known, case=replace(known.case, patient="renamed"))
    with pytest.raises(TableError, match="trained on these images"):
        evaluated(model, replace(others, entries=[*others.entries, renamed]))


def test_refusals(model, tmp_path):
    with pytest.raises(ModelError, match="not an empty folder"):
        runs.train(MR, tmp_path / "any.csv", model.folder, SETTINGS, None, QUIET)
    with pytest.raises(ModelError, match="not ct-lesion-type"):
        runs.evaluate(CT, tmp_path / "any.csv", model.folder, tmp_path / "report.html", None, QUIET)
    with pytest.raises(ModelError, match="into your models folder"):
        runs.evaluate(CT, tmp_path / "any.csv", SHIPPED / CT.name, tmp_path / "report.html", None, QUIET)
    with pytest.raises(CohortError, match="at least 5 patients, and has 4"):
        runs.train_on(MR, cohort("t", patients=4), tmp_path / "few", SETTINGS, QUIET)
    with pytest.raises(CohortError, match="two classes"):
        runs.train_on(MR, Cohort(Path(), cohort("t").entries[::2]), tmp_path / "cysts", SETTINGS, QUIET)


def test_stored_trees_answer_as_scikit_learns_do_even_with_a_class_missing(model):
    rng = np.random.default_rng(0)
    values, fresh = rng.normal(size=(2, 200, 6))
    truth = np.array([0, 1, 3])[values[:, :3].argmax(1)]
    fitted = ExtraTreesClassifier(30, min_samples_leaf=5, class_weight="balanced", random_state=0).fit(values, truth)
    stored = seal(model.folder, model.card, [as_forest(fitted, np.array(list("abcdef")), 4).write(model.folder)])
    expected = np.insert(fitted.predict_proba(fresh), 2, 0, axis=1)
    assert Forest.read(stored).probabilities(fresh) == pytest.approx(expected, abs=1e-3)


def test_the_distribution_holds_new_cases_of_the_same_kind_and_sees_a_broken_correlation():
    rng = np.random.default_rng(0)
    mixing = np.array([[1, 1, 0, 0], [0, 0.1, 0, 0], [0, 0, 500, 0]])
    distribution = fit_distribution(rng.normal(size=(400, 3)) @ mixing, np.arange(400).astype(str).tolist(), 0.95)
    assert np.mean(distribution.distance(rng.normal(size=(2000, 3)) @ mixing) <= 1) == pytest.approx(0.95, abs=0.03)
    assert distribution.distance(np.array([1, 1, 0, 0])) < 1 < distribution.distance(np.array([1, -1, 0, 0]))
