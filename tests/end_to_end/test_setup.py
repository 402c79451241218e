"""From an empty folder to a delivered result, with the installed command and the real analysis."""

import json
import re
import subprocess
import sys
from pathlib import Path

import httpx
import pydicom

from dicom_node.demo.series import write_study
from inference.domain.study import Modality
from inference.training.simulation.phantom.build import COARSE_MM, phantom_study
from inference.training.simulation.protocols import SINGLE_PHASE
from tests.support import network
from tests.support.service import kill

COMMAND = Path(sys.executable).with_name("liver-node")


def test_an_administrator_needs_only_the_commands(tmp_path):
    folder, pacs = tmp_path / "empty", network.Pacs().start()
    port, console_port = network.free_port(), network.free_port()
    folder.mkdir()

    def run(line):
        done = subprocess.run([COMMAND, *line.split()], cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    password = re.search(r"Password: (\S+)", run(f"init --port {port} --console-port {console_port}"))[1]
    simulation = phantom_study(1, Modality.CT, moments=SINGLE_PHASE, spacing_mm=COARSE_MM)
    study = [pydicom.dcmread(path) for path in write_study(simulation.study, tmp_path / "scan", AccessionNumber="A7")]
    url = f"http://{network.HOST}:{console_port}"
    web = httpx.Client(base_url=url, trust_env=False, timeout=60, transport=httpx.HTTPTransport(retries=9))
    node = subprocess.Popen([COMMAND, "serve"], cwd=folder, start_new_session=True)
    try:
        network.wait_for(lambda: web.get("/health").is_success)
        assert not network.answers(port)
        run(f"peers add pacs --ae-title PACS --host {network.HOST} --port {pacs.port}")
        assert "and the node is running" in run("check")
        assert {response.Status for response in network.send(port, study)} == {0}
        run("studies rerun A7")  # in place of the quiet period

        def state():
            return web.get("/api/studies", auth=("admin", password)).json()[0]["state"]

        network.wait_for(lambda: state() in ("delivered", "skipped", "held", "failed"), seconds=240)
        (shown,) = json.loads(run("studies show A7 --json"))
        assert (shown["study"]["state"], shown["analyses"][0]["status"]) == ("delivered", "analysed"), shown
        made = {result["sop_instance_uid"] for result in shown["analyses"][0]["results"]}
        assert made == {result.SOPInstanceUID for result in pacs.of(study)}
        assert {"SEG", "SR"} <= {result.Modality for result in pacs.of(study)}
        node.terminate()
        assert node.wait() == 0
    finally:
        kill(node)
        web.close()
        pacs.stop()
