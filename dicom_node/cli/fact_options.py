"""The options by which any command takes clinical facts."""

import re
from collections.abc import Callable
from datetime import date, datetime
from enum import StrEnum
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Annotated, Any

import typer

from dicom_node.cli.messages import explained
from dicom_node.facts.kinds import QUESTIONS, TESTS, lab_value, treatment
from inference.domain.facts import LABORATORY, ClinicalFacts, FactError
from inference.domain.treatment import RecordedTreatment, TreatmentKind


class Answer(StrEnum):
    """The value of a yes-or-no option."""

    YES = "yes"
    NO = "no"


def _option(name: str, kind: Any, text: str, **settings: Any) -> Parameter:
    option = typer.Option(help=text, rich_help_panel="Clinical facts", case_sensitive=False, **settings)
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option])


_OPTIONS = (
    *(_option(name, Answer, f"{label}{hint and f' ({hint})'}.") for name, (label, hint) in QUESTIONS.items()),
    *(_option(word, float, f"In {LABORATORY[name].unit}.") for word, name in TESTS.items()),
    _option("lab_date", datetime, "When the blood was taken.", formats=["%Y-%m-%d"]),
    _option(
        "treatment",
        list[str],
        f"A treatment, such as ablation:2025-03-01:2 for lesion 2. Repeatable. Kinds: {', '.join(TreatmentKind)}.",
        metavar="KIND:DATE[:LESION]",
    ),
)


def _treatment(text: str) -> RecordedTreatment:
    if match := re.fullmatch(r"([^:]+):(\d{4}-\d\d-\d\d)(?::(\d{1,6}))?", text.strip()):
        try:
            day = date.fromisoformat(match[2])
        except ValueError:
            raise FactError(f"--treatment {text}: there is no day {match[2]}") from None
        return treatment(match[1], day, int(match[3]) if match[3] else None)
    raise FactError(f"--treatment {text}: write it as KIND:DATE or KIND:DATE:LESION, such as ablation:2025-03-01:2")


def _facts(given: dict[str, Any]) -> ClinicalFacts:
    known: dict[str, Any] = {name: given[name] is Answer.YES for name in QUESTIONS if given[name]}
    for word, name in TESTS.items():
        if given[word] is not None:
            if given["lab_date"] is None:
                raise FactError(f"--{word} needs --lab-date, the day the blood was taken")
            known[name] = lab_value(given[word], given["lab_date"].date())
    return ClinicalFacts(**known, treatments=tuple(map(_treatment, given["treatment"] or ())) or None)


def with_fact_options(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer the options above in place of the command's parameter `facts`, which it fills from them."""
    own = [parameter for name, parameter in signature(command).parameters.items() if name != "facts"]
    parameters = [*own, *_OPTIONS]

    @wraps(command)
    def run(**values: Any) -> None:
        with explained(FactError):
            facts = _facts({option.name: values.pop(option.name) for option in _OPTIONS})
        command(**values, facts=facts)

    run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
