"""Logging in and out."""

import re
from typing import Annotated
from urllib.parse import parse_qsl, urlencode

from fastapi import APIRouter, Form, HTTPException, Request
from fastapi.responses import JSONResponse, RedirectResponse, Response

from dicom_node.console.access import (
    COOKIE,
    Actor,
    LoginNeeded,
    TheNode,
    address_of,
    authenticate,
    node_of,
    page_of,
    set_cookie,
    wants_json,
)
from dicom_node.console.rendering import render
from dicom_node.service import operations

router = APIRouter(include_in_schema=False)

_OWN_PAGE = r"(/|(/[a-z0-9-]+)+)(\?[!-~]*)?"
Field = Annotated[str, Form()]


def to_login(request: Request, needed: Exception) -> Response:
    """The login, which leads back to the page. It carries a form's entries along, and the node keeps none meanwhile."""
    assert isinstance(needed, LoginNeeded)
    if wants_json(request):
        return JSONResponse({"detail": "Your login has ended."}, 401)
    if needed.unsaved:
        problem = "Your login has ended, so nothing is saved yet. Log in, and your entries come back."
        return _page(request, page_of(request), urlencode(needed.unsaved), problem, 403)
    if request.method == "GET":
        return RedirectResponse(f"/login?{urlencode({'next': page_of(request)})}", 303)
    came_from = re.sub(r"^\w+://[^/]*", "", request.headers.get("referer", "/"))
    query = "" if request.url.path == "/logout" else urlencode({"next": came_from, "ended": "yes"})
    return RedirectResponse(f"/login?{query}", 303)


@router.get("/login")
def login_page(request: Request, next: str = "/", ended: bool = False, kept: bool = False) -> Response:
    if kept:
        return _page(request, next, "", "Your login has ended. Log in, and the review goes on with nothing lost.", 200)
    return _page(request, next, "", "Your login has ended, so that was not done. Log in, and do it again." * ended, 200)


@router.post("/login")
def log_in(
    request: Request, node: TheNode, user: Field = "", password: Field = "", unsaved: Field = "", next: str = "/"
) -> Response:
    user, page = user.strip(), next if re.fullmatch(_OWN_PAGE, next) else "/"
    try:
        if not authenticate(request, user, password):
            raise HTTPException(403, "Wrong name or password.")
    except HTTPException as refusal:
        return _page(request, page, unsaved, refusal.detail, refusal.status_code)
    token, session = node.logins.begin(user)
    operations.audit(node.index, session.actor, "logged in", detail=f"from {address_of(request)}")
    if unsaved:
        session.keep_unsaved(page, dict(parse_qsl(unsaved, keep_blank_values=True)))
    response = RedirectResponse(page, 303)
    set_cookie(request, response, token)
    return response


@router.post("/logout")
def log_out(request: Request, node: TheNode, actor: Actor) -> Response:
    node.logins.end(request.cookies.get(COOKIE, ""))
    operations.audit(node.index, actor, "logged out", detail=f"from {address_of(request)}")
    response = RedirectResponse("/login", 303)
    response.delete_cookie(COOKIE)
    return response


def _page(request: Request, next: str, unsaved: str, problem: str, status: int) -> Response:
    has_users = bool(node_of(request).logins.users())
    return render(request, "login.html", status, problem=problem, next=next, unsaved=unsaved, has_users=has_users)
