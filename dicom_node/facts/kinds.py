"""The clinical facts that can be entered. The commands, tables, form and API all use these lists."""

from datetime import date, datetime, timedelta, timezone
from typing import NamedTuple

from inference.domain.facts import LABORATORY, FactError, LabValue


class FactQuestion(NamedTuple):
    """How a yes-or-no fact is labelled for the person who enters it."""

    label: str
    hint: str = ""


QUESTIONS = {
    "hcc_risk": FactQuestion("At risk of HCC", "LI-RADS applies"),
    "cirrhosis": FactQuestion("Cirrhosis", "implies a risk of HCC"),
    "hepatitis_b": FactQuestion("Chronic hepatitis B", "implies a risk of HCC"),
    "vascular_disorder": FactQuestion("Vascular liver disorder", "such as Budd-Chiari syndrome; excludes LI-RADS"),
    "steatosis": FactQuestion("Fatty liver"),
    "primary_tumour": FactQuestion("Malignancy outside the liver"),
    "treated": FactQuestion("Treated liver lesion"),
}
"""Answered yes or no. Each key is a field of `ClinicalFacts`."""
TESTS = {test.name.lower(): name for name, test in LABORATORY.items()}
"""The field of each laboratory test, by the name of its option or column."""
EARLIEST_ZONE = timezone(timedelta(hours=14))
"""Where a day begins first. The node's own zone need not be the hospital's."""


def lab_value(value: float, taken: date) -> LabValue:
    """A laboratory value. Raises `FactError` if its date is in the future."""
    if taken > datetime.now(EARLIEST_ZONE).date():
        raise FactError(f"The day on which the blood was taken, {taken}, is still to come")
    return LabValue(value, taken)
