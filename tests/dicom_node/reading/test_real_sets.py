"""The right answer for each set of awkward real files."""

import numpy as np
import pydicom
import pytest

from dicom_node.reading.files import find_files
from dicom_node.reading.segmentation import read_segmentation
from dicom_node.reading.studies import read, read_studies
from inference.domain.study import Study
from inference.phases.identify import identify
from tests.support.dicom_files import read_back

# Volumes, their shape as stored, and their spacing: along the normal, between rows and between columns.
REGULAR = {
    "philips_ct_tilt": (1, (3, 512, 512), (2.37, 0.482, 0.482)),
    "philips_enh_two_frame_types": (2, (32, 64, 64), (4, 4, 4)),
    "siemens_xa_enh_dynamic": (4, (6, 64, 64), (2.4, 3.375, 3.375)),
    "philips_classic_dynamic": (3, (9, 64, 64), (8, 3.75, 3.75)),
    "ge_mr_two_volumes": (2, (4, 128, 128), (9, 1.875, 1.875)),
    "siemens_mr_dual_echo": (2, (4, 64, 64), (3.6, 3.25, 3.25)),
    "liver_ct_with_seg": (1, (3, 512, 512), (1, 0.8105, 0.8105)),
    "odd_matrix_23x38": (2, (3, 38, 23), (2.5, 0.7, 0.7)),
    "enhanced_ct_mirrored": (1, (2, 512, 512), (10, 0.3887, 0.3887)),
    "nonsquare_per_slice_rescale": (1, (4, 28, 64), (0.5, 4, 6.4)),
    "hitachi_oblique_iso2022": (1, (4, 64, 64), (4, 2.344, 2.344)),
    "ge_mr_dynamic_implicit": (2, (4, 64, 64), (3.6, 3, 3)),
    "ge_mr_dwi": (4, (4, 64, 64), (3.8, 3.4375, 3.4375)),
    "philips_enh_dynamic": (4, (8, 64, 64), (3.31, 3.3125, 3.3125)),
    "codec_jpeg_lossless": (1, (4, 256, 256), (1, 1, 1)),
}


@pytest.fixture
def volumes_of(shared):
    return lambda name: [v for s in read_studies(find_files(shared / "data/dicom" / name)) for v in s.study.volumes]


@pytest.mark.parametrize("name", REGULAR)
def test_regular_sets(name, volumes_of):
    count, shape, spacing_mm = REGULAR[name]
    volumes = volumes_of(name)
    assert len(volumes) == count
    for volume in volumes:
        grid = volume.grid
        normal_mm = abs(np.cross(*grid.axes[1:]) @ grid.steps_mm[0])
        assert (volume.pixels.shape, volume.flaws) == (shape, ())
        assert (normal_mm, *grid.spacing_mm[1:]) == pytest.approx(spacing_mm, abs=0.005)


@pytest.mark.parametrize(
    "name",
    [
        "philips_ct_scout_dose",
        "philips_raw_data",
        "tid1500_example",
        "abdomen_ct_vr_un_flipped",
        "siemens_abdomen_mr_mpr",
        "siemens_ct_bolus_tracking",
    ],
)
def test_sets_without_a_volume_say_why(name, shared):
    (source,) = read_studies(find_files(shared / "data/dicom" / name))
    assert not source.study.volumes
    assert source.problems


@pytest.mark.parametrize("name", ["codec_jpeg_lossless", "codec_jpegls", "codec_rle"])
def test_codecs(name, volumes_of):
    assert volumes_of(name)[0].pixels.sum() == 33_304_746


@pytest.mark.parametrize(("name", "firsts"), [("ge_mr_two_volumes", (7, 23)), ("ge_mr_dynamic_implicit", (1, 43))])
def test_runs_of_instance_numbers(name, firsts, volumes_of):
    numbers = [sorted(frame.instance_number for frame in volume.frames) for volume in volumes_of(name)]
    assert numbers == [list(range(first, first + 4)) for first in firsts]


def test_tilt_with_uneven_steps(volumes_of):
    (volume,) = volumes_of("ge_ct_tilt_uneven")
    grid = volume.grid
    assert np.degrees(np.arccos(abs(np.cross(*grid.axes[1:]) @ grid.axes[0]))) == pytest.approx(18.5, abs=0.1)
    indices = grid.to_index([frame.position_mm for frame in volume.frames])
    assert np.abs(indices[:, 1:]).max() < 0.01
    assert indices[[0, -1], 0] == pytest.approx([0, grid.shape[0] - 1])
    assert (len(volume.frames), "1.08 to 7 mm" in volume.flaws[0]) == (8, True)


def test_missing_slice(volumes_of):
    (volume,) = volumes_of("ge_ct_missing_slice")
    assert (volume.grid.shape[0], volume.grid.spacing_mm[0], len(volume.flaws)) == (5, pytest.approx(5), 1)


@pytest.mark.parametrize(("name", "phase"), [("ge_mr_dwi", "dwi"), ("philips_classic_dynamic", "other")])
def test_a_b_value_of_zero_on_every_pass_is_unknown(name, phase, volumes_of):
    calls = identify(Study(tuple(volumes_of(name))), None).calls
    assert {(call.phase, call.volume.acquisition.b_value) for call in calls} == {(phase, None)}


def test_two_orientations(volumes_of):
    assert [len(volume.frames) for volume in volumes_of("philips_mr_two_orientations")] == [2, 2]


def test_echoes_and_frame_types(volumes_of):
    assert [volume.acquisition.echo_ms for volume in volumes_of("siemens_mr_dual_echo")] == [5.19, 7.65]
    field_map, magnitude = volumes_of("philips_enh_two_frame_types")
    assert -500 <= field_map.pixels.min() < 0 == magnitude.pixels.min()
    assert volumes_of("enhanced_ct_mirrored")[0].pixels.min() == -1024


def test_a_rescale_for_each_slice(shared):
    paths = find_files(shared / "data/dicom/nonsquare_per_slice_rescale")
    (source,) = read_studies(paths)
    (volume,) = source.study.volumes
    stored = {
        d.SOPInstanceUID: d.pixel_array * d.RescaleSlope + d.RescaleIntercept for d in map(pydicom.dcmread, paths)
    }
    wanted = np.array([stored[frame.sop_instance_uid] for frame in volume.frames])
    assert np.allclose(source.as_stored(volume, volume.pixels), wanted, atol=1e-3)


def test_empty_uids_are_refused_and_the_images_read_once_they_have_some(shared, tmp_path):
    paths = find_files(shared / "data/dicom/siemens_ct_abdomen_j2k")
    assert "SOPInstanceUID" in read(paths).problems[0]
    instances = [pydicom.dcmread(path) for path in paths]
    for number, instance in enumerate(instances):
        instance.SOPClassUID, instance.SOPInstanceUID = pydicom.uid.CTImageStorage, f"1.2.{number}"
        instance.StudyInstanceUID = instance.SeriesInstanceUID = "1.3"
    (volume,) = read_back(instances, tmp_path).study.volumes
    assert (volume.pixels.shape, volume.grid.spacing_mm) == (
        (20, 512, 512),
        pytest.approx((2, 0.9766, 0.9766), abs=1e-3),
    )


@pytest.mark.filterwarnings("ignore")
def test_a_flipped_slice_with_unknown_vrs(shared, tmp_path):
    (path,) = find_files(shared / "data/dicom/abdomen_ct_vr_un_flipped")
    first, second = pydicom.dcmread(path), pydicom.dcmread(path)
    second.SOPInstanceUID = "1.2.3"
    second.ImagePositionPatient = [*first.ImagePositionPatient[:2], first.ImagePositionPatient[2] + 1]
    (volume,) = read_back([first, second], tmp_path).study.volumes
    assert (volume.pixels.min(), volume.pixels.max()) == (-1024, 1186)
    assert np.array_equal(volume.pixels[0], first.pixel_array[::-1] + first.RescaleIntercept)


def test_segmentations_of_another_toolkit(shared, volumes_of):
    (volume,) = volumes_of("liver_ct_with_seg")
    folder = shared / "data/dicom/liver_ct_with_seg"
    liver = read_segmentation(next(folder.rglob("liver.dcm")), volume.grid)
    assert ((liver.labels == 1).sum(), liver.names) == (107_098, {1: "Liver"})
    assert len(read_segmentation(next(folder.rglob("partial_overlaps.dcm")), volume.grid).names) == 5

    paths = find_files(shared / "data/dicom/odd_matrix_23x38")
    seg = next(path for path in paths if pydicom.dcmread(path).Modality == "SEG")
    assert read_segmentation(seg, volumes_of("odd_matrix_23x38")[0].grid).labels.sum((1, 2)).tolist() == [4, 314, 4]
