"""The tables of docs/conformance.md against the code."""

import re
from pathlib import Path

from pydicom.uid import UID, KeyObjectSelectionDocumentStorage, SegmentationStorage

from dicom_node.network import contexts
from dicom_node.network.access import Rejection
from dicom_node.network.dimse.pdus import MAX_PDU_BYTES
from dicom_node.network.spool import StoreStatus
from dicom_node.results.kinds import ResultKind
from tests.support.quick_analysis import CLASSES

STATEMENT = (Path(__file__).parents[4] / "docs" / "conformance.md").read_text()


def table(heading):
    section = STATEMENT.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    rows = re.findall(r"^\|(.*)\|$", section, re.MULTILINE)[2:]
    return [tuple(cell.strip(" `") for cell in row.split("|")) for row in rows]


def test_classes():
    assert table("Image classes") == [(uid.name, uid) for uid in contexts.IMAGE_CLASSES]
    # The test with Orthanc holds CLASSES against what the real analysis writes.
    on_request = {ResultKind.ANATOMY: SegmentationStorage, "rejection_notes": KeyObjectSelectionDocumentStorage}
    assert table("Classes sent") == [(UID(uid).name, uid, kind) for kind, uid in (CLASSES | on_request).items()]
    assert table("Query and retrieve") == [(uid.name, uid) for uid in (contexts.FIND, contexts.MOVE, contexts.GET)]
    assert f"`{contexts.COMMITMENT}`" in STATEMENT


def test_transfer_syntaxes():
    received = [(uid.name, uid, "yes") for uid in contexts.LOSSLESS]
    received += [(uid.name, uid, "not always") for uid in contexts.LOSSY]
    assert table("Transfer syntaxes received") == received
    assert table("Transfer syntaxes sent") == [(uid.name, uid) for uid in contexts.SENT]


def test_statuses_rejections_and_pdu_size():
    assert [int(row[0], 16) for row in table("Statuses returned")] == list(StoreStatus)
    assert [tuple(map(int, row[0].split(","))) for row in table("Rejections")] == [each.value for each in Rejection]
    assert dict(table("Associations"))["Largest PDU received"] == f"{MAX_PDU_BYTES:,} bytes"
