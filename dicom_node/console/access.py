"""What a request must show before it is served, and what its handler is then given."""

import base64
import hmac
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, HTTPException, Request, Response

from dicom_node.config import LiveConfig, Role
from dicom_node.console import proxy
from dicom_node.console.sessions import PAUSE_SECONDS, Logins, Session, TooManyFailures
from dicom_node.service import operations
from dicom_node.service.reception import Reception
from storage.index import Index

COOKIE = "liver_node_session"
MOST_BODY_BYTES = 16_384
_READING = ("GET", "HEAD")


class LoginNeeded(Exception):
    """The browser has no valid session, and is sent to the login page."""

    def __init__(self, unsaved: dict[str, str]) -> None:
        self.unsaved = unsaved


@dataclass(frozen=True)
class NodeContext:
    """What every request handler needs of the running node."""

    live: LiveConfig
    index: Index
    reception: Reception
    logins: Logins


def node_of(request: Request) -> NodeContext:
    return request.app.state.node


def screen(request: Request) -> None:
    """Refuses, before its body is read, a request that is too large or that another site made a browser send."""
    headers = request.headers
    if "transfer-encoding" in headers:
        raise HTTPException(411, "Send the body with a Content-Length.")
    if int(headers.get("content-length", 0)) > MOST_BODY_BYTES:
        raise HTTPException(413, f"A request may hold {MOST_BODY_BYTES} bytes.")
    if request.method in _READING:
        return
    # Browsers send Sec-Fetch-Site over HTTPS and to loopback, and Origin with every POST. Scripts send neither.
    if "sec-fetch-site" in headers:
        foreign = headers["sec-fetch-site"] != "same-origin"
    else:
        foreign = "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host")
    if foreign:
        raise HTTPException(403, "This request came from another site.")


def authenticate(request: Request, user: str, password: str) -> bool:
    """Whether the password is right. A wrong one goes into the audit trail, and too many raise a 429."""
    node, address = node_of(request), address_of(request)
    try:
        if node.logins.verify(user, password, address):
            return True
    except TooManyFailures:
        message = f"Too many wrong passwords. Try again in {PAUSE_SECONDS} seconds."
        raise HTTPException(429, message, {"Retry-After": str(PAUSE_SECONDS)}) from None
    # A name that nobody has is often a password in the wrong field.
    who = user if user in node.logins.users() else "unknown user"
    operations.audit(node.index, who, "failed to log in", detail=f"from {address}")
    return False


def address_of(request: Request) -> str:
    return request.client.host if request.client else ""


def page_of(request: Request) -> str:
    """The request's path and query."""
    return f"{request.url.path}?{request.url.query}".removesuffix("?")


def wants_json(request: Request) -> bool:
    """Whether a page's script is asking, and not the browser for a page."""
    return request.headers.get("accept") == "application/json"


def set_cookie(request: Request, response: Response, token: str) -> None:
    # Behind a proxy that ends TLS, only its header or the browser's Origin shows HTTPS.
    schemes = request.url.scheme, request.headers.get("x-forwarded-proto", ""), request.headers.get("origin", "")
    secure = any(scheme.startswith("https") for scheme in schemes)
    response.set_cookie(COOKIE, token, httponly=True, samesite="lax", secure=secure)


async def _typed(request: Request) -> dict[str, str]:
    return {name: str(value) for name, value in (await request.form()).items()}


Typed = Annotated[dict[str, str], Depends(_typed)]


def browser_session(request: Request, typed: Typed) -> Session:
    """The session of the request's cookie or of the proxy's user. A form must also carry the session's token.

    A form with the field `keep` is sent to its own page. If its login has ended, that page shows its entries again.
    """
    node, unsaved = node_of(request), typed if "keep" in typed else {}
    session = node.logins.find(request.cookies.get(COOKIE, ""), request.url.path)
    if user := proxy.signed_on_user(request, node.live.current()):
        session = _proxy_session(request, user, session)
    elif session is None or session.by_proxy:
        raise LoginNeeded(unsaved)
    request.state.session = session
    if request.method in _READING or hmac.compare_digest(typed.get("token", "").encode(), session.form_token.encode()):
        return session
    if unsaved:
        session.keep_unsaved(page_of(request), unsaved)
        raise HTTPException(303, "This form is out of date.", {"Location": page_of(request)})
    raise HTTPException(403, "This form is out of date, so nothing was done. Go back, reload the page and try again.")


def _proxy_session(request: Request, user: str, session: Session | None) -> Session:
    node = node_of(request)
    if node.logins.role(user, by_proxy=True) is None:
        raise HTTPException(403, f"{user} is signed on, but has no role here. An administrator can list them.")
    if session is None or (session.user, session.by_proxy) != (user, True):
        request.state.new_token, session = node.logins.begin(user, by_proxy=True)
        operations.audit(node.index, session.actor, "logged in", detail=f"through {address_of(request)}")
    return session


TheSession = Annotated[Session, Depends(browser_session)]


def _browser_actor(session: TheSession) -> str:
    return session.actor


def browser_administrator(session: TheSession) -> None:
    """Refuses a reader."""
    _require_administrator(session.role)


def _require_administrator(role: Role | None) -> None:
    if role is not Role.ADMINISTRATOR:
        raise HTTPException(403, "Only an administrator may do this.")


def api_actor(request: Request) -> str:
    """The API's user, as the audit trail names them. FastAPI's own HTTP Basic takes only ASCII passwords."""
    scheme, _, encoded = request.headers.get("authorization", "").partition(" ")
    try:
        user, _, password = base64.b64decode(encoded).decode().partition(":")
    except ValueError:
        user = password = ""
    if scheme.lower() != "basic" or not user or not authenticate(request, user, password):
        challenge = {"WWW-Authenticate": 'Basic realm="liver-node", charset="UTF-8"'}
        raise HTTPException(401, "Give a console user's name and password, by HTTP Basic.", challenge)
    request.state.role = node_of(request).logins.role(user)
    return f"{user} (API)"


def api_administrator(request: Request, _: Annotated[str, Depends(api_actor)]) -> None:
    """Refuses a reader."""
    _require_administrator(request.state.role)


TheNode = Annotated[NodeContext, Depends(node_of)]
Actor = Annotated[str, Depends(_browser_actor)]
