"""A study that is only coronal gets its results on those images, and one without a rescale is refused."""

import json

import numpy as np
import pydicom

from dicom_node.reading.files import find_files
from dicom_node.reading.segmentation import read_segmentation
from dicom_node.reading.studies import read_studies
from inference.training.simulation.kinds import LesionKind
from inference.training.simulation.phantom.build import phantom_study
from inference.training.simulation.protocols import SINGLE_PHASE
from tests.support.commands import run
from tests.support.dicom_files import save, series

STEP_MM = 3
STATED = {"SeriesDescription": "Portal COR", "BodyPartExamined": "LIVER", "FrameOfReferenceUID": "1.2.6"}


def analysed(pixels, positions, orientation, folder, **stated):
    instances = series(pixels.astype(np.int16), positions, "CT", orientation, (STEP_MM, STEP_MM), **STATED, **stated)
    save(instances, folder / "in")
    run("analyse", folder / "in", "--out", folder / "out")
    return json.loads((folder / "out/findings.json").read_text())


def phantom_hu():
    lesions = [(LesionKind.HYPOVASCULAR_METASTASIS, 40)]
    return phantom_study(moments=SINGLE_PHASE, lesions=lesions, spacing_mm=(STEP_MM,) * 3).study.volumes[0].pixels


def test_coronal_images_give_the_findings_of_axial_ones(tmp_path):
    hu = phantom_hu()
    axial = analysed(hu, np.arange(len(hu)) * STEP_MM, (1, 0, 0, 0, 1, 0), tmp_path / "axial")
    corners = [(0, row * STEP_MM, (len(hu) - 1) * STEP_MM) for row in range(hu.shape[1])]
    coronal = analysed(hu[::-1].swapaxes(0, 1), corners, (1, 0, 0, 0, 0, -1), tmp_path)
    assert coronal["liver"]["volume_ml"] == axial["liver"]["volume_ml"]
    assert [each["centre_mm"] for each in coronal["lesions"]] == [each["centre_mm"] for each in axial["lesions"]] != []
    assert any("recut into axial slices" in sentence for sentence in coronal["limitations"])

    def labels(folder):
        (source,) = read_studies(find_files(folder / "in"))
        (seg,) = (path for path in (folder / "out").glob("*.dcm") if pydicom.dcmread(path).Modality == "SEG")
        return read_segmentation(seg, source.study.volumes[0].grid).labels

    assert np.array_equal(labels(tmp_path).swapaxes(0, 1), labels(tmp_path / "axial"))


def test_a_lost_rescale_is_not_analysed(tmp_path):
    stored = phantom_hu() + 1024
    found = analysed(stored, np.arange(len(stored)) * STEP_MM, (1, 0, 0, 0, 1, 0), tmp_path)
    assert found["status"] == "not analysed"
    assert "Series 2" in found["reason"]
    assert "rescale may be missing or wrong" in found["reason"]
