"""The CSV file that lists a cohort, and its split by patient."""

import hashlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from unicodedata import normalize

from inference.training.tables import Row, TableError, read_table

FOLDS = 5


class Split(StrEnum):
    """Whether a patient is for training or for validation."""

    TRAIN = "train"
    VALIDATION = "validation"


SPLITS = dict.fromkeys(["train", "training"], Split.TRAIN) | dict.fromkeys(
    ["validation", "valid", "val", "test"], Split.VALIDATION
)


@dataclass(frozen=True)
class Case:
    """One row of a manifest. Several rows may share a name, such as one for each lesion of a study."""

    name: str
    patient: str
    split: Split
    row: Row

    def path(self, column: str) -> Path:
        """The existing file or folder that a column names. Relative paths start at the manifest."""
        path = self.row.file.parent / self.row.required(column).replace("\\", "/")
        if not path.exists():
            raise self.row.error(f"{column} names {path}, which does not exist.")
        return path

    def optional_path(self, column: str) -> Path | None:
        """As `path`, or None if the cell is empty."""
        return self.path(column) if self.row.text(column) else None


def read_manifest(path: Path, required: Collection[str] = (), seed: int = 0) -> list[Case]:
    """The cases of a CSV file with the columns case, patient and `required`."""
    return cases_of(path, read_table(path, ["case", "patient", *required]), seed)


def cases_of(path: Path, rows: list[Row], seed: int) -> list[Case]:
    """The rows as cases. Where no row gives a split, a seeded fifth of the patients is kept for validation."""
    if not rows:
        raise TableError(f"{path} lists no cases.")
    patients = [normalize("NFC", row.required("patient").casefold()) for row in rows]
    held_out = fold(patients, 0, seed)
    stated = any(row.text("split") for row in rows)
    splits: dict[str, Split] = {}
    for row, patient in zip(rows, patients, strict=True):
        split = Split.VALIDATION if patient in held_out else Split.TRAIN
        if stated:
            if row.required("split").lower() not in SPLITS:
                raise row.error(f"split is {row.text('split')!r}. Write train or validation.")
            split = SPLITS[row.text("split").lower()]
        if splits.setdefault(patient, split) is not split:
            raise row.error("this patient is in both the training and the validation split.")
    return [Case(row.required("case"), name, splits[name], row) for row, name in zip(rows, patients, strict=True)]


def fold(patients: Iterable[str], number: int, seed: int = 0) -> set[str]:
    """One of five seeded, equal groups of patients, counted from 0."""
    shuffled = sorted(set(patients), key=lambda patient: hashlib.sha256(f"{seed} {patient}".encode()).digest())
    return set(shuffled[number::FOLDS])
