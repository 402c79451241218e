"""The clinical facts that can be entered. The commands, tables, form and API all use these lists."""

from datetime import date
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


def lab_value(value: float, taken: date) -> LabValue:
    """A laboratory value. Raises `FactError` if its date is in the future."""
    if taken > date.today():
        raise FactError(f"The day on which the blood was taken, {taken}, is still to come")
    return LabValue(value, taken)
