import subprocess
import sys
from pathlib import Path

import pydicom
from PIL import Image
from pydicom.uid import BasicTextSRStorage, ComprehensiveSRStorage, SecondaryCaptureImageStorage, SegmentationStorage

from dicom_node.demo.series import write_study
from inference.training.simulation.phantom.build import phantom_study
from inference.training.simulation.protocols import SINGLE_PHASE


def demo(folder, *options):
    command = [Path(sys.executable).with_name("liver-node"), "demo", *options]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=900)


def test_the_phantom_goes_through_the_node_and_its_results_come_back(tmp_path):
    run = demo(tmp_path)
    assert run.returncode == 0, run.stderr

    out = tmp_path / "demo-results"
    classes = {pydicom.dcmread(path, stop_before_pixels=True).SOPClassUID for path in (out / "pacs").iterdir()}
    assert classes == {SegmentationStorage, ComprehensiveSRStorage, BasicTextSRStorage, SecondaryCaptureImageStorage}
    impression = run.stdout.partition("Impressions")[2]
    assert "LR-5" in impression and "not assessable" not in impression
    assert run.stdout.rstrip().endswith((out / "report.html").as_uri())
    assert "LR-5" in (out / "report.html").read_text(encoding="utf-8")
    with Image.open(out / "overlay.png") as overlay:
        assert len(overlay.getcolors(2**24)) > 256


def test_a_study_without_results_says_why(tmp_path):
    study = phantom_study(moments=SINGLE_PHASE, spacing_mm=(20, 5, 5)).study
    names = {"StudyDescription": "CT head", "SeriesDescription": "Brain", "ProtocolName": "Head"}
    first, *_ = write_study(study, tmp_path / "head", BodyPartExamined="HEAD", **names)
    first.write_bytes(first.read_bytes()[:140])
    run = demo(tmp_path, "--study", "head", "--out", "results")
    assert run.returncode == 1
    assert "Left out 1 of the files" in run.stdout and "has no results (skipped)" in run.stdout
    assert "No results came back" in run.stderr
    assert not (tmp_path / "results" / "report.html").exists()


def test_a_folder_without_dicom_is_refused_before_anything_is_made(tmp_path):
    (tmp_path / "notes.txt").write_text("no images")
    run = demo(tmp_path, "--study", ".")
    assert run.returncode == 1 and "holds no DICOM files" in run.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
