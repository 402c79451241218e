"""What a request must show before it is served, and what its handler is then given."""

import base64
import hmac
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, HTTPException, Request

from dicom_node.config import LiveConfig
from dicom_node.console.sessions import PAUSE_SECONDS, Logins, Session, TooManyFailures
from dicom_node.service import operations
from dicom_node.service.reception import Reception
from storage.index import Index

COOKIE = "liver_node_session"
MOST_BODY_BYTES = 16_384
_READING = ("GET", "HEAD")


class LoginNeeded(Exception):
    """The browser has no valid session, and is sent to the login page."""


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


async def browser_session(request: Request) -> Session:
    """The session of the request's cookie. A form must also carry the session's token."""
    # The queue reloads itself, which must not keep an unattended browser logged in.
    session = node_of(request).logins.find(request.cookies.get(COOKIE, ""), prolong=request.url.path != "/")
    if session is None:
        raise LoginNeeded
    request.state.session = session
    if request.method not in _READING:
        token = str((await request.form()).get("token", ""))
        if not hmac.compare_digest(token.encode(), session.form_token.encode()):
            raise HTTPException(403, "This form is out of date. Go back, reload the page and try again.")
    return session


def browser_actor(session: Annotated[Session, Depends(browser_session)]) -> str:
    """The logged-in user, as the audit trail names them."""
    return f"{session.user} (console)"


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
    return f"{user} (API)"


TheNode = Annotated[NodeContext, Depends(node_of)]
