"""Whatever an export or an anonymiser did to a study, it reads like the clean one."""

from copy import deepcopy

import numpy as np
import pytest
from pydicom import uid
from pydicom.dataset import FileMetaDataset

from dicom_node.reading.files import find_files
from dicom_node.reading.studies import read_studies
from tests.support.dicom_files import read_back, save, series

PIXELS = np.random.default_rng(0).normal(100, 10, (30, 16, 16)).astype(np.int16)
HEIGHTS = np.arange(30) * 5.0
CLEAN = {"SeriesInstanceUID": "1.5", "SeriesDescription": "Liver", "FrameOfReferenceUID": "1.6", "PatientName": "A^B"}


def slab(part=np.s_[:], pixels=PIXELS, modality="CT", **stated):
    return series(pixels[part], HEIGHTS[part], modality, **(CLEAN | stated))


def assert_clean(source):
    (volume,) = source.study.volumes
    assert (volume.flaws, volume.acquisition.pass_count, len(volume.frames)) == ((), 1, 30)
    assert np.array_equal(volume.pixels, PIXELS)


@pytest.mark.parametrize("part", [np.s_[:4], np.s_[10:25], np.s_[::3], np.s_[:]])
@pytest.mark.parametrize(("first_number", "syntax"), [(1, None), (31, None), (31, uid.RLELossless)])
def test_repeated_slices(part, first_number, syntax, tmp_path):
    copies = slab(part, first_number=first_number)
    for copy in copies if syntax else ():
        copy.compress(syntax)
    assert_clean(read_back(slab() + copies, tmp_path))


@pytest.mark.parametrize(
    "parts",
    [
        (np.s_[:15], np.s_[15:]),
        (np.s_[:16], np.s_[15:]),
        (np.s_[12:], np.s_[:18]),
        (np.s_[:12], np.s_[9:21], np.s_[18:]),
    ],
    ids=["abutting", "one slice shared", "overlapping", "three"],
)
@pytest.mark.parametrize("own_series", [False, True])
@pytest.mark.parametrize(("modality", "is_timed"), [("CT", True), ("CT", False), ("MR", True), ("MR", False)])
def test_one_pass_in_slabs(parts, own_series, modality, is_timed, tmp_path):
    instances = []
    for index, part in enumerate(parts):
        stated = {"AcquisitionNumber": index, "AcquisitionTime": f"1200{8 * index:02}" if is_timed else ""}
        if own_series:
            stated |= {"SeriesInstanceUID": f"1.5.{index}", "SeriesDescription": f"Liver part {index}"}
        instances += slab(part, modality=modality, first_number=len(instances) + 1, **stated)
    assert_clean(read_back(instances, tmp_path))


def test_two_passes_in_slabs_stay_two_passes(tmp_path):
    instances = []
    for seconds, part in ((0, np.s_[13:]), (6, np.s_[:17]), (45, np.s_[13:]), (51, np.s_[:17])):
        stated = {"AcquisitionTime": f"1200{seconds:02}", "first_number": len(instances) + 1}
        instances += slab(part, PIXELS + 40 * (seconds > 30), **stated)
    first, second = read_back(instances, tmp_path).study.volumes
    assert np.array_equal(first.pixels, PIXELS)
    assert np.array_equal(second.pixels, PIXELS + 40)


def test_ct_slabs_a_breath_apart_are_joined_if_no_seam_shows(tmp_path):
    upper = slab(np.s_[13:], AcquisitionTime="120040")
    assert_clean(read_back(upper + slab(np.s_[:17], SeriesInstanceUID="1.7", AcquisitionTime="120102"), tmp_path))


@pytest.mark.parametrize("is_timed", [True, False])
@pytest.mark.parametrize("seconds", [(0, 20, 35, 55), (0, None, 35, 55)])
def test_mr_slabs_are_joined_within_their_pass(seconds, is_timed, tmp_path):
    instances = []
    for index, second in enumerate(seconds):
        stated = {"SeriesInstanceUID": f"1.5.{index}", "SeriesNumber": index + 1}
        if second is not None:
            stated["AcquisitionTime"] = f"1200{second:02}" if is_timed else ""
            instances += slab(np.s_[:17] if index % 2 else np.s_[13:], PIXELS + 40 * (index // 2), "MR", **stated)
    first, second = read_back(instances, tmp_path).study.volumes
    assert np.array_equal(first.pixels, PIXELS if seconds[1] else PIXELS[13:])
    assert np.array_equal(second.pixels, PIXELS + 40)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"AcquisitionTime": "120030"}, {"AcquisitionTime": "120110"}),
        ({"SeriesDescription": "Arterial"}, {"SeriesDescription": "Portal"}),
        ({"SeriesDescription": "70 s"}, {"SeriesDescription": "180 s"}),
        ({}, {"pixels": PIXELS + 40}),
        ({"AcquisitionTime": "120040"}, {"AcquisitionTime": "120102", "pixels": PIXELS + 40}),
        ({}, {"ConvolutionKernel": "B70f"}),
    ],
)
def test_a_chest_and_an_abdomen_of_different_phases_are_not_joined(ours, theirs, tmp_path):
    instances = slab(np.s_[13:], **ours) + slab(np.s_[:17], SeriesInstanceUID="1.7", **theirs)
    assert [len(volume.frames) for volume in read_back(instances, tmp_path).study.volumes] == [17, 17]


@pytest.mark.parametrize(
    ("syntax", "keeps_meta"),
    [(uid.ImplicitVRLittleEndian, False), (uid.ExplicitVRLittleEndian, False), (uid.RLELossless, True)],
)
def test_files_without_a_preamble(syntax, keeps_meta, tmp_path):
    for number, instance in enumerate(slab()):
        if syntax.is_compressed:
            instance.compress(syntax)
        if not keeps_meta:
            instance.file_meta = FileMetaDataset()
        instance.save_as(tmp_path / f"IM{number}", implicit_vr=syntax.is_implicit_VR, little_endian=True)
        assert b"DICM" not in (tmp_path / f"IM{number}").read_bytes()
    (source,) = read_studies(find_files(tmp_path))
    assert_clean(source)


@pytest.mark.parametrize(
    "keywords",
    [
        ["FrameOfReferenceUID"],
        ["SeriesInstanceUID"],
        ["StudyInstanceUID"],
        ["FrameOfReferenceUID", "SeriesInstanceUID", "StudyInstanceUID"],
    ],
)
def test_a_new_uid_on_every_image(keywords, tmp_path):
    instances = slab()
    for instance in instances:
        instance.update({keyword: uid.generate_uid() for keyword in keywords})
    assert_clean(read_back(instances, tmp_path))


def test_one_sop_instance_uid_on_every_image(tmp_path):
    instances = slab()
    for instance in instances:
        instance.SOPInstanceUID = "1.8"
    assert_clean(read_back(instances, tmp_path))


def test_one_series_uid_on_every_series(tmp_path):
    source = read_back(slab(SeriesNumber=2) + slab(pixels=PIXELS + 40, SeriesNumber=3), tmp_path)
    assert [volume.acquisition.series_number for volume in source.study.volumes] == [2, 3]


@pytest.mark.parametrize(
    ("differs", "studies"),
    [
        ({}, 1),
        ({"StudyDate": "20240302"}, 2),
        ({"FrameOfReferenceUID": "1.9"}, 2),
        ({"PatientID": "P2"}, 2),
        ({"SeriesNumber": 2}, 2),
    ],
)
def test_a_study_uid_for_each_series(differs, studies, tmp_path):
    stated = {"StudyInstanceUID": "1.10", "SeriesInstanceUID": "1.7", "SeriesNumber": 3} | differs
    assert len(read_studies(save(slab() + slab(pixels=PIXELS + 40, **stated), tmp_path))) == studies


def test_a_study_uid_on_every_image_joins_no_two_frames_of_reference(tmp_path):
    instances = slab() + slab(pixels=PIXELS + 40, SeriesInstanceUID="1.7", FrameOfReferenceUID="1.9")
    for instance in instances:
        instance.StudyInstanceUID = uid.generate_uid()
    assert [len(source.headers) for source in read_studies(save(instances, tmp_path))] == [30, 30]


@pytest.mark.parametrize("patient_id", ["0", ""])
@pytest.mark.parametrize(
    ("differs", "studies"),
    [
        ({"PatientName": "C^D"}, 2),
        ({"PatientSex": "M"}, 2),
        ({"PatientBirthDate": "19600101"}, 2),
        ({"PatientSex": "", "PatientBirthDate": ""}, 1),
    ],
)
def test_two_people_under_one_study_uid_and_patient_id(patient_id, differs, studies, tmp_path):
    stated = {"PatientID": patient_id, "PatientSex": "F", "PatientBirthDate": "19500101"}
    instances = slab(np.s_[:3], **stated) + slab(np.s_[:3], SeriesInstanceUID="1.7", SeriesNumber=3, **stated | differs)
    assert len(read_studies(save(instances, tmp_path))) == studies


def test_a_patient_id_that_some_images_lost(tmp_path):
    instances = slab(np.s_[:10], PatientID="") + slab(np.s_[10:], first_number=11)
    source = read_back(instances, tmp_path / "same name")
    assert_clean(source)
    assert {header.PatientID for header in source.headers.values()} == {"P1"}
    strangers = deepcopy(instances[:10])
    for instance in strangers:
        instance.PatientName = "C^D"
    assert len(read_studies(save(strangers + instances[10:], tmp_path / "another name"))) == 2


@pytest.mark.parametrize("orientation", [(1, 0, 0, 0, 0, -1), (0, 1, 0, 0, 0, -1), (0, 0, 1, -1, 0, 0)])
def test_a_recut_volume_keeps_every_voxel_in_its_place(orientation, tmp_path):
    stored = PIXELS[:5, :7, :9]
    positions = np.outer(np.arange(5) * 4.0, np.cross(orientation[:3], orientation[3:]))
    instances = series(stored, positions, "MR", orientation, (2, 1))
    source = read_back(instances, tmp_path)
    axial = source.study.volumes[0].as_axial()
    assert np.allclose(axial.grid.axes, np.eye(3)[::-1])
    point_mm = positions[3] + 6 * np.array(orientation[:3]) + 2 * 2 * np.array(orientation[3:])
    assert axial.pixels[tuple(axial.grid.to_index(point_mm).round().astype(int))] == stored[3, 2, 6]
    order = [frame.instance_number - 1 for frame in axial.frames]
    assert np.array_equal(source.as_stored(axial, axial.pixels), stored[order])
