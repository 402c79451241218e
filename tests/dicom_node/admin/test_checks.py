import socket
from datetime import timedelta

import pytest

from dicom_node.analysis import runner
from inference.domain.card import Card
from inference.models.library import seal
from storage.tables import StudyRow, WorkerRow, now
from tests.support import network
from tests.support.commands import run, run_json
from tests.support.service import Site


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "warm_up", lambda models_dir: None)  # the end-to-end test loads the networks
    monkeypatch.setattr("dicom_node.admin.checks._ROOM_FOR_A_FEW_STUDIES_MB", 0)
    with Site(tmp_path) as site:
        site.pacs.start()
        yield site


def complaints(site, exit_code):
    checks = run_json("check", config=site.path, exit_code=exit_code)
    found = {each["subject"]: each for each in checks if each["verdict"] != "ok"}
    assert all(each["remedy"] for each in found.values())
    return {subject: f"{each['verdict']}: {each['detail']}" for subject, each in found.items()}


def test_a_sound_site_passes(site):
    lines = run("check", config=site.path).stdout.splitlines()
    subjects = ["configuration", "models", "disk", "database", "node.port", "peer"]
    assert [line.split()[:2] for line in lines] == [["ok", subject] for subject in subjects]


def test_a_missing_or_faulty_file_ends_the_check(site):
    site.configure(node={"prot": 1})
    assert "did you mean port" in complaints(site, 1)["configuration"]
    site.path.unlink()
    assert "liver-node init" in run("check", config=site.path, exit_code=1).stdout


def test_every_fault_is_found_in_one_run(site):
    weights = site.folder / "models" / "own" / "weights.pt"
    weights.parent.mkdir(parents=True)
    weights.write_bytes(b"sealed")
    seal(weights.parent, Card(name="own", version="1", description="", trained_on="patients"), [weights])
    weights.write_bytes(b"changed")
    (site.folder / "other").mkdir(mode=0o700)
    (site.folder / "other" / "index.sqlite").write_text("This is no database. " * 100)
    site.pacs.stop()
    site.configure(
        node={"models_dir": "models", "data_dir": "other"},
        limits={"free_disk_mb": 10**12},
        tls={"port": network.free_port()} | dict.fromkeys(["certificate", "key", "trusted"], "config.toml"),
    )
    with socket.create_server((network.HOST, site.port)):
        found = complaints(site, 1)
    causes = {
        "models": "weights.pt",
        "disk": "images are refused",
        "database": "not a database",
        "node.port": "already in use",
        "tls": "tls.certificate",
        "peer pacs": "cannot be reached",
    }
    assert found.keys() == causes.keys()
    assert all(found[subject].startswith("failed") and cause in found[subject] for subject, cause in causes.items())


def test_a_fibrosis_model_that_no_analysis_could_use_fails(site, monkeypatch):
    (folder := site.folder / "models" / "fibrosis").mkdir(parents=True)
    seal(folder, Card(name="fibrosis", version="1", description="", trained_on="patients"), [])
    site.configure(node={"models_dir": "models"})
    assert "no fibrosis model that this release can use" in complaints(site, 1)["models"]
    monkeypatch.setattr("inference.liver.fibrosis.radiomics.find_spec", lambda name: None)
    assert "needs the extra `fibrosis`" in complaints(site, 1)["models"]


def test_models_in_the_folder_that_the_node_writes_to_are_warned_of(site):
    (site.folder / "data").mkdir(mode=0o700, exist_ok=True)
    (site.folder / "data/models").mkdir()
    (site.folder / "link").symlink_to("data/models")
    site.configure(node={"models_dir": "link", "data_dir": "data"})
    assert "lies in the data folder" in complaints(site, 0)["models"]


def test_a_data_folder_that_cannot_be_made_fails(site):
    site.configure(node={"data_dir": "config.toml/data"})
    assert complaints(site, 1).keys() == {"disk", "database"}


def test_the_console_cannot_share_the_dicom_port(site):
    site.configure(console={"port": site.port, "users": {"ada": "a long password"}})
    assert complaints(site, 1) == {"console.port": f"failed: {site.port} is node.port too"}


def test_what_works_but_is_unwise_is_a_warning(site):
    site.index.files.root.chmod(0o755)
    site.configure(
        console={"port": network.free_port()},
        peers={"ct": {"ae_title": "CT", "host": "192.0.2.1"}},  # without a port, so nothing connects to it
        routes={"all": {"destinations": ["pacs"]}},
    )
    found = complaints(site, 0)
    assert "every user" in found["disk"] and "nobody can log in" in found["console"]
    assert found["peer ct"] == "warning: it cannot reach a node that listens on 127.0.0.1"
    site.configure(console={"host": "0.0.0.0", "users": {"ada": "a long password"}})
    assert "unencrypted" in complaints(site, 0)["console"]


def test_a_damaged_index_fails(site):
    site.damage_index()
    assert complaints(site, 1).keys() == {"database"}


def test_overdue_work_fails_unless_the_node_is_stopped(site):
    with site.index.write() as session:
        session.add(StudyRow(uid="1.2", due_at=now() - timedelta(minutes=6)))
    assert complaints(site, 0)["progress"].startswith("warning: Studies that are overdue")
    with site.index.write() as session:
        session.add(WorkerRow(id="worker", seen_at=now()))
    assert complaints(site, 1).keys() == {"progress"}
