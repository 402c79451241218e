"""Opens each port that the configuration has, and gives it the part of the service that stores what comes."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from dicom_node.network.dimse import listener as dimse
from dicom_node.network.hl7 import listener as hl7
from dicom_node.service import commitments, hl7_intake, rejected_senders
from dicom_node.service.intake import Intake
from dicom_node.service.reception import Reception


@contextmanager
def listening(reception: Reception) -> Iterator[None]:
    """Accepts DICOM, and STOW and HL7 where they are configured, while the context is open."""
    live, index, intake = reception.live, reception.index, partial(Intake, reception)
    on_rejected = rejected_senders.Recorder(index)
    with ExitStack() as stack:
        if live.current().dicomweb:
            from dicom_node.network.dicomweb import server

            stack.enter_context(server.listening(live, intake, on_rejected))
        if live.current().hl7:
            stack.enter_context(hl7.listening(live, partial(hl7_intake.store, live, index), on_rejected))
        # Last, so that a node which answers a C-ECHO has all its ports open.
        stack.enter_context(dimse.listening(live, intake, partial(commitments.record, index), on_rejected))
        yield
