"""The MLLP listener. A message is acknowledged only once its handler has stored it."""

import logging
import socket
import socketserver
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from dicom_node.config import ConfigError, LiveConfig
from dicom_node.network import tls
from dicom_node.network.access import Caller, OnRejected, Protocol, Rejected, admit_hl7
from dicom_node.network.hl7 import mllp
from dicom_node.network.hl7.messages import Cause, MessageError, acknowledgement

log = logging.getLogger(__name__)

_HANDSHAKE_SECONDS = 10

Handler = Callable[[str, bytes], str]
"""Stores a peer's message or raises `MessageError`. What it returns is a remark for the acknowledgement."""


@contextmanager
def listening(live: LiveConfig, handler: Handler, on_rejected: OnRejected) -> Iterator[None]:
    """Accepts messages while the context is open."""
    config = live.current()
    assert config.hl7 is not None
    host, port = config.node.host, config.hl7.port
    try:
        server = _Server(live, handler, on_rejected, host, port)
    except OSError as error:
        raise ConfigError(f"Cannot listen on {host}:{port}: {error.strerror}; check node.host and hl7.port") from None
    with server:
        threading.Thread(target=server.serve_forever, args=(0.2,), name="hl7", daemon=True).start()
        log.info("Listening for HL7 on %s:%d", host, port)
        try:
            yield
        finally:
            server.shutdown()


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = allow_reuse_address = True

    def __init__(self, live: LiveConfig, handler: Handler, on_rejected: OnRejected, host: str, port: int) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._live, self._handler, self._on_rejected = live, handler, on_rejected
        self._open: set[object] = set()
        super().__init__((host, port), socketserver.BaseRequestHandler)

    def finish_request(self, request: object, client_address: tuple[str, int]) -> None:
        assert isinstance(request, socket.socket)
        config, address = self._live.current(), client_address[0]
        try:
            admit_hl7(config, address)
            self._open.add(request)
            if len(self._open) > config.limits.associations:
                log.warning("Rejected HL7 from %s: too many connections are open (limits.associations)", address)
                return
            # A sender keeps its connection through hours of silence, so only the kernel can tell that it has gone.
            request.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            request.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, config.limits.idle_seconds)
            with self._secured(request) as connection:
                self._serve(connection, address)
        except (Rejected, ConfigError, OSError) as error:
            log.warning("No HL7 connection with %s: %s", address, error)
            if isinstance(error, Rejected):
                self._on_rejected(Caller(Protocol.HL7, address), error)
        finally:
            self._open.discard(request)

    def _secured(self, connection: socket.socket) -> socket.socket:
        config = self._live.current()
        if config.tls and config.hl7 and config.hl7.tls:
            connection.settimeout(_HANDSHAKE_SECONDS)
            connection = tls.server_context(config.tls).wrap_socket(connection, server_side=True)
            connection.settimeout(None)
        return connection

    def _serve(self, connection: socket.socket, address: str) -> None:
        try:
            for raw in mllp.messages(connection):
                # For each message, since the peer may have been removed since it connected.
                mllp.send(connection, self._answer(admit_hl7(self._live.current(), address), raw))
        except mllp.TooLong as error:
            with suppress(OSError):
                mllp.send(connection, self._acknowledge(error.head, MessageError(Cause.WRONG_VALUE, str(error))))
            log.warning("Refused an HL7 message from %s: %s", address, error)

    def _answer(self, peer: str, raw: bytes) -> bytes:
        try:
            return self._acknowledge(raw, None, self._handler(peer, raw))
        except MessageError as error:
            log.warning("Refused an HL7 message from %s: %s", peer, error)
            return self._acknowledge(raw, error)
        except Exception as error:
            log.exception("An HL7 message from %s could not be stored", peer)
            reason = f"the node could not store it ({type(error).__name__}); send it again"
            return self._acknowledge(raw, MessageError(Cause.INTERNAL, reason))

    def _acknowledge(self, raw: bytes, error: MessageError | None, remark: str = "") -> bytes:
        return acknowledgement(raw, self._live.current().node.ae_title, error, remark)
