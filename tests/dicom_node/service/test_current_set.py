"""Rejection notes, storage commitment and final refusals."""

import subprocess

import pytest
from pydicom import uid
from sqlalchemy import update

from dicom_node.admin.peer_checks import check_peers
from dicom_node.service import commitments, delivery, health, operations
from dicom_node.service.patient_facts import set_facts
from inference.domain.facts import ClinicalFacts
from storage.tables import DeliveryRow, State
from tests.support.archives import PERSON, Archive, more, study
from tests.support.network import HOST, PATIENT_ID, Pacs, as_patient
from tests.support.service import Bench

REVISED, MISFILED = "113001", "113037"


@pytest.fixture
def site(tmp_path):
    with Bench(tmp_path, Archive(), peers={"pacs": {"rejection_notes": True}}) as bench:
        bench.pacs.start()
        yield bench


@pytest.fixture
def committing(site):
    site.configure(peers={"pacs": {"commitment": True}})
    return site


def uids(objects):
    return {each.SOPInstanceUID for each in objects}


def answer_for(sop_class, status):
    return lambda event: status if event.request.AffectedSOPClassUID == sop_class else 0


def revise(site, **facts):
    set_facts(site.index, PATIENT_ID, PERSON["IssuerOfPatientID"], ClinicalFacts(**facts), actor="test")
    site.examine()


def test_revised_results_are_rejected_once_after_the_new_ones_and_only_where_notes_are_taken(site, program, tmp_path):
    plain = Pacs().start()
    peer = {"ae_title": "PLAIN", "host": HOST, "port": plain.port}
    site.configure(peers={"plain": peer}, routes={"both": {"destinations": ["pacs", "plain"]}})
    site.process(images := study(StudyID="7"))
    first = uids(site.pacs.received)
    site.process(more(images, StudyID="7"))
    site.process(images)
    plain.stop()
    assert (site.pacs.notes(), len(site.pacs.received), len(plain.received)) == ([(REVISED, first)], 9, 8)
    assert site.summary(images).state is State.DELIVERED
    assert "rejection note: for 4 revised objects at pacs" in site.steps(images)

    note = site.pacs.received[-1]
    for key in ("PatientID", "PatientName", "StudyInstanceUID", "AccessionNumber", "StudyID", *PERSON):
        assert note[key].value == images[0][key].value
    note.save_as(tmp_path / "note.dcm", enforce_file_format=True)
    verdict = subprocess.run(
        [program("dciodvfy"), tmp_path / "note.dcm"], capture_output=True, text=True, errors="replace"
    )
    assert "KeyObjectSelectionDocument" in verdict.stderr and "Error" not in verdict.stderr, verdict.stderr
    before = site.detail(images)
    site.send([note])
    assert site.detail(images) == before


def test_misfiled_results_are_rejected_even_after_the_purge_and_if_no_new_ones_come(site):
    site.process(images := study())
    first = uids(site.pacs.received)
    site.purge()
    site.process(as_patient(images, PatientID="RIGHT", StudyDescription="head"))
    assert site.summary(images).state is State.HELD
    assert (site.pacs.notes(), site.pacs.received[-1].PatientID) == ([(MISFILED, first)], "RIGHT")
    site.process(images)
    assert (site.summary(images).state, len(uids(site.pacs.received) - first)) == (State.DELIVERED, 5)


def test_a_study_that_is_deleted_and_sent_again_goes_on_from_its_last_rejected_results(site):
    site.process(images := study())
    revise(site, cirrhosis=True)
    site.deliver()
    revise(site, cirrhosis=False)
    site.deliver()
    last_revision = site.jobs[-1]
    operations.delete(site.index, site.summary(images).id, actor="test")
    (kept,) = (path.read_text() for path in (site.index.files.root / "rejected").iterdir())
    assert PATIENT_ID not in kept and images[0].StudyInstanceUID not in kept
    site.process(images)
    assert {each.sop_instance_uid for each in site.jobs[-1].replaces} == site.pacs.notes()[-1][1]
    assert site.jobs[-1].replaces == last_revision.replaces


def test_an_object_that_the_archive_calls_a_duplicate_is_delivered(site):
    site.pacs.answer = answer_for(uid.SegmentationStorage, 0x0111)
    site.process(images := study())
    assert site.summary(images).state is State.DELIVERED


def test_a_note_lists_only_what_the_peer_has_and_a_doubtful_object_has_its_own(site):
    def answer(event):
        if event.request.AffectedSOPClassUID == uid.SegmentationStorage:
            event.assoc.abort()
        return (
            0 if event.request.AffectedSOPClassUID in (uid.ComprehensiveSRStorage, uid.BasicTextSRStorage) else 0xA700
        )

    site.pacs.answer = answer
    site.process(images := study())
    there, doubtful = uids(site.pacs.received), site.detail(images).analyses[0].results[0].sop_instance_uid
    site.pacs.answer = lambda event: 0
    revise(site, cirrhosis=True)
    site.deliver()
    assert site.pacs.notes() == [(REVISED, there), (REVISED, {doubtful})]


def test_results_that_are_revised_on_their_way_are_rejected_too(site):
    site.send(images := study())
    site.examine()
    site.pacs.answer = lambda event: revise(site, cirrhosis=True) or 0
    site.deliver()
    site.deliver()
    rejected = {each for _, listed in site.pacs.notes() for each in listed}
    assert site.pacs.received[0].SOPInstanceUID in rejected
    assert not rejected & {result.sop_instance_uid for result in site.detail(images).analyses[1].results}


@pytest.mark.parametrize(("status", "state"), [(0xA774, "delivered"), (0xA700, "delivering"), (0xA900, "refused")])
def test_a_study_is_not_purged_while_its_old_results_are_still_shown(site, status, state):
    site.process(images := study())
    site.pacs.answer = answer_for(uid.KeyObjectSelectionDocumentStorage, status)
    site.process(more(images))
    site.purge()
    assert (site.summary(images).state, bool(site.images(images))) == (state, state != "delivered")


@pytest.mark.parametrize("status", [0xA771, 0xA900])
def test_a_final_refusal_is_shown_not_repeated_and_ended_by_a_resend_or_a_withdrawal(site, status):
    tries = []
    site.pacs.answer = lambda event: tries.append(1) or answer_for(uid.SegmentationStorage, status)(event)
    site.process(images := study())
    site.deliver()
    site.purge()
    found = site.summary(images)
    assert (found.state, found.reason, found.purged_at) == (
        State.REFUSED,
        f"pacs: it answered status {status:04X}",
        None,
    )
    assert len(tries) == 4
    operations.resend(site.index, site.live.current(), found.id, actor="test")
    site.deliver()
    assert (site.summary(images).state, len(tries)) == (State.REFUSED, 8)
    assert operations.withdraw(site.index, found.id, actor="test") == 1
    assert site.summary(images).state is State.DELIVERED


@pytest.mark.parametrize(("status", "state"), [(0xC000, State.REFUSED), (0xA700, State.DELIVERING)])
def test_a_refusal_that_may_pass_is_final_after_a_day_of_it_and_a_full_disk_never(site, status, state):
    def grow_old():
        with site.index.write() as session:
            session.execute(update(DeliveryRow).values(attempts=delivery.ATTEMPTS_IN_A_DAY))

    site.pacs.answer = answer_for(uid.SegmentationStorage, 0xA701)
    site.process(images := study())
    site.pacs.answer = answer_for(uid.SegmentationStorage, status)
    for expected in (State.DELIVERING, state):
        grow_old()
        site.deliver()
        assert site.summary(images).state is expected


def test_nothing_is_purged_before_the_commitment_and_a_late_report_counts(committing):
    site = committing
    site.process(images := study())
    for _ in range(2):
        site.run_errands()
    site.purge()
    assert (site.summary(images).reason, len(site.images(images))) == ("pacs: it has not yet committed the results", 2)
    first, second = site.pacs.transactions
    assert first.TransactionUID != second.TransactionUID
    assert {item.ReferencedSOPInstanceUID for item in first.ReferencedSOPSequence} == uids(site.pacs.received)

    other = {"ae_title": "OTHER", "host": HOST, "port": Pacs().port}
    site.configure(peers={"other": other})
    assert site.pacs.report(first, calling="OTHER") is None
    site.configure(peers={"other": {"commitment": True}})
    assert site.pacs.report(first, calling="OTHER") == 0
    assert site.summary(images).state is State.DELIVERING

    assert site.pacs.report(first) == 0
    site.purge()
    assert (site.summary(images).state, site.images(images)) == (State.DELIVERED, [])
    assert "committed: 4 of 4 objects at pacs" in site.steps(images)


def test_a_report_on_the_same_association_counts(committing):
    committing.pacs.reports_at_once = True
    committing.process(images := study())
    committing.run_errands()
    assert committing.summary(images).state is State.DELIVERED


def test_an_object_that_is_not_committed_is_sent_again_and_at_last_shown_as_refused(committing, monkeypatch):
    monkeypatch.setattr("dicom_node.network.dimse.commitment._REPORT_SECONDS", 0)
    site = committing
    site.process(images := study())
    for _ in range(commitments.MOST_FAILURES):
        site.run_errands()
        site.pacs.report(site.pacs.transactions[-1], failed=[uid.SegmentationStorage])
        site.deliver()
    assert len(site.pacs.received) == 4 + commitments.MOST_FAILURES - 1
    assert site.summary(images).state is State.REFUSED
    assert "could not commit the object (status 0112)" in site.summary(images).reason


def test_an_archive_without_commitment_is_shown_by_check_and_health_until_it_is_turned_off(tmp_path):
    with Bench(tmp_path, peers={"pacs": {"commitment": True, "rejection_notes": True, "priors": True}}) as site:
        site.pacs.start()
        lines = {each.subject: each for each in check_peers(site.live.current())}
        assert [each.verdict for each in lines.values()] == ["ok", "failed", "failed", "failed"]
        assert "take commitment out of peers.pacs" in lines["commitment pacs"].remedy
        site.configure(peers={"pacs": {"priors": False}})
        site.process(images := study())
        for _ in range(commitments.REQUESTS_IN_AN_HOUR + 1):
            site.run_errands()
        assert site.summary(images).reason == "pacs: it accepts the association but not storage commitment"
        assert "not committed results for over an hour" in health.stalls(site.index, site.live.current())[0].text
        site.configure(peers={"pacs": {"commitment": False}})
        site.run_errands()
        assert site.summary(images).state is State.DELIVERED


@pytest.mark.parametrize(("then", "objects"), [("released", 4), ("revised", 4), ("corrected", 0), ("withdrawn", 0)])
def test_a_resend_to_a_named_peer_outlasts_a_hold_and_a_revision(site, then, objects):
    second = Pacs()
    site.configure(peers={"second": {"ae_title": "SECOND", "host": HOST, "port": second.port}})
    site.process(images := study())
    operations.resend(site.index, site.live.current(), 1, actor="test", peer="second")
    site.process(as_patient(images[:1], PatientID="WRONG"))
    assert site.summary(images).state is State.HELD
    if then == "withdrawn":
        assert operations.withdraw(site.index, 1, actor="test", peer="second") == 4
    second.start()
    changed = {"revised": images + more(images), "corrected": as_patient(images, PatientID="WRONG")}
    site.process(changed.get(then, images))
    assert len(second.received) == objects
    assert uids(second.received) <= {result.sop_instance_uid for result in site.detail(images).analyses[-1].results}
    revise(site, cirrhosis=True)
    site.deliver()
    second.stop()
    assert len(second.received) == objects


def test_the_second_seg_is_made_only_for_a_peer_that_asks_for_it(site):
    site.process(images := study())
    site.configure(peers={"pacs": {"results": ["seg", "anatomy"]}})
    site.process(images)
    assert [job.anatomy_seg for job in site.jobs] == [False, True]
