"""Reads CSV files as people and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import Path

MOST_BYTES = 100_000_000
DELIMITERS = ",;\t|"
HEADER_WITHIN_ROWS = 30
UNKNOWN = frozenset({"", "na", "n/a", "#n/a", "null", "nan", "unknown", "-", "?"})
FLAGS = dict.fromkeys(["yes", "y", "true", "1"], True) | dict.fromkeys(["no", "n", "false", "0"], False)


class TableError(ValueError):
    """A table cannot be read. The message names the file, the line and the cause."""


@dataclass(frozen=True)
class Row:
    """One row of a table.

    Columns go by their names in lower case, with underscores between words. A missing one reads as empty.
    """

    file: Path
    line: int
    cells: Mapping[str, str]

    def error(self, message: str) -> TableError:
        """An error that names this row's file and line."""
        return TableError(f"{self.file}, line {self.line}: {message}")

    def text(self, column: str) -> str:
        return self.cells.get(column, "")

    def required(self, column: str) -> str:
        """The text of a cell that must not be empty."""
        if not self.text(column):
            raise self.error(f"{column} is empty.")
        return self.text(column)

    def number(self, column: str, *, may_be_thousands: bool = True) -> float | None:
        """Takes a decimal point or comma, and refuses "1,250" unless the column cannot hold a thousand."""
        text = self.text(column)
        if text.lower() in UNKNOWN:
            return None
        if not re.fullmatch(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d\d?)?", text):
            raise self.error(f"{column} is {text!r}, which is not a plain number.")
        if may_be_thousands and re.fullmatch(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", text):
            raise self.error(f"{column} is {text!r}, which could be thousands or decimals. Write it like 1250 or 1.25.")
        return float(text.replace(",", "."))

    def flag(self, column: str) -> bool | None:
        """A yes-or-no cell, or None if it is empty or unknown."""
        text = self.text(column).lower()
        if text not in UNKNOWN and text not in FLAGS:
            raise self.error(f"{column} is {self.text(column)!r}. Write yes or no, or leave it empty.")
        return FLAGS.get(text)

    def day(self, column: str) -> date | None:
        """Takes any order of year, month and day that has only one reading. Dots mean that the day comes first."""
        text = self.text(column)
        if text.lower() in UNKNOWN:
            return None
        readings = set()
        for pattern in (
            r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
            r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
            r"(?P<day>\d\d?)[-/.](?P<month>\d\d?)[-/.](?P<year>\d{4})",
            r"(?P<month>\d\d?)[-/](?P<day>\d\d?)[-/](?P<year>\d{4})",
        ):
            if match := re.fullmatch(pattern + r"([ T]\d\d?:\d\d.*)?", text):
                try:
                    readings.add(date(int(match["year"]), int(match["month"]), int(match["day"])))
                except ValueError:
                    continue
        if len(readings) != 1:
            fault = "could be day or month first" if readings else "is not a date"
            raise self.error(f"{column} is {text!r}, which {fault}. Write it like 2024-03-01.")
        return readings.pop()


def read_table(path: Path, required: Collection[str]) -> list[Row]:
    """The rows below the first one that names all `required` columns, without the empty ones."""
    try:
        if path.stat().st_size > MOST_BYTES:
            raise TableError(f"{path} is larger than the limit of {MOST_BYTES // 10**6} MB.")
        text = path.read_text(encoding="utf-8-sig")
        for delimiter in DELIMITERS:
            if (rows := _rows(path, text, delimiter, required)) is not None:
                return rows
    except UnicodeDecodeError as error:
        raise TableError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from error
    except (OSError, csv.Error) as error:
        raise TableError(f"{path} cannot be read: {error}") from error
    raise TableError(f'{path} has no header row with the columns {", ".join(required)}. It must be "CSV UTF-8".')


def _rows(path: Path, text: str, delimiter: str, required: Collection[str]) -> list[Row] | None:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        header = [re.sub(r"[\s_-]+", "_", cell.strip().lower()) for cell in cells]
        # Under the wrong delimiter a whole line is one cell, which then names no column.
        if set(required) <= set(header):
            break
        if reader.line_num > HEADER_WITHIN_ROWS:
            return None
    else:
        return None
    if twice := {name for name in header if name and header.count(name) > 1}:
        raise TableError(f"{path} has more than one column named {min(twice)}.")
    rows = []
    for cells in reader:
        values = [cell.strip() for cell in cells]
        row = Row(path, reader.line_num, {name: value for name, value in zip(header, values, strict=False) if name})
        if any(values[len(header) :]):
            raise row.error(f"it has more cells than the header. Put values that contain {delimiter!r} in quotes.")
        # A cell with a line break and a delimiter has swallowed the rows below it.
        if any("\n" in cell and (delimiter in cell or name in required) for name, cell in row.cells.items()):
            raise row.error("a quotation mark is opened and not closed.")
        if any(values):
            rows.append(row)
    return rows
