import errno
import struct
from datetime import date, timedelta

import pytest
from pynetdicom.dsutils import encode
from sqlalchemy.exc import OperationalError

from dicom_node.analysis.job import Outcome
from dicom_node.results.kinds import Status
from dicom_node.service import health, housekeeping, operations
from dicom_node.service.analysis_process import AnalysisError, DiskError, OutOfTimeError
from dicom_node.service.attempt import AnalysisAttempt
from dicom_node.service.patient_facts import set_facts
from inference.domain.facts import ClinicalFacts
from storage.tables import DeliveryState, State, StudyRow, now
from tests.support.network import PATIENT_ID, as_patient, series
from tests.support.quick_analysis import told


def uids(results):
    return [result.SOPInstanceUID for result in results]


def test_a_study_goes_through_its_steps(bench):
    study = series()
    bench.process(study)
    detail = bench.detail(study)
    assert (detail.study.state, detail.study.images) == (State.DELIVERED, 3)
    assert [step.name for step in detail.steps] == ["receiving", "analysing", "analysed", "delivered"]
    assert [result.sop_instance_uid for result in detail.analyses[0].results] == uids(bench.pacs.received)


def test_a_re_send_our_own_results_and_a_late_reformat_make_nothing_new(bench):
    study = series()
    bench.process(study)
    bench.send(bench.pacs.received)
    assert bench.summary(study).state is State.DELIVERED
    bench.process(study)
    assert len(bench.jobs) == 1
    bench.process(series(1, study[0], ImageType=["DERIVED", "SECONDARY"]))
    assert (len(bench.jobs), len(bench.pacs.received)) == (2, 4)
    assert bench.summary(study).state is State.DELIVERED


def test_late_images_make_an_analysis_that_names_the_one_it_replaces(bench):
    study = series()
    bench.process(study)
    bench.process(series(2, study[0]))
    first, second = bench.pacs.received[:4], bench.pacs.received[4:]
    assert (told(second[0])["images"], told(second[0])["replaces"]) == (5, uids(first))


def test_results_replaced_before_delivery_are_withdrawn_and_the_chain_holds(bench):
    study = series()
    bench.process(study)
    bench.send(series(1, study[0]))
    bench.examine()
    bench.process(series(1, study[0]))
    assert [told(result)["images"] for result in bench.pacs.received] == [3] * 4 + [5] * 4
    assert set(uids(bench.pacs.received[:4])) < set(told(bench.pacs.received[-1])["replaces"])


def test_the_chain_reaches_past_results_that_went_nowhere(bench):
    study = series()
    bench.process(study)
    for destinations in ([], ["pacs"]):
        bench.configure(routes={"all": {"destinations": destinations}})
        bench.process(series(1, study[0]))
    assert set(uids(bench.pacs.received[:4])) < set(told(bench.pacs.received[-1])["replaces"])


def test_an_image_that_is_broken_past_its_header_does_not_keep_its_study_from_analysis(bench, monkeypatch):
    study = series()
    bench.send(study[:2])
    del study[2].PixelData
    endless = struct.pack("<HH2sxxIHHI", 0x0040, 0x0275, b"SQ", 0xFFFFFFFF, 0xFFFE, 0xE000, 0xFFFFFFFF) + b"\x08\x00"
    monkeypatch.setattr("pynetdicom.association.encode", lambda *arguments: encode(*arguments) + endless)
    bench.send(study[2:])
    bench.run = lambda job, limits: Outcome(Status.SKIPPED, f"saw {len(job.files)} files")
    bench.examine()
    assert bench.summary(study).reason == "saw 3 files"


def test_images_that_come_during_the_analysis_void_it(bench):
    study = series()
    late = [series(2, study[0])]
    bench.during_analysis = lambda: late and bench.send(late.pop())
    bench.process(study)
    assert not bench.pacs.received
    bench.examine()
    bench.deliver()
    assert [told(result)["images"] for result in bench.pacs.received] == [5] * 4
    assert not list(bench.index.files.working.iterdir())


def test_of_two_workers_on_one_study_only_one_takes_effect(bench):
    study = series()
    bench.send(study)
    with bench.index.read() as session:
        twin = [AnalysisAttempt(bench.live.current(), bench.index, 1, session.get(StudyRow, 1).revision)]
    bench.during_analysis = lambda: twin and twin.pop().run(bench)
    bench.examine()
    bench.deliver()
    assert (len(bench.jobs), len(bench.detail(study).analyses), len(bench.pacs.received)) == (2, 1, 4)


def test_a_study_deleted_during_its_analysis_leaves_nothing(bench):
    bench.during_analysis = lambda: operations.delete(bench.index, 1, actor="test")
    bench.process(series())
    assert not bench.files()
    assert not bench.pacs.received


def test_other_body_parts_and_modalities_are_skipped_with_a_reason(bench):
    head, ultrasound = series(StudyDescription="head"), series(Modality="US")
    bench.process(head + ultrasound)
    assert [(bench.summary(each).state, bench.summary(each).reason) for each in (head, ultrasound)] == [
        (State.SKIPPED, "a study of the head"),
        (State.SKIPPED, "no CT or MR images came"),
    ]
    assert not bench.pacs.received


def test_an_incomplete_study_waits_for_its_last_phase(bench):
    study = series(StudyDescription="dynamic")
    bench.process(study)
    waiting = bench.summary(study)
    assert (waiting.state, waiting.reason) == (State.WAITING, "the late phase is still to come")
    assert waiting.last_received_at <= waiting.due_at - timedelta(minutes=5) <= now()
    bench.send(series(3, study[0]))
    assert bench.summary(study).due_at < waiting.due_at
    bench.examine()
    bench.deliver()
    assert [told(result)["images"] for result in bench.pacs.received] == [6] * 4


def test_the_wait_ends_at_its_limit_or_with_a_re_run(bench):
    urged, expired = series(StudyDescription="dynamic"), series(StudyDescription="dynamic")
    bench.configure(node={"incomplete_wait_minutes": 4})
    bench.process(urged + expired)
    assert bench.summary(expired).due_at == bench.summary(expired).last_received_at + timedelta(minutes=4)
    operations.rerun(bench.index, bench.summary(urged).id, actor="test")
    bench.examine()
    assert (bench.summary(urged).state, bench.summary(expired).state) == (State.DELIVERING, State.WAITING)
    bench.configure(node={"incomplete_wait_minutes": 0})
    bench.examine()
    assert bench.summary(expired).state is State.DELIVERING


def test_two_patients_under_one_study_are_held_until_corrected(bench):
    study = series()
    intruder = series(1, study[0], PatientID="OTHER")
    bench.process(study + intruder)
    assert bench.summary(study).state is State.HELD
    assert not bench.jobs
    bench.process(as_patient(intruder, PatientID=PATIENT_ID))
    assert told(bench.pacs.received[0])["images"] == 4


def test_a_corrected_patient_gets_new_results_without_the_old_priors_and_facts(bench):
    set_facts(bench.index, PATIENT_ID, "", ClinicalFacts(hcc_risk=True), actor="test")
    earlier, study, later = series(), series(), series()
    for each in (earlier, study, later):
        bench.process(each)
    assert told(bench.pacs.of(study)[0])["priors"] == [earlier[0].StudyInstanceUID]
    bench.process(as_patient(study, PatientID="RIGHT"))
    reissued = bench.pacs.of(study)[-1]
    assert (reissued.PatientID, told(reissued)["priors"], told(reissued)["hcc_risk"]) == ("RIGHT", [], None)
    assert [analysis.wrong_patient for analysis in bench.detail(study).analyses] == [True, False]
    assert (bench.summary(earlier).state, bench.summary(later).state) == (State.DELIVERED, State.WAITING)
    bench.examine()
    bench.deliver()
    assert told(bench.pacs.of(later)[-1])["priors"] == [earlier[0].StudyInstanceUID]


def test_undelivered_results_of_the_wrong_patient_are_never_sent_and_a_correction_can_be_undone(bench):
    study = series()
    bench.send(study)
    bench.examine()
    bench.process(as_patient(study, PatientID="RIGHT"))
    assert {result.PatientID for result in bench.pacs.received} == {"RIGHT"}
    assert bench.detail(study).analyses[0].results[0].deliveries[0].state is DeliveryState.WITHDRAWN
    bench.process(study)
    assert bench.pacs.received[-1].PatientID == PATIENT_ID


def test_a_prior_that_arrives_late_is_compared_once_and_with_later_studies_only(bench):
    oldest, prior, latest = (series(StudyDate=day) for day in ("20230105", "20240105", "20240405"))
    for study in (oldest, latest, prior):
        bench.process(study)
    assert (bench.summary(oldest).state, bench.summary(latest).state) == (State.DELIVERED, State.WAITING)
    bench.examine()
    assert {path.read_text() for path in bench.jobs[-1].priors} == {
        oldest[0].StudyInstanceUID,
        prior[0].StudyInstanceUID,
    }
    assert State.WAITING not in {bench.summary(study).state for study in (oldest, prior, latest)}

    # Priors alone make no study due, so neither an upgrade nor the same images again bring new results.
    jobs = len(bench.jobs)
    for study in (oldest, prior, latest):
        bench.process(study)
    assert len(bench.jobs) == jobs


def test_a_late_prior_leaves_a_purged_study_as_it_is(bench):
    bench.process(latest := series(StudyDate="20240405"))
    bench.purge()
    bench.process(series(StudyDate="20240105"))
    assert bench.summary(latest).state is State.DELIVERED


def test_priors_outlive_the_purge_and_need_the_same_id_and_issuer(bench):
    prior = series()
    for study in (prior, series(IssuerOfPatientID="ELSEWHERE"), series(PatientID=""), series(PatientID="")):
        bench.process(study)
    assert [job.priors for job in bench.jobs] == [()] * 4
    bench.purge()
    assert {path.name for path in bench.files()} == {"record.txt"}
    bench.process(series())
    assert told(bench.pacs.received[-1])["priors"] == [prior[0].StudyInstanceUID]


def test_after_the_purge_only_the_whole_study_is_analysed_again(bench):
    study = series(5)
    late = series(2, study[0])
    bench.process(study)
    bench.purge()
    bench.process(late)
    assert len(bench.jobs) == 1
    assert "after the purge" in bench.summary(study).reason
    bench.process(study)
    assert [told(result)["images"] for result in bench.pacs.received] == [5] * 4 + [7] * 4


def test_the_purge_spares_what_is_young_undelivered_held_or_kept_only_here(bench):
    bench.configure(routes={"trial": {"called_ae_title": "TRIAL", "destinations": []}})
    delivered, silent, undelivered, held = series(), series(), series(), series()
    bench.process(delivered)
    bench.process(silent, called="TRIAL")
    bench.send(undelivered + held + series(1, held[0], PatientID="OTHER"))
    bench.examine()
    housekeeping.purge(bench.live.current(), bench.index)
    assert bench.summary(delivered).purged_at is None
    bench.purge()
    left = [len(bench.index.files.images(each[0].StudyInstanceUID)) for each in (delivered, silent, undelivered, held)]
    assert left == [0, 0, 3, 4]
    kept = [bool(bench.detail(each).analyses[0].results[0].path) for each in (delivered, silent, undelivered)]
    assert kept == [False, True, True]


def test_new_facts_re_run_the_patients_studies_and_the_same_facts_do_not(bench):
    study = series()
    bench.process(study + series(PatientID="OTHER"))
    at_risk = ClinicalFacts(hcc_risk=True)
    assert set_facts(bench.index, PATIENT_ID, "", at_risk, actor="test") == [bench.summary(study).id]
    bench.examine()
    bench.deliver()
    assert [told(result)["hcc_risk"] for result in bench.pacs.of(study)] == [None] * 4 + [True] * 4
    assert set_facts(bench.index, PATIENT_ID, "", at_risk, actor="test") == []


def test_routes_choose_studies_analyses_risk_and_destinations(bench):
    surveillance = {"called_ae_title": "HCC", "modalities": ["CT"], "description_contains": ["LIVER"]}
    bench.configure(routes={"hcc": surveillance | {"max_age_days": 7, "hcc_risk": True, "analyses": ["lesions"]}})
    set_facts(bench.index, "NO-RISK", "", ClinicalFacts(hcc_risk=False), actor="test")
    week_old, older = (f"{date.today() - timedelta(days=days):%Y%m%d}" for days in (7, 8))
    taken, overruled = series(StudyDate=week_old), series(PatientID="NO-RISK")
    left = series(StudyDate=older), series(Modality="MR"), series(StudyDescription="pelvis")
    bench.process([image for study in (taken, overruled, *left) for image in study], called="HCC")
    assert told(bench.pacs.of(taken)[0])["analyses"] == ["lesions"]
    assert [told(bench.pacs.of(study)[0])["hcc_risk"] for study in (taken, overruled)] == [True, False]
    assert [bench.summary(study).reason for study in left] == [
        "route hcc takes no study older than 7 days",
        "route hcc does not take MR",
        "route hcc wants 'LIVER' in the description",
    ]


def test_a_silent_trial_sends_nothing_until_the_study_comes_by_another_route(bench):
    bench.configure(routes={"trial": {"called_ae_title": "TRIAL", "destinations": []}})
    study = series()
    bench.process(study, called="TRIAL")
    assert (bench.summary(study).state, bench.pacs.received) == (State.KEPT, [])
    bench.process(study)
    assert (len(bench.jobs), len(bench.pacs.received)) == (1, 4)


def test_a_scanner_without_a_port_has_its_results_routed_or_the_study_is_held(bench):
    route = {"called_ae_title": "TO_PACS", "senders": ["ct"], "destinations": ["pacs"]}
    bench.configure(peers={"ct": {"ae_title": "CT1", "host": "127.0.0.1"}}, routes={"scanner": route})
    routed, stranded = series(), series()
    bench.process(routed, calling="CT1", called="TO_PACS")
    bench.process(stranded, calling="CT1")
    assert (bench.summary(routed).state, bench.summary(stranded).state) == (State.DELIVERED, State.HELD)


def test_images_that_the_index_does_not_know_are_shown_and_not_lost(bench):
    study = series()
    bench.send(study)
    with bench.index.write() as session:
        session.delete(session.get(StudyRow, 1))
    housekeeping.adopt_unknown_folders(bench.index)
    assert (bench.summary(study).state, bench.summary(study).patient_id) == (State.HELD, PATIENT_ID)
    operations.rerun(bench.index, bench.summary(study).id, actor="test")
    bench.examine()
    assert bench.summary(study).state is State.HELD
    bench.process(study[:1])
    assert told(bench.pacs.received[0])["images"] == 3


def test_an_analysis_that_runs_out_of_time_fails_at_once(bench):
    def hang():
        raise OutOfTimeError("the analysis took more than 900 s")

    bench.during_analysis = hang
    study = series()
    bench.process(study)
    failed = bench.summary(study)
    assert (failed.state, failed.reason) == (State.FAILED, "the analysis took more than 900 s")
    assert (len(bench.jobs), bench.pacs.received) == (1, [])


def raising(error):
    def fail():
        raise error

    return fail


@pytest.mark.parametrize("error", [OperationalError("", {}, OSError()), OSError(errno.ENOSPC, ""), DiskError("full")])
def test_a_fault_of_the_database_or_the_disk_costs_the_study_no_attempt(bench, error):
    bench.send(study := series())
    bench.during_analysis = raising(error)
    for _ in range(5):
        bench.examine()
    assert bench.summary(study).state is State.WAITING
    assert "fault of the disk or the database" in health.stalls(bench.index, bench.live.current())[0].text
    bench.during_analysis = lambda: None
    bench.examine()
    assert bench.summary(study).state is State.DELIVERING


@pytest.mark.parametrize(("error", "cause"), [(AnalysisError("it crashed"), "it crashed"), (KeyError(), "KeyError")])
def test_a_studys_own_fault_gets_three_attempts(bench, error, cause):
    bench.send(study := series())
    bench.during_analysis = raising(error)
    for _ in range(5):
        bench.examine()
    assert bench.summary(study).reason.endswith(f"{cause}; given up after 3 attempts")
    assert len(bench.jobs) == 3


def test_a_clock_set_back_delays_neither_a_study_nor_a_re_run_nor_a_delivery(bench):
    bench.send(undelivered := series())
    bench.examine()
    bench.send((waiting := series()) + (urged := series()))
    for study in (undelivered, waiting, urged):
        bench.set_clock_back(study)
    operations.rerun(bench.index, bench.summary(urged).id, actor="test")
    assert bench.summary(urged).due_at < now() + timedelta(seconds=1)
    housekeeping.follow_clock(bench.live.current(), bench.index)
    assert bench.summary(waiting).due_at < now() + timedelta(seconds=1)
    assert bench.detail(undelivered).analyses[0].results[0].deliveries[0].due_at <= now()


def test_a_waiting_study_follows_a_change_of_the_nodes_title_and_is_held_if_its_routes_title_goes(bench):
    bench.configure(routes={"trial": {"called_ae_title": "TRIAL", "destinations": []}})
    bench.send(own := series())
    bench.send(routed := series(), called="TRIAL")
    bench.configure(node={"ae_title": "RENAMED"}, routes={"trial": {"called_ae_title": "SILENT"}})
    bench.examine()
    assert (bench.summary(own).state, bench.summary(routed).state) == (State.DELIVERING, State.HELD)
