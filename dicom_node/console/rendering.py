"""Fills the templates. Every value is escaped."""

from collections.abc import Mapping
from datetime import datetime
from importlib.metadata import version

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from dicom_node.admin import display

_templates = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
_FILTERS = display.clock, display.person, display.progress, display.services, display.takes, display.why
_templates.filters |= {each.__name__: each for each in _FILTERS}
_templates.globals["version"] = version("liver-node")


def render(
    request: Request, template: str, status: int = 200, headers: Mapping[str, str] | None = None, **values: object
) -> HTMLResponse:
    """Fills a template, and shows the messages that the session has gathered since the last page."""
    session = getattr(request.state, "session", None)
    messages = []
    if session:
        messages, session.messages = session.messages, []
    page = _templates.get_template(template).render(
        session=session,
        messages=messages,
        section=request.url.path.split("/")[1],
        status=status,
        zone=datetime.now().astimezone().tzname(),
        **values,
    )
    return HTMLResponse(page, status, headers)
