"""A merge, a failing archive and the impression by HL7, with the shipped models on a simulated CT."""

import json

from pydicom import dcmread
from pydicom.uid import generate_uid

from dicom_node.analysis import runner
from dicom_node.demo.series import write_study
from dicom_node.network.hl7 import messages
from dicom_node.results.folder import FINDINGS_FILE
from dicom_node.service import priors
from dicom_node.service.lesion_history import see_lesions
from inference.domain.study import Modality
from inference.training.simulation.kinds import LesionKind
from inference.training.simulation.phantom.build import COARSE_MM, phantom_study
from inference.training.simulation.protocols import SINGLE_PHASE
from tests.support.archives import Archive
from tests.support.hospital import Hospital, merge, validated
from tests.support.network import PATIENT_ID


def test_a_merged_patients_study_is_compared_and_the_report_says_that_the_archive_failed(tmp_path):
    lesions = [(LesionKind.RIM_METASTASIS, 45)]
    phantom = phantom_study(0, Modality.CT, moments=SINGLE_PHASE, lesions=lesions, spacing_mm=COARSE_MM).study

    def study(patient_id, day):
        named = {"PatientID": patient_id, "IssuerOfPatientID": "HOSP", "AccessionNumber": day}
        paths = write_study(phantom, tmp_path / day, StudyInstanceUID=generate_uid(), StudyDate=day, **named)
        return [dcmread(path) for path in paths]

    with Hospital(tmp_path, Archive().start()) as site:
        site.run = lambda job, limits: runner.run(job)
        site.process(study("OLD", "20240101"))
        assert site.tell(merge("OLD")) == "AA"
        ris = site.reporting_system()
        site.configure(peers={"pacs": {"priors": True}})
        site.pacs.find_status = 0xA700
        site.send(later := study(PATIENT_ID, "20240701"))
        site.settle()
        site.settle()

        findings = json.loads(site.detail(later).analyses[-1].results[0].path.with_name(FINDINGS_FILE).read_text())
        assert findings["comparison"]["prior_date"] == "2024-01-01"
        assert priors.NOT_HAD in findings["limitations"]
        lesion = see_lesions(site.index, PATIENT_ID, "HOSP", actor="test")[0]
        assert [str(each.day) for each in lesion.measurements] == ["2024-01-01", "2024-07-01"]
        assert lesion.measurements[-1].long_axis_mm == findings["lesions"][0]["long_axis_mm"]
        sent = [each for each in ris.received if "20240701" in each][-1]
        validated(sent)
        lines = [segment.text(5) for segment in messages.parse(sent.encode()) if segment.name == "OBX"]
        assert lines[-2 - len(findings["impression"]) : -1] == [*findings["impression"], findings["disclaimer"]]
