import shutil
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
import skops.io
from typer.testing import CliRunner

from dicom_node.cli import application
from dicom_node.results.writer import write_results
from inference.domain.protocol import Agent
from inference.liver.assess import assess
from inference.liver.fibrosis import radiomics
from inference.liver.fibrosis.features import dynamic_features
from inference.liver.fibrosis.model import CLASSIFIERS_FILE
from inference.models.card import read_card
from inference.models.library import Library, seal
from inference.training import metrics
from inference.training.fibrosis import cohort
from tests.support.analysed import Scan, balls, findings_for, save_and_read
from tests.support.gadoxetate import planted, study_of, write_cohort

POPULATION = "adults with <chronic> hepatitis B"
MEASURED = {}


def measured_once(dynamic):
    key = dynamic.phases[-1].tobytes()
    if key not in MEASURED:
        MEASURED[key] = dynamic_features(dynamic)
    return MEASURED[key]


def run(*words):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(metrics, "RESAMPLES", 60)
        patch.setattr(cohort, "dynamic_features", measured_once)
        return CliRunner().invoke(application(), [str(word) for word in words], catch_exceptions=False)


def train(manifest, out):
    return run("train", "fibrosis", manifest, "--out", out, "--scale", "scheuer", "--population", POPULATION)


def evaluate(manifest, models):
    return run("evaluate", "fibrosis", manifest, "--model", models / "fibrosis", "--report", models / "report.html")


def assessed(models, change=lambda aligned: aligned, stage=4):
    aligned, anatomy = planted(stage, 100)
    return assess(change(aligned), anatomy, study_of(aligned), Library(models))


def edited(manifest, name, edit):
    header, *rows = [line.split(",") for line in manifest.read_text().splitlines()]
    rows = [edit(dict(zip(header, row, strict=True))) for row in rows]
    path = manifest.with_name(f"{name}.csv")
    path.write_text("\n".join(";".join(row) for row in [rows[0], *(row.values() for row in rows)]))
    return path


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    return write_cohort(tmp_path_factory.mktemp("cohort"), [0, 4] * 7, [0, 4] * 5)


@pytest.fixture(scope="module")
def trained(manifest, tmp_path_factory):
    models = tmp_path_factory.mktemp("trained")
    result = train(manifest, models / "fibrosis")
    assert result.exit_code == 0, result.output
    return models


@pytest.fixture(scope="module")
def validated(manifest, trained, tmp_path_factory):
    """The cohort does not declare itself simulated, and so stands in for patients."""
    models = shutil.copytree(trained, tmp_path_factory.mktemp("validated") / "models")
    result = evaluate(manifest, models)
    assert result.exit_code == 0, result.output
    return models


@pytest.fixture
def copy(validated, tmp_path):
    return shutil.copytree(validated, tmp_path / "models")


def test_a_validated_model_puts_its_stage_into_the_reports(validated, tmp_path):
    liver, cards = assessed(validated)
    assert (liver.fibrosis.label, assessed(validated, stage=0)[0].fibrosis.label) == ("S4", "S0 to S1")
    source = save_and_read(Scan("MR").instances(balls(0)), tmp_path / "study")
    (tmp_path / "out").mkdir()
    results = write_results(findings_for(source, liver=liver, models=cards), source, tmp_path / "out", "identity", ())
    stating = [
        file
        for file in results
        if b"stage S4 (Scheuer)" in (text := file.path.read_bytes()) and POPULATION.encode() in text
    ]
    assert len(stating) >= 2


def test_a_copy_of_the_installed_model_does_no_better(manifest, validated, copy):
    comparing = "compare", manifest, "--candidate", copy / "fibrosis", "--report", copy / "page.html"
    assert "No fibrosis is installed" in run(*comparing).output
    printed = run(*comparing, "--models-dir", validated).stdout
    assert printed.count("+0.000 (+0.000 to +0.000)") == printed.count("no difference shown") == 3


def test_the_evaluation_compares_with_the_papers_rivals(validated):
    page = (validated / "report.html").read_text()
    for rival in ("dynamic", "precontrast", "hepatobiliary", "all phases", "NLE", "APRI", "FIB-4"):
        assert page.count(f"<td>{rival}</td>") == 3
    assert page.count("<img") == 6
    assert "<chronic>" not in page
    (validation,) = read_card(validated / "fibrosis").validation
    assert (validation.patients, validation.figures["auc_cirrhosis"]) == (10, 1)


def test_a_model_without_validation_is_not_used(trained):
    liver, cards = assessed(trained)
    assert (liver.fibrosis, cards) == (None, ())
    assert "not been validated on patients" in liver.notes[-1]


def noisier(aligned):
    rng = np.random.default_rng(0)
    volumes = [replace(v, values=v.values * rng.normal(1, 0.15, v.values.shape)) for v in aligned.volumes]
    return replace(aligned, volumes=tuple(volumes))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda aligned: replace(aligned, agent=Agent.EXTRACELLULAR), "gadoxetate"),
        (lambda aligned: replace(aligned, volumes=aligned.volumes[:1] + aligned.volumes[2:]), "no usable arterial"),
        (noisier, "far from"),
    ],
)
def test_a_study_outside_the_scope_is_declined(validated, change, cause):
    liver, cards = assessed(validated, change)
    assert (liver.fibrosis, cards) == (None, ())
    assert liver.notes[-1].startswith("Imaging was not used to stage fibrosis")
    assert cause in liver.notes[-1]


def test_an_unusable_model_costs_only_the_stage(copy, caplog, monkeypatch):
    folder = copy / "fibrosis"
    skops.io.dump({"CIRRHOSIS": Fraction}, folder / CLASSIFIERS_FILE)
    liver, _ = assessed(copy)
    assert liver.fibrosis is None
    assert liver.volume_ml > 100
    assert "not the file that its card describes" in caplog.text
    seal(folder, read_card(folder), list(folder.iterdir()))
    assert assessed(copy)[0].fibrosis is None
    assert "more than classifiers" in caplog.text
    monkeypatch.setattr(radiomics, "find_spec", lambda name: None)
    assert assessed(copy)[0].fibrosis is None
    assert "pip install '.[fibrosis]'" in caplog.text


def test_a_failed_validation_withdraws_the_model(manifest, copy):
    swapped = edited(manifest, "swapped", lambda row: row | {"stage": f"s{4 - int(row['stage'])}"})
    assert "not shown to beat chance" in evaluate(swapped, copy).output
    assert not read_card(copy / "fibrosis").validated_on_patients


def test_training_patients_cannot_validate(manifest, copy):
    same = edited(manifest, "same", lambda row: row | {"split": "validation"})
    assert "trained on a patient of this name" in evaluate(same, copy).output
    first = {"patient": "renamed", "split": "validation"}
    renamed = edited(manifest, "renamed", lambda row: row | (first if row["case"] == "0" else {}))
    assert "trained on these images" in evaluate(renamed, copy).output


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"stage": "F2-3"}, "line 2: stage is 'F2-3'"),
        ({"stage": "1"}, "5 patients with significant fibrosis and as many without, and has 0 and 14"),
        ({"platelets": "180000"}, "looks like another unit"),
        ({"AST (µkat/L)": "0.7"}, "enzymes in U/L"),
        ({"age": "1961"}, "in years"),
        ({"agent": "extracellular"}, "left out: the model needs MR with gadoxetate"),
    ],
)
def test_a_bad_cohort_is_refused_with_its_cause(manifest, tmp_path, change, message):
    result = train(edited(manifest, "bad", lambda row: row | change), tmp_path / "fibrosis")
    assert result.exit_code == 1
    assert message in result.output
    assert not list(tmp_path.iterdir())


def test_training_without_the_extra_says_how_to_install_it(manifest, tmp_path, monkeypatch):
    monkeypatch.setattr(radiomics, "find_spec", lambda name: None if name == "imblearn" else name)
    assert "pip install '.[fibrosis]'" in train(manifest, tmp_path / "fibrosis").output


def test_training_overwrites_no_model(manifest, trained):
    assert "not an empty folder" in train(manifest, trained / "fibrosis").output
