"""Runs the console in a thread beside the listener."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from dicom_node.config import ConfigError
from dicom_node.console.application import application
from dicom_node.network.web import bind, check_certificate
from dicom_node.service.reception import Reception

log = logging.getLogger(__name__)

_STOP_SECONDS = 2


@contextmanager
def running(reception: Reception) -> Iterator[None]:
    """Serves the console while the context is open."""
    console = reception.live.current().console
    assert console is not None
    check_certificate(console)
    try:
        listening = bind(console.host, console.port)
    except OSError as error:
        place = f"{console.host}:{console.port}"
        raise ConfigError(f"The console cannot listen on {place}: {error.strerror}; check console.port") from None
    settings = uvicorn.Config(
        application(reception),
        ssl_certfile=console.certificate,
        ssl_keyfile=console.key and str(console.key),
        log_config=None,
        access_log=False,  # a search puts a patient ID into the address
        proxy_headers=False,
        server_header=False,
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=_STOP_SECONDS,
    )
    settings.load()
    server = uvicorn.Server(settings)
    thread = threading.Thread(target=server.run, args=([listening],), name="console", daemon=True)
    with listening:
        thread.start()
        log.info("Console at %s://%s:%d", "https" if console.certificate else "http", console.host, console.port)
        if not console.users:
            log.warning("Nobody can log in to the console until `liver-node users set NAME` has added a user")
        try:
            yield
        finally:
            server.should_exit = True
            thread.join(2 * _STOP_SECONDS)
