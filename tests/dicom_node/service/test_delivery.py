import threading
from datetime import timedelta

import pytest
from pydicom import uid

from dicom_node.network.dimse import sender
from dicom_node.results.kinds import ResultKind
from dicom_node.service import delivery, operations
from storage.tables import DeliveryState, State
from tests.support.network import HOST, Pacs, series
from tests.support.quick_analysis import CLASSES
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
    sender.echo(bench.live.current(), "pacs")
    with pytest.raises(sender.PeerError, match="no peer nobody"):
        sender.echo(bench.live.current(), "nobody")
    bench.pacs.ae.require_calling_aet = ["SOMEONE_ELSE"]
    for _ in range(10):
        with pytest.raises(sender.PeerError, match="rejected LIVER_AI calling PACS: Calling AE title not recognised"):
            sender.echo(bench.live.current(), "pacs")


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
    delivery.deliver(bench.live.current(), bench.index, "pacs")
    assert (bench.summary(study).state, len(bench.pacs.received)) == (State.DELIVERED, 4)
