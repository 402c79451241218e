"""Fills the templates. Every value is escaped."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from importlib.metadata import version
from typing import Any
from urllib.parse import urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from dicom_node.admin import display
from dicom_node.console.access import page_of

PAGE_ROWS = 50
POLICY = (
    "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
"""No script stands in a page itself, so text from a DICOM header could not run even if it escaped its quoting."""

_templates = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
_FILTERS = (
    display.clock,
    display.duration,
    display.person,
    display.progress,
    display.services,
    display.takes,
    display.why,
)
_templates.filters |= {each.__name__: each for each in _FILTERS}
_templates.globals["version"] = version("liver-node")


def render(
    request: Request,
    template: str,
    status: int = 200,
    headers: Mapping[str, str] | None = None,
    *,
    problem: str = "",
    reloads: bool = False,
    **values: object,
) -> HTMLResponse:
    """Fills a template. Above it stands the `problem` of a form, or else the message that was left for this page."""
    session, path = getattr(request.state, "session", None), request.url.path
    if session:
        session.reloading = session.reloading | {path} if reloads else session.reloading - {path}
    left = session.take_message(page_of(request)) if session and request.method == "GET" else None
    page = _templates.get_template(template).render(
        session=session,
        message=("bad", problem) if problem else left,
        reloads=reloads,
        address=page_of(request),
        section=path.split("/")[1].replace("settings", "peers"),
        status=status,
        zone=datetime.now().astimezone().tzname(),
        **values,
    )
    return HTMLResponse(page, 422 if problem and request.method == "POST" and status == 200 else status, headers)


def tell(request: Request, page: str, text: str, tone: str = "good") -> RedirectResponse:
    """Leads to a page, which shows the text once."""
    request.state.session.tell(page, text, tone)
    return RedirectResponse(page, 303)


def older(request: Request, rows: Sequence[Any]) -> str:
    """The query for the next page of a list, or nothing after the last."""
    return urlencode({**request.query_params, "before": rows[-1].id}) if len(rows) >= PAGE_ROWS else ""
