"""The options by which any command takes clinical facts."""

from collections.abc import Callable
from datetime import datetime
from enum import StrEnum
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Annotated, Any

import typer

from dicom_node.cli.messages import explained
from dicom_node.facts.kinds import QUESTIONS, TESTS, lab_value
from inference.domain.facts import LABORATORY, ClinicalFacts, FactError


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
)


def _facts(given: dict[str, Any]) -> ClinicalFacts:
    known: dict[str, Any] = {name: given[name] is Answer.YES for name in QUESTIONS if given[name]}
    for word, name in TESTS.items():
        if given[word] is not None:
            if given["lab_date"] is None:
                raise FactError(f"--{word} needs --lab-date, the day the blood was taken")
            known[name] = lab_value(given[word], given["lab_date"].date())
    return ClinicalFacts(**known)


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
