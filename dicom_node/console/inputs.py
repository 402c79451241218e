"""What the pages and the API take from a request."""

from collections.abc import Iterable, Mapping
from datetime import date
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints

from dicom_node.service import patient_facts
from inference.facts import ClinicalFacts, LabValue
from storage.index import Index


def _printable(text: str) -> str:
    if any(character < " " for character in text):
        raise ValueError("it holds a control character")
    return text


def _not_to_come(day: date) -> date:
    if day > date.today():
        raise ValueError("this day is still to come")
    return day


Blank = BeforeValidator(lambda value: value or None)
"""A form sends an empty text where nothing was chosen."""
Number = Annotated[int, Field(ge=1, le=2**31 - 1)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=256), AfterValidator(_printable)]
PatientId = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=256), AfterValidator(_printable)
]


class LabResult(BaseModel):
    model_config = ConfigDict(extra="forbid")

    value: float
    taken: Annotated[date, AfterValidator(_not_to_come)]


class FactsChange(BaseModel):
    """A fact that is left out stays as it is. Null makes it unknown again."""

    model_config = ConfigDict(extra="forbid")

    patient_id: PatientId
    issuer: Text = ""
    hcc_risk: bool | None = None
    cirrhosis: bool | None = None
    hepatitis_b: bool | None = None
    steatosis: bool | None = None
    primary_tumour: bool | None = None
    treated: bool | None = None
    ast_u_per_l: LabResult | None = None
    alt_u_per_l: LabResult | None = None
    platelets_1e9_per_l: LabResult | None = None

    def record(self, index: Index, actor: str) -> list[int]:
        """Returns the numbers of the studies that are analysed again."""
        given = {name: getattr(self, name) for name in patient_facts.FACT_NAMES if name in self.model_fields_set}
        known: dict[str, Any] = {
            name: LabValue(fact.value, fact.taken) if isinstance(fact, LabResult) else fact
            for name, fact in given.items()
        }
        forget = tuple(name for name, fact in given.items() if fact is None)
        facts = ClinicalFacts(**known)
        return patient_facts.set_facts(index, self.patient_id, self.issuer, facts, actor=actor, forget=forget)


def explain(problems: Iterable[Mapping[str, Any]]) -> str:
    return "; ".join(
        f"{'.'.join(map(str, problem['loc']))}: {problem['msg'].removeprefix('Value error, ')}" for problem in problems
    )
