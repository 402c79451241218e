"""Each system, very small, on the example cohort. tests/benchmarks/classifiers.py does the same in real livers."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch

from dicom_node.reading.cohort import cohort_reader
from inference.domain.facts import ClinicalFacts
from inference.domain.study import Modality
from inference.lesions.classifiers import consult
from inference.models.card import read_card, write_card
from inference.models.library import Library, Model
from inference.training import metrics, runs
from inference.training.classifiers.example import Host, write_example
from inference.training.classifiers.systems import CT, LIRADS, MR, SYSTEMS
from inference.training.comparison.compare import CLASSIFIERS
from inference.training.comparison.patients import Pair
from inference.training.manifest import Split, read_manifest
from inference.training.progress import Tracker
from inference.training.settings import CtSettings, LiradsSettings, MrSettings
from inference.training.simulation.kinds import LesionKind
from inference.training.simulation.phantom.build import phantom_body, phantom_study
from tests.support.bundles import assert_monai_accepts
from tests.support.classifiers import ON_PATIENTS, QUIET, features_of, with_pattern

SPACING_MM = (5.0, 2.5, 2.5)
SETTINGS = {
    CT.name: CtSettings(epochs=24, batch=16, width=8, pixels=16, learning_rate=2e-3),
    MR.name: MrSettings(trees=20),
    LIRADS.name: LiradsSettings(epochs=5, batch=12, width=4, voxels=16, learning_rate=1e-2),
}
# With fewer CT lesions, the score hangs on the seed and on the CPU's rounding.
STUDIES_EACH = {CT.name: 12, MR.name: 3, LIRADS.name: 3}


@pytest.fixture(autouse=True)
def few_resamples(monkeypatch):
    monkeypatch.setattr(metrics, "RESAMPLES", 20)


@pytest.fixture(scope="module")
def cohort_of(tmp_path_factory):
    splits = [Split.TRAIN] * 6 + [Split.VALIDATION] * 2
    hosts = [Host(f"p{n}", split, phantom_body(np.random.default_rng(n), SPACING_MM)) for n, split in enumerate(splits)]

    @cache
    def make(name):
        system = SYSTEMS[name]
        manifest = write_example(name, hosts, STUDIES_EACH[name], tmp_path_factory.mktemp(name), 0)
        return system.read(read_manifest(manifest), system.scope, cohort_reader(), QUIET)

    return make


def part(cohort, split):
    return replace(cohort, entries=[entry for entry in cohort.entries if entry.case.split is split])


def shuffled(cohort):
    others = np.random.default_rng(0).permutation(cohort.entries)
    return replace(cohort, entries=[replace(x, label=y.label) for x, y in zip(cohort.entries, others, strict=True)])


@pytest.mark.parametrize(
    ("name", "figure", "learnt", "chance", "sections"),
    [
        (CT.name, "balanced_accuracy", 0.5, 0.35, ["Brier score", "Phase cheating", "arterial and portal only"]),
        (MR.name, "balanced_accuracy", 0.65, 0.35, ["Benign against malignant", "Youden"]),
        (LIRADS.name, "auc_aphe", 0.85, 0.7, ["Dice", "DeLong", "End to end", "McNemar", "Robustness"]),
    ],
)
def test_it_learns_in_unseen_livers_and_not_from_shuffled_labels(
    cohort_of, tmp_path, name, figure, learnt, chance, sections
):
    system, (training, validation) = SYSTEMS[name], (part(cohort_of(name), split) for split in Split)
    scores = []
    for folder, cohort in (("true", training), ("shuffled", shuffled(training))):
        model = runs.train_on(system, cohort, tmp_path / folder, SETTINGS[name], QUIET)
        result, _ = runs.evaluate_on(system, validation, model, tmp_path / f"{folder}.html", QUIET)
        scores.append(result.figures[figure].value)
    assert scores[0] > learnt and scores[1] < chance, scores
    pair = Pair(model, Model(tmp_path / "true", read_card(tmp_path / "true")))
    paired = {each.measure: each for each in CLASSIFIERS[name][1](pair, validation.entries)}
    gain = paired["AUC, nonrim APHE" if system is LIRADS else "Balanced accuracy"]
    assert (gain.candidate, gain.installed) == pytest.approx(scores)
    page, card = (tmp_path / "true.html").read_text(encoding="utf-8"), read_card(tmp_path / "true")
    assert all(section in page for section in [*sections, "These images are simulated"])
    assert card.trained_on == card.validation[0].on == "simulation" and not card.validated_on_patients


def test_an_interrupted_run_resumes_to_the_same_weights(cohort_of, tmp_path, capsys):
    cohort, settings = part(cohort_of(CT.name), Split.TRAIN), replace(SETTINGS[CT.name], epochs=2)
    cohort = replace(cohort, entries=cohort.entries[::16])

    class Interrupted(Tracker):
        def say(self, line):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        runs.train_on(CT, cohort, tmp_path / "resumed", settings, Interrupted())
    assert [model.card.name for model in Library(tmp_path).installed() if tmp_path in model.folder.parents] == []
    runs.train_on(CT, cohort, tmp_path / "resumed", settings, Tracker())
    runs.train_on(CT, cohort, tmp_path / "unbroken", settings, QUIET)
    resumed, unbroken = (torch.load(tmp_path / name / "models/model.pt") for name in ("resumed", "unbroken"))
    progress = capsys.readouterr().err
    assert "after epoch 1" in progress and "1/2" not in progress and "2/2" in progress
    assert all(torch.equal(resumed[name], unbroken[name]) for name in unbroken)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["resumed", "unbroken"]
    assert_monai_accepts(tmp_path / "unbroken", tmp_path)


def test_an_installed_lirads_model_speaks_once_it_is_validated(cohort_of, tmp_path):
    cohort = cohort_of(LIRADS.name)
    cohort, folder = replace(cohort, entries=cohort.entries[::6]), tmp_path / LIRADS.name
    settings = replace(SETTINGS[LIRADS.name], epochs=3, other_segmenters=True)
    model = runs.train_on(LIRADS, part(cohort, Split.TRAIN), folder, settings, QUIET)
    runs.evaluate_on(LIRADS, cohort, model, tmp_path / "report.html", QUIET)
    assert "phase-specific" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert_monai_accepts(folder, tmp_path)
    write_card(folder, model.card.model_copy(update={"validation": ON_PATIENTS}))

    study = phantom_study(0, Modality.MR, lesions=[(LesionKind.HCC, 22)], spacing_mm=SPACING_MM)
    lesions = [with_pattern(each, "hcc") for each in features_of(study)]
    (advice,), cards = consult(lesions, study.aligned, study.anatomy, ClinicalFacts(hcc_risk=True), Library(tmp_path))
    assert [card.name for card in cards] == [each.opinion.model for each in advice] == [LIRADS.name, MR.name]
    assert list(dict(advice[0].opinion.probabilities)) == ["nonrim APHE", "nonperipheral washout", "enhancing capsule"]
