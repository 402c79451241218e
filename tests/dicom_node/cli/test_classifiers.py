import json
import shlex

import pytest
from typer.testing import CliRunner

from dicom_node.cli import application
from inference.training import metrics


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(metrics, "RESAMPLES", 20)
    return lambda line: CliRunner().invoke(application(), shlex.split(line), catch_exceptions=False)


def suggested(result):
    assert result.exit_code == 0, result.output
    return result.stdout.partition("Next: liver-node ")[2].strip()


def test_from_the_example_cohort_to_an_installed_model(run, tmp_path):
    made = run("example-cohort mr-lesion-type 'my example' --patients 7")
    trained = run(f"{suggested(made)} --trees 10 --terms Ours")
    evaluated = run(suggested(trained))
    assert "accuracy: " in evaluated.stdout and "It is a second reader only" in evaluated.stdout
    assert "Leave one patient out" in (tmp_path / "mr-lesion-type-report.html").read_text(encoding="utf-8")
    card = json.loads((tmp_path / "models/mr-lesion-type/card.json").read_text())
    assert (card["trained_on"], card["terms"], card["validation"][0]["patients"]) == ("simulation", "Ours", 2)

    comparing = "compare 'my example/cohort.csv' --candidate models/mr-lesion-type"
    compared = run(f"{comparing} --all-unseen").stdout
    assert "The candidate model was trained on 5 of these patients, who are left out." in compared
    assert "Balanced accuracy" in compared and "too few patients" in compared and "are simulated" in compared
    assert json.loads((tmp_path / "models/mr-lesion-type/card.json").read_text()) == card

    for line, message in [
        (f"{comparing} --models-dir models", "is the installed model"),
        ("example-cohort mr-lesion-type 'my example'", "not an empty folder"),
        ("train mr-lesion-type 'my example/cohort.csv' --out models/mr-lesion-type", "not an empty folder"),
        ("train lirads-features 'my example/cohort.csv' --out new", "aphe, washout, capsule"),
        ("train lirads-features 'my example/cohort.csv' --out new --voxels 20", "multiple of 8"),
        ("evaluate mr-lesion-type 'my example/cohort.csv' --model 'my example'", "card"),
    ]:
        result = run(line)
        assert result.exit_code and message in result.output
