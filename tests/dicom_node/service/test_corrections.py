"""Which SEG files the service hands to the analysis, and who gets the revised results."""

import pydicom
import pytest
from pydicom import uid

from storage.tables import State
from tests.support.network import HOST, series
from tests.support.quick_analysis import CLASSES
from tests.support.service import Bench

PEERS = {"peers": {"viewer": {"ae_title": "VIEWER", "host": HOST, "corrections": True}}}


def seg_for(study):
    (seg,) = series(1, like=study[0], Modality="SEG", SOPClassUID=uid.SegmentationStorage)
    return seg


def offered(bench):
    return [pydicom.dcmread(path).SOPInstanceUID for path in bench.jobs[-1].corrections]


@pytest.fixture
def bench(tmp_path):
    with Bench(tmp_path, **PEERS) as bench:
        bench.pacs.start()
        yield bench


def test_a_viewer_s_seg_revises_the_results_for_the_pacs_and_a_re_sent_one_undoes_nothing(bench):
    study = series()
    first, second = seg_for(study), seg_for(study)
    bench.process(study)
    bench.process([first], calling="VIEWER")
    assert offered(bench) == [first.SOPInstanceUID] and len(bench.pacs.received) == 2 * len(CLASSES)

    bench.process([second], calling="VIEWER")
    bench.process([first], calling="VIEWER")
    assert offered(bench) == [second.SOPInstanceUID, first.SOPInstanceUID]
    assert bench.summary(study).state is State.DELIVERED and len(bench.pacs.received) == 3 * len(CLASSES)
    assert "segmentation received: from viewer" in bench.steps(study)


def test_a_seg_from_any_other_peer_changes_nothing(bench):
    study = series()
    bench.process(study)
    bench.process([seg_for(study)])
    assert len(bench.jobs) == 1 and len(bench.pacs.received) == len(CLASSES)


def test_a_seg_that_comes_before_its_study_counts(bench):
    study = series()
    bench.process([seg := seg_for(study)], calling="VIEWER")
    bench.process(study)
    assert offered(bench) == [seg.SOPInstanceUID] and bench.summary(study).state is State.DELIVERED
