"""The ports and certificates of the console and of STOW, which they use and `liver-node check` tests."""

import logging
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dicom_node.config import ConfigError, WebServer

log = logging.getLogger(__name__)

_STOP_SECONDS = 2


def bind(host: str, port: int) -> socket.socket:
    """A listening socket, on IPv4 or IPv6 as the host requires."""
    return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)


def check_certificate(server: WebServer, table: str) -> None:
    """Raises `ConfigError` if the server has a certificate that cannot be loaded with its key."""
    if server.certificate:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(server.certificate, server.key, password="")
        except OSError as error:
            raise ConfigError(
                f"{table}.certificate and {table}.key must be matching PEM files, the key not encrypted: {error}"
            ) from None


@contextmanager
def serving(app: Any, server: WebServer, table: str, name: str) -> Iterator[None]:
    """Runs an ASGI application in a thread while the context is open. `table` is its part of the configuration."""
    import uvicorn

    check_certificate(server, table)
    try:
        listening = bind(server.host, server.port)
    except OSError as error:
        place = f"{server.host}:{server.port}"
        raise ConfigError(f"{name} cannot listen on {place}: {error.strerror}; check {table}.port") from None
    settings = uvicorn.Config(
        app,
        ssl_certfile=server.certificate,
        ssl_keyfile=server.key and str(server.key),
        log_config=None,
        access_log=False,  # a search puts a patient ID into the address
        proxy_headers=False,
        server_header=False,
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=_STOP_SECONDS,
    )
    settings.load()
    running = uvicorn.Server(settings)
    thread = threading.Thread(target=running.run, args=([listening],), name=table, daemon=True)
    with listening:
        thread.start()
        log.info("%s is at %s://%s:%d", name, "https" if server.certificate else "http", server.host, server.port)
        try:
            yield
        finally:
            running.should_exit = True
            thread.join(2 * _STOP_SECONDS)
