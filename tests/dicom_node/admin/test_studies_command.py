import re
import shutil
from functools import partial

import pytest

from dicom_node.admin.display import person
from storage.tables import StudyRow
from tests.support import commands, network
from tests.support.service import Bench


@pytest.fixture
def bench(tmp_path):
    with Bench(tmp_path) as bench:
        bench.pacs.start()
        bench.run_command = partial(commands.run, "studies", config=bench.path)
        bench.json = partial(commands.run_json, "studies", config=bench.path)
        yield bench


def test_one_command_says_what_happened_to_an_accession(bench):
    assert bench.run_command("list").stdout == "No study has come yet.\n"
    bench.pacs.answer = lambda event: 0xA700 if event.request.AffectedSOPClassUID.name.startswith("Segm") else 0
    bench.process(network.series())
    bench.process(network.series(AccessionNumber="ACC-2", StudyDescription="head"))

    shown = bench.run_command("show", "ACC-1").stdout
    assert re.search(r"\d\d:\d\d:\d\d +receiving +from pacs", shown)
    assert re.search(r"seg +[\d.]+ +pacs: pending +it answered status A700; attempt 3 at", shown)
    assert shown.count("pacs: delivered") == 3
    assert "Study 2: skipped (a study of the head)" in bench.run_command("show", "ACC-2").stdout
    assert [detail["study"]["id"] for detail in bench.json("show", network.PATIENT_ID)] == [2, 1]
    assert [study["accession"] for study in bench.json("list", "--state", "Skipped")] == ["ACC-2"]
    assert re.search(r"^2 .* ACC-2 .* skipped +a study of the head$", bench.run_command("list").stdout, re.MULTILINE)
    assert "They are: waiting" in bench.run_command("list", "--state", "lost", exit_code=1).stderr


def test_rerun_resend_and_delete_are_recorded_under_the_persons_name(bench, monkeypatch):
    monkeypatch.setenv("SUDO_USER", "grace")
    bench.process(network.series())
    assert bench.json("resend", "ACC-1") == {"id": 1, "objects": 4}
    bench.deliver()
    assert len(bench.pacs.received) == 8
    assert "No worker is running" in bench.run_command("rerun", "-n", 1).stderr
    assert bench.json("list")[0]["state"] == "waiting"
    bench.run_command("delete", "ACC-1", typed="n\n", exit_code=1)
    assert bench.files()
    bench.run_command("delete", "ACC-1", "--yes")
    assert not bench.files()
    assert re.findall(r"grace +(\S+)", commands.run("audit", "-n", 1, config=bench.path).stdout) == [
        "deleted",
        "saw",
        "re-ran",
        "re-sent",
    ]


def test_a_change_never_guesses_which_study_is_meant(bench):
    for _ in range(2):
        bench.process(network.series(AccessionNumber="77", PatientID="5"))
    for arguments, cause in [
        (["77"], "2, 1 all match"),
        (["1"], "--number 1"),
        (["5"], "is a patient ID"),
        ([" "], "Name the study"),
        (["77", "-n", 1], "Name the study"),
        (["-n", 3], "no study 3"),
    ]:
        assert cause in bench.run_command("delete", *arguments, "--yes", exit_code=1).stderr
    assert len(bench.json("list")) == 2


def test_facts_that_miss_a_study_by_its_issuer_say_so(bench):
    bench.send(network.series(1, PatientID="5", IssuerOfPatientID="CLINIC"))
    record = partial(commands.run, "facts", "set", "5", "--cirrhosis", "yes", config=bench.path)
    assert "has the issuer 'CLINIC'" in record().stderr
    assert not record("--issuer", "CLINIC").stderr


def test_dicom_text_cannot_steer_the_terminal(bench):
    bench.send(network.series(1))
    with bench.index.write() as session:
        session.get(StudyRow, 1).reason = "[red]a\x1b2J\nb\u202e"
    for output in (bench.run_command("list").stdout, bench.run_command("show", "-n", 1).stdout):
        assert "[red]a 2J b" in output
        assert all(line.isprintable() for line in output.split("\n"))


def test_a_copied_folder_is_a_backup_that_works_elsewhere(bench, tmp_path_factory):
    bench.process(network.series())
    bench.index.close()
    restored = shutil.copytree(bench.folder, tmp_path_factory.mktemp("restored"), dirs_exist_ok=True)
    shutil.rmtree(bench.folder / "data")
    assert commands.run_json("studies", "resend", "ACC-1", config=restored / "config.toml")["objects"] == 4


@pytest.mark.parametrize(
    ("name", "shown"),
    [("Doe^Jane^Q^^", "Doe, Jane Q"), ("Anonymous", "Anonymous"), ("=山田^太郎", "=山田^太郎"), ("", "")],
)
def test_names_are_shown_family_name_first(name, shown):
    assert person(name) == shown
