"""Clinical facts from a CSV file: a row for each patient, and more for further treatments or laboratory values."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unicodedata import normalize

from dicom_node.facts.kinds import QUESTIONS, TESTS, lab_value, treatment
from inference.domain.facts import LABORATORY, ClinicalFacts, FactError, LabValue
from inference.domain.treatment import RecordedTreatment
from inference.training.tables import Row, TableError, read_table

FLAGS = {name: name for name in QUESTIONS} | {"primary_tumor": "primary_tumour"}
"""The field of each yes-or-no column."""
# What to multiply by, for a unit in a column's name, as in "AST (µkat/L)".
_ENZYME_UNITS = dict.fromkeys(["", "u/l", "iu/l"], 1.0) | {"ukat/l": 60.0}
_COUNT_UNITS = dict.fromkeys(["", "10^9/l", "1e9/l", "g/l", "/nl", "10^3/ul", "k/ul"], 1.0)
UNITS = {"ast": _ENZYME_UNITS, "alt": _ENZYME_UNITS, "platelets": _COUNT_UNITS | {"/ul": 0.001, "/mm3": 0.001}}
ISSUERS = ("issuer", "issuer_of_patient_id")
DATES = ("lab_date", "date")
TREATMENT = ("treatment", "treatment_date", "treatment_lesion")


@dataclass(frozen=True)
class FactsTable:
    """The facts in a CSV file, and the columns that were not understood."""

    patients: dict[tuple[str, str], list[ClinicalFacts]]
    """By patient ID and issuer."""
    ignored_columns: tuple[str, ...]


@dataclass(frozen=True)
class _Test:
    column: str
    name: str
    factor: float


def read_facts(path: Path, issuer: str = "") -> FactsTable:
    """Reads a whole CSV file, or raises `TableError` at its first mistake. `issuer` is for rows that name none."""
    rows = read_table(path, ["patient_id"])
    if not rows:
        raise TableError(f"{path} has no rows below its header.")
    columns = list(dict.fromkeys(column for row in rows for column in row.cells))
    tests = [test for column in columns if (test := _test(path, column))]
    if not tests and not {*FLAGS, "treatment"} & set(columns):
        raise TableError(f"{path} has no column of facts. They are: {', '.join([*QUESTIONS, *TESTS, TREATMENT[0]])}.")

    patients: dict[tuple[str, str], list[ClinicalFacts]] = defaultdict(list)
    said: dict[tuple[Any, ...], tuple[Any, int]] = {}
    spellings: dict[str, tuple[str, str]] = {}
    for row in rows:
        patient = _patient(row, issuer)
        if spellings.setdefault(" ".join(patient).casefold(), patient) != patient:
            raise row.error("this patient ID or issuer is in other capitals further up. Write both as in the headers.")
        values: list[tuple[str, Any]] = [(name, row.flag(column)) for column, name in FLAGS.items()]
        values += [(TESTS[test.name], _lab_value(row, test)) for test in tests]
        known = [(name, value) for name, value in values if value is not None]
        for name, value in known:
            earlier, line = said.setdefault((patient, name, getattr(value, "taken", None)), (value, row.line))
            if earlier != value:
                raise row.error(f"{name} contradicts line {line} for the same patient.")
        if done := _treatment(row):
            known.append(("treatments", (done,)))
        try:
            if known:
                patients[patient].append(ClinicalFacts(**dict(known)))
        except FactError as error:
            raise row.error(f'{error}. Convert it, or name the unit in the header, like "platelets (/µL)".') from error

    used = {
        "patient_id",
        *ISSUERS,
        *DATES,
        *FLAGS,
        *TREATMENT,
        *(f"{name}_date" for name in TESTS),
        *(t.column for t in tests),
    }
    return FactsTable(dict(patients), tuple(column for column in columns if column not in used))


def _patient(row: Row, usual_issuer: str) -> tuple[str, str]:
    patient_id, issuer = row.required("patient_id"), next(filter(None, map(row.text, ISSUERS)), usual_issuer)
    if not (patient_id + issuer).isprintable():
        raise row.error("patient_id or issuer holds an invisible character, and would match no one.")
    if re.fullmatch(r"\d([.,]\d+)?E\+\d+", patient_id, re.IGNORECASE):
        raise row.error(f"a spreadsheet has turned patient_id into {patient_id}. Format that column as text.")
    return normalize("NFC", patient_id), normalize("NFC", issuer)


def unit_factor(test: str, unit: str) -> float | None:
    """What turns a value of a test, such as "ast", from a unit as written into the usual one. None if it is unknown."""
    unit = re.sub(r"^[x×*]", "", unit.lower().replace("_per_", "/").strip("_()[] ").replace("_", "").replace(" ", ""))
    unit = unit.translate(str.maketrans({"µ": "u", "μ": "u", "⁹": "^9", "*": "^"})).replace("10³", "10^3")
    return UNITS[test].get(unit.replace("³", "3"))


def _treatment(row: Row) -> RecordedTreatment | None:
    kind, day, lesion = row.text("treatment"), row.day("treatment_date"), row.text("treatment_lesion")
    if not (kind or day or lesion):
        return None
    if not kind or day is None:
        raise row.error("a treatment needs its kind in the column treatment, and its day in treatment_date.")
    if lesion and not lesion.isdecimal():
        raise row.error(f"treatment_lesion is {lesion!r}. Give one lesion's number, and a row for each further one.")
    try:
        return treatment(kind, day, int(lesion) if lesion else None)
    except FactError as error:
        raise row.error(f"{error}.") from error


def _test(path: Path, column: str) -> _Test | None:
    match = re.fullmatch(rf"({'|'.join(TESTS)})(?![a-z])(.*)", column)
    if not match or match[2] == "_date":
        return None
    if (factor := unit_factor(match[1], match[2])) is None:
        name, usual = match[1], LABORATORY[TESTS[match[1]]].unit
        raise TableError(f'{path}: the column {column!r} has no known unit. Write it like "{name} ({usual})".')
    return _Test(column, match[1], factor)


def _lab_value(row: Row, test: _Test) -> LabValue | None:
    value = row.number(test.column)
    if value is None:
        return None
    taken = next(filter(None, map(row.day, (f"{test.name}_date", *DATES))), None)
    if taken is None:
        raise row.error(f"{test.column} has no date. Give it in a column lab_date or {test.name}_date.")
    try:
        return lab_value(round(value * test.factor, 3), taken)
    except FactError as error:
        raise row.error(f"{error}.") from error
