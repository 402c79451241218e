"""The peers and routes, and the forms that add, change and remove them."""

from collections.abc import Mapping
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Form, HTTPException, Request
from fastapi.responses import Response

from dicom_node.admin import changes, config_file, peers
from dicom_node.admin.saving import Table, is_changeable
from dicom_node.config import Config, ConfigError
from dicom_node.console import settings_form
from dicom_node.console.access import Actor, TheNode, TheSession, Typed, page_of
from dicom_node.console.inputs import Text
from dicom_node.console.rendering import render, tell
from dicom_node.service import operations, outages

router = APIRouter()


@router.get("/peers")
def list_peers(request: Request, node: TheNode) -> Response:
    config = node.live.current()
    return render(
        request,
        "peers.html",
        config=config,
        pending=operations.overview(node.index, config).pending_deliveries,
        outages=outages.outages(node.index),
        hidden=settings_form.hidden_routes(config),
        is_changeable=partial(is_changeable, node.live.path, config),
    )


@router.post("/peers/echo")
def echo(request: Request, node: TheNode, peer: Annotated[str, Form()]) -> Response:
    result = peers.echo(node.live.current(), peer)
    if result.answered:
        return tell(request, "/peers", f"{peer} {result.detail}.")
    return tell(request, "/peers", f"The test of {peer} failed: {result.detail}", "bad")


@router.get("/settings/{table}")
def form(
    request: Request,
    node: TheNode,
    session: TheSession,
    table: Table,
    name: Text = "",
    ae_title: Text = "",
    host: Text = "",
) -> Response:
    """Without a name it adds one. The link of a rejected sender gives `ae_title` and `host`."""
    config = node.live.current()
    if name and name not in getattr(config, table):
        raise HTTPException(404, f"No {table[:-1]} is named {name!r}.")
    suggested = {} if name else {"ae_title": ae_title, "host": host}
    typed = session.take_unsaved(page_of(request)) or settings_form.shown(config, table, name) | suggested
    return _form(request, config, table, name, typed)


@router.post("/settings/{table}")
def save(request: Request, node: TheNode, actor: Actor, typed: Typed, table: Table, name: Text = "") -> Response:
    config, path, new_name = node.live.current(), node.live.path, typed.get("name", "").strip()
    actions: list[str] = []
    try:
        keys = settings_form.changed_keys(config, table, name, typed)
        given = {key: value for key, value in keys.items() if value is not None}
        if "remove" in typed:
            edit = partial(config_file.remove_peer if table == "peers" else config_file.remove_route, path, name)
        elif name:
            edit = partial(config_file.change_keys, path, table, name, keys)
        elif table == "peers":
            edit = partial(config_file.add_peer, path, new_name, given, settings_form.ticked(typed, "results_to"))
        else:
            edit = partial(config_file.add_route, path, new_name, given)
        edit(record=lambda old, new: actions.extend(changes.record(node.index, actor, old, new)))
    except ConfigError as error:
        return _form(request, config, table, name, typed, settings_form.explained(error, path, config.node.peers_file))
    if not actions:
        return tell(request, "/peers", "There was nothing new to save.", "")
    return tell(request, "/peers", f"{actions[0].capitalize()} {name or new_name}. This is in force now.")


def _form(
    request: Request, config: Config, table: Table, name: str, typed: Mapping[str, str], problem: str = ""
) -> Response:
    fields = settings_form.fields(config, table, name)
    return render(request, "settings.html", problem=problem, kind=table[:-1], name=name, fields=fields, typed=typed)
