"""The listener for C-ECHO, C-STORE and reports of commitment, on a plain port and, where configured, on a TLS port."""

import logging
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, cast

from pynetdicom import AE, evt
from pynetdicom.association import Association
from pynetdicom.transport import RequestHandler, ThreadedAssociationServer

from dicom_node.config import ConfigError, LiveConfig
from dicom_node.network import contexts, tls
from dicom_node.network.access import Caller, OnRejected, Origin, Protocol, Rejected, Rejection, admit
from dicom_node.network.dimse import commitment
from dicom_node.network.dimse.pdus import MAX_PDU_BYTES, divert_data, use_fast_socket
from dicom_node.network.dimse.streaming import StreamingProvider
from dicom_node.network.transfer import Receiver

log = logging.getLogger(__name__)

_NEGOTIATION_SECONDS = 10

OnReport = Callable[[str, commitment.CommitmentReport], None]
"""Records what the peer of this name says that it has committed."""


@contextmanager
def listening(
    live: LiveConfig, receiver_for: Callable[[Origin], Receiver], on_report: OnReport, on_rejected: OnRejected
) -> Iterator[None]:
    """Accepts associations while the context is open. Each gets a receiver of its own."""
    config = live.current()
    ae = AE(config.node.ae_title)
    ae.add_supported_context(contexts.VERIFICATION)
    ae.maximum_pdu_size = MAX_PDU_BYTES
    ae.acse_timeout = _NEGOTIATION_SECONDS
    # The gate counts admitted associations. pynetdicom counts connections, so strangers could shut the PACS out.
    ae.maximum_associations = 2**31
    gate = _Gate(live, receiver_for, on_report, on_rejected)
    ports = {config.node.port: False}
    if config.tls:
        tls.server_context(config.tls)  # fail now rather than at the first connection
        ports[config.tls.port] = True
    with ExitStack() as stack:
        stack.callback(ae.shutdown)
        for port, over_tls in ports.items():
            server = _bind(ae, config.node.host, port, partial(_Connection, live, gate, over_tls))
            threading.Thread(target=server.serve_forever, args=(0.2,), name=f"listener-{port}", daemon=True).start()
            stack.callback(server.shutdown)
            log.info("Listening as %s on %s:%d%s", config.node.ae_title, config.node.host, port, " (TLS)" * over_tls)
        yield


class _Server(ThreadedAssociationServer):
    daemon_threads = True
    request_queue_size = 128


def _bind(ae: AE, host: str, port: int, handler: Callable[..., RequestHandler]) -> ThreadedAssociationServer:
    try:
        server = ae.make_server((host, port), server_class=_Server, request_handler=handler)
    except OSError as error:
        raise ConfigError(f"Cannot listen on {host}:{port}: {error.strerror}; check node.host and the port") from None
    ae._servers.append(server)  # as `start_server` does, which takes no handler
    return server


class _Gate:
    """Answers each association request from the settings of that moment."""

    def __init__(
        self, live: LiveConfig, receiver_for: Callable[[Origin], Receiver], on_report: OnReport, on_rejected: OnRejected
    ) -> None:
        self._live, self._receiver_for, self._on_report = live, receiver_for, on_report
        self._on_rejected = on_rejected
        self._lock = threading.Lock()
        self._admitted: list[Association] = []

    def on_request(self, event: evt.Event, over_tls: bool) -> None:
        association, config = event.assoc, self._live.current()
        request: Any = association.requestor.primitive
        calling, called, address = request.calling_ae_title, request.called_ae_title, association.requestor.address
        try:
            origin = admit(config, calling, called, address, over_tls=over_tls)
            self._take_place(association, config.limits.associations)
        except Rejected as rejected:
            log.warning("Rejected %r at %s, calling %r: %s", calling, address, called, rejected)
            association.acse.send_reject(*rejected.rejection.value)
            association.kill()
            protocol = Protocol.DICOM_TLS if over_tls else Protocol.DICOM
            self._on_rejected(Caller(protocol, address, calling, called), rejected)
            return
        supported = contexts.acceptable(request.presentation_context_definition_list)
        if config.peers[origin.peer].commitment:
            supported.append(commitment.report_context())
            association.bind(evt.EVT_N_EVENT_REPORT, commitment.take_report, [partial(self._on_report, origin.peer)])
        association.acceptor.supported_contexts = supported
        association.dimse = provider = StreamingProvider(association, self._receiver_for(origin))
        divert_data(association, provider.receive)
        association.bind(evt.EVT_CONN_CLOSE, lambda _: provider.on_close())

    def _take_place(self, association: Association, places: int) -> None:
        with self._lock:
            self._admitted = [other for other in self._admitted if other.is_alive() and not other.is_released]
            if len(self._admitted) >= places:
                raise Rejected(Rejection.TOO_MANY, f"{places} associations are open (limits.associations)")
            self._admitted.append(association)


class _Connection(RequestHandler):
    """Runs in the connection's own thread, so that a slow TLS handshake holds up no other."""

    def __init__(self, live: LiveConfig, gate: _Gate, over_tls: bool, *arguments: Any) -> None:
        self._config, self._gate, self._over_tls = live.current(), gate, over_tls
        super().__init__(*arguments)

    def handle(self) -> None:
        connection = cast(socket.socket, self.request)
        try:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self._over_tls:
                self.request = connection = self._secured(connection)
        except (OSError, ConfigError) as error:
            log.warning("No connection with %s: %s", self.client_address[0], error)
            connection.close()
            return
        connection.settimeout(self._config.limits.idle_seconds)
        association = self._create_association()
        association.network_timeout = self._config.limits.idle_seconds
        # pynetdicom carries on if a handler fails, so nothing is supported until the gate says so.
        association.acceptor.supported_contexts = []
        association.bind(evt.EVT_REQUESTED, self._gate.on_request, [self._over_tls])
        use_fast_socket(association, connection)
        association.start()

    def _secured(self, connection: socket.socket) -> socket.socket:
        if self._config.tls is None:
            raise ConfigError("the [tls] table was removed")
        connection.settimeout(_NEGOTIATION_SECONDS)
        return tls.server_context(self._config.tls).wrap_socket(connection, server_side=True)
