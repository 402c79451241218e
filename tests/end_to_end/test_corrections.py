"""A person's outlines replace the detector's, from the SEG file to the revised results."""

import json
from copy import deepcopy

import numpy as np
import pydicom
import pytest

from dicom_node.analysis import runner
from dicom_node.analysis.job import Job
from dicom_node.demo.series import write_study
from dicom_node.reading.corrections import NoCorrection, read_correction
from dicom_node.reading.files import find_files
from dicom_node.reading.segmentation import SegmentationError
from dicom_node.reading.studies import read_studies
from dicom_node.results.kinds import Status
from inference.domain.protocol import Phase
from inference.training.simulation.kinds import LesionKind
from inference.training.simulation.phantom.build import COARSE_MM, phantom_study
from inference.training.simulation.protocols import FOUR_PHASE
from tests.support.commands import run
from tests.support.segs import drawn_seg

ARTERIAL, PORTAL = range(2)


class Case:
    """Two phases of the phantom, with two lesions."""

    def __init__(self, folder):
        moments = [moment for moment in FOUR_PHASE if moment.phase in (Phase.ARTERIAL, Phase.PORTAL)]
        lesions = [(LesionKind.HCC, 36), (LesionKind.CYST, 22)]
        self.phantom = phantom_study(0, moments=moments, lesions=lesions, spacing_mm=COARSE_MM)
        self.folder, self.dicom = folder, folder / "dicom"
        write_study(self.phantom.study, self.dicom)
        (self.source,) = read_studies(find_files(self.dicom))
        self.lesions, self.liver = self.phantom.anatomy.lesions, self.phantom.anatomy.liver

    def seg(self, segments, on=PORTAL, kind="BINARY", algorithm="MANUAL", name=None, **attributes):
        images = [deepcopy(self.source.headers[f.sop_instance_uid]) for f in self.source.study.volumes[on].frames]
        seg = drawn_seg(images, segments, kind, algorithm, name)
        seg.update(attributes)
        seg.save_as(path := self.folder / f"{seg.SOPInstanceUID}.dcm")
        return path

    def read(self, path):
        return read_correction(path, self.source, "liver-node")


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    return Case(tmp_path_factory.mktemp("corrections"))


def findings(folder):
    return json.loads((folder / "findings.json").read_text())


def test_drawn_lesions_are_measured_graded_and_credited(case, tmp_path):
    """The cyst is rejected, and one unnamed segment holds the HCC, a missed lesion and a mark in the body wall."""
    drawn = case.lesions == 1
    grid = case.phantom.anatomy.grid
    spot = np.argwhere(case.liver & (case.lesions == 0))[::50]
    spot = spot[np.argsort(np.linalg.norm(grid.to_patient(spot) - case.phantom.lesions[0].centre_mm, axis=1))[-400]]
    drawn[tuple(slice(at - 1, at + 2) for at in spot)] = drawn[5:8, 70:74, -30:-26] = True
    path = case.seg({"Segment 1": drawn, "Segment 2": case.liver & ~drawn}, on=ARTERIAL, kind="LABELMAP")

    printed = run("analyse", case.dicom, "--out", tmp_path, "--lesions", path, "--hcc-risk", "yes")
    stated = findings(tmp_path)
    mass, added = sorted(stated["lesions"], key=lambda lesion: -lesion["volume_ml"])
    assert mass["volume_ml"] == pytest.approx((case.lesions == 1).sum() * grid.voxel_ml, rel=0.1)
    assert mass["lirads"] == "LR-5" and np.linalg.norm(np.subtract(added["centre_mm"], grid.point(spot))) < 6
    assert stated["lesion_search"]["by_person"] and "a person drew in series 700" in printed.output
    assert any("outside the liver" in sentence for sentence in stated["limitations"])
    (seg,) = (each for each in map(pydicom.dcmread, tmp_path.rglob("*.dcm")) if each.Modality == "SEG")
    by_hand = [s.SegmentLabel[:6] for s in seg.SegmentSequence if s.SegmentAlgorithmType == "SEMIAUTOMATIC"]
    assert by_hand == ["Lesion"] * 2


def test_the_latest_usable_outlines_count_and_another_algorithm_changes_nothing(case, tmp_path):
    outside = np.zeros_like(case.liver)
    outside[5:8, 70:74, -30:-26] = True
    ours = case.seg({"Liver": case.liver}, algorithm="AUTOMATIC", name="liver-node")
    corrections = case.seg({"Nodule": outside}, SeriesNumber=701), ours, case.seg({"HCC": case.lesions == 1})
    files = tuple(find_files(case.dicom))
    first = runner.run(Job(files, tmp_path, corrections=corrections))
    stated = findings(tmp_path)
    assert not stated["lesions"] and any("701 were not used" in sentence for sentence in stated["limitations"])

    foreign = case.seg({"Tumour": case.lesions == 2}, algorithm="AUTOMATIC", name="Another AI")
    again = runner.run(Job(files, tmp_path, corrections=(foreign, *corrections), current_identity=first.identity))
    assert again.status is Status.UNCHANGED


@pytest.mark.parametrize(
    ("label", "options", "reason"),
    [
        ("Lesion 1", {"algorithm": "AUTOMATIC", "name": "Another AI"}, "an algorithm made it"),
        ("Lesion 1", {"PatientID": "someone else"}, "another patient"),
        ("Lesion 1", {"PatientName": "Other^Person"}, "another patient"),
        ("Lesion 1", {"StudyInstanceUID": "2.25.9"}, "another study"),
        ("Liver", {}, "none of its segments"),
        (
            "Lesion 1",
            {"algorithm": "AUTOMATIC", "name": "liver-node", "ManufacturerModelName": "liver-node"},
            "an algo",
        ),
        ("Tumour thrombus", {}, "none of its segments"),
        ("Segment VIII", {"algorithm": "AUTOMATIC", "name": "liver-node"}, "none of its segments"),
    ],
)
def test_what_is_no_correction_of_this_study_is_refused(case, label, options, reason):
    with pytest.raises(NoCorrection, match=reason):
        case.read(case.seg({label: case.lesions == 1}, **options))


@pytest.mark.parametrize("label", ["Lesion 2", "Läsion", "HCC at the portal vein", "HCC with thrombus", "Segment_1"])
def test_a_lesion_is_known_by_any_name_that_is_no_anatomy(case, label):
    path = case.seg({"Liver": case.liver, label: case.lesions == 1, "Hepatic veins": case.lesions == 2})
    drawn = case.read(path)
    assert drawn.volume is case.source.study.volumes[PORTAL] and ((drawn.labels > 0) == (case.lesions == 1)).all()


def test_an_unusable_file_is_refused_before_earlier_results_go(case, tmp_path):
    (tmp_path / "out").mkdir()
    (kept := tmp_path / "out" / "findings.json").write_text("{}")
    whole = case.seg({"Lesion": case.lesions == 1}).read_bytes()
    (cut := tmp_path / "cut.dcm").write_bytes(whole[:-500])
    with pytest.raises(SegmentationError, match="damaged"):
        case.read(cut)
    refused = run("analyse", case.dicom, "--out", kept.parent, "--lesions", cut, exit_code=1)
    assert "cannot give the lesions" in " ".join(refused.output.split()) and kept.exists()
