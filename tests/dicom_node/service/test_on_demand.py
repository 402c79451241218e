from datetime import date, timedelta

import pytest

from dicom_node.admin.peer_checks import check_peers
from dicom_node.service import errands, fetches, retries
from storage import studies
from storage.tables import State, now
from tests.support import commands
from tests.support.archives import more, study
from tests.support.network import free_port


def fetch(site, *words, exit_code=0):
    return commands.run("studies", "fetch", *words, config=site.path, exit_code=exit_code)


def test_a_study_is_fetched_by_its_accession_number_whatever_its_age_and_gets_results(site):
    site.configure(routes={"recent": {"max_age_days": 7, "hcc_risk": True}})
    site.pacs.hold(wanted := study(100), prior := study(300))
    assert "Studies to be fetched: 1." in fetch(site, "ACC-100").stdout
    assert site.summary(wanted).reason == fetches.BEING_FETCHED
    site.settle()
    assert (len(site.pacs.of(wanted)), site.pacs.of(prior)) == (4, [])
    assert (len(site.jobs[-1].priors), site.jobs[-1].facts.hcc_risk) == (1, None)
    fetch(site, "ACC-300")
    site.settle()
    assert len(site.pacs.of(prior)) == 4


def test_a_study_that_was_once_skipped_is_not_analysed_from_a_part_of_its_fetch(site):
    site.configure(routes={"recent": {"max_age_days": 7}})
    site.pacs.hold(wanted := study(100), more(wanted, 1, Rows=100))
    site.process(wanted)
    site.purge()
    fetch(site, "ACC-100")
    site.settle()
    assert (site.summary(wanted).reason, site.jobs) == (fetches.BEING_FETCHED, [])


def test_a_request_does_not_break_a_silent_trial(site):
    site.configure(routes={"trial": {"max_age_days": 7, "destinations": []}})
    site.pacs.hold(wanted := study(100))
    fetch(site, wanted[0].StudyInstanceUID)
    site.settle()
    assert (site.summary(wanted).state, site.pacs.received) == (State.KEPT, [])


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["ACC-*"], "wildcards are not allowed"),
        (["ACC-9"], "No CT or MR study in pacs"),
        (["ACC-5"], "several patients"),
        (["ACC-5", "--peer", "other"], "no peer other with priors = true"),
        (["ACC-5", "--from", "2020-01-01"], "Give either"),
        (["--from", "2020-01-02", "--to", "2020-01-01"], "before it begins"),
        (["--list", "/nonexistent"], "No such file"),
    ],
)
def test_a_request_that_names_no_single_study_fetches_nothing(site, words, cause):
    site.pacs.hold(study(5), study(5, PatientID="OTHER"))
    site.pacs.is_careless = True
    assert cause in fetch(site, *words, exit_code=1).stderr
    assert not errands.due(site.index)


def test_a_cohort_waits_behind_the_days_work_and_its_results_stay_here(site):
    cohort = [study(days, PatientID=f"P{days}") for days in (3, 4)]
    site.pacs.hold(*cohort, study(3, StudyDescription="knee"), study(9, PatientID="P9"))
    days = (date.today() - timedelta(days=each) for each in (5, 2))
    assert "fetched: 2." in fetch(site, "--from", next(days), "--to", next(days)).stdout
    site.send(today := study())
    with site.index.write() as session:
        row = studies.lock(session, site.summary(today).id)
        studies.make_due(row, now())
        assert fetches.priority(row) < fetches.priority(studies.lock(session, site.summary(cohort[0]).id))
    site.run_errands()
    assert not site.pacs.moved
    for _ in range(3):
        site.settle()
    assert site.pacs.moved == [images[0].SeriesInstanceUID for images in reversed(cohort)]
    assert [site.summary(images).state for images in cohort] == [State.KEPT] * 2
    assert len(site.pacs.received) == len(site.pacs.of(today)) == 4


def test_a_list_names_its_bad_lines_skips_what_is_here_and_sends_on_request(site, tmp_path):
    site.pacs.hold(here := study(1, PatientID="A"), wanted := study(2, PatientID="B"))
    site.send(here)
    site.settle()
    (names := tmp_path / "list.txt").write_text("\ufeffACC-1\r\n ACC-2 \r\n\r\nACC-2\r\nACC-3\r\n")
    answer = fetch(site, "--list", names, "--send", exit_code=1)
    assert "fetched: 1. Here or under way already: 1." in answer.stdout
    assert "'ACC-3'" in answer.stderr
    site.settle()
    assert len(site.pacs.of(wanted)) == 4


def test_a_study_that_cannot_be_fetched_fails_and_check_says_how_to_mend_it(site, monkeypatch):
    monkeypatch.setattr(retries, "ATTEMPTS", 2)
    site.pacs.hold(wanted := study(2))
    site.pacs.node_port = free_port()
    fetch(site, "ACC-2")
    site.settle()
    assert site.summary(wanted).state is State.FAILED
    assert "status A801" in site.summary(wanted).reason
    (line,) = (each for each in check_peers(site.live.current()) if each.subject == "priors pacs")
    assert "A801" in line.detail
    assert f"register it in the archive with port {site.port}" in line.remedy
    site.pacs.node_port = site.port
    fetch(site, "ACC-2")
    site.settle()
    assert site.summary(wanted).state is State.DELIVERED
