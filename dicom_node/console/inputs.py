"""What the pages and the API take from a request."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from datetime import date
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints, create_model

from dicom_node.facts.kinds import QUESTIONS, lab_value, treatment
from dicom_node.service import patient_facts
from inference.domain.facts import LABORATORY, ClinicalFacts
from storage.index import Index
from storage.journal import AuditFilter


def _printable(text: str) -> str:
    if any(character < " " for character in text):
        raise ValueError("it holds a control character")
    return text


Blank = BeforeValidator(lambda value: value or None)
"""A form sends an empty text where nothing was chosen."""
Number = Annotated[int, Field(ge=1, le=2**31 - 1)]
DayOrBlank = Annotated[Annotated[date, Field(ge=date(1900, 1, 1), lt=date(3000, 1, 1))] | None, Blank]
Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=256), AfterValidator(_printable)]
PatientId = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=256), AfterValidator(_printable)
]


class LabResult(BaseModel):
    """A laboratory value, and the day on which the blood was taken."""

    model_config = ConfigDict(extra="forbid")

    value: float
    taken: date


class TreatmentEntry(BaseModel):
    """A treatment: its kind, its day, and the lesion's number in the reports if it is known."""

    model_config = ConfigDict(extra="forbid")

    kind: Text
    day: date
    lesion: Number | None = None


_FIELDS: dict[str, Any] = {
    **dict.fromkeys(QUESTIONS, (bool | None, None)),
    **dict.fromkeys(LABORATORY, (LabResult | None, None)),
}
_Facts: Any = create_model("Facts", **_FIELDS)


class FactsChange(_Facts):
    """A change of one patient's facts. A fact that is left out stays as it is, and null makes it unknown again."""

    model_config = ConfigDict(extra="forbid")

    patient_id: PatientId
    issuer: Text = ""
    treatments: list[TreatmentEntry] | None = None
    """These are added to the recorded ones."""
    remove: tuple[Text, ...] = ()
    """The `id` of each single entry that goes."""

    def record(self, index: Index, actor: str) -> list[int]:
        """Returns the numbers of the studies that are analysed again."""
        given = {name: getattr(self, name) for name in _FIELDS if name in self.model_fields_set}
        known: dict[str, Any] = {
            name: lab_value(fact.value, fact.taken) if isinstance(fact, LabResult) else fact
            for name, fact in given.items()
        }
        forget = tuple(name for name, fact in given.items() if fact is None)
        if "treatments" in self.model_fields_set and self.treatments is None:
            forget += ("treatments",)
        treatments = tuple(treatment(each.kind, each.day, each.lesion) for each in self.treatments or ())
        facts = ClinicalFacts(**known, treatments=treatments or None)
        return patient_facts.set_facts(
            index, self.patient_id, self.issuer, facts, actor=actor, forget=forget, remove=self.remove
        )


def audit_conditions(
    study: Annotated[Number | None, Blank] = None,
    user: Text = "",
    action: Text = "",
    accession: Text = "",
    first_day: DayOrBlank = None,
    last_day: DayOrBlank = None,
) -> dict[str, Any]:
    """A query's conditions on the audit trail."""
    return asdict(AuditFilter(study, user, action, accession, first_day, last_day))


def explain(problems: Iterable[Mapping[str, Any]]) -> str:
    """Pydantic's validation errors as one line."""
    return "; ".join(
        f"{'.'.join(map(str, problem['loc']))}: {problem['msg'].removeprefix('Value error, ')}" for problem in problems
    )
