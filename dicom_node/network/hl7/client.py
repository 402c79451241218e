"""A reporting system: a peer that takes HL7 messages over MLLP."""

import socket
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass

from dicom_node.config import Config, ConfigError, Peer
from dicom_node.network import tls
from dicom_node.network.archive import FILE_LOST, NO_ANSWER, Outgoing, Outlook, PeerError, Problem
from dicom_node.network.hl7 import messages, mllp

_CONNECT_SECONDS = 10


@dataclass(frozen=True)
class ReportingSystem:
    """A `Destination` whose objects are files with one message each."""

    config: Config
    peer: Peer

    def echo(self) -> None:
        """HL7 has no harmless message, so this only connects."""
        self._connect().close()

    def store(self, objects: Sequence[Outgoing], goes_on: Callable[[], bool]) -> Generator[Problem | None, None, None]:
        for outgoing in objects:
            if not outgoing.path.exists():
                yield FILE_LOST
                continue
            with self._connect() as connection:
                if not goes_on():
                    return
                yield _exchange(connection, outgoing.path.read_bytes())

    def _connect(self) -> socket.socket:
        host, port = self.peer.host, self.peer.hl7_port
        try:
            secure = tls.client_context(self.config.tls) if self.peer.tls and self.config.tls else None
            connection = socket.create_connection((host, port or 0), _CONNECT_SECONDS)
            if secure:
                connection = secure.wrap_socket(connection, server_hostname=host)
        except (ConfigError, OSError) as error:
            raise PeerError(f"{host}:{port} cannot be reached: {getattr(error, 'strerror', None) or error}") from None
        connection.settimeout(self.config.limits.idle_seconds)
        return connection


def _exchange(connection: socket.socket, message: bytes) -> Problem | None:
    try:
        mllp.send(connection, message)
        answer = messages.parse(next(mllp.messages(connection)))
    except (OSError, StopIteration, mllp.TooLong, messages.MessageError):
        return NO_ANSWER
    msa = next((segment for segment in answer if segment.name == "MSA"), None)
    if msa is None or msa.text(2) != messages.header_of(message).text(10):
        return NO_ANSWER
    if msa.text(1) in ("AA", "CA"):
        return None
    # Its own words may name the patient, and this text is logged.
    code = next((segment.text(3) for segment in answer if segment.name == "ERR"), "")
    cause = next((f" ({each.value[1].lower()})" for each in messages.Cause if each.value[0] == code), "")
    return Problem(f"it answered {msa.text(1)[:2]}{cause}", Outlook.DOUBTFUL)
