"""A simulated five-phase gadoxetate MR, through the running node and its shipped models."""

import json
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import pydicom
import pytest

from dicom_node.config import load_config
from dicom_node.demo.node import running_node
from dicom_node.demo.pacs import running_pacs, send
from dicom_node.demo.series import write_study
from dicom_node.reading.files import read_instance
from dicom_node.results.kinds import ResultKind
from dicom_node.service.operations import open_index
from dicom_node.service.patient_facts import set_facts
from inference.domain.facts import ClinicalFacts, LabValue
from inference.domain.study import Modality
from inference.training.simulation.kinds import LesionKind
from inference.training.simulation.phantom.build import phantom_study
from storage.tables import State

LESIONS = ((LesionKind.HCC_WITH_CAPSULE, 40), (LesionKind.RIM_METASTASIS, 32))


@dataclass
class Results:
    findings: dict
    received: dict


@pytest.fixture(scope="module")
def phantom():
    return phantom_study(5, Modality.MR, lesions=LESIONS, spacing_mm=(4, 1.6, 1.6), breathing_mm=6)


@pytest.fixture(scope="module")
def results(phantom, tmp_path_factory):
    folder, study = tmp_path_factory.mktemp("gadoxetate"), phantom.study
    instances = [read_instance(path) for path in write_study(study, folder / "images")]
    ast, alt, platelets = (LabValue(value, study.date) for value in (80, 64, 100))
    facts = ClinicalFacts(hepatitis_b=True, ast_u_per_l=ast, alt_u_per_l=alt, platelets_1e9_per_l=platelets)
    with running_pacs(folder / "pacs") as pacs, running_node(folder, pacs.port) as node:
        with closing(open_index(load_config(node.config))) as index:
            set_facts(index, study.patient.id, "", facts, actor="test")
        assert set(send(instances, node.port)) == {None}
        [detail] = node.finished_studies()
    assert detail.study.state is State.DELIVERED, detail.study.reason
    sent = detail.analyses[-1].results
    findings = json.loads(sent[0].path.with_name("findings.json").read_text())
    return Results(findings, {each.kind: pydicom.dcmread(pacs.path_of(each.sop_instance_uid)) for each in sent})


def texts(report):
    keywords = ("TextValue", "CodeMeaning")
    return "\n".join(element.value for element in report.iterall() if element.keyword in keywords)


def test_the_five_phases_are_identified_and_registered(results, phantom):
    protocol = results.findings["protocol"]
    assert protocol["agent"] == "gadoxetate"
    assert [volume["phase"] for volume in protocol["volumes"]] == [call.phase for call in phantom.protocol.calls]
    assert all(volume["alignment"]["measured"] for volume in protocol["volumes"])


def test_the_lesions_come_back_in_their_place_with_their_category(results, phantom):
    found = results.findings["lesions"]
    assert len(found) == len(phantom.lesions)
    for planted, category in zip(phantom.lesions, ("LR-5", "LR-M"), strict=True):
        [lesion] = (each for each in found if np.linalg.norm(np.subtract(each["centre_mm"], planted.centre_mm)) < 8)
        assert lesion["long_axis_mm"] == pytest.approx(planted.truth.diameter_mm, rel=0.2)
        assert lesion["lirads"] == category
        assert lesion["features"]["hepatobiliary_hypointensity"]["presence"] == "present"
        assert category in texts(results.received[ResultKind.MEASUREMENTS])
    segments = results.received[ResultKind.SEG].SegmentSequence
    assert sum(each.SegmentedPropertyCategoryCodeSequence[0].CodeValue == "49755003" for each in segments) == len(found)


def test_the_liver_is_assessed(results, phantom):
    anatomy, liver = phantom.anatomy, results.findings["liver"]
    voxel_ml = anatomy.grid.voxel_ml
    assert liver["volume_ml"] == pytest.approx(anatomy.liver.sum() * voxel_ml, rel=0.1)
    assert results.findings["spleen"]["volume_ml"] == pytest.approx(anatomy.spleen.sum() * voxel_ml, rel=0.25)
    assert liver["fib4"]["value"] == pytest.approx(62 * 80 / (100 * 64**0.5), abs=0.05)
    assert liver["liver_to_spleen_signal_ratio"] > 1.5
    assert liver["normalised_enhancement"] > 0.5
    assert liver["fibrosis"] is None

    report = texts(results.received[ResultKind.TEXT])
    assert "FIB-4" in report and "Imaging was not used to stage fibrosis" in report
