"""The file from which a review starts. It lies beside the results, and is purged with them. Cheap to import."""

from pathlib import Path

from pydantic import TypeAdapter

from dicom_node.results.folder import SHEET_FILE
from inference.domain.review import Sheet

_SHEET = TypeAdapter(Sheet)


def write_sheet(sheet: Sheet, folder: Path) -> None:
    (folder / SHEET_FILE).write_bytes(_SHEET.dump_json(sheet))


def read_sheet(folder: Path) -> Sheet | None:
    """None where the analysis has none, or its files are purged."""
    try:
        return _SHEET.validate_json((folder / SHEET_FILE).read_bytes())
    except FileNotFoundError:
        return None
