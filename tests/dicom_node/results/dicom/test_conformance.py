"""What other toolkits make of our objects."""

import json
import logging
import subprocess
import sys
import warnings
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import config
from pydicom.dataset import Dataset

from dicom_node.results.kinds import USUAL_KINDS, ResultKind
from dicom_node.results.writer import write_results
from inference.domain.findings import NotAnalysed
from inference.imaging.grid import Grid
from inference.imaging.resampling import resample_labels
from tests.support.analysed import (
    DETECTOR,
    EVERYTHING,
    Scan,
    balls,
    findings_for,
    read_result,
    save_and_read,
    with_everything,
)
from tests.support.drawn_veins import with_veins
from tests.support.followed import with_course


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, errors="replace")


@pytest.fixture
def assert_valid(program):
    def check(results):
        for result in results:
            verdict = run(program("dciodvfy"), result.path).stderr.splitlines()
            assert [line for line in verdict if line.startswith("Error")] == [], result.path.name
            if result.kind in (ResultKind.MEASUREMENTS, ResultKind.TEXT):
                dump = run(program("dsrdump"), result.path)
                complaints = [line for line in dump.stderr.splitlines() if "VR checker does not support" not in line]
                assert (dump.returncode, complaints) == (0, [])

    return check


@pytest.mark.parametrize("count", [0, 1, 40])
@pytest.mark.parametrize("enhanced", [False, True], ids=["classic", "enhanced"])
@pytest.mark.parametrize("modality", ["CT", "MR"])
def test_every_object_is_valid(tmp_path, assert_valid, modality, enhanced, count):
    source = save_and_read(Scan(modality, enhanced).instances(balls(count)), tmp_path / "in")
    results = write_results(with_everything(findings_for(source, EVERYTHING)), source, tmp_path, "id")
    assert {result.kind for result in results} == set(USUAL_KINDS)
    assert len(read_result(results, ResultKind.SEG).SegmentSequence) == 2 + count
    assert_valid(results)


def test_the_whole_read_the_second_seg_and_a_model_of_any_name_are_valid(source, tmp_path, assert_valid):
    card = DETECTOR.model_copy(update={"name": "größe\\" * 20, "version": "1\n2"})
    findings = with_veins(with_course(findings_for(source, models=(card,))))
    results = write_results(findings, source, tmp_path, "id", anatomy_seg=True)
    assert {result.kind for result in results} == set(ResultKind)
    assert_valid(results)


def test_a_refusal_and_what_replaces_it_are_valid(healthy, tmp_path, assert_valid):
    first = write_results(NotAnalysed("No liver was found."), healthy, tmp_path / "first", "a")
    second = write_results(findings_for(healthy), healthy, tmp_path / "second", "b", first)
    assert_valid(first + second)


def test_a_source_that_lacks_whatever_it_can(tmp_path, assert_valid):
    instances = Scan().instances(balls(1))
    missing = ["PatientName", "PatientID", "AccessionNumber", "StudyDate", "StudyTime", "SliceThickness"]
    for instance in instances:
        for keyword in (*missing, "FrameOfReferenceUID", "SeriesNumber", "InstanceNumber", "SpecificCharacterSet"):
            del instance[keyword]
    source = save_and_read(instances, tmp_path / "in")
    results = write_results(findings_for(source), source, tmp_path, "id")
    assert_valid(results)
    assert {pydicom.dcmread(result.path).PatientID for result in results} == {""}


def test_invalid_attributes_are_left_out_and_no_log_names_the_patient(tmp_path, assert_valid, caplog):
    invalid = {
        "PatientSex": "U",
        "PatientBirthDate": "1960-01-01",
        "PatientAge": "64",
        "StudyDescription": "x" * 70,
        "ProcedureCodeSequence": [Dataset()],
    }
    with config.disable_value_validation():
        source = save_and_read(Scan().instances([], PatientName="Geheim", **invalid), tmp_path / "in")
    with caplog.at_level(logging.INFO), warnings.catch_warnings(action="error"):
        results = write_results(findings_for(source), source, tmp_path, "id")
    assert_valid(results)
    assert "Geheim" not in caplog.text
    assert "1960" not in caplog.text
    for result in results:
        written = pydicom.dcmread(result.path)
        assert written.PatientName == "Geheim"
        assert not any(written.get(keyword) for keyword in invalid)


@pytest.mark.parametrize(
    ("character_set", "name"),
    [
        ("ISO_IR 100", "Phantöm^Testfall"),
        ("ISO_IR 144", "Иванов^Пётр"),
        (["", "ISO 2022 IR 87"], "Yamada^Tarou=山田^太郎=やまだ^たろう"),
    ],
)
def test_identifiers_survive_in_any_character_set(tmp_path, character_set, name):
    issuer = Dataset()
    issuer.UniversalEntityID, issuer.UniversalEntityIDType = "1.2.3", "ISO"
    identifiers = {
        "PatientName": name,
        "PatientID": "007/" + name[:6],
        "IssuerOfPatientID": "Ward 3",
        "IssuerOfPatientIDQualifiersSequence": [issuer],
        "AccessionNumber": "A-1",
        "PatientBirthDate": "19600101",
        "PatientSex": "F",
    }
    source = save_and_read(Scan().instances([], SpecificCharacterSet=character_set, **identifiers), tmp_path / "in")
    for result in write_results(findings_for(source), source, tmp_path, "id"):
        written = pydicom.dcmread(result.path)
        assert {keyword: written[keyword].value for keyword in identifiers} == identifiers


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("label", "stored"),
    [
        ("ISO_IR 192", "测试^病人甲".encode("gb18030")),
        ("ISO_IR 192", "Müller^Jörg".encode("latin-1")),
        ("ISO_IR 100", "Müller^Jörg".encode()),
        ("ISO_IR 100", "测试^病人甲".encode("gb18030")),
        ("", "Иванов^Пётр".encode("cp1251")),
        ("", "Yamada^Tarou=山田^太郎".encode("iso2022_jp")),
    ],
)
def test_a_mislabelled_name_comes_back_unchanged(tmp_path, label, stored):
    named = {"PatientName": stored, "PatientID": stored, "SeriesDescription": stored}
    source = save_and_read(Scan().instances([], SpecificCharacterSet=label, **named), tmp_path / "in")
    for result in write_results(findings_for(source), source, tmp_path, "id"):
        written = pydicom.dcmread(result.path)
        assert [written.get_item(key).value.rstrip() for key in ("PatientName", "PatientID")] == [stored, stored]
        assert written.SpecificCharacterSet == (label or "ISO_IR 100")


@pytest.mark.parametrize("offset", ["+0530", "-0800", "", "CET"])
def test_results_state_their_offset_from_utc(tmp_path, offset):
    source = save_and_read(Scan().instances([], TimezoneOffsetFromUTC=offset), tmp_path / "in")
    for result in write_results(findings_for(source), source, tmp_path, "id"):
        written = pydicom.dcmread(result.path)
        stated = written.TimezoneOffsetFromUTC
        assert stated == (offset if offset[1:].isdigit() else f"{datetime.now().astimezone():%z}")
        for kind in ("Content", "Series", "InstanceCreation"):
            text = f"{written.get(kind + 'Date')}{str(written.get(kind + 'Time'))[:6]}{stated}"
            assert abs(datetime.strptime(text, "%Y%m%d%H%M%S%z") - datetime.now(UTC)) < timedelta(minutes=10)


def test_a_volume_from_two_series_refers_to_both(tmp_path, assert_valid):
    instances = Scan().instances(balls(1), AcquisitionTime="101500")
    for instance in instances[10:]:
        instance.SeriesInstanceUID, instance.AcquisitionTime = "1.2.9", "101506"
    source = save_and_read(instances, tmp_path / "in")
    results = write_results(findings_for(source), source, tmp_path, "id")
    assert_valid(results)
    listed = {
        (series.SeriesInstanceUID, item.ReferencedSOPInstanceUID)
        for series in read_result(results, ResultKind.SEG).ReferencedSeriesSequence
        for item in series.ReferencedInstanceSequence
    }
    assert listed == {(instance.SeriesInstanceUID, instance.SOPInstanceUID) for instance in instances}


@pytest.mark.parametrize("enhanced", [False, True], ids=["classic", "enhanced"])
def test_dcmqi_reads_back_the_masks_and_measurements(tmp_path, unavailable, enhanced):
    tools = Path(sys.executable).parent
    if not (tools / "tid1500reader").exists():
        unavailable("needs the Python package dcmqi")
    # 67 x 93 pixels: no frame is a whole number of bytes.
    source = save_and_read(
        Scan(enhanced=enhanced, orientation=(-1, 0, 0, 0, 1, 0)).instances(balls(3)), tmp_path / "in"
    )
    findings = findings_for(source)
    seg, report, *_ = write_results(findings, source, tmp_path, "id")
    anatomy, stated = findings.anatomy, json.loads((tmp_path / "findings.json").read_text())

    done = run(tools / "segimage2itkimage", "--inputDICOM", seg.path, "--outputDirectory", tmp_path, "-p", "mask")
    assert done.returncode == 0, done.stderr
    labels = np.zeros(anatomy.grid.shape, np.uint8)
    for path in tmp_path.glob("mask*.nrrd"):
        image = sitk.ReadImage(path)
        labels += resample_labels(sitk.GetArrayFromImage(image).astype(np.uint8), Grid.of(image), anatomy.grid)
    expected = np.select([anatomy.lesions > 0, anatomy.liver, anatomy.spleen], [anatomy.lesions.astype(int) + 2, 1, 2])
    assert np.array_equal(labels, expected)

    done = run(tools / "tid1500reader", "--inputDICOM", report.path, "--outputMetadata", tmp_path / "dcmqi.json")
    assert done.returncode == 0, done.stderr
    groups = json.loads((tmp_path / "dcmqi.json").read_text())["Measurements"]
    read = {
        (group["TrackingIdentifier"], item["quantity"]["CodeMeaning"]): float(item["value"])
        for group in groups
        for item in group["measurementItems"]
    }
    assert read["Liver", "Volume"] == stated["liver"]["volume_ml"]
    assert read["Spleen", "Volume"] == stated["spleen"]["volume_ml"]
    for lesion in stated["lesions"]:
        found = [read[f"Lesion {lesion['number']}", name] for name in ("Long axis", "Short axis", "Volume")]
        assert found == [lesion["long_axis_mm"], lesion["short_axis_mm"], lesion["volume_ml"]]
    segments = {
        group["TrackingIdentifier"]: group["ReferencedSegment"] for group in groups if "ReferencedSegment" in group
    }
    assert segments == {"Liver": 1, "Spleen": 2, "Lesion 1": 3, "Lesion 2": 4, "Lesion 3": 5}
