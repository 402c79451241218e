"""Puts the pages, the API and the monitoring endpoints together, behind the guards that hold for all of them."""

import logging
from collections.abc import Awaitable, Callable
from importlib.metadata import version

from fastapi import Depends, FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from fastapi.staticfiles import StaticFiles
from sqlalchemy.exc import SQLAlchemyError
from starlette.exceptions import HTTPException as AnyHTTPException

from dicom_node.console import api, login, monitoring, pages
from dicom_node.console.access import (
    LoginNeeded,
    NodeContext,
    browser_administrator,
    browser_session,
    screen,
    set_cookie,
    wants_json,
)
from dicom_node.console.inputs import explain
from dicom_node.console.rendering import POLICY, render
from dicom_node.console.sessions import Logins
from dicom_node.service.operations import OperationError, UnknownStudy
from dicom_node.service.reception import Reception
from inference.domain.facts import FactError
from inference.review.checks import EditError

log = logging.getLogger(__name__)

_HEADERS = {
    "Content-Security-Policy": POLICY,
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def application(reception: Reception) -> FastAPI:
    """The console as an ASGI application."""
    app = FastAPI(title="liver-node", version=version("liver-node"), openapi_url=None)
    app.state.node = NodeContext(reception.live, reception.index, reception, Logins(reception.live))
    for router in (login.router, api.router, api.administration, monitoring.router):
        app.include_router(router)
    for routers, guard in ((pages.FOR_ALL_USERS, browser_session), (pages.FOR_ADMINISTRATORS, browser_administrator)):
        for router in routers:
            app.include_router(router, dependencies=[Depends(guard)], include_in_schema=False)
    app.mount("/static", StaticFiles(packages=[(__package__, "static")]))
    app.middleware("http")(_guard)
    for kind in (AnyHTTPException, RequestValidationError, OperationError, FactError, EditError, SQLAlchemyError):
        app.add_exception_handler(kind, _refuse)
    app.add_exception_handler(LoginNeeded, login.to_login)
    return app


async def _guard(request: Request, serve: Callable[[Request], Awaitable[Response]]) -> Response:
    try:
        screen(request)
    except HTTPException as refusal:
        response = _refuse(request, refusal)
    else:
        response = await serve(request)
    if token := getattr(request.state, "new_token", None):
        set_cookie(request, response, token)
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    return response


def _refuse(request: Request, error: Exception) -> Response:
    headers = None
    match error:
        case AnyHTTPException():
            status, message, headers = error.status_code, error.detail, error.headers
        case RequestValidationError():
            status, message = 422, explain(error.errors())
        case FactError() | EditError():
            status, message = 422, str(error)
        case OperationError():
            status, message = 404 if isinstance(error, UnknownStudy) else 409, str(error)
        case _:
            log.error("The console cannot use the index", exc_info=error)
            status, message = 503, "The database cannot be used. `liver-node check` says more."
    if request.url.path.startswith("/api/") or wants_json(request):
        return JSONResponse({"detail": message}, status, headers)
    return render(request, "error.html", status, headers, cause=message)
