"""The login page."""

import re
from typing import Annotated

from fastapi import APIRouter, Form, HTTPException, Request
from fastapi.responses import RedirectResponse, Response

from dicom_node.console.access import COOKIE, TheNode, address_of, authenticate
from dicom_node.console.rendering import render
from dicom_node.service import operations

router = APIRouter(include_in_schema=False)

OWN_PAGE = r"(/[a-z0-9]+)+"
Field = Annotated[str, Form()]


@router.get("/login")
def login_page(request: Request, node: TheNode) -> Response:
    return render(request, "login.html", problem="", has_users=bool(node.logins.users()))


@router.post("/login")
def log_in(request: Request, node: TheNode, user: Field = "", password: Field = "", next: str = "/") -> Response:
    user = user.strip()
    try:
        if not authenticate(request, user, password):
            raise HTTPException(403, "Wrong name or password.")
    except HTTPException as refusal:
        has_users = bool(node.logins.users())
        return render(request, "login.html", refusal.status_code, problem=refusal.detail, has_users=has_users)
    operations.audit(node.index, f"{user} (console)", "logged in", detail=f"from {address_of(request)}")
    response = RedirectResponse(next if re.fullmatch(OWN_PAGE, next) else "/", 303)
    # Behind a proxy that ends TLS, only the browser's Origin shows HTTPS.
    secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
    response.set_cookie(COOKIE, node.logins.begin(user), httponly=True, samesite="lax", secure=secure)
    return response
