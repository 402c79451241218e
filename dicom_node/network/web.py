"""The console's port and certificate, which the console uses and `liver-node check` tests."""

import socket
import ssl

from dicom_node.config import ConfigError, Console


def bind(host: str, port: int) -> socket.socket:
    """A listening socket, on IPv4 or IPv6 as the host requires."""
    return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)


def check_certificate(console: Console) -> None:
    """Raises `ConfigError` if the console has a certificate that cannot be loaded with its key."""
    if console.certificate:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(console.certificate, console.key, password="")
        except OSError as error:
            raise ConfigError(
                f"console.certificate and console.key must be matching PEM files, the key not encrypted: {error}"
            ) from None
