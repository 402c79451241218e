"""Reads the slices that an analysis leaves for the review page. Cheap to import.

`slices.bin` holds the slices from the head down, with the patient's right on the left. Each slice is one plane of bytes
for each volume, and a last one for the outlines. `slices.json` says what the bytes mean.
"""

import json
from pathlib import Path
from typing import Any

FORMAT = 1
DESCRIPTION_FILE = "slices.json"
PLANES_FILE = "slices.bin"


def description(folder: Path) -> dict[str, Any] | None:
    """None if the folder has no slices that this release can show."""
    try:
        described = json.loads((folder / DESCRIPTION_FILE).read_bytes())
    except FileNotFoundError:
        return None
    return described if described["format"] == FORMAT else None


def read_slice(folder: Path, number: int) -> bytes:
    """The planes of one slice, counted from 0. Empty if there is no such slice."""
    if not (described := description(folder)):
        return b""
    _, rows, columns = described["shape"]
    length = rows * columns * (len(described["volumes"]) + 1)
    try:
        with (folder / PLANES_FILE).open("rb", buffering=0) as file:
            file.seek(number * length)
            return file.read(length)
    except FileNotFoundError:  # purged or replaced just now
        return b""


def remove_slices(results: Path) -> None:
    """Removes the slices of every analysis in a study's folder of results."""
    for name in (DESCRIPTION_FILE, PLANES_FILE):
        for file in results.glob(f"*/{name}"):
            file.unlink(missing_ok=True)
