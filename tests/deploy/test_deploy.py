import json
import os
import subprocess
import sys
from io import BytesIO
from pathlib import Path

import httpx
import pytest

from dicom_node.admin import peers
from dicom_node.config import load_config
from dicom_node.service import operations
from dicom_node.service.patient_facts import get_facts
from tests.support import network
from tests.support.hospital import Hospital
from tests.support.service import ROOT, Bench

DEPLOY = ROOT / "deploy"
SECRETS = {"LIVER_NODE_PASSWORD": "a-password-for-the-test", "DATABASE_PASSWORD": "another"}


def test_systemd_finds_no_fault_in_the_unit(program, tmp_path):
    unit = tmp_path / "liver-node.service"
    unit.write_text((DEPLOY / unit.name).read_text().replace("/opt/liver-node/bin", str(Path(sys.executable).parent)))
    verdict = subprocess.run([program("systemd-analyze"), "verify", unit], capture_output=True, text=True)
    assert (verdict.returncode, unit.name in verdict.stderr) == (0, False), verdict.stderr


def test_the_unit_lets_the_node_write_only_its_data_folder():
    keys = dict(line.split("=", 1) for line in (DEPLOY / "liver-node.service").read_text().splitlines() if "=" in line)
    assert (keys["ProtectSystem"], keys["StateDirectory"]) == ("strict", "liver-node")
    assert not keys.keys() & {"ReadWritePaths", "ConfigurationDirectory", "BindPaths"}


@pytest.mark.parametrize("name", ["trial", "cluster"])
def test_a_compose_file_needs_its_secrets_and_fits_its_configuration(program, monkeypatch, name):
    command = [program("docker-compose"), "--env-file", os.devnull, "config", "--format", "json"]

    def compose(secrets):
        environment = {"PATH": os.environ["PATH"]} | secrets
        return subprocess.run(command, cwd=DEPLOY / name, env=environment, capture_output=True, text=True)

    assert "choose a password" in compose({}).stderr
    rendered = compose(SECRETS)
    assert rendered.returncode == 0, rendered.stderr
    services = json.loads(rendered.stdout)["services"]
    public = [
        port["target"] for s in services.values() for port in s.get("ports", []) if port["host_ip"] != "127.0.0.1"
    ]
    assert public == {"trial": [], "cluster": [11112]}[name]

    nodes = [each for each in services.values() if each.get("build", {}).get("context") == str(ROOT)]
    assert len(nodes) == {"trial": 1, "cluster": 2}[name]
    for node in nodes:
        assert node["read_only"] and (ROOT / node["build"]["dockerfile"]).is_file()
        for variable, value in node["environment"].items():
            monkeypatch.setenv(variable, value)
        mounts = {volume["target"]: volume["source"] for volume in node["volumes"]}
        config = load_config(Path(mounts["/etc/liver-node"]) / "config.toml")
        assert str(config.node.data_dir) in mounts
        assert {port["target"] for port in node.get("ports", [])} <= {config.node.port, config.console.port}
        assert {peer.host for peer in config.peers.values()} <= {*services, network.HOST}


@pytest.fixture
def trial(program, tmp_path):
    """A node and the trial's Orthanc, with only places, ports and the waiting time changed."""
    dicom_port, http_port = network.free_port(), network.free_port()
    settings = json.loads((DEPLOY / "trial" / "orthanc.json").read_text())
    with Bench(tmp_path, peers={"pacs": {"ae_title": settings["DicomAet"], "port": dicom_port}}) as bench:
        settings["DicomModalities"]["liver"][1:] = network.HOST, bench.port
        settings |= dict.fromkeys(["StorageDirectory", "IndexDirectory"], str(tmp_path / "orthanc")) | {
            "LuaScripts": [str(DEPLOY / "trial" / script) for script in settings["LuaScripts"]],
            "DicomPort": dicom_port,
            "HttpPort": http_port,
            "RemoteAccessAllowed": False,
            "StableAge": 1,
        }
        (tmp_path / "orthanc.json").write_text(json.dumps(settings))
        login = "admin", SECRETS["LIVER_NODE_PASSWORD"]
        with (
            subprocess.Popen([program("Orthanc"), tmp_path / "orthanc.json"], env=os.environ | SECRETS) as orthanc,
            httpx.Client(
                base_url=f"http://{network.HOST}:{http_port}",
                auth=login,
                trust_env=False,
                timeout=60,
                transport=httpx.HTTPTransport(retries=8),
            ) as client,
        ):
            try:
                client.get("/system").raise_for_status()
                yield bench, client
            finally:
                orthanc.kill()


def test_orthanc_routes_scans_to_the_node_once_and_keeps_their_results(trial):
    bench, orthanc = trial

    def upload(instances):
        for instance in instances:
            instance.save_as(file := BytesIO(), enforce_file_format=True)
            orthanc.post("/instances", content=file.getvalue()).raise_for_status()

    def transfers():
        """Once Orthanc has nothing left to do. A last study marks the end of its queue of events."""
        network.wait_for(lambda: all(study["IsStable"] for study in orthanc.get("/studies?expand").json()))
        upload(marker := network.series(1, StudyDescription="head"))
        network.wait_for(lambda: operations.list_studies(bench.index, marker[0].StudyInstanceUID))
        network.wait_for(lambda: {job["State"] for job in orthanc.get("/jobs?expand").json()} == {"Success"})
        return sorted(job["Content"]["InstancesCount"] for job in orthanc.get("/jobs?expand").json())

    assert orthanc.get("/system", auth=None).status_code == 401
    study = network.series(3)
    upload([*study, *network.series(2, like=study[0], Modality="US"), *network.series(2, Modality="CR")])
    assert transfers()[-1] == 3
    bench.examine()
    bench.deliver()
    assert bench.summary(study).state == "delivered"
    found = orthanc.get(f"/dicom-web/studies/{study[0].StudyInstanceUID}/instances").json()
    assert len(found) == 3 + 2 + 4

    sent = transfers()
    assert bench.summary(study).state == "delivered"
    upload(network.series(2, like=study[0]))
    assert transfers()[-1] == 5 and 5 not in sent

    bench.configure(peers={"pacs": {"rejection_notes": True}})
    bench.examine()
    bench.deliver()
    instances = f"/dicom-web/studies/{study[0].StudyInstanceUID}/instances"
    network.wait_for(lambda: len(orthanc.get(instances).json()) == 5 + 2 + 4 + 1)
    kept = {each["00080018"]["Value"][0] for each in orthanc.get(instances).json()}
    assert {result.sop_instance_uid for result in bench.detail(study).analyses[-1].results} < kept


def test_the_trials_laboratory_message_is_stored_and_its_reporting_system_prints_the_impression(tmp_path):
    port = network.free_port()
    command = [sys.executable, DEPLOY / "trial" / "reporting_system.py", network.HOST, str(port)]
    with Hospital(tmp_path) as site, subprocess.Popen(command, stdout=subprocess.PIPE) as ris:
        try:
            site.pacs.start()
            site.configure(peers={"ris": {"host": network.HOST, "hl7_port": port}})
            send = [Path(sys.executable).with_name("mllp_send"), "--loose", "-p", str(site.hl7_port), "-f"]
            subprocess.run([*send, DEPLOY / "trial" / "node" / "laboratory.hl7", network.HOST], check=True)
            assert get_facts(site.index, "12345").platelets_1e9_per_l.value == 96
            network.wait_for(lambda: peers.echo(site.live.current(), "ris").answered)
            site.process(study := network.series())
            assert site.summary(study).state == "delivered"
        finally:
            ris.kill()
        assert b"Liver 1500 mL." in ris.stdout.read()
