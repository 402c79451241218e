"""The associations that the node opens, with the cause of each failure in words."""

import socket
import ssl
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pynetdicom import AE, build_context, evt
from pynetdicom.association import Association
from pynetdicom.presentation import PresentationContext

from dicom_node.config import Config, ConfigError, Peer
from dicom_node.network import contexts, tls
from dicom_node.network.archive import PeerError
from dicom_node.network.dimse.pdus import MAX_PDU_BYTES

_CONNECT_SECONDS = 10


def proposals(sop_classes: Iterable[str]) -> list[PresentationContext]:
    """A context for each class, in the syntaxes that the node sends."""
    return [build_context(sop_class, list(contexts.SENT)) for sop_class in sop_classes]


@contextmanager
def requesting(
    config: Config,
    peer: Peer,
    sop_class: str,
    service: str,
    others: Sequence[PresentationContext] = (),
    roles: Sequence[Any] = (),
) -> Iterator[Association]:
    """An association on which the peer has accepted this class. `service` is its name in an error."""
    with associated(config, peer, [*proposals([sop_class]), *others], roles) as association:
        if all(context.abstract_syntax != sop_class for context in association.accepted_contexts):
            raise PeerError(f"it accepts the association but not {service}")
        try:
            yield association
        except RuntimeError:  # the association had ended
            raise PeerError(f"it broke off the {service}") from None


@contextmanager
def associated(
    config: Config, peer: Peer, proposed: list[PresentationContext], roles: Sequence[Any] = ()
) -> Iterator[Association]:
    """An association that the peer agreed to. It is already over if the peer took none of the contexts."""
    if peer.port is None or peer.ae_title is None:
        raise PeerError("it has no DICOM port")
    ae = AE(config.node.ae_title)
    ae.connection_timeout = ae.acse_timeout = _CONNECT_SECONDS
    ae.dimse_timeout = ae.network_timeout = config.limits.idle_seconds
    try:
        secure = tls.client_context(config.tls) if peer.tls and config.tls else None
        association = ae.associate(
            peer.host,
            peer.port,
            proposed,
            ae_title=peer.ae_title,
            max_pdu=MAX_PDU_BYTES,
            ext_neg=list(roles),
            tls_args=(secure, peer.host) if secure else None,
            evt_handlers=[(evt.EVT_CONN_OPEN, tune)],
        )
    except (ConfigError, OSError) as error:
        raise PeerError(f"{peer.host}:{peer.port} cannot be reached: {error}") from None
    answer: Any = association.acceptor.primitive
    if association.is_rejected:
        raise PeerError(f"it rejected {config.node.ae_title} calling {peer.ae_title}: {answer.reason_str}")
    if answer is None:
        raise PeerError(_why_no_answer(peer, secure))
    try:
        yield association
    finally:
        association.release()


def tune(event: evt.Event) -> None:
    """Makes an association that only sends requests quick and reliable. Bind it to `EVT_CONN_OPEN`."""
    # On a busy machine pynetdicom's reactor thread can take a quick response for a request and drop it.
    dimse: Any = event.assoc.dimse
    take = dimse.get_msg
    dimse.get_msg = lambda block=False: take(block) if block else (None, None)
    connection = event.assoc.dul.socket.socket  # type: ignore[union-attr]
    if connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.settimeout(event.assoc.network_timeout)  # or a peer that stops reading would hold us for ever


def _why_no_answer(peer: Peer, secure: ssl.SSLContext | None) -> str:
    """pynetdicom only logs why a connection failed, so it is tried once more."""
    place = f"{peer.host}:{peer.port}"
    try:
        connection = socket.create_connection((peer.host, peer.port), _CONNECT_SECONDS)
    except OSError as error:
        return f"{place} cannot be reached: {error.strerror or 'no answer in time'}"
    with connection:
        try:
            if secure:
                secure.wrap_socket(connection, server_hostname=peer.host).close()
        except ssl.SSLCertVerificationError as error:
            return f"TLS with {place} failed: {error.verify_message}"
        except OSError as error:
            cause = error.reason if isinstance(error, ssl.SSLError) else error.strerror
            return f"TLS with {place} failed: {cause or 'no answer in time'}; is that its TLS port?"
    doubt = "trust our certificate" if secure else "expect TLS"
    return f"{place} took the connection but no association; is it a DICOM port, and does it {doubt}?"
