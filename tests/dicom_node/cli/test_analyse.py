import json
from datetime import date
from functools import cache

import pytest
from typer.testing import CliRunner

from dicom_node.analysis import runner
from dicom_node.analysis.job import Job
from dicom_node.cli import application
from dicom_node.demo.series import write_study
from dicom_node.results.kinds import Status
from inference.domain.study import Modality
from inference.training.simulation.phantom.build import COARSE_MM, phantom_study
from inference.training.simulation.protocols import SINGLE_PHASE


def analyse(*words):
    return CliRunner().invoke(application(), ["analyse", *map(str, words)])


@cache
def phantom():
    return phantom_study(0, Modality.CT, moments=SINGLE_PHASE, spacing_mm=COARSE_MM).study


def findings(folder):
    return json.loads((folder / "findings.json").read_text())


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    """One patient's two studies, three months apart."""
    folder = tmp_path_factory.mktemp("studies")
    for number, day in enumerate((date(2024, 1, 5), date(2024, 4, 5)), start=1):
        write_study(
            phantom(),
            folder / str(number),
            PatientID="P1",
            StudyDate=f"{day:%Y%m%d}",
            StudyInstanceUID=f"2.25.{number}",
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

    write_study(phantom(), tmp_path / "stranger", PatientID="P2")
    refused = analyse(tmp_path / "stranger", "--out", tmp_path / "none", "--prior", out / "study-1")
    assert refused.exit_code == 1 and "another patient ID" in refused.output

    mine = [out / "notes.txt", out / "ai_scan_01.dcm"]
    for file in mine:
        file.write_text("mine")
    assert analyse(studies / "1", "--out", out).exit_code == 0
    assert not list(out.glob("study-*/*")) and all(file.exists() for file in (*mine, out / "report.html"))


def test_another_body_part_is_not_analysed(tmp_path):
    names = dict.fromkeys(("BodyPartExamined", "StudyDescription", "SeriesDescription", "ProtocolName"), "HEAD")
    write_study(phantom(), tmp_path / "in", **names)
    done = analyse(tmp_path / "in", "--out", tmp_path / "out")
    assert done.exit_code == 0 and "other than the abdomen" in done.stdout and "not a medical device" in done.stdout
    assert not findings(tmp_path / "out")["lesions"]


@pytest.mark.parametrize(
    ("keyword", "values"), [("PatientID", ["A", "B"]), ("IssuerOfPatientID", ["A", "B"]), ("PatientID", ["", ""])]
)
def test_facts_are_refused_for_studies_that_may_be_of_two_patients(tmp_path, keyword, values):
    for number, value in enumerate(values, start=1):
        write_study(phantom(), tmp_path / str(number), StudyInstanceUID=f"2.25.{number}", **{keyword: value})
    done = analyse(tmp_path, "--out", tmp_path / "out", "--cirrhosis", "yes")
    assert done.exit_code == 1 and "one patient" in done.output


@pytest.mark.parametrize("option", ["--phase-rules", "--models-dir"])
def test_a_mistyped_option_leaves_the_earlier_results(studies, tmp_path, option):
    (tmp_path / "findings.json").write_text("{}")
    done = analyse(studies / "1", "--out", tmp_path, option, tmp_path / "typo")
    assert done.exit_code == 1 and "typo" in done.output
    assert findings(tmp_path) == {}


def test_an_earlier_study_is_part_of_an_analysis_identity_and_a_later_one_is_not(studies, tmp_path):
    def run(number, out, current=None, *priors):
        files = tuple(path for path in (studies / str(number)).rglob("*") if path.is_file())
        identity = current and current.identity
        return runner.run(Job(files, tmp_path / out, current_identity=identity, priors=tuple(p.record for p in priors)))

    alone, late_prior = run(2, "alone"), run(1, "prior")
    compared = run(2, "compared", alone, late_prior)
    assert findings(tmp_path / "compared")["comparison"]["prior_date"] == "2024-01-05"
    assert run(2, "again", compared, late_prior).status is Status.UNCHANGED
    assert run(1, "again", late_prior, compared).status is Status.UNCHANGED


def test_a_prior_must_be_a_folder_of_results(studies, tmp_path):
    done = analyse(studies / "2", "--out", tmp_path, "--prior", studies / "1")
    assert done.exit_code == 1 and "no readable record.npz" in done.output


def test_a_folder_without_dicom_is_refused(tmp_path):
    done = analyse(tmp_path, "--out", tmp_path / "out")
    assert done.exit_code == 1 and "holds no DICOM study" in done.output


def test_a_study_that_lacks_images_is_no_prior(studies, tmp_path):
    files = tuple(path for path in (studies / "1").rglob("*") if path.is_file())
    outcome = runner.run(Job(files, tmp_path, missing_images=3))
    assert outcome.results and outcome.record is None
    assert findings(tmp_path)["impression"][0].startswith("INCOMPLETE STUDY")
