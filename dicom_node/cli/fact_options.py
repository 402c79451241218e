"""The options by which any command takes clinical facts."""

import inspect
from collections.abc import Callable
from datetime import datetime
from enum import StrEnum
from functools import wraps
from typing import Annotated, Any

import typer

from dicom_node.cli.messages import explained
from inference.facts import ClinicalFacts, FactError, LabValue


class Answer(StrEnum):
    YES = "yes"
    NO = "no"


def _option(text: str, **settings: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="Clinical facts", case_sensitive=False, **settings)


def _facts(
    hcc_risk: Annotated[Answer | None, _option("At risk of HCC, so that LI-RADS applies.")] = None,
    cirrhosis: Annotated[Answer | None, _option("Yes implies a risk of HCC.")] = None,
    hepatitis_b: Annotated[Answer | None, _option("Chronic hepatitis B. Yes implies a risk of HCC.")] = None,
    steatosis: Annotated[Answer | None, _option("Known fatty liver.")] = None,
    primary_tumour: Annotated[Answer | None, _option("A known malignancy outside the liver.")] = None,
    treated: Annotated[Answer | None, _option("A liver lesion has been treated.")] = None,
    ast: Annotated[float | None, _option("AST in U/L.")] = None,
    alt: Annotated[float | None, _option("ALT in U/L.")] = None,
    platelets: Annotated[float | None, _option("Platelets in 10^9/L.")] = None,
    lab_date: Annotated[datetime | None, _option("When the blood was taken.", formats=["%Y-%m-%d"])] = None,
) -> ClinicalFacts:
    def dated(value: float | None) -> LabValue | None:
        if value is None:
            return None
        if lab_date is None:
            raise FactError("--ast, --alt and --platelets need --lab-date, the day the blood was taken")
        return LabValue(value, lab_date.date())

    def flag(answer: Answer | None) -> bool | None:
        return None if answer is None else answer is Answer.YES

    return ClinicalFacts(
        hcc_risk=flag(hcc_risk),
        cirrhosis=flag(cirrhosis),
        hepatitis_b=flag(hepatitis_b),
        steatosis=flag(steatosis),
        primary_tumour=flag(primary_tumour),
        treated=flag(treated),
        ast_u_per_l=dated(ast),
        alt_u_per_l=dated(alt),
        platelets_1e9_per_l=dated(platelets),
    )


def with_fact_options(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer the options above in place of the command's parameter `facts`, which it fills from them."""
    options = inspect.signature(_facts).parameters
    own = [parameter for name, parameter in inspect.signature(command).parameters.items() if name != "facts"]
    parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in (*own, *options.values())]

    @wraps(command)
    def run(**values: Any) -> None:
        with explained(FactError):
            facts = _facts(**{name: values.pop(name) for name in options})
        command(**values, facts=facts)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
