"""A site that ran a release installs this code, and finds everything as it was.

Its node was killed with three studies of one patient: the first delivered, the second on its way to the PACS, and the
third in analysis. The tests use only commands, the API and DICOM, so the index goes through every migration.
"""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import httpx
import psycopg
import pydicom
import pytest
import tomlkit

from tests.support import network
from tests.support.commands import run, run_json
from tests.support.postgresql import postgresql
from tests.support.service import kill

LOGIN = "reader", "the password of a phantom"


@dataclass
class Site:
    config: Path
    console_port: int
    pacs: network.Pacs
    original: Path
    """The site's folder as the release left it."""

    def shown_then(self):
        """What the release's `studies show` printed, by accession number."""
        return by_accession(json.loads((self.original / "shown.json").read_text()))

    def shown_now(self):
        """The same from this code, without the site's folder in the paths."""
        printed = run("studies", "show", "PHANTOM", "--json", config=self.config).stdout
        return by_accession(json.loads(printed.replace(f"{self.config.parent}/", "")))

    def findings_then(self, accession):
        path = self.original / results_of(self.shown_then()[accession])[0]["path"]
        return json.loads(path.with_name("findings.json").read_text())


def by_accession(details):
    return {detail["study"]["accession"]: detail for detail in details}


def results_of(detail):
    return detail["analyses"][-1]["results"]


def without_additions(now, then):
    """`now` without the fields that later releases have added."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: without_additions(value, then[key]) for key, value in now.items() if key in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(without_additions, now, then))
    return now


@pytest.fixture(params=["sqlite", "postgresql"])
def site(request, release, stored, tmp_path, unavailable, monkeypatch):
    """Restored from its backup. Only the ports in its configuration are new."""
    folder = shutil.copytree(stored / request.param, tmp_path / "site")
    dump = (release / f"{request.param}.sql").read_text(encoding="utf-8")
    pacs = network.Pacs(syntaxes=[pydicom.uid.ExplicitVRLittleEndian])  # so that objects arrive as they are stored
    site = Site(folder / "config.toml", network.free_port(), pacs, stored / request.param)
    settings = tomlkit.parse(site.config.read_text())
    settings["node"]["port"] = network.free_port()
    settings["console"]["port"] = site.console_port
    settings["peers"]["pacs"]["port"] = site.pacs.port
    site.config.write_text(tomlkit.dumps(settings))
    with ExitStack() as stack:
        if request.param == "sqlite":
            with closing(sqlite3.connect(folder / "data/index.sqlite")) as database:
                database.executescript(dump)
        else:
            url = stack.enter_context(postgresql(unavailable))
            monkeypatch.setenv("LIVER_NODE_DATABASE_URL", url)
            with psycopg.connect(url) as database:
                database.execute(dump)
        stack.callback(site.pacs.start().stop)
        yield site


@pytest.fixture
def api(site):
    """Starts the node, and waits until it has finished what the release had begun."""
    # The stored detector is too small to find the lesion that is to be compared. test_stored_models.py runs it.
    shutil.rmtree(site.config.with_name("models") / "ct-lesions")
    log = site.config.with_name("node.log")
    command = [Path(sys.executable).with_name("liver-node"), "serve", "--config", site.config]
    with log.open("w") as output:
        node = subprocess.Popen(command, stdout=output, stderr=output, start_new_session=True)

    def has_finished():
        assert node.poll() is None
        states = {study["state"] for study in run_json("studies", "list", config=site.config)}
        return states.isdisjoint({"waiting", "queued", "analysing", "delivering"})

    try:
        network.wait_for(lambda: node.poll() is not None or len({r.StudyDate for r in site.pacs.received}) > 1, 180)
        network.wait_for(has_finished)
        with httpx.Client(
            base_url=f"http://{network.HOST}:{site.console_port}/api", auth=LOGIN, trust_env=False
        ) as api:
            yield api
    finally:
        kill(node)
        sys.stderr.write(log.read_text())  # pytest shows it after a failure


def test_the_commands_show_what_the_release_stored(site):
    listed = run_json("studies", "list", config=site.config)
    assert [(study["id"], study["accession"], study["state"], study["patient_name"]) for study in listed] == [
        (3, "INTERRUPTED", "analysing", "Müller^Phantom"),
        (2, "UNDELIVERED", "delivering", "Müller^Phantom"),
        (1, "DELIVERED", "delivered", "Müller^Phantom"),
    ]
    now, then = site.shown_now(), site.shown_then()
    assert without_additions(now, then) == then
    results = results_of(now["DELIVERED"]) + results_of(now["UNDELIVERED"])
    assert {result["kind"] for result in results} == {"seg", "measurements", "text", "key_images"}
    for result in results:
        assert pydicom.dcmread(site.config.parent / result["path"]).SOPInstanceUID == result["sop_instance_uid"]

    facts = run("facts", "show", "PHANTOM", "--issuer", "CLINIC", config=site.config).stdout
    for fact in ("cirrhosis: yes", "hepatitis-b: no", "ast: 80 U/L on 2024-03-01", "platelets: 100 10^9/L"):
        assert fact in facts
    assert run("users", "list", config=site.config).stdout.split() == ["admin", "reader"]
    trail = [(entry["actor"], entry["action"], entry["study_id"]) for entry in run_json("audit", config=site.config)]
    assert {("administrator", "changed facts", None), ("pacs", "sent", 3), ("node", "delivered", 1)} <= set(trail)
    assert len(run_json("studies", "list", "--contains", "MULLER deliver", config=site.config)) == 2
    assert run_json("audit", "--action", "sent", config=site.config)[-1]["accession"] == "DELIVERED"


def test_the_node_carries_on_where_the_release_was_killed(site, api):
    now, then = site.shown_now(), site.shown_then()
    assert {detail["study"]["state"] for detail in now.values()} == {"delivered"}

    # The PACS gets the second study's stored objects and the third's new ones, each once, and none of the first's.
    received = {each.SOPInstanceUID: each for each in site.pacs.received}
    due = results_of(then["UNDELIVERED"]) + results_of(now["INTERRUPTED"])
    assert sorted(each.SOPInstanceUID for each in site.pacs.received) == sorted(r["sop_instance_uid"] for r in due)
    for result in results_of(then["UNDELIVERED"]):
        assert received[result["sop_instance_uid"]] == pydicom.dcmread(site.original / result["path"])

    # The console takes the stored password, and opens the stored results.
    first = site.findings_then("DELIVERED")
    assert without_additions(api.get("studies/1/findings").raise_for_status().json(), first) == first
    picture = next(result for result in results_of(then["DELIVERED"]) if result["kind"] == "key_images")
    assert api.get(f"studies/1/key-images/{picture['id']}").content.startswith(b"\x89PNG")
    assert api.get("studies", auth=(LOGIN[0], "another password")).status_code == 401

    # The third study is analysed from the stored images, with the stored facts, record and models.
    third, second = api.get("studies/3/findings").raise_for_status().json(), site.findings_then("UNDELIVERED")
    assert third["comparison"]["prior_study_uid"] == second["study_instance_uid"]
    assert (third["facts"]["cirrhosis"], third["facts"]["ast_u_per_l"]["value"]) == (True, 80)
    [lesion], [earlier] = third["lesions"], second["lesions"]
    assert lesion["long_axis_mm"] == pytest.approx(earlier["long_axis_mm"], rel=0.2)  # the pixels are the same
    assert lesion["tracking_uid"] == earlier["tracking_uid"] == first["lesions"][0]["tracking_uid"]
    assert (lesion["change"]["prior_long_axis_mm"], lesion["change"]["days"]) == (earlier["long_axis_mm"], 183)
    assert lesion["change"]["before"] == [[365, first["lesions"][0]["long_axis_mm"]]]
    versions = {model["name"]: model["version"] for model in third["models"]}
    card = json.loads((site.original / "models/ct-lesion-type/card.json").read_text())
    assert versions["ct-lesion-type"] == card["version"]
    assert "ct-lesion-type" in [opinion["model"] for opinion in lesion["opinions"]]
