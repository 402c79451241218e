"""What limits a segmentation reaches the radiologist, from DICOM files to the reports."""

import json
from dataclasses import replace

import numpy as np
import pydicom
import pytest

from dicom_node.demo.series import write_study
from inference.training.simulation.kinds import LesionKind
from inference.training.simulation.phantom.build import phantom_study
from inference.training.simulation.protocols import SINGLE_PHASE
from tests.support.commands import run


@pytest.mark.parametrize(("slice_mm", "warns"), [(5, False), (8, True)])
def test_both_reports_warn_of_thick_slices(tmp_path, slice_mm, warns):
    lesions = [(LesionKind.HYPOVASCULAR_METASTASIS, 40)]
    phantom = phantom_study(moments=SINGLE_PHASE, lesions=lesions, spacing_mm=(slice_mm, 2, 2))
    write_study(phantom.study, tmp_path / "dicom")
    run("analyse", tmp_path / "dicom", "--out", tmp_path / "out")

    reports = [each for each in map(pydicom.dcmread, (tmp_path / "out").rglob("*.dcm")) if each.Modality == "SR"]
    assert len(reports) == 2
    for report in reports:
        text = "\n".join(element.value for element in report.iterall() if element.keyword == "TextValue")
        assert "after a resection" not in text
        assert (f"slices are {slice_mm} mm apart" in text) is warns


def test_a_noisy_single_phase_study_says_so_first_and_survives_a_broken_classifier(tmp_path):
    lesions = [(LesionKind.HYPOVASCULAR_METASTASIS, 40)]
    study = phantom_study(moments=SINGLE_PHASE, lesions=lesions, spacing_mm=(5, 2, 2)).study
    (volume,) = study.volumes
    noisy = (volume.pixels + np.random.default_rng(0).normal(0, 35, volume.grid.shape)).astype(np.int16)
    write_study(replace(study, volumes=(replace(volume, load=lambda: noisy),)), tmp_path / "dicom")
    (tmp_path / "models" / "ct-lesion-type").mkdir(parents=True)
    options = "--hcc-risk", "yes", "--models-dir", tmp_path / "models"
    run("analyse", tmp_path / "dicom", "--out", tmp_path / "out", *options)

    findings = json.loads((tmp_path / "out" / "findings.json").read_text())
    noise, phase = findings["adequacy"]["reasons"]
    assert findings["adequacy"]["for_hcc"] is False
    assert "noisy" in noise and phase == "there is no arterial phase"
    assert findings["impression"][0] == f"Limited study, not adequate to exclude HCC: {noise}; {phase}."
    assert "cannot be loaded" in findings["lesions"][0]["opinions"][0]["detail"]
