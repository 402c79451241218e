"""Tests each peer, and each service that it is set up for. No check names a patient to a peer, or sends it a result."""

from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import date

from pydicom.uid import KeyObjectSelectionDocumentStorage, generate_uid
from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError

from dicom_node.admin import peers
from dicom_node.admin.verdicts import Check, CheckStatus, is_loopback
from dicom_node.config import Config, Peer
from dicom_node.network import connect, contexts
from dicom_node.network.access import addresses_of
from dicom_node.network.archive import Level, PeerError
from dicom_node.network.dimse import sender
from dicom_node.service import hl7_intake, operations
from storage.index import Index, StorageError
from storage.tables import FetchRow


def check_peers(config: Config) -> Iterator[Check]:
    """A line for each peer, and one for each service of those that answer."""
    if not config.peers:
        yield Check("peers", CheckStatus.WARNING, "none is listed, so nobody can send", "Run `liver-node peers add`.")
    echoes = {echo.peer: echo for echo in peers.echo_each(config, peers.destinations(config))}
    for name, peer in config.peers.items():
        yield (reached := _reach(config, name, peer, echoes.get(name)))
        if reached.verdict is not CheckStatus.FAILED:
            yield from _services(config, name, peer)


def _reach(config: Config, name: str, peer: Peer, echo: peers.Echo | None) -> Check:
    subject = f"peer {name}"
    if echo and not echo.answered:
        return Check(subject, CheckStatus.FAILED, echo.detail, _how_to_reach(config, name, peer))
    if not addresses_of(peer.host):
        return Check(subject, CheckStatus.FAILED, f"{peer.host} has no address", f"Correct peers.{name}.host.")
    if not is_loopback(peer.host):
        if (peer.ae_title or peer.sends_hl7) and is_loopback(config.node.host):
            detail = f"it cannot reach a node that listens on {config.node.host}"
            remedy = 'If it is to send, set node.host = "0.0.0.0" and restart the node.'
            return Check(subject, CheckStatus.WARNING, detail, remedy)
        if peer.url and peer.url.startswith("http:"):
            detail = "patient data and any password cross the network unencrypted"
            return Check(subject, CheckStatus.WARNING, detail, f"Give peers.{name} a url that begins with https.")
    return Check(subject, CheckStatus.OK, echo.detail if echo else "only sends, so it gets no C-ECHO")


def _how_to_reach(config: Config, name: str, peer: Peer) -> str:
    if peer.url:
        return f"Compare url, user, password, token and trusted in peers.{name} with the archive's DICOMweb settings."
    if peer.hl7_port:
        return f"Compare peers.{name}.hl7_port with the system's MLLP port, and open any firewall between the two."
    return (
        f"Compare peers.{name} with the peer's own AE title and port, register {config.node.ae_title} "
        "at this machine's address there, and open any firewall between the two."
    )


def _services(config: Config, name: str, peer: Peer) -> Iterator[Check]:
    if peer.priors:
        yield _priors(config, name, peer)
    if peer.commitment:
        remedy = f"Let the archive serve storage commitment to the node, or take commitment out of peers.{name}."
        yield _accepts(config, peer, f"commitment {name}", contexts.COMMITMENT, "storage commitment", remedy)
    if peer.rejection_notes and peer.port:
        remedy = f"Let the archive store Key Object Selections, or take rejection_notes out of peers.{name}."
        sop_class = KeyObjectSelectionDocumentStorage
        yield _accepts(config, peer, f"rejection notes {name}", sop_class, "Key Object Selections", remedy)
    if peer.stow_secret and config.dicomweb:
        yield _stow(name, peer, config.dicomweb.host, is_encrypted=bool(config.dicomweb.certificate))
    if peer.sends_hl7:
        yield _hl7(config, name)


def _accepts(config: Config, peer: Peer, subject: str, sop_class: str, service: str, remedy: str) -> Check:
    try:
        with sender.requesting(config, peer, sop_class, service):
            return Check(subject, CheckStatus.OK, f"it accepts {service}")
    except PeerError as error:
        return Check(subject, CheckStatus.FAILED, str(error), remedy)


def _priors(config: Config, name: str, peer: Peer) -> Check:
    """Whether images really arrive shows only in a fetch, so the last one is reported too."""
    subject, title = f"priors {name}", config.node.ae_title
    try:
        keys = {"StudyInstanceUID": generate_uid(), "StudyDate": f"{date.today():%Y%m%d}", "PatientID": ""}
        connect.archive(config, name).find(Level.STUDY, keys)
    except PeerError as error:
        return Check(subject, CheckStatus.FAILED, str(error), f"Allow {title} to query the archive.")
    remedy = "Allow the node to retrieve by WADO."
    if peer.port:
        sop_class, other = (contexts.GET, "move") if peer.retrieve == "get" else (contexts.MOVE, "get")
        remedy = (
            f"Allow {title} to retrieve, and register it in the archive with port {config.node.port}; "
            f'or set peers.{name}.retrieve = "{other}".'
        )
        accepted = _accepts(config, peer, subject, sop_class, f"C-{peer.retrieve.upper()}", remedy)
        if accepted.verdict is CheckStatus.FAILED:
            return accepted
    with suppress(StorageError, SQLAlchemyError), closing(operations.open_index(config)) as index:
        if problem := _last_fetch_problem(index, name):
            return Check(subject, CheckStatus.WARNING, f"the last fetch failed: {problem}", remedy)
    return Check(subject, CheckStatus.OK, "it answers queries; `liver-node studies fetch` tries a whole fetch")


def _last_fetch_problem(index: Index, peer: str) -> str | None:
    tried = select(FetchRow.problem).where(FetchRow.peer == peer, FetchRow.attempts > 0)
    with index.read() as session:
        return session.scalar(tried.order_by(FetchRow.asked_at.desc()).limit(1))


def _stow(name: str, peer: Peer, host: str, *, is_encrypted: bool) -> Check:
    subject = f"STOW {name}"
    if is_loopback(host) and not is_loopback(peer.host):
        remedy = 'Set dicomweb.host = "0.0.0.0" with a certificate and key, and restart the node.'
        return Check(subject, CheckStatus.WARNING, f"it cannot reach a node that listens on {host}", remedy)
    if not is_loopback(host) and not is_encrypted:
        remedy = "Set dicomweb.certificate and dicomweb.key, and restart the node."
        return Check(subject, CheckStatus.WARNING, "its secret and its studies cross the network unencrypted", remedy)
    return Check(subject, CheckStatus.OK, "it may send to /dicom-web/studies")


def _hl7(config: Config, name: str) -> Check:
    subject = f"HL7 {name}"
    with suppress(StorageError, SQLAlchemyError), closing(operations.open_index(config)) as index:
        count, reason = hl7_intake.refusals(index, name)
        if count:
            remedy = "Mend that in the sender or in the [hl7] table, and have the messages sent again."
            return Check(subject, CheckStatus.WARNING, f"refused in the last day: {count}; the last: {reason}", remedy)
    return Check(subject, CheckStatus.OK, "none of its messages was refused in the last day")
