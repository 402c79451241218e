"""How the measurement report codes treatment, veins and the tumour board's conclusions."""

import subprocess
from dataclasses import replace

import pytest

from dicom_node.results.dicom import codes
from dicom_node.results.kinds import ResultKind
from dicom_node.results.writer import write_results
from inference.domain.lesion import Grade
from inference.domain.treatment import TreatmentKind
from inference.domain.veins import Veins
from inference.liver.volumes import RESECTIONS
from tests.support.analysed import all_text, content_items, findings_for, read_result
from tests.support.drawn_veins import with_veins
from tests.support.followed import followed, with_course
from tests.support.measurements import about, code_values, numbers


def measurements_of(findings, source, folder):
    return read_result(write_results(findings, source, folder, "id"), ResultKind.MEASUREMENTS)


@pytest.fixture(scope="module")
def report(source, tmp_path_factory):
    return measurements_of(with_veins(with_course(findings_for(source))), source, tmp_path_factory.mktemp("out"))


def meanings(items):
    return [item.ConceptCodeSequence[0].CodeMeaning for item in items]


def modifiers(item):
    return tuple(meanings(child for child in item.ContentSequence if child.RelationshipType == "HAS CONCEPT MOD"))


def test_a_treated_lesion_has_its_response_and_enhancing_diameter_and_no_category(report):
    assert code_values(about(report, "Lesion 1", "LI-RADS treatment response")) == ["RID50803"]
    assert numbers(about(report, "Lesion 1", "Enhancing diameter")) == [12]
    assert list(map(modifiers, about(report, "Lesion 1", "Treated lesion"))) == [("Chemoembolisation",)]
    assert about(report, "Lesion 1", "LI-RADS assessment") == about(report, "Lesion 2", "Treated lesion") == []


def test_a_mark_without_a_size_has_neither_caliper_nor_volume(source, tmp_path, program):
    findings = findings_for(source)
    lesions = replace(findings.lesions[0], is_unsized=True), *findings.lesions[1:]
    report = measurements_of(replace(findings, lesions=lesions), source, tmp_path)
    for name in ("Long axis", "Volume"):
        assert about(report, "Lesion 1", name) == [] != about(report, "Lesion 2", name)
    said = subprocess.run([program("dciodvfy"), report.filename], capture_output=True, text=True).stderr
    assert "size not measured" in all_text(report) and "Error" not in said


def test_no_response_is_coded_after_radiation_or_with_the_risk_unknown(source, tmp_path):
    findings = findings_for(source)
    irradiated = followed(findings.lesions[0], TreatmentKind.RADIOEMBOLISATION)
    unknown = replace(followed(findings.lesions[1]), grade=Grade(None, True, ("it is treated",)))
    report = measurements_of(replace(findings, lesions=(irradiated, unknown, findings.lesions[2])), source, tmp_path)
    assert len(content_items(report, "Treated lesion")) == 2
    assert content_items(report, "LI-RADS treatment response") == []


def test_each_set_of_criteria_has_its_sums_and_response(report):
    sums = about(report, "Liver", "Sum of the diameters of the liver's target lesions")
    assert dict(zip(map(modifiers, sums), numbers(sums), strict=True)) == {
        ("mRECIST",): 12,
        ("Baseline", "mRECIST"): 40,
        ("Nadir", "mRECIST"): 34,
        ("RECIST 1.1",): 27,
        ("Baseline", "RECIST 1.1"): 41,
        ("Nadir", "RECIST 1.1"): 35,
    }
    assert meanings(about(report, "Liver", "Response in the liver alone")) == [
        "Partial response",
        "Progressive disease",
    ]
    assert code_values(about(report, "Liver", "Current Response")) == ["112042"], "the targets did not progress"
    assert [len(about(report, f"Lesion {number}", "Baseline Category")) for number in (1, 2)] == [2, 0]


def test_volumes_without_lesions_and_the_transplant_criteria(report):
    names = "Liver volume without lesions", "Volume of the future liver remnant", "Share of the future liver remnant"
    assert [numbers(about(report, "Liver", name)) for name in names] == [[427], [160], [38]]
    assert meanings(about(report, "Liver", "Milan criteria, in the liver alone")) == ["Beyond"]
    assert len({codes.resection(name).value for name in RESECTIONS}) == len(RESECTIONS)


def test_each_vein_and_thrombus_is_coded(report):
    assert {modifiers(item): meanings([item]) for item in about(report, "Liver", "Thrombus")} == {
        ("Portal vein",): ["Present"],
        ("Right Main Branch of Portal Vein",): ["Present"],
        ("Left Main Branch of Portal Vein",): ["Absent"],
        ("Hepatic vein",): ["Undetermined"],
        ("Inferior vena cava",): ["Present"],
    }
    tumour = [about(report, name, "Tumour in vein") for name in ("Liver", "Thrombus 1", "Thrombus 2")]
    assert list(map(meanings, tumour)) == [["Present"], ["Present"], ["Absent"]]
    assert tumour[0][0].ConceptNameCodeSequence[0].CodeValue == "RID50597"
    assert [numbers(about(report, "Thrombus 1", name)) for name in ("Length", "Width")] == [[34], [13]]
    assert about(report, "Thrombus 2", "Long axis")[0].ContentSequence[0].GraphicType == "POLYLINE", "OHIF needs it"
    assert numbers(about(report, "Lesion 2", "Distance to a vein")) == [0, 31]


def test_veins_that_were_not_read_are_undetermined(healthy, tmp_path):
    report = measurements_of(findings_for(healthy, veins=Veins()), healthy, tmp_path)
    assert set(meanings(about(report, "Liver", "Tumour in vein") + about(report, "Liver", "Thrombus"))) == {
        "Undetermined"
    }
