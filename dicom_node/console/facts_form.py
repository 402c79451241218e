"""The form for clinical facts."""

from collections.abc import Mapping

from pydantic import ValidationError

from dicom_node.console.inputs import FactsChange, explain
from dicom_node.facts.kinds import QUESTIONS
from inference.domain.facts import LABORATORY, FactError


def read(form: Mapping[str, str]) -> FactsChange:
    """The change that a submitted form asks for.

    Only answers that differ from what the page showed count, so an old page undoes nobody's newer entry.
    """
    change: dict[str, object] = {key: form.get(key, "") for key in ("patient_id", "issuer")}
    for name in QUESTIONS:
        if (answer := form.get(name, "")) != form.get(f"{name}.was", ""):
            change[name] = answer or None
    for name, test in LABORATORY.items():
        value, forget = form.get(name, "").strip(), f"{name}.forget" in form
        if value and forget:
            raise FactError(f"{test.name}: either forget the recorded values or add one")
        if value and not form.get("taken"):
            raise FactError(f"{test.name} needs the day on which the blood was taken")
        if value or forget:
            change[name] = None if forget else {"value": value, "taken": form["taken"]}
    change |= _treatments(form)
    try:
        return FactsChange.model_validate(change)
    except ValidationError as error:
        raise FactError(explain(error.errors())) from None


def _treatments(form: Mapping[str, str]) -> dict[str, object]:
    entry = {key: value for key in ("kind", "day", "lesion") if (value := form.get(f"treatment.{key}", "").strip())}
    if "treatments.forget" in form:
        if entry:
            raise FactError("Treatments: either forget the recorded ones or add one")
        return {"treatments": None}
    if entry and not {"kind", "day"} <= entry.keys():
        raise FactError("A treatment needs its kind and its day")
    return {"treatments": [entry]} if entry else {}
