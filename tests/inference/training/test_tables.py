from datetime import date
from pathlib import Path

import pytest

from inference.training.tables import Row, TableError, read_table


def read(tmp_path, content):
    (tmp_path / "table.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(tmp_path / "table.csv", ["patient_id", "value"])


def cell(text):
    return Row(Path("table.csv"), 7, {"x": text})


@pytest.mark.parametrize(
    "content",
    [
        "patient_id,value\n007,1.5\n",
        "\ufeffPatient ID;VALUE\r\n007;1,5\r\n;\r\n",
        "Export of March\n\npatient-id\tvalue\t\n 007 \t1.5\t\n",
        'sep=,\nvalue,patient_id\n"1,5",007',
    ],
)
def test_a_table_reads_alike_however_it_was_saved(tmp_path, content):
    [row] = read(tmp_path, content)
    assert (row.text("patient_id"), row.number("value")) == ("007", 1.5)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("patient_id,value\n007,1,5\n", "line 2: it has more cells"),
        ("patient_id,value,Value\n", "more than one column named value"),
        ("patient,value\n", "no header row with the columns patient_id, value"),
        ('patient_id,value\n"007,1\n008,2\n', "quotation mark"),
        ('patient_id,value,note\n007,1,"see\n008,2,\n', "quotation mark"),
        ("patient_id,value\nMüller,1\n".encode("cp1252"), "CSV UTF-8"),
    ],
)
def test_a_faulty_table_names_its_fault(tmp_path, content, cause):
    with pytest.raises(TableError, match=cause):
        read(tmp_path, content)


@pytest.mark.parametrize("text", ["2024-03-25", "20240325", "25.03.2024", "3/25/2024", "25/3/2024", "2024-03-25 08:15"])
def test_a_date_with_one_reading_is_taken(text):
    assert cell(text).day("x") == date(2024, 3, 25)


@pytest.mark.parametrize(
    ("kind", "text"),
    [("day", "01/02/2024"), ("day", "2024-02-30"), ("number", "1,250"), ("number", "inf"), ("flag", "2")],
)
def test_a_doubtful_value_is_refused_with_its_line(kind, text):
    with pytest.raises(TableError, match=f"line 7: x is '{text}'"):
        getattr(cell(text), kind)("x")


def test_unknown_stays_unknown():
    assert (cell("n/a").number("x"), cell("").flag("x"), cell("?").day("x")) == (None, None, None)
