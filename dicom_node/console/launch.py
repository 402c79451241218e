"""Starts the console. Cheap to import, so that a node without a console never loads the web framework."""

from contextlib import AbstractContextManager

from dicom_node.config import LiveConfig
from storage.index import Index


def serve_console(live: LiveConfig, index: Index) -> AbstractContextManager[None]:
    """Serves the console while the context is open."""
    from dicom_node.console.server import running

    return running(live, index)
