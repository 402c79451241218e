import subprocess

import numpy as np
import pydicom
import pytest

from dicom_node.demo.series import write_study
from dicom_node.reading.studies import read_studies
from inference.domain.study import Modality
from inference.training.simulation.phantom.build import phantom_study
from inference.training.simulation.protocols import FOUR_PHASE, GADOXETATE_FIVE_PHASE, UNENHANCED_MR

PROTOCOLS = {Modality.CT: FOUR_PHASE, Modality.MR: UNENHANCED_MR + GADOXETATE_FIVE_PHASE}


@pytest.fixture(scope="module", params=list(Modality))
def written(request, tmp_path_factory):
    study = phantom_study(0, request.param, moments=PROTOCOLS[request.param], spacing_mm=(20, 4, 5)).study
    return study, write_study(study, tmp_path_factory.mktemp("study"), PatientName="Müller^Änne")


def test_a_study_reads_back_as_it_was_simulated(written):
    study, paths = written
    [source] = read_studies(paths)
    read = {volume.acquisition.series_instance_uid: volume for volume in source.study.volumes}
    assert len(read) == len(study.volumes)
    for volume in study.volumes:
        copy = read[volume.acquisition.series_instance_uid]
        assert np.array_equal(copy.pixels, volume.pixels)
        assert copy.grid.point((3, 5, 7)) == pytest.approx(volume.grid.point((3, 5, 7)))
        for fact in ("time", "injection_time", "contrast_agent", "echo_ms", "b_value"):
            assert getattr(copy.acquisition, fact) == getattr(volume.acquisition, fact)


def test_every_image_has_its_own_uid_and_the_given_attributes(written):
    images = [pydicom.dcmread(path, stop_before_pixels=True) for path in written[1]]
    assert len({image.SOPInstanceUID for image in images}) == len(images)
    assert all(image.file_meta.MediaStorageSOPInstanceUID == image.SOPInstanceUID for image in images)
    assert {str(image.PatientName) for image in images} == {"Müller^Änne"}


def test_the_validator_finds_no_error(written, program):
    for path in {path.parent: path for path in written[1]}.values():
        report = subprocess.run([program("dciodvfy"), path], capture_output=True, text=True, errors="replace").stderr
        assert "Image" in report and "Error" not in report
