"""The clinical facts that can be entered. The commands, tables, form and API all use these lists."""

from datetime import date, datetime, timedelta, timezone
from typing import NamedTuple

from inference.domain.facts import LABORATORY, FactError, LabValue
from inference.domain.treatment import RecordedTreatment, TreatmentKind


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
    "treated": FactQuestion("Treated liver lesion", "without saying which, how or when"),
}
"""Answered yes or no. Each key is a field of `ClinicalFacts`."""
TESTS = {test.name.lower(): name for name, test in LABORATORY.items()}
"""The field of each laboratory test, by the name of its option or column."""
EARLIEST_ZONE = timezone(timedelta(hours=14))
"""Where a day begins first. The node's own zone need not be the hospital's."""
EARLIEST_DAY = date(1950, 1, 1)
"""An earlier day is a slip of the finger, such as the year 0099."""
TREATMENT_NAMES = {kind.value: kind for kind in TreatmentKind} | {
    "tace": TreatmentKind.CHEMOEMBOLISATION,
    "tae": TreatmentKind.EMBOLISATION,
    "tare": TreatmentKind.RADIOEMBOLISATION,
    "sirt": TreatmentKind.RADIOEMBOLISATION,
    "sbrt": TreatmentKind.RADIOTHERAPY,
    "radiation": TreatmentKind.RADIOTHERAPY,
    "rfa": TreatmentKind.ABLATION,
    "mwa": TreatmentKind.ABLATION,
}


def lab_value(value: float, taken: date) -> LabValue:
    """A laboratory value. Raises `FactError` if its date cannot be right."""
    return LabValue(value, _past(taken, "The day on which the blood was taken"))


def treatment(kind: str, day: date, lesion: int | None = None) -> RecordedTreatment:
    """A treatment, by the name or abbreviation of its kind. Raises `FactError` if it cannot be right."""
    known = TREATMENT_NAMES.get(kind.strip().lower().replace("ization", "isation"))
    if known is None:
        raise FactError(f"There is no treatment {kind!r}. The kinds are: {', '.join(TreatmentKind)}")
    if lesion is not None and lesion < 1:
        raise FactError("A lesion's number is the one in its report, from 1")
    if lesion is not None and known is TreatmentKind.SYSTEMIC:
        raise FactError("Systemic therapy treats the patient, so give it no lesion")
    return RecordedTreatment(known, _past(day, "The day of the treatment"), lesion)


def _past(day: date, name: str) -> date:
    if day > datetime.now(EARLIEST_ZONE).date():
        raise FactError(f"{name}, {day}, is still to come")
    if day < EARLIEST_DAY:
        raise FactError(f"{name}, {day}, is before {EARLIEST_DAY.year}; give the year in four digits")
    return day
