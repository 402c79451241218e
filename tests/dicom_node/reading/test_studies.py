import contextlib
import tempfile
from datetime import date, datetime
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid
from pydicom.fileset import FileSet

from dicom_node.reading.files import find_files
from dicom_node.reading.studies import read, read_studies
from inference.domain.study import Patient, UnreadablePixelsError
from inference.phases.identify import identify
from tests.support.dicom_files import enhanced, marked, read_back, save, series


def test_a_folder_with_a_dicomdir_and_strays(tmp_path):
    files = FileSet()
    for instance in series(marked(3), range(3), StudyID="1"):
        files.add(instance)
    files.write(tmp_path)
    (tmp_path / "README.txt").write_text("A viewer is on this disc. " * 10)
    (tmp_path / "empty.dcm").touch()
    reading = read(find_files(tmp_path))
    (source,) = reading.studies
    assert (len(source.study.volumes), reading.problems, source.problems) == (1, (), ())


def test_what_the_headers_say_of_the_study(tmp_path):
    stated = {"PatientBirthDate": "19640301", "PatientSex": "U", "IssuerOfPatientID": "A", "BodyPartExamined": "LIVER"}
    study = read_back(series(marked(2), range(2), AcquisitionTime="121000", **stated), tmp_path).study
    assert study.patient == Patient("P1", "A", pytest.approx(60, abs=0.01), None)
    assert (study.date, study.latest_time, study.body_part) == (date(2024, 3, 1), datetime(2024, 3, 1, 12, 10), "LIVER")


@pytest.mark.parametrize(
    ("stated", "kvp", "kev"),
    [
        ({"KVP": 80, "SeriesDescription": "Portal 3.0"}, 80, None),
        ({"KVP": 140, "SeriesDescription": "Portal MonoE 40keV"}, 140, 40),
        ({"ImageComments": "ME 55 keV"}, None, 55),
        ({"MonoenergeticEnergyEquivalent": 70, "SeriesDescription": "40 keV"}, None, 70),
        ({"KVP": -1, "MonoenergeticEnergyEquivalent": 0}, None, None),
    ],
)
def test_the_energy(stated, kvp, kev, tmp_path):
    (volume,) = read_back(series(marked(2), range(2), **stated), tmp_path).study.volumes
    assert (volume.acquisition.kvp, volume.acquisition.kev) == (kvp, kev)


def test_a_lone_scout_still_gives_the_study_a_time(tmp_path):
    study = read_back(series(marked(1), [0]), tmp_path).study
    assert (study.volumes, study.latest_time) == ((), datetime(2024, 3, 1, 12))


def test_two_patients_under_one_study_uid_never_meet(tmp_path):
    instances = series(marked(6), range(6))
    for instance in instances[3:]:
        instance.PatientID = "P2"
    sources = read_studies(save(instances, tmp_path))
    assert [(s.study.patient.id, len(s.study.volumes[0].frames)) for s in sources] == [("P1", 3), ("P2", 3)]


def test_the_same_instances_again_change_nothing(tmp_path):
    instances = series(marked(3), range(3))
    paths = save(instances, tmp_path)
    for instance in instances:
        instance.compress(uid.RLELossless, generate_instance_uid=False)
    (source,) = read_studies(paths + save(instances, tmp_path))
    assert ([len(volume.frames) for volume in source.study.volumes], source.problems) == ([3], ())


def test_one_uid_in_two_series_is_reported(tmp_path):
    first, second = series(marked(3), range(3)), series(marked(3), range(3))
    second[0].SOPInstanceUID = first[0].SOPInstanceUID
    assert "same SOPInstanceUID" in read_back(first + second, tmp_path).problems[0]


def test_a_missing_identifier_is_named(tmp_path):
    reading = read(save(series(marked(2), range(2), SeriesInstanceUID=""), tmp_path))
    assert (reading.studies, reading.problems) == ((), ("2 files left out: no SeriesInstanceUID.",))


@pytest.mark.parametrize(
    ("claim", "reason"),
    [
        ({"Rows": 60000, "Columns": 60000}, "each side must be 1 to 2048"),
        ({"Rows": 2000, "Columns": 2000}, "too short"),
        ({"NumberOfFrames": 2_000_000_000}, "NumberOfFrames"),
        ({"PixelSpacing": [0, 0]}, "PixelSpacing"),
        ({"ImageOrientationPatient": [1, 0, 0, 1, 0, 0]}, "ImageOrientationPatient"),
    ],
)
def test_an_impossible_claim_is_refused_from_the_header(claim, reason, tmp_path):
    instances = series(marked(2), range(2))
    for instance in instances:
        instance.update(claim)
    source = read_back(instances, tmp_path)
    assert not source.study.volumes
    assert reason in source.problems[0]


def test_small_compressed_files_cannot_claim_more_than_the_voxel_limit(tmp_path):
    instances = series(marked(130), range(130))
    for instance in instances:
        instance.compress(uid.RLELossless)
        instance.Rows = instance.Columns = 2048
    assert "over the limit" in read_back(instances, tmp_path).problems[0]


def test_a_truncated_file_counts_as_a_missing_slice(tmp_path):
    instances = series(marked(5, shape=(20, 20)), range(5))
    (cut,) = save([instances.pop(2)], tmp_path)
    cut.write_bytes(cut.read_bytes()[:-100])
    (source,) = read_studies([cut, *save(instances, tmp_path)])
    assert "too short" in source.problems[0]
    assert "1 slice is missing" in source.study.volumes[0].flaws[0]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("is_enhanced", [False, True])
@settings(max_examples=60)
@given(st.lists(st.tuples(st.integers(132, 2000), st.integers(0, 255)), min_size=1, max_size=4))
def test_damage_to_one_instance_harms_no_other(is_enhanced, damage):
    victim = series(marked(3), range(3), SeriesInstanceUID="1.2.8", AcquisitionTime="1201", RescaleSlope=1)
    with tempfile.TemporaryDirectory() as name:
        paths = save([enhanced(victim, {})] if is_enhanced else victim, Path(name))
        content = bytearray(paths[0].read_bytes())
        for place, value in damage:
            content[132 + place % (len(content) - 132)] = value
        paths[0].write_bytes(content)
        sources = read_studies(paths + save(series(marked(3), range(3), SeriesInstanceUID="1.2.9"), Path(name)))
        shapes = {}
        for source in sources:
            for call in identify(source.study, None).calls:
                with contextlib.suppress(UnreadablePixelsError):
                    shapes[call.volume.acquisition.series_instance_uid] = call.volume.pixels.shape
    assert shapes["1.2.9"] == (3, 4, 6)


def deflated(instances):
    for instance in instances:
        instance.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    return instances


def test_a_deflated_file_past_the_limit_is_never_inflated_whole(tmp_path, monkeypatch):
    paths = save(deflated(series(np.zeros((1, 1024, 1024), np.int16), [0])), tmp_path)
    monkeypatch.setattr("dicom_node.reading.files.MAX_INFLATED_MB", 1)
    monkeypatch.setattr("zlib.decompress", lambda *_: pytest.fail("The file was inflated whole."))
    assert read(paths).problems == ("1 file left out: deflated, and larger than 1 MB when inflated.",)


def test_a_deflated_header_keeps_no_pixels_and_cannot_claim_more_than_it_has(tmp_path):
    instances = deflated(series(marked(3), range(3)))
    instances[2].Rows = 2000
    source = read_back(instances, tmp_path)
    assert [header.buffer for header in source.headers.values()] == [None] * 3
    assert len(source.study.volumes[0].frames) == 2
    assert "too short" in source.problems[0]


@pytest.mark.parametrize("stated", [{"PatientBirthDate": "19000101", "StudyDate": "20100301"}, {"PatientAge": "999Y"}])
def test_a_placeholder_is_no_age(stated, tmp_path):
    assert read_back(series(marked(2), range(2), **stated), tmp_path).study.patient.age_years is None


def test_a_placeholder_is_no_study_date(tmp_path):
    stated = {"StudyDate": "00010101", "StudyTime": "000000", "AcquisitionTime": "140000"}
    study = read_back(series(marked(2), range(2), **stated), tmp_path).study
    assert (len(study.volumes), study.date) == (1, None)
