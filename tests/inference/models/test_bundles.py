"""The shipped networks in MONAI's own tools."""

import numpy as np
import pytest
import SimpleITK as sitk
import torch

from inference.domain.study import Modality
from inference.models.bundle import CONFIG, load_bundle
from inference.models.library import SHIPPED, Library
from inference.training.segmentation.scores import dice
from inference.training.simulation.phantom.build import COARSE_MM, phantom_study
from inference.training.simulation.protocols import SINGLE_PHASE
from tests.support.bundles import assert_monai_accepts, run_workflow


@pytest.mark.parametrize("name", sorted(config.parents[1].name for config in SHIPPED.glob(f"*/{CONFIG}")))
def test_monai_verifies_and_loads_it(name, tmp_path):
    assert isinstance(assert_monai_accepts(SHIPPED / name, tmp_path), torch.nn.Module)


@pytest.mark.parametrize(
    ("name", "modality", "liver"),
    [
        ("mr-organs", Modality.MR, (1, 2)),
        ("ct-lesions", Modality.CT, (1, 2, 3, 4)),
        ("mr-lesions", Modality.MR, (1, 2, 3, 4)),
        ("couinaud", Modality.CT, range(1, 9)),
    ],
)
def test_its_workflow_labels_a_nifti_file(name, modality, liver, tmp_path):
    phantom = phantom_study(0, modality, moments=SINGLE_PHASE, spacing_mm=COARSE_MM)
    volume = phantom.study.volumes[0]
    box = volume.grid.box_around(phantom.anatomy.liver, 15)
    sitk.WriteImage(sitk.DICOMOrient(volume.grid.crop(box).image(volume.pixels[box]), "RAS"), tmp_path / "scan.nii")
    run_workflow(SHIPPED / name, tmp_path, tmp_path / "out")
    labels = sitk.DICOMOrient(sitk.ReadImage(tmp_path / "out/scan/scan_seg.nii.gz"), "LPS")
    assert dice(phantom.anatomy.liver[box], np.isin(sitk.GetArrayFromImage(labels), liver)) > 0.85


def test_a_classifiers_workflow_writes_its_logits(tmp_path):
    crops = torch.arange(20.0 * 32**2).div(500).sin().view(4, 5, 32, 32)
    np.save(tmp_path / "lesion.npy", crops.numpy())
    run_workflow(SHIPPED / "ct-lesion-type", tmp_path, tmp_path / "out")
    _, *logits = (tmp_path / "out/predictions.csv").read_text().split(",")
    expected = load_bundle(Library().require("ct-lesion-type"))[0](crops[None], torch.ones(1, 4, dtype=torch.bool))
    assert list(map(float, logits)) == pytest.approx(expected[0].tolist(), abs=1e-3)
