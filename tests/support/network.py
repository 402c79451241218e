"""Tiny studies, a sender and a PACS, all on loopback."""

import copy
import os
import random
import socket
import time
from datetime import date

from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset
from pynetdicom import AE, evt
from pynetdicom.pdu import P_DATA_TF
from pynetdicom.sop_class import Verification

from dicom_node.network.dimse.sender import tune
from tests.support.quick_analysis import CLASSES

HOST = "127.0.0.1"
PATIENT_NAME, PATIENT_ID = "Müllerin^Geheim", "PID-4711"
_ports_given = set()


def free_port():
    """Below the range from which outgoing connections get theirs, so that it stays free while its server is down."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    lowest = 20000 + worker % 4 * 3000
    while True:
        port = random.SystemRandom().randrange(lowest, lowest + 3000)
        with socket.socket() as probe:
            try:
                probe.bind((HOST, port))
            except OSError:
                continue
        if port not in _ports_given:
            _ports_given.add(port)
            return port


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return value


def series(count=3, like=None, **attributes):
    """CT images of a new study, or of the study of the image `like`."""
    shared = {
        "SpecificCharacterSet": "ISO_IR 100",
        "SOPClassUID": uid.CTImageStorage,
        "StudyInstanceUID": uid.generate_uid(),
        "StudyDate": f"{date.today():%Y%m%d}",
        "StudyDescription": "liver",
        "AccessionNumber": "ACC-1",
        "PatientName": PATIENT_NAME,
        "PatientID": PATIENT_ID,
        "Modality": "CT",
        "Rows": 8,
        "Columns": 8,
        "BitsAllocated": 16,
        "PixelData": bytes(128),
    }
    if like is not None:
        shared = {keyword: like[keyword].value for keyword in shared}
    shared |= {"SeriesInstanceUID": uid.generate_uid()} | attributes
    images = []
    for _ in range(count):
        image = Dataset()
        image.update({"SOPInstanceUID": uid.generate_uid()} | shared)
        image.file_meta = FileMetaDataset()
        image.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        images.append(image)
    return images


def as_patient(study, **attributes):
    """The same images after a correction in the PACS."""
    corrected = copy.deepcopy(study)
    for image in corrected:
        image.update(attributes)
    return corrected


def large_image(like):
    """One that takes several PDUs."""
    return series(1, like, PixelData=bytes(2**21))[0]


def midway(association, action):
    """Calls `action` once, when a part of a large image has been sent."""

    def on_pdu(event):
        if isinstance(event.pdu, P_DATA_TF) and len(event.pdu) > 2**19:
            association.unbind(evt.EVT_PDU_SENT, on_pdu)
            action()

    association.bind(evt.EVT_PDU_SENT, on_pdu)


def send_cut_short(port, image, **options):
    association = associate(port, [image], **options)
    if association.is_established:
        association.dimse_timeout = 5
        midway(association, lambda: association.dul.socket.socket.shutdown(socket.SHUT_WR))
        assert "Status" not in association.send_c_store(image)


def _no_delay(event):
    event.assoc.dul.socket.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def associate(port, instances=(), calling="PACS", called="LIVER_AI", **options):
    ae = AE(calling)
    ae.add_requested_context(Verification)
    for sop_class, syntax in {(each.SOPClassUID, each.file_meta.TransferSyntaxUID) for each in instances}:
        ae.add_requested_context(sop_class, syntax)
    return ae.associate(HOST, port, ae_title=called, evt_handlers=[(evt.EVT_CONN_OPEN, tune)], **options)


def send(port, instances, **options):
    """The response to each instance."""
    association = associate(port, instances, **options)
    assert association.is_established
    responses = [association.send_c_store(instance) for instance in instances]
    association.release()
    return responses


def answers(port, **options):
    association = associate(port, **options)
    if not association.is_established:
        return False
    status = association.send_c_echo().get("Status")
    association.release()
    return status == 0


class Pacs:
    """`answer` gives the status for each object. It keeps those that it answers with success or a warning."""

    def __init__(self, classes=None, syntaxes=None):
        self.port = free_port()
        self.received = []
        self.answer = lambda event: 0
        self.ae = AE("PACS")
        for sop_class in (Verification, *(CLASSES.values() if classes is None else classes)):
            self.ae.add_supported_context(sop_class, syntaxes)

    def start(self, ssl_context=None):
        handlers = [(evt.EVT_C_STORE, self._store), (evt.EVT_CONN_OPEN, _no_delay)]
        self.ae.start_server((HOST, self.port), block=False, ssl_context=ssl_context, evt_handlers=handlers)
        return self

    def stop(self):
        self.ae.shutdown()

    def of(self, study):
        """The distinct objects of the study, in the order of their arrival."""
        found = [each for each in self.received if each.StudyInstanceUID == study[0].StudyInstanceUID]
        return list({each.SOPInstanceUID: each for each in found}.values())

    def _store(self, event):
        status = self.answer(event)
        if status in (0, 0xB000):
            instance = event.dataset
            instance.file_meta = event.file_meta
            self.received.append(instance)
        return status
