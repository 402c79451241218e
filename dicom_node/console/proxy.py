"""Sign-on by a proxy that stands before the console. It is off without a `[console.proxy]` table."""

import hmac
from ipaddress import ip_address

from fastapi import HTTPException, Request

from dicom_node.config import Config

SECRET_HEADER = "X-Proxy-Secret"
_NOBODY = ("", "(null)")
"""Apache writes "(null)" where no user is signed on, and a reader "*" would match that."""


def signed_on_user(request: Request, config: Config) -> str | None:
    """The user that the proxy names, if the request comes from its address and has its secret."""
    proxy = config.console.proxy if config.console else None
    if proxy is None or request.client is None:
        return None
    address = ip_address(request.client.host)
    address = getattr(address, "ipv4_mapped", None) or address
    secret = request.headers.get(SECRET_HEADER, "").encode()
    has_secret = hmac.compare_digest(secret, proxy.secret.get_secret_value().encode())
    if not has_secret or not any(address in network for network in proxy.addresses):
        return None
    names = request.headers.getlist(proxy.user_header)
    # A proxy that adds its header to the browser's, in place of replacing it, would let anyone choose a name.
    if len(names) > 1 or "," in "".join(names):
        raise HTTPException(403, f"The proxy has named several users. It must replace {proxy.user_header}.")
    user = "".join(names).encode("latin-1").decode(errors="replace").strip()
    return user if user not in _NOBODY and user.isprintable() else None
