"""The form for clinical facts."""

import re
from collections.abc import Mapping

from pydantic import ValidationError

from dicom_node.console.inputs import FactsChange, explain
from dicom_node.facts.kinds import QUESTIONS
from inference.domain.facts import LABORATORY, FactError


def read(patient_id: str, issuer: str, form: Mapping[str, str]) -> FactsChange:
    """The change that a submitted form asks for.

    Only answers that differ from what the page showed count, so an old page undoes nobody's newer entry.
    """
    change: dict[str, object] = {"patient_id": patient_id, "issuer": issuer}
    change["remove"] = [name.removeprefix("remove.") for name in form if name.startswith("remove.")]
    for name in QUESTIONS:
        if (answer := form.get(name, "")) != form.get(f"{name}.was", ""):
            change[name] = answer or None
    for name, test in LABORATORY.items():
        if value := form.get(name, "").strip():
            if not form.get("taken"):
                raise FactError(f"{test.name} needs the day on which the blood was taken")
            change[name] = {"value": _number(test.name, value), "taken": form["taken"]}
    if entry := {
        key: value for key in ("kind", "day", "lesion") if (value := form.get(f"treatment.{key}", "").strip())
    }:
        if not {"kind", "day"} <= entry.keys():
            raise FactError("A treatment needs its kind and its day")
        change["treatments"] = [entry]
    try:
        return FactsChange.model_validate(change)
    except ValidationError as error:
        raise FactError(explain(error.errors())) from None


def _number(name: str, text: str) -> float:
    """With a decimal comma or point. The field is plain text, since a browser's number field drops a comma unseen."""
    if not re.fullmatch(r"[0-9]+([.,][0-9]+)?", text):
        raise FactError(f"{name}: {text!r} is not a number")
    if re.fullmatch(r"[0-9]{1,3}[.,][0-9]{3}", text):
        raise FactError(f"{name}: {text} can be read in two ways. Write thousands without a mark, or fewer decimals")
    return float(text.replace(",", "."))
