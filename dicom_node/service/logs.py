"""A log that names no patient: studies go by their number in the index."""

import logging
import traceback
import warnings
from typing import Any

import pydicom.config
from pynetdicom import _config


class _WithoutMessages(logging.Formatter):
    def formatException(self, ei: Any) -> str:
        """Where and which, but not the exception's text, which may quote a header or a row."""
        return "".join(traceback.format_tb(ei[2])) + type(ei[1]).__name__


def configure() -> None:
    """Logs to standard error, and silences the libraries that quote header values."""
    handler = logging.StreamHandler()
    handler.setFormatter(_WithoutMessages("%(asctime)s %(levelname)-7s %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("dicom_node").setLevel(logging.INFO)
    logging.getLogger("dbos").addHandler(logging.NullHandler())  # or it adds one of its own, with its own format
    # These quote the values that they find fault with.
    pydicom.config.settings.reading_validation_mode = pydicom.config.IGNORE
    _config.LOG_HANDLER_LEVEL = "none"
    for library in ("pydicom", "pynetdicom", "highdicom", "hl7", "python_multipart"):
        logging.getLogger(library).setLevel(logging.CRITICAL)
        warnings.filterwarnings("ignore", module=library)
