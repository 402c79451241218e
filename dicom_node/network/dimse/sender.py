"""C-ECHO and C-STORE to a peer, with the cause of each failure in words."""

import socket
import ssl
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydicom.errors import InvalidDicomError
from pydicom.uid import UID
from pynetdicom import AE, evt
from pynetdicom.association import Association
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]
from pynetdicom.status import STATUS_SUCCESS, STATUS_WARNING, code_to_category

from dicom_node.config import Config, ConfigError, Peer
from dicom_node.network import tls
from dicom_node.network.dimse import contexts

_CONNECT_SECONDS = 10
NO_ANSWER = "it broke off or did not answer"
FILE_LOST = "our file is lost or damaged"


class PeerError(Exception):
    """No association could be had, or a C-ECHO failed. The text says why."""


def echo(config: Config, peer_name: str) -> None:
    """Sends a C-ECHO, and raises `PeerError` unless the peer answers with success."""
    with _associated(config, peer_name, [Verification]) as association:
        if not association.is_established:
            raise PeerError("it accepts the association but not C-ECHO")
        status = association.send_c_echo().get("Status")
    if status != 0:
        raise PeerError("it did not answer the C-ECHO" if status is None else f"it answered with status {status:04X}")


def store(
    config: Config, peer_name: str, objects: Sequence[tuple[str, Path]], goes_on: Callable[[], bool] = lambda: True
) -> Generator[str | None, None, None]:
    """For each SOP class and file in turn, None if the peer has it now, or else why not.

    An object that ends the association does not stop the others: they get a new one. `goes_on` is asked just before
    each object, since a peer can take many seconds to accept an association.
    """
    remaining = list(objects)
    while remaining:
        with _associated(config, peer_name, {sop_class for sop_class, _ in remaining}) as association:
            accepted = {context.abstract_syntax for context in association.accepted_contexts}
            while remaining:
                if not goes_on():
                    return
                sop_class, path = remaining.pop(0)
                if sop_class not in accepted:
                    yield f"it does not accept {UID(sop_class).name}"
                    continue
                problem = _store_one(association, path)
                yield problem
                if problem == NO_ANSWER:
                    break


def _store_one(association: Association, path: Path) -> str | None:
    try:
        status = association.send_c_store(path).get("Status")
    except RuntimeError:  # the association had ended
        return NO_ANSWER
    except (FileNotFoundError, InvalidDicomError):
        return FILE_LOST
    except (OSError, ValueError) as error:
        return f"our file cannot be read ({type(error).__name__})"
    if status is None:
        return NO_ANSWER
    return None if code_to_category(status) in (STATUS_SUCCESS, STATUS_WARNING) else f"it answered status {status:04X}"


@contextmanager
def _associated(config: Config, peer_name: str, sop_classes: Iterable[str]) -> Iterator[Association]:
    """An association that the peer agreed to. It is already over if the peer took none of the classes."""
    peer = config.peers.get(peer_name)
    if peer is None or peer.port is None:
        raise PeerError(f"the configuration has no peer {peer_name} with a port")
    ae = AE(config.node.ae_title)
    ae.connection_timeout = ae.acse_timeout = _CONNECT_SECONDS
    ae.dimse_timeout = ae.network_timeout = config.limits.idle_seconds
    for sop_class in sop_classes:
        ae.add_requested_context(sop_class, list(contexts.SENT))
    try:
        secure = tls.client_context(config.tls) if peer.tls and config.tls else None
        association = ae.associate(
            peer.host,
            peer.port,
            ae_title=peer.ae_title,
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
