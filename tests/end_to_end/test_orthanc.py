"""DCMTK sends a simulated CT to the installed command, the shipped models analyse it, and Orthanc is the PACS."""

import json
import subprocess
from urllib.request import urlopen

from pydicom import dcmread

from dicom_node.demo.series import write_study
from inference.domain.study import Modality
from inference.training.simulation.phantom.build import COARSE_MM, phantom_study
from inference.training.simulation.protocols import SINGLE_PHASE
from storage.tables import State
from tests.support.network import HOST, PATIENT_ID, series
from tests.support.orthanc import orthanc
from tests.support.quick_analysis import CLASSES
from tests.support.service import Deployment


def test_a_study_from_storescu_gets_its_results_in_orthanc_and_they_do_not_loop(tmp_path, program, unavailable):
    study = series(1)
    phantom = phantom_study(0, Modality.CT, moments=SINGLE_PHASE, spacing_mm=COARSE_MM).study
    images = write_study(phantom, tmp_path / "images", StudyInstanceUID=study[0].StudyInstanceUID, PatientID=PATIENT_ID)

    def storescu(called, port, paths, *options):
        command = [program("storescu"), "--required", *options, "-aet", "PACS", "-aec", called, HOST, str(port)]
        subprocess.run([*command, *paths], env={"TCP_NODELAY": "1"}, check=True)

    with (
        orthanc(tmp_path / "orthanc", program, unavailable) as pacs,
        Deployment(tmp_path, node={"quiet_seconds": 3}, peers={"pacs": {"port": pacs.port}}) as site,
    ):
        site.serve(real=True)
        storescu("PACS", pacs.port, images)
        storescu("LIVER_AI", site.port, images)
        site.reaches(study, State.DELIVERED, 600)

        def held(what):
            with urlopen(f"{pacs.url}/{what}?expand") as answer:
                return [each["MainDicomTags"] for each in json.load(answer)]

        analysis = site.detail(study).analyses[-1]
        assert analysis.status == "analysed"
        assert {result.kind: dcmread(result.path).SOPClassUID for result in analysis.results} == CLASSES
        assert len(held("studies")) == 1
        assert {each["Modality"] for each in held("series")} >= {"CT", "SEG", "SR"}
        assert {r.sop_instance_uid for r in analysis.results} < {each["SOPInstanceUID"] for each in held("instances")}

        before = site.detail(study)
        storescu("LIVER_AI", site.port, [result.path for result in analysis.results])
        assert site.detail(study) == before
        storescu("LIVER_AI", site.port, images, "--propose-implicit")
        site.reaches(study, State.DELIVERED)
        assert site.detail(study).analyses == before.analyses
        assert PATIENT_ID not in site.log
