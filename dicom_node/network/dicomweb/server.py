"""The STOW-RS server. Its instances go the same way as those of a C-STORE."""

import logging
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace

import anyio
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from dicom_node.config import Config, LiveConfig
from dicom_node.network import web
from dicom_node.network.access import Caller, OnRejected, Origin, Protocol, Rejected, Rejection, admit_stow
from dicom_node.network.dicomweb import multipart
from dicom_node.network.dicomweb.client import JSON
from dicom_node.network.spool import StoreStatus
from dicom_node.network.transfer import Receiver

log = logging.getLogger(__name__)

_ROOTS = ("/dicom-web", "/dicom-web/routes/{title}")
_HTTP_STATUS = {Rejection.CALLING_TITLE: 401, Rejection.CALLED_TITLE: 404, Rejection.TOO_MANY: 503}


def listening(
    live: LiveConfig, receiver_for: Callable[[Origin], Receiver], on_rejected: OnRejected
) -> AbstractContextManager[None]:
    """Accepts STOW requests while the context is open. Each gets a receiver of its own."""
    settings = live.current().dicomweb
    assert settings is not None
    store = _Store(live, receiver_for, on_rejected)
    paths = (f"{root}/studies{study}" for root in _ROOTS for study in ("", "/{study}"))
    app = Starlette(routes=[Route(path, store.serve, methods=["POST"]) for path in paths])
    return web.serving(app, settings, "dicomweb", "STOW")


class _Store:
    def __init__(self, live: LiveConfig, receiver_for: Callable[[Origin], Receiver], on_rejected: OnRejected) -> None:
        self._live, self._receiver_for, self._on_rejected = live, receiver_for, on_rejected
        self._open = 0

    async def serve(self, request: Request) -> Response:
        """The body is read only once the sender is known."""
        config, address = self._live.current(), request.client.host if request.client else ""
        called = request.path_params.get("title", config.node.ae_title)
        try:
            authorization = request.headers.get("authorization", "")
            origin = await anyio.to_thread.run_sync(admit_stow, config, authorization, called, address)
            if self._open >= config.limits.associations:
                raise Rejected(Rejection.TOO_MANY, f"{self._open} requests are open (limits.associations)")
        except Rejected as rejected:
            log.warning("Rejected STOW from %s: %s", address, rejected)
            if authorization:  # many clients first ask without one, to learn how to log in
                await anyio.to_thread.run_sync(self._on_rejected, Caller(Protocol.STOW, address), rejected)
            status = _HTTP_STATUS[rejected.rejection]
            challenge = {"WWW-Authenticate": 'Basic realm="liver-node"'} if status == 401 else None
            return PlainTextResponse(str(rejected), status, challenge)
        self._open += 1
        try:
            origin = replace(origin, fetched=False, study_uid=request.path_params.get("study"))
            # Each request has a thread to itself, however many `limits.associations` allows.
            own_thread = anyio.CapacityLimiter(1)
            return await anyio.to_thread.run_sync(self._receive, config, request, origin, limiter=own_thread)
        finally:
            self._open -= 1

    def _receive(self, config: Config, request: Request, origin: Origin) -> Response:
        chunks = _chunks(request.stream(), config.limits.idle_seconds)
        content_type, most = request.headers.get("content-type", ""), config.limits.study_instances
        try:
            return _reply(multipart.receive(content_type, chunks, self._receiver_for(origin), most))
        except multipart.WrongMediaType as error:
            return PlainTextResponse(str(error), 415)


def _chunks(stream: AsyncIterator[bytes], idle_seconds: int) -> Iterator[bytes]:
    """The body, for a thread outside the event loop. It ends early if the sender goes or falls silent."""

    async def next_chunk() -> bytes | None:
        try:
            with anyio.fail_after(idle_seconds):
                return await anext(stream, None)
        except (TimeoutError, ClientDisconnect):
            return None

    while (chunk := anyio.from_thread.run(next_chunk)) is not None:
        yield chunk


def _reply(body: multipart.Body) -> Response:
    """The response of PS3.18 section 10.5.3, in DICOM JSON."""
    stored = [_item(part) for part in body.parts if not part.refusal]
    refused = [part for part in body.parts if part.refusal]
    if not body.parts:
        return PlainTextResponse("the body holds no part; does its boundary match the Content-Type?", 400)
    if not body.is_whole:
        status = 400
    elif stored:
        status = 202 if refused else 200
    else:
        is_passing = all(part.refusal and part.refusal.status is StoreStatus.OUT_OF_RESOURCES for part in refused)
        status = 503 if is_passing else 409
    lists = {"00081198": [_item(part) for part in refused], "00081199": stored}
    return JSONResponse(
        {tag: {"vr": "SQ", "Value": items} for tag, items in lists.items() if items}, status, None, JSON
    )


def _item(part: multipart.Received) -> dict[str, object]:
    values: dict[str, tuple[str, object]] = {
        "00081150": ("UI", part.sop_class_uid),
        "00081155": ("UI", part.sop_instance_uid),
    }
    if part.refusal:
        values |= {"00081197": ("US", int(part.refusal.status)), "00000902": ("LO", str(part.refusal)[:64])}
    return {tag: {"vr": vr, "Value": [value]} for tag, (vr, value) in sorted(values.items()) if value}
