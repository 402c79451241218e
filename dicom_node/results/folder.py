"""The names of the files in a folder of results. Cheap to import."""

from pathlib import Path

from dicom_node.results.kinds import ResultKind

FINDINGS_FILE = "findings.json"
PAGE_FILE = "report.html"
RECORD_FILE = "record.npz"
SHEET_FILE = "sheet.json"


def object_name(kind: ResultKind, number: str) -> str:
    """The file name of a DICOM result."""
    return f"ai_{kind}_{number}.dcm"


def remove_results(folder: Path) -> None:
    """Those of an earlier run, which may be another patient's, and nothing else."""
    for pattern in (FINDINGS_FILE, PAGE_FILE, RECORD_FILE, *(object_name(kind, "[0-9][0-9]") for kind in ResultKind)):
        for file in folder.glob(pattern):
            file.unlink()
