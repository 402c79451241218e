import csv
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import SimpleITK as sitk

from dicom_node.demo.series import write_study
from dicom_node.reading.cohort import cohort_reader
from dicom_node.results.kinds import ResultKind
from dicom_node.results.writer import write_results
from inference.domain.card import Scope
from inference.domain.protocol import Agent, Phase, PhaseCall, Protocol
from inference.domain.study import Modality, Patient, Study
from inference.imaging.grid import Grid
from inference.training import preparation
from inference.training.classifiers.cohort import read_cohort, type_label
from inference.training.manifest import read_manifest
from inference.training.nifti import read_volume
from inference.training.prepared import SIMULATION_NOTE
from inference.training.simulation.phantom.build import COARSE_MM, phantom_study
from inference.training.simulation.protocols import THREE_PHASE
from inference.training.tables import TableError
from tests.support.analysed import LESION, LIVER, Scan, balls, findings_for, save_and_read
from tests.support.classifiers import QUIET, ball

GRID = Grid((12, 40, 50), (5.0, 2.0, 2.0), (-40.0, 10.0, 100.0))
FIRST, SECOND = ball(GRID, (-10, 40, 125), 12), ball(GRID, (30, 60, 130), 8)
SCOPE = Scope(modality="CT", classes=("hcc", "benign"), phases=("portal",), largest_mm=100)
USUAL = {"case": "a", "patient": "p", "portal": "portal.nii", "organs": "organs.nii", "registered": "yes"}


def save(path, values, grid=GRID, orientation="LPS", note=""):
    image = sitk.DICOMOrient(grid.image(values.astype(np.int16)), orientation)
    image.SetMetaData("ITK_FileNotes", note)
    sitk.WriteImage(image, path)


def cases(folder, *rows):
    with (folder / "cohort.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(column for row in rows for column in row)))
        writer.writeheader()
        writer.writerows(rows)
    return read_manifest(folder / "cohort.csv")


@pytest.fixture
def folder(tmp_path):
    save(tmp_path / "portal.nii", 100 - 60 * FIRST)
    save(tmp_path / "organs.nii", np.ones(GRID.shape))
    save(tmp_path / "mask.nii", 3 * FIRST + 7 * SECOND, orientation="RAI")
    save(tmp_path / "binary.nii", FIRST | SECOND)
    return tmp_path


def read(folder, modality=Modality.CT, **cells):
    return preparation.prepare(*cases(folder, USUAL | cells), modality, cohort_reader())


def lesions(folder, *rows):
    """Each entry's sample is its number in the mask."""
    listed = cases(folder, *(USUAL | {"type": "hcc", "mask": "mask.nii"} | row for row in rows))
    return read_cohort(listed, SCOPE, type_label, lambda target: target.number, cohort_reader(), QUIET)


def test_nifti_files_in_any_orientation_and_order_meet_on_one_grid(folder):
    save(folder / "late.nii", 200 * FIRST, orientation="RAS")
    save(folder / "short.nii", FIRST[:8], GRID.crop((slice(8), slice(None), slice(None))))
    passes = {
        "arterial_10": "late.nii",
        "arterial_10_seconds": "35",
        "arterial_2": "short.nii",
        "arterial_2_seconds": "20",
    }
    exam = read(
        folder, Modality.MR, mask="mask.nii", agent="Gadoxetate", cirrhosis="Y", age="61", sex="female", **passes
    )
    early, late, portal = exam.aligned.volumes
    assert exam.aligned.reference is portal and exam.aligned.best(Phase.ARTERIAL) is late
    assert np.array_equal(exam.anatomy.lesions, 3 * FIRST + 7 * SECOND) and np.array_equal(late.values > 100, FIRST)
    assert np.isnan(early.values[8:]).all() and not np.isnan(early.values[:8]).any()
    assert (exam.aligned.agent, exam.study.facts.cirrhosis, exam.study.patient.sex) == ("gadoxetate", True, "F")
    assert not exam.simulated


def test_generated_images_count_as_simulated_whatever_the_manifest_says(folder):
    save(folder / "portal.nii", FIRST, note=SIMULATION_NOTE)
    assert read(folder, simulated="no").simulated


def test_a_dicom_folder_goes_through_phases_and_registration(tmp_path):
    simulation = phantom_study(0, moments=THREE_PHASE, spacing_mm=COARSE_MM, breathing_mm=12)
    write_study(simulation.study, tmp_path / "study")
    save(tmp_path / "mask.nii.gz", simulation.anatomy.lesions, simulation.anatomy.grid)
    exam = partial(preparation.prepare, modality=Modality.CT, reader=cohort_reader())(
        *cases(tmp_path, {"case": "a", "patient": "p", "dicom": "study", "mask": "mask.nii.gz"})
    )
    assert [volume.call.phase for volume in exam.aligned.volumes] == ["precontrast", "arterial", "portal"]
    cyst = exam.anatomy.lesions == 3
    assert cyst.sum() == (simulation.anatomy.lesions == 3).sum() and exam.simulated
    assert all(np.median(volume.values[cyst]) < 30 for volume in exam.aligned.volumes)


@pytest.mark.parametrize(
    ("found", "late", "stated", "expected"),
    [
        (Agent.UNKNOWN, Phase.DELAYED, "gadoxetate", Phase.TRANSITIONAL),
        (Agent.GADOXETATE, Phase.TRANSITIONAL, "extracellular", Phase.DELAYED),
    ],
)
def test_the_manifest_overrules_what_headers_say(folder, monkeypatch, found, late, stated, expected):
    volume = read_volume(folder / "portal.nii", Modality.MR)[0]
    calls = (PhaseCall(volume, Phase.PORTAL), PhaseCall(volume, late))
    monkeypatch.setattr(preparation, "identify", lambda *_: Protocol(calls, found, calls[0]))
    reader = replace(cohort_reader(), study=lambda _: Study((volume,), patient=Patient(sex="M")))
    (case,) = cases(folder, USUAL | {"dicom": ".", "agent": stated, "age": "61"})
    exam = preparation.prepare(case, Modality.MR, reader)
    assert exam.aligned.agent == stated and [each.call.phase for each in exam.aligned.volumes] == ["portal", expected]
    assert exam.study.patient == Patient(age_years=61, sex="M")


@pytest.mark.parametrize(
    ("fault", "message"), [({"arterial_2": "gone.nii"}, "arterial_2 names"), ({"mask": ""}, "give a mask")]
)
def test_a_missing_file_or_place_is_found_before_any_study_is_read(folder, fault, message):
    row = USUAL | {"type": "hcc", "mask": "mask.nii"}
    listed = cases(folder, row, row | fault)
    with pytest.raises(TableError, match=f"line 3: {message}"):
        read_cohort(listed, SCOPE, type_label, None, lambda _: pytest.fail("a study was read"), QUIET)


def test_the_same_images_have_one_fingerprint_under_any_name(folder):
    save(folder / "copy.nii", 100 - 60 * FIRST, orientation="RAI")
    save(folder / "other.nii", 100 - 60 * SECOND)
    found = lesions(folder, *({"lesion": "3", "portal": name} for name in ("portal.nii", "copy.nii", "other.nii")))
    first, copy, other = (entry.fingerprint for entry in found.entries)
    assert first == copy != other


def test_a_seg_gives_its_lesions_and_not_its_organs(tmp_path):
    source = save_and_read(Scan().instances(balls(2)), tmp_path / "study")
    (tmp_path / "out").mkdir()
    results = write_results(findings_for(source), source, tmp_path / "out", "identity", ())
    volume = source.study.volumes[0]
    save(tmp_path / "portal.nii", volume.pixels, volume.grid)
    save(tmp_path / "organs.nii", volume.pixels >= LIVER, volume.grid)
    exam = read(tmp_path, mask=next(result.path for result in results if result.kind is ResultKind.SEG))
    assert np.array_equal(exam.anatomy.lesions > 0, exam.aligned.reference.values > LESION)
    assert len(np.unique(exam.anatomy.lesions)) == 3


def test_lesions_are_found_by_number_or_by_a_point(folder):
    found = lesions(folder, {"lesion": "7", "type": "Hemangioma"}, {"x_mm": "-10,5", "y_mm": "41", "z_mm": "120"})
    assert [(entry.sample, entry.label) for entry in found.entries] == [(7, "benign"), (3, "hcc")]
    assert found.entries[1].long_axis_mm == pytest.approx(24, abs=2.5) and not found.left_out


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ({"lesion": "3", "type": "cyst"}, "cyst is not among its classes"),
        ({"lesion": "3", "treated": "yes"}, "untreated"),
        ({"lesion": "3", "portal": "", "arterial": "portal.nii"}, "needs the portal phase"),
        ({"lesion": "3", "portal": "cohort.csv"}, "no NIfTI image"),
        ({"lesion": "4"}, "no lesion 4"),
        ({"lesion": "7"}, "an earlier row names the same lesion"),
        ({}, "has 2 lesions"),
        ({"mask": "binary.nii"}, "separate lesions"),
        ({"x_mm": "55", "y_mm": "12", "z_mm": "100"}, "within 10 mm"),
        ({"lesion": "3", "dicom": "."}, "0 CT or MR studies"),
    ],
)
def test_a_lesion_that_cannot_be_used_is_left_out_with_the_reason(folder, row, reason):
    found = lesions(folder, {"lesion": "7"}, row)
    ((case, why),) = found.left_out
    assert len(found.entries) == 1 and case.row.line == 3 and reason in why


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"type": "tumour"}, "line 3: type is 'tumour'"),
        ({"portal": "gone.nii"}, "does not exist"),
        ({"portal": ""}, "names no images"),
        ({"agent": "Primovist"}, "agent is 'Primovist'"),
        ({"patient": "q"}, "to two patients"),
        ({"x_mm": "3"}, "x_mm, y_mm and z_mm"),
    ],
)
def test_a_faulty_manifest_is_an_error(folder, row, message):
    with pytest.raises(TableError, match=message):
        lesions(folder, {"lesion": "7"}, row)


def test_mr_in_nifti_must_name_its_agent(folder):
    with pytest.raises(TableError, match="Give agent"):
        read(folder, Modality.MR)
