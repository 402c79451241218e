import json
from datetime import date

import pytest
from typer.testing import CliRunner

from dicom_node.cli import application
from dicom_node.demo.series import write_study
from inference.study import Modality
from inference.training.simulation.phantom.build import COARSE_MM, phantom_study
from inference.training.simulation.protocols import SINGLE_PHASE


def analyse(*words):
    return CliRunner().invoke(application(), ["analyse", *map(str, words)])


def findings(folder):
    return json.loads((folder / "findings.json").read_text())


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    """One patient's two studies, three months apart."""
    folder = tmp_path_factory.mktemp("studies")
    study = phantom_study(0, Modality.CT, moments=SINGLE_PHASE, spacing_mm=COARSE_MM).study
    for number, day in enumerate((date(2024, 1, 5), date(2024, 4, 5)), start=1):
        write_study(
            study, folder / str(number), PatientID="P1", StudyDate=f"{day:%Y%m%d}", StudyInstanceUID=f"2.25.{number}"
        )
    return folder


def test_a_later_study_is_compared_with_the_earlier_and_a_new_run_leaves_nothing_stale(studies, tmp_path):
    out = tmp_path / "out"
    assert analyse(studies, "--out", out).exit_code == 0
    earlier, later = findings(out / "study-1"), findings(out / "study-2")
    assert earlier["lesions"] and "2024-01-05" in json.dumps(later["comparison"])
    assert [lesion["tracking_uid"] for lesion in later["lesions"]] == [
        lesion["tracking_uid"] for lesion in earlier["lesions"]
    ]

    assert analyse(studies / "2", "--out", tmp_path / "alone", "--prior", out / "study-1").exit_code == 0
    assert findings(tmp_path / "alone")["comparison"] == later["comparison"]
    assert "Give a new folder" in analyse(studies / "2", "--out", out, "--prior", out / "study-1").output

    (out / "notes.txt").write_text("mine")
    assert analyse(studies / "1", "--out", out).exit_code == 0
    assert not list(out.glob("study-*/*")) and (out / "notes.txt").exists() and (out / "report.html").exists()


def test_another_body_part_is_not_analysed(tmp_path):
    study = phantom_study(0, Modality.CT, moments=SINGLE_PHASE, spacing_mm=COARSE_MM).study
    names = dict.fromkeys(("BodyPartExamined", "StudyDescription", "SeriesDescription", "ProtocolName"), "HEAD")
    write_study(study, tmp_path / "in", **names)
    done = analyse(tmp_path / "in", "--out", tmp_path / "out")
    assert done.exit_code == 0 and "other than the abdomen" in done.stdout
    assert not findings(tmp_path / "out")["lesions"]


def test_a_folder_without_dicom_is_named(tmp_path):
    done = analyse(tmp_path, "--out", tmp_path / "out")
    assert done.exit_code == 1 and "holds no DICOM study" in done.output
