"""What pathology or follow-up showed later, from a CSV file: a lesion's diagnosis, and a liver's stage of fibrosis."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar
from unicodedata import normalize

from dicom_node.cases.case_file import KeptStudy
from inference.domain.lesion import LesionType
from inference.training.classifiers.cohort import OTHER, TYPES
from inference.training.fibrosis.cohort import stage_of
from inference.training.tables import UNKNOWN, Row, TableError, read_table

DIAGNOSES = {name: kind.value for name, kind in TYPES.items()} | {
    "hepatocellular carcinoma": LesionType.HCC.value,
    "focal nodular hyperplasia": LesionType.BENIGN.value,
    OTHER: OTHER,
}
Value = TypeVar("Value")


class _Unused(Exception):
    """A sound row that fits no kept case."""


def add_diagnoses(path: Path, studies: Sequence[KeptStudy]) -> list[str]:
    """Gives the studies their diagnoses and stages, and returns a sentence for each row that fits none of them.

    Raises `TableError` at the file's first mistake.
    """
    rows = read_table(path, ["accession"])
    columns = {column for row in rows for column in row.cells} & {"lesion", "diagnosis", "stage"}
    if "diagnosis" not in columns and columns != {"stage"}:
        raise TableError(f"{path} has no rows with the columns lesion and diagnosis, or stage.")
    by_accession = defaultdict(list)
    for study in studies:
        by_accession[_folded(study.accession)].append(study)
    unused = []
    for row in rows:
        diagnosis, stage = _diagnosis(row), None if row.text("stage").lower() in UNKNOWN else stage_of(row)
        if diagnosis is None and stage is None:
            continue
        try:
            study = _study(row, by_accession[_folded(row.required("accession"))])
            if stage is not None:
                study.stage = _agreed(row, "stage", study.stage, stage)
            if diagnosis:
                _add_diagnosis(row, study, *diagnosis)
        except _Unused as reason:
            unused.append(f"Line {row.line}: {reason}")
    return unused


def _diagnosis(row: Row) -> tuple[int, str] | None:
    """The lesion's number and its type."""
    if (text := " ".join(row.text("diagnosis").lower().split())) in UNKNOWN:
        return None
    if text not in DIAGNOSES:
        raise row.error(f"diagnosis is {row.text('diagnosis')!r}. Write one of: {', '.join(DIAGNOSES)}.")
    number = row.number("lesion")
    if number is None or not number.is_integer():
        raise row.error("a diagnosis needs the lesion's number in the report, in the column lesion.")
    return int(number), DIAGNOSES[text]


def _study(row: Row, numbered: Sequence[KeptStudy]) -> KeptStudy:
    if not numbered:
        raise _Unused(f"no kept case has the accession number {row.text('accession')!r}.")
    patient_id = _folded(row.text("patient_id"))
    fitting = [one for one in numbered if not patient_id or patient_id in (_folded(each) for each, _ in one.ids)]
    if not fitting:
        raise _Unused("the kept case with this accession number has another patient ID.")
    if len(fitting) > 1:
        hint = "" if patient_id else " The column patient_id may tell them apart."
        raise _Unused(f"{len(fitting)} kept cases have this accession number.{hint}")
    return fitting[0]


def _add_diagnosis(row: Row, study: KeptStudy, number: int, diagnosis: str) -> None:
    if all(lesion.number != number for lesion in study.case.lesions):
        raise _Unused(f"the reviewed report has no lesion {number}.")
    study.diagnoses[number] = _agreed(row, "diagnosis", study.diagnoses.get(number), diagnosis)


def _folded(text: str) -> str:
    return normalize("NFC", text.strip().casefold())


def _agreed(row: Row, column: str, earlier: Value | None, value: Value) -> Value:
    if earlier not in (None, value):
        raise row.error(f"{column} is {value}, and a row further up gives {earlier}.")
    return value
