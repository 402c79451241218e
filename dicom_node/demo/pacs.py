"""The least that a PACS does: it sends images to the node, and keeps what comes back."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pydicom.dataset import Dataset
from pynetdicom import AE, AllStoragePresentationContexts, build_context, evt
from pynetdicom.association import Association

from dicom_node.demo.errors import DemoError
from dicom_node.network.dimse.sender import tune
from dicom_node.reading.errors import DAMAGED_FILE_ERRORS
from dicom_node.reading.files import Instance

HOST = "127.0.0.1"
PACS_TITLE, NODE_TITLE = "DEMO_PACS", "LIVER_AI"
MOST_CONTEXTS = 128
STORED, INVALID_UID = 0x0000, 0x0117


@dataclass(frozen=True)
class Pacs:
    """The demonstration's PACS: its port, and the folder of the objects that it has received."""

    port: int
    folder: Path

    def path_of(self, sop_instance_uid: str) -> Path:
        return self.folder / f"{sop_instance_uid}.dcm"


@contextmanager
def running_pacs(folder: Path) -> Iterator[Pacs]:
    """Runs the PACS on a free loopback port while the context is open."""

    def keep(event: evt.Event) -> int:
        uid = event.file_meta.MediaStorageSOPInstanceUID
        if not uid.is_valid:
            return INVALID_UID
        pacs.path_of(uid).write_bytes(event.encoded_dataset())
        return STORED

    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    ae = AE(PACS_TITLE)
    ae.supported_contexts = AllStoragePresentationContexts
    ae.require_called_aet, ae.require_calling_aet = True, [NODE_TITLE]
    server = ae.start_server((HOST, 0), block=False, evt_handlers=[(evt.EVT_C_STORE, keep)])
    assert server is not None
    pacs = Pacs(int(server.server_address[1]), folder)
    try:
        yield pacs
    finally:
        ae.shutdown()


def send(instances: Sequence[Instance], port: int) -> Iterator[str | None]:
    """Sends each file as it is stored. Yields None once the node has it, or else why not."""
    kinds = {(each.header.SOPClassUID, each.header.file_meta.TransferSyntaxUID) for each in instances}
    contexts = [build_context(*kind) for kind in sorted(kinds)[:MOST_CONTEXTS]]
    association = AE(PACS_TITLE).associate(HOST, port, contexts, NODE_TITLE, evt_handlers=[(evt.EVT_CONN_OPEN, tune)])
    if not association.is_established:
        raise DemoError("The node would not take any of these files: it is out of reach, or cannot decode them.")
    try:
        for instance in instances:
            yield _store(association, instance.path)
    finally:
        association.release()


def _store(association: Association, path: Path) -> str | None:
    try:
        answer = association.send_c_store(path) if association.is_established else Dataset()
    except DAMAGED_FILE_ERRORS:
        return "damaged, or in a transfer syntax that the node does not take"
    if "Status" not in answer:
        raise DemoError("The node broke off while it was being sent the images.")
    return None if answer.Status == STORED else f"refused: {answer.get('ErrorComment', 'no reason given')}"
