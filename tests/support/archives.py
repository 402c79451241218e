"""Archives to fetch from: one whose every answer a test can change, and DCMTK's dcmqrscp."""

import subprocess
import threading
from contextlib import contextmanager
from datetime import date, timedelta

from pydicom import uid
from pydicom.dataset import Dataset
from pynetdicom import AE, build_context, build_role, evt

from dicom_node.network import contexts
from dicom_node.network.dimse.sender import tune
from tests.support import network
from tests.support.quick_analysis import CLASSES

PERSON = {"PatientBirthDate": "19500102", "PatientSex": "F", "IssuerOfPatientID": "HOSP"}
_STUDY_KEYS = ("StudyInstanceUID", "PatientID", "AccessionNumber", "StudyDate")


def study(days_ago=0, count=2, **attributes):
    """A study of one patient, whose accession number says how old it is."""
    dated = {"StudyDate": f"{date.today() - timedelta(days=days_ago):%Y%m%d}", "AccessionNumber": f"ACC-{days_ago}"}
    return network.series(count, **PERSON | dated | attributes)


def more(like, count=2, **attributes):
    """Another series of the same study."""
    return network.series(count, like[0], **{key: like[0][key].value for key in PERSON} | attributes)


def uid_of(images):
    return images[0].StudyInstanceUID


class Archive(network.Pacs):
    """It knows only the keys in `answers_with`, and with `is_careless` it matches on none."""

    def __init__(self):
        super().__init__([*CLASSES.values(), uid.KeyObjectSelectionDocumentStorage])
        self.images, self.queries, self.moved = [], [], []
        self.node_port, self.find_status, self.is_careless, self.marks = None, 0, False, True
        self.answers_with = {*_STUDY_KEYS, *PERSON, "StudyDescription", "SeriesInstanceUID", "SeriesDescription"}
        self.before_image = lambda image: None
        self.transactions, self.reports_at_once = [], False
        for sop_class in (contexts.FIND, contexts.MOVE, contexts.COMMITMENT):
            self.ae.add_supported_context(sop_class)

    def start(self):
        handlers = [
            (evt.EVT_C_STORE, self._store),
            (evt.EVT_C_FIND, self._find),
            (evt.EVT_C_MOVE, self._move),
            (evt.EVT_N_ACTION, self._commit),
            (evt.EVT_CONN_OPEN, network._no_delay),
        ]
        self.ae.start_server((network.HOST, self.port), block=False, evt_handlers=handlers)
        return self

    def hold(self, *studies):
        self.images += [image for images in studies for image in images]

    def notes(self):
        """The title's code and the rejected UIDs of each rejection note."""
        return [
            (
                note.ConceptNameCodeSequence[0].CodeValue,
                {item.ReferencedSOPSequence[0].ReferencedSOPInstanceUID for item in note.ContentSequence},
            )
            for note in self.received
            if note.SOPClassUID == uid.KeyObjectSelectionDocumentStorage
        ]

    def report(self, request, failed=(), calling="PACS"):
        """Calls the node with a report on a request for commitment. Returns the status."""
        association = AE(calling).associate(
            network.HOST,
            self.node_port,
            [build_context(contexts.COMMITMENT)],
            ae_title="LIVER_AI",
            ext_neg=[build_role(contexts.COMMITMENT, scp_role=True)],
            evt_handlers=[(evt.EVT_CONN_OPEN, tune)],
        )
        if not association.is_established:
            return None
        status = _send_report(association, request, failed)
        association.release()
        return status

    def _matching(self, query):
        keys = [key for key in (*_STUDY_KEYS, "SeriesInstanceUID") if query.get(key)]
        return [image for image in self.images if all(image.get(key) == query.get(key) for key in keys)]

    def _find(self, event):
        query = event.identifier
        self.queries.append(query)
        is_series = query.QueryRetrieveLevel == "SERIES"
        images = self.images if self.is_careless and not is_series else self._matching(query)
        for image in {each.SeriesInstanceUID if is_series else each.StudyInstanceUID: each for each in images}.values():
            match = Dataset()
            known = (self.answers_with | {"Modality"}) & set(query.dir()) & set(image.dir())
            match.update({key: image[key].value for key in known})
            yield 0xFF00, match
        yield self.find_status, None

    def _move(self, event):
        images = self._matching(event.identifier)
        self.moved.append(event.identifier.SeriesInstanceUID)
        handlers = [(evt.EVT_CONN_OPEN, tune), (evt.EVT_ESTABLISHED, self._unmark)]
        proposed = [build_context(uid.CTImageStorage, uid.ExplicitVRLittleEndian)]
        yield network.HOST, self.node_port, {"contexts": proposed, "evt_handlers": handlers}
        yield len(images)
        for image in images:
            self.before_image(image)
            yield 0xFF00, image

    def _unmark(self, event):
        """pynetdicom names the archive itself as the originator."""
        send, originator = event.assoc.send_c_store, "LIVER_AI" if self.marks else None
        event.assoc.send_c_store = lambda image, **_: send(image, originator_aet=originator)

    def _commit(self, event):
        self.transactions.append(request := event.action_information)
        if self.reports_at_once:
            threading.Timer(0.2, _send_report, (event.assoc, request, ())).start()
        return 0, None


def _send_report(association, request, failed):
    report = Dataset()
    report.TransactionUID = request.TransactionUID
    items = list(request.ReferencedSOPSequence)
    report.ReferencedSOPSequence = [item for item in items if item.ReferencedSOPClassUID not in failed]
    report.FailedSOPSequence = [item for item in items if item.ReferencedSOPClassUID in failed]
    for item in report.FailedSOPSequence:
        item.FailureReason = 0x0112
    event = 2 if failed else 1
    return association.send_n_event_report(report, event, contexts.COMMITMENT, contexts.COMMITMENT_INSTANCE)[0].get(
        "Status"
    )


@contextmanager
def dcmqrscp(folder, program, node_port):
    """Yields its port. Its AE title is PACS."""
    executable, port = program("dcmqrscp"), network.free_port()
    folder.mkdir()
    (folder / "dcmqrscp.cfg").write_text(
        f"NetworkTCPPort = {port}\nMaxPDUSize = 16384\nMaxAssociations = 16\n"
        f"HostTable BEGIN\nnode = (LIVER_AI, {network.HOST}, {node_port})\nHostTable END\n"
        f"VendorTable BEGIN\nVendorTable END\nAETable BEGIN\nPACS {folder} RW (200, 1024mb) ANY\nAETable END\n"
    )
    with subprocess.Popen([executable, "--quiet", "-c", folder / "dcmqrscp.cfg"], env={"TCP_NODELAY": "1"}) as server:
        try:
            network.wait_for(lambda: server.poll() is not None or network.answers(port, called="PACS"))
            assert server.poll() is None
            yield port
        finally:
            server.kill()
