"""Runs the console in a thread beside the listener."""

import logging
from contextlib import AbstractContextManager

from dicom_node.console.application import application
from dicom_node.network import web
from dicom_node.service.reception import Reception

log = logging.getLogger(__name__)


def running(reception: Reception) -> AbstractContextManager[None]:
    """Serves the console while the context is open."""
    console = reception.live.current().console
    assert console is not None
    if not console.users:
        log.warning("Nobody can log in to the console until `liver-node users set NAME` has added a user")
    return web.serving(application(reception), console, "console", "The console")
