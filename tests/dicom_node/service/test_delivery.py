import threading
from datetime import timedelta

import pytest
from pydicom import uid
from sqlalchemy import update

from dicom_node.network import connect
from dicom_node.network.archive import PeerError
from dicom_node.results.kinds import ResultKind
from dicom_node.service import delivery, health, operations
from dicom_node.service.operations import OperationError
from storage.tables import DeliveryRow, DeliveryState, State, now
from tests.support import commands
from tests.support.network import HOST, Pacs, as_patient, series
from tests.support.quick_analysis import CLASSES, told
from tests.support.service import Bench


def is_seg(event):
    return event.request.AffectedSOPClassUID == uid.SegmentationStorage


def test_an_outage_is_shown_backed_off_and_outlasted(tmp_path):
    with Bench(tmp_path) as bench:
        study = series()
        bench.process(study)
        bench.deliver()
        detail = bench.detail(study)
        assert detail.study.state is State.DELIVERING
        assert "cannot be reached: Connection refused" in detail.study.reason
        assert [step.name for step in detail.steps].count("delivery failed") == 1
        (attempt,) = detail.analyses[0].results[0].deliveries
        assert attempt.attempts == 2
        assert attempt.due_at > detail.steps[-1].at + timedelta(seconds=4)
        bench.pacs.start()
        bench.deliver()
        assert (bench.summary(study).state, bench.summary(study).reason) == (State.DELIVERED, "")


def test_the_back_off_grows_and_stays_under_a_minute_for_the_first_hour():
    waits = [delivery.back_off(attempt).total_seconds() for attempt in range(1, 5000)]
    assert waits == sorted(waits)
    assert sum(wait for wait in waits if wait < 60) > 3400


@pytest.mark.parametrize(("status", "stored"), [(0xB000, True), (0xA700, False), (0x0110, False)])
def test_a_warning_is_stored_and_a_failure_is_sent_again_alone(bench, status, stored):
    study = series()
    bench.pacs.answer = lambda event: status if is_seg(event) else 0
    bench.process(study)
    assert bench.summary(study).reason == ("" if stored else f"pacs: it answered status {status:04X}")
    bench.pacs.answer = lambda event: 0
    bench.deliver()
    assert (bench.summary(study).state, len(bench.pacs.received)) == (State.DELIVERED, 4)


@pytest.mark.parametrize("manner", ["abort", "silence"])
def test_an_object_that_ends_the_association_holds_up_no_other(bench, manner):
    bench.configure(limits={"idle_seconds": 2})
    over = threading.Event()

    def answer(event):
        if not is_seg(event):
            return 0
        event.assoc.abort() if manner == "abort" else over.wait()
        return 0xA700

    bench.pacs.answer = answer
    study = series()
    bench.process(study)
    over.set()
    assert len(bench.pacs.received) == 3
    assert bench.summary(study).reason == "pacs: it broke off or did not answer"


def test_a_pacs_with_implicit_vr_and_no_seg_gets_the_rest(tmp_path):
    pacs = Pacs(set(CLASSES.values()) - {uid.SegmentationStorage}, [uid.ImplicitVRLittleEndian]).start()
    with Bench(tmp_path, pacs) as bench:
        study = series()
        bench.process(study)
        bench.deliver()
        assert len(pacs.received) == 3
        assert bench.summary(study).reason == "pacs: it does not accept Segmentation Storage"
        bench.configure(peers={"pacs": {"results": ["measurements", "text", "key_images"]}})
        bench.deliver()
        assert bench.summary(study).state is State.DELIVERED
        assert bench.detail(study).analyses[0].results[0].deliveries[0].state is DeliveryState.WITHDRAWN


def test_each_peer_gets_its_kinds_and_one_that_is_down_holds_up_no_other(bench):
    down = {"ae_title": "DOWN", "host": HOST, "port": Pacs().port}
    bench.configure(
        peers={"pacs": {"results": ["text"]}, "archive": down}, routes={"both": {"destinations": ["archive", "pacs"]}}
    )
    study = series()
    bench.process(study)
    assert [result.SOPClassUID for result in bench.pacs.received] == [CLASSES[ResultKind.TEXT]]
    assert bench.summary(study).reason.startswith("archive: ")


def test_echo_says_why_it_failed(bench):
    connect.destination(bench.live.current(), "pacs").echo()
    with pytest.raises(PeerError, match="no peer nobody"):
        connect.destination(bench.live.current(), "nobody").echo()
    bench.pacs.ae.require_calling_aet = ["SOMEONE_ELSE"]
    for _ in range(10):
        with pytest.raises(PeerError, match="rejected LIVER_AI calling PACS: Calling AE title not recognised"):
            connect.destination(bench.live.current(), "pacs").echo()


def test_a_pacs_that_rejects_our_title_is_shown_backed_off_and_sent_to_again_on_request(bench):
    bench.pacs.ae.require_calling_aet = ["SOMEONE_ELSE"]
    study = series()
    bench.process(study)
    assert "Calling AE title not recognised" in bench.summary(study).reason
    detail = bench.detail(study)
    assert all(result.deliveries[0].due_at > detail.steps[-1].at for result in detail.analyses[0].results)
    assert not bench.pacs.received

    bench.pacs.ae.require_calling_aet = []
    assert operations.resend(bench.index, bench.live.current(), detail.study.id, actor="test") == 4
    delivery.deliver(bench.live.current(), bench.index, delivery.Lane("pacs"))
    assert (bench.summary(study).state, len(bench.pacs.received)) == (State.DELIVERED, 4)


def stalls(bench):
    return [stall.text for stall in health.stalls(bench.index, bench.live.current())]


def set_pending(bench, **values):
    with bench.index.write() as session:
        session.execute(update(DeliveryRow).where(DeliveryRow.due_at.is_not(None)).values(**values))


def test_a_pacs_that_hangs_on_seg_costs_the_other_objects_one_time_out_in_all(bench):
    bench.configure(limits={"idle_seconds": 2})
    over, hung = threading.Event(), []

    def answer(event):
        if is_seg(event) and not over.is_set():
            hung.append(event)
            over.wait()
            return 0xA700
        return 0

    bench.pacs.answer = answer
    bench.send([image for _ in range(10) for image in series(1)])
    bench.examine()
    delivery.deliver(bench.live.current(), bench.index, delivery.Lane("pacs"))
    over.set()
    assert (len(hung), len(bench.pacs.received)) == (1, 30)
    assert delivery.lanes_due(bench.index) == {delivery.Lane("pacs", unanswered=True)}
    bench.deliver()
    bench.deliver()
    assert len(bench.pacs.received) == 40


def test_a_correction_that_comes_during_a_delivery_stops_it(bench):
    study = series()
    bench.pacs.answer = lambda event: bench.send(as_patient(study[:1], PatientID="RIGHT")) or 0
    bench.process(study)
    assert len(bench.pacs.received) == 1


@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_bytes(b"")])
def test_lost_result_files_are_made_again(bench, damage):
    bench.send(study := series())
    bench.examine()
    damage(bench.detail(study).analyses[0].results[0].path)
    bench.deliver()
    bench.examine()
    bench.deliver()
    assert bench.summary(study).state is State.DELIVERED
    earlier, remade = bench.pacs.received[:3], bench.pacs.received[3:]
    assert len(remade) == 4
    assert {result.SOPInstanceUID for result in earlier} < set(told(remade[0])["replaces"])


def test_a_re_run_makes_lost_results_again_and_without_the_images_the_study_fails(bench):
    bench.configure(routes={"trial": {"destinations": []}})
    bench.process(study := series())
    bench.detail(study).analyses[0].results[0].path.unlink()
    with pytest.raises(OperationError, match="a re-run makes them again"):
        operations.resend(bench.index, bench.live.current(), 1, actor="test", peer="pacs")
    operations.rerun(bench.index, 1, actor="test")
    bench.examine()
    bench.purge()
    assert operations.resend(bench.index, bench.live.current(), 1, actor="test", peer="pacs") == 4
    bench.detail(study).analyses[1].results[0].path.unlink()
    bench.deliver()
    assert bench.summary(study).state is State.FAILED
    bench.process(study)
    assert len(bench.detail(study).analyses) == 3


def test_results_for_a_wrongly_chosen_peer_are_withdrawn_for_good(bench):
    bench.configure(peers={"wrong": {"ae_title": "WRONG", "host": HOST, "port": Pacs().port}})
    bench.process(study := series())
    commands.run("studies", "resend", "ACC-1", "--peer", "wrong", config=bench.path)
    assert commands.run_json("studies", "withdraw", "ACC-1", config=bench.path) == {"id": 1, "objects": 4}
    assert bench.summary(study).state is State.DELIVERED
    assert "No result" in commands.run("studies", "withdraw", "ACC-1", config=bench.path, exit_code=1).stderr
    operations.resend(bench.index, bench.live.current(), 1, actor="test")
    assert operations.overview(bench.index, bench.live.current()).pending_deliveries == {"pacs": 4}


def test_results_for_a_removed_peer_are_shown_wait_a_day_and_can_be_withdrawn_sooner(bench):
    bench.send(expiring := series())
    bench.examine()
    set_pending(bench, attempts=2 * delivery.ATTEMPTS_IN_A_DAY)
    bench.send(withdrawn := series())
    bench.examine()
    commands.run("peers", "remove", "pacs", config=bench.path)
    for _ in range(2):
        bench.deliver()
    assert stalls(bench) == ["Results wait for pacs, which is no longer listed."]
    assert bench.summary(expiring).state is State.DELIVERING
    with bench.index.write() as session:
        session.execute(update(DeliveryRow).where(DeliveryRow.id <= 4).values(attempts=delivery.ATTEMPTS_IN_A_DAY + 1))
    bench.deliver()
    assert (bench.summary(expiring).state, bench.summary(withdrawn).state) == (State.KEPT, State.DELIVERING)
    assert "4 objects" in commands.run("peers", "withdraw", "pacs", config=bench.path).stdout
    assert (bench.summary(withdrawn).state, stalls(bench)) == (State.KEPT, [])


@pytest.mark.parametrize(
    ("status", "end"),
    [(0xA700, State.DELIVERING), (0x0213, State.DELIVERING), (0x0110, State.REFUSED), (0xAA01, State.REFUSED)],
)
def test_only_a_lack_of_resources_is_waited_out_for_more_than_a_day(bench, status, end):
    bench.pacs.answer = lambda event: status
    bench.process(study := series())
    set_pending(bench, attempts=delivery.ATTEMPTS_IN_A_DAY)
    bench.deliver()
    assert bench.summary(study).state is end


def test_a_refusal_after_a_long_outage_gets_its_day_and_is_still_a_stall(bench):
    bench.pacs.answer = lambda event: 0xA700
    bench.process(study := series())
    set_pending(bench, attempts=2 * delivery.ATTEMPTS_IN_A_DAY)
    bench.pacs.answer = lambda event: 0xC000
    for _ in range(2):
        bench.deliver()
    assert bench.summary(study).state is State.DELIVERING
    assert stalls(bench) == ["Results have failed to reach pacs for over an hour."]


def test_deliveries_count_as_stalled_when_overdue_or_failing_for_an_hour(bench):
    bench.pacs.answer = lambda event: 0xA700
    bench.process(series())
    assert not stalls(bench)
    set_pending(bench, due_at=now() - timedelta(minutes=6))
    assert stalls(bench) == ["Results for pacs have been due for over 5 minutes."]
    set_pending(bench, due_at=now(), attempts=delivery.ATTEMPTS_IN_AN_HOUR + 1)
    assert stalls(bench) == ["Results have failed to reach pacs for over an hour."]
