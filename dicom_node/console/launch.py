"""Starts the console. Cheap to import, so that a node without a console never loads the web framework."""

from contextlib import AbstractContextManager

from dicom_node.service.reception import Reception


def serve_console(reception: Reception) -> AbstractContextManager[None]:
    """Serves the console while the context is open."""
    from dicom_node.console.server import running

    return running(reception)
