"""A review with the real analysis, from the phantom's images to the revised objects in the PACS."""

import json
import subprocess
from types import SimpleNamespace

import pydicom
import pytest

from dicom_node.analysis import runner
from dicom_node.demo.series import write_study
from dicom_node.results.dicom import codes
from dicom_node.service import patient_facts, reviews
from inference.domain.edits import Edit, EditKind
from inference.domain.facts import ClinicalFacts
from inference.domain.lesion import Feature, Presence
from inference.domain.protocol import Phase
from inference.training.simulation.kinds import LesionKind
from inference.training.simulation.phantom.build import COARSE_MM, phantom_study
from inference.training.simulation.protocols import FOUR_PHASE
from tests.support.analysed import content_items
from tests.support.network import free_port
from tests.support.service import Bench

READER = "Zoë O'Neil (console)"


class RealBench(Bench):
    def run(self, job, limits):
        return runner.run(job)

    def results(self, study_id):
        """The set that the PACS got since the last call, and findings.json."""
        self.examine()
        self.deliver()
        folder = reviews.show(self.index, study_id, actor=READER).folder
        by_series = {each.SeriesNumber: each for each in self.pacs.received[::-1]}
        sets = len({each.SeriesInstanceUID for each in self.pacs.received}) / len(by_series)
        self.pacs.received.clear()
        findings = json.loads((folder / "findings.json").read_text())
        return SimpleNamespace(
            folder=folder, sets=sets, json=findings, text=by_series[9002], sr=by_series[9003], seg=by_series[9004]
        )

    def sign(self, study_id, *edits):
        for edit in edits:
            reviews.record(
                self.index, study_id, edit, reviews.show(self.index, study_id, actor=READER).version, actor=READER
            )
        reviews.sign_off(self.index, study_id, reviews.show(self.index, study_id, actor=READER).version, actor=READER)
        return self.results(study_id)


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    """The first results, those after a sign-off, and those after the reference phase was set aside in another."""
    folder = tmp_path_factory.mktemp("review")
    moments = [moment for moment in FOUR_PHASE if moment.phase is not Phase.PRECONTRAST]
    lesions = [(LesionKind.HCC, 36), (LesionKind.CYST, 22)]
    phantom = phantom_study(0, moments=moments, lesions=lesions, spacing_mm=COARSE_MM, breathing_mm=12)
    images = [pydicom.dcmread(path) for path in write_study(phantom.study, folder / "dicom")]
    with RealBench(folder, console={"port": free_port()}) as bench:
        bench.pacs.start()
        patient_facts.set_facts(bench.index, images[0].PatientID, "", ClinicalFacts(hcc_risk=True), actor="test")
        bench.send(images)
        number = bench.summary(images).id
        first = bench.results(number)
        absent = (Feature.NONPERIPHERAL_WASHOUT, Feature.CAPSULE)
        edits = [Edit(EditKind.FEATURE, 1, feature=feature, presence=Presence.ABSENT) for feature in absent]
        signed = bench.sign(number, Edit(EditKind.REJECT, 2), *edits)
        reference = reviews.show(bench.index, number, actor=READER).sheet.reference
        return first, signed, bench.sign(number, Edit(EditKind.PHASE, volume=reference, phase=Phase.OTHER))


def words(report):
    return "\n".join(each.value for each in report.iterall() if each.keyword == "TextValue")


def test_the_first_results_claim_no_review(story):
    first = story[0]
    assert [each["lirads"] for each in first.json["lesions"]] == ["LR-5", "LR-2"]
    assert first.text.VerificationFlag == first.sr.VerificationFlag == "UNVERIFIED"
    assert first.json["review"] is None and "onfirmed" not in words(first.text) + words(first.sr)


def test_every_object_of_the_one_revised_set_says_who_confirmed_what(story):
    signed = story[1]
    assert signed.sets == 1
    assert signed.json["impression"][0] == "Signed off by Zoë O'Neil; confirmed: lesion 1; rejected: lesion 2."
    (lesion,) = signed.json["lesions"]
    assert (lesion["lirads"], lesion["confirmation"]["corrected"]) == ("LR-4", ["features"])
    assert lesion["tracking_uid"] == story[0].json["lesions"][0]["tracking_uid"]
    assert signed.json["review"]["verified"] and signed.json["board"]["transplant"] is None
    for report in (signed.text, signed.sr):
        (observer,) = report.VerifyingObserverSequence
        assert (report.VerificationFlag, observer.VerifyingObserverName.family_name) == ("VERIFIED", "Zoë O'Neil")
        assert "rejected by Zoë O'Neil" in words(report)
    (item,) = content_items(signed.sr, codes.CONFIRMATION.meaning)
    assert item.ConceptCodeSequence[0].CodeMeaning == "Confirmed"
    (segment,) = (each for each in signed.seg.SegmentSequence if each.SegmentLabel.startswith("Lesion"))
    assert segment.SegmentDescription == "Confirmed by Zoë O'Neil; features given in the review."


def test_the_verified_objects_are_valid(story, program):
    for path in story[1].folder.glob("*.dcm"):
        said = subprocess.run([program("dciodvfy"), path], capture_output=True, text=True, errors="replace").stderr
        assert [line for line in said.splitlines() if line.startswith("Error")] == [], path.name


def test_verdicts_survive_a_corrected_phase_that_changes_the_reference_volume(story):
    signed, corrected = story[1:]
    before, now = (next(x for x in each.json["protocol"]["volumes"] if x["reference"]) for each in (signed, corrected))
    assert (before["phase"], now["phase"]) == ("portal", "delayed")
    (lesion,) = corrected.json["lesions"]
    assert (lesion["number"], lesion["lirads"]) == (1, "LR-NC") and "category" in lesion["confirmation"]["unconfirmed"]
    (lapsed,) = corrected.json["review"]["lapsed"]
    assert "no longer covers the veins" in lapsed, "they were read on the phase that was set aside"
    assert len(corrected.json["review"]["rejected"]) == 1
    assert corrected.text.VerificationFlag == "UNVERIFIED" and "VerifyingObserverSequence" not in corrected.sr
    assert "NOT CONFIRMED" in words(corrected.text)
