"""Writes and edits the configuration. Comments stay, and an edit that would make it invalid is not saved."""

import difflib
import os
import re
from collections.abc import Mapping
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

import tomlkit

from dicom_node.admin.passwords import hash_password
from dicom_node.admin.saving import Record, Table, save, unrecorded
from dicom_node.config import SHORTEST_PASSWORD, Config, ConfigError, Role, parse_config

PEERS_FILE_HEAD = """\
# liver-node's peers and routes, which the console and `liver-node peers` edit. No other table may stand here.
# Relative paths start at the configuration file.
"""


def create(path: Path, node: Mapping[str, object], console_port: int, user: str, password: str) -> Config:
    """Writes a new configuration from the template. It never overwrites one."""
    document: Any = tomlkit.parse(files(__package__).joinpath("template.toml").read_text(encoding="utf-8"))
    document["node"].update(node)
    if "peers_file" not in node:  # the template holds its place, or it would come after the commented tables
        del document["node"]["peers_file"]
    document["console"]["port"] = console_port
    document["console"]["users"][user] = hash_password(password)
    text = document.as_string()
    config = parse_config(text, path, PEERS_FILE_HEAD)
    if path.exists():
        raise ConfigError(f"{path} exists already and was left as it is; name another file with --config")
    if config.node.peers_file and not config.node.peers_file.exists():
        config.node.peers_file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        _write_new(config.node.peers_file, PEERS_FILE_HEAD)
    path.parent.mkdir(parents=True, exist_ok=True)
    _write_new(path, text)
    return config


def add_peer(
    path: Path, name: str, peer: Mapping[str, object], results_to: list[str], record: Record = unrecorded
) -> Config:
    """Lists a peer. With `results_to` it gets a route of its own name, which sends its results to those peers."""

    def edit(text: str, config: Config) -> str:
        _check_name(name)
        if name in config.peers:
            raise ConfigError(f"There is a peer {name} already; change it, or remove it first")
        if results_to and name in config.routes:
            raise ConfigError(f"There is a route {name} already; give the peer another name")
        if "ae_title" in peer:
            _check_routing(config, name, "port" in peer or "url" in peer, results_to)
        tables: dict[str, object] = {"peers": {name: peer}}
        if results_to:
            tables["routes"] = {name: {"senders": [name], "destinations": results_to}}
        return _appended(text, tables)

    return save(path, edit, record, ("peers", name))


def add_route(path: Path, name: str, route: Mapping[str, object], record: Record = unrecorded) -> Config:
    """Lists a route after the others."""

    def edit(text: str, config: Config) -> str:
        _check_name(name)
        if name in config.routes:
            raise ConfigError(f"There is a route {name} already; change it, or remove it first")
        return _appended(text, {"routes": {name: route}})

    return save(path, edit, record, ("routes", name))


def change_keys(path: Path, table: Table, name: str, keys: Mapping[str, object], record: Record = unrecorded) -> Config:
    """Sets some keys of a peer or a route. None takes a key out, so that its default holds."""

    def edit(text: str, config: Config) -> str:
        _check_listed(config, table, name)
        document: Any = tomlkit.parse(text)
        for key, value in keys.items():
            if value is not None:
                document[table][name][key] = value
            elif key in document[table][name]:
                del document[table][name][key]
        return document.as_string()

    return save(path, edit, record, (table, name))


def remove_route(path: Path, name: str, record: Record = unrecorded) -> Config:
    """Removes a route."""

    def edit(text: str, config: Config) -> str:
        _check_listed(config, "routes", name)
        document: Any = tomlkit.parse(text)
        del document["routes"][name]
        return _with_comments_of(text, document.as_string())

    return save(path, edit, record, ("routes", name))


def remove_peer(path: Path, name: str, record: Record = unrecorded) -> Config:
    """Removes a peer, and the route that `add_peer` made for it."""

    def edit(text: str, config: Config) -> str:
        _check_listed(config, "peers", name)
        document: Any = tomlkit.parse(text)
        del document["peers"][name]
        for route_name, route in config.routes.items():
            if route_name == name and route.senders == (name,) and name in document.get("routes", ()):
                del document["routes"][name]
            elif name in (*(route.senders or ()), *(route.destinations or ())):
                raise ConfigError(f"The route {route_name} names {name}; change that route first")
        return _with_comments_of(text, document.as_string())

    return save(path, edit, record, ("peers", name))


def set_user(path: Path, name: str, password: str, role: Role | None = None, record: Record = unrecorded) -> Config:
    """Adds a console user or changes a password. The file holds only the hash. Without `role`, theirs stays."""

    def edit(text: str, config: Config) -> str:
        _check_name(name)
        if len(password) < SHORTEST_PASSWORD:
            raise ConfigError(f"A password has at least {SHORTEST_PASSWORD} characters")
        if config.console is None:
            raise ConfigError(f"The console is off; add a [console] table to {path} first")
        document: Any = tomlkit.parse(_with_role(text, config, name, role) if role else text)
        if "users" not in document["console"]:
            return _appended(document.as_string(), {"console": {"users": {name: hash_password(password)}}})
        document["console"]["users"][name] = hash_password(password)
        return document.as_string()

    return save(path, edit, record)


def set_role(path: Path, name: str, role: Role, record: Record = unrecorded) -> Config:
    """Makes a user a reader or an administrator."""

    def edit(text: str, config: Config) -> str:
        _check_user(config, name)
        return _with_role(text, config, name, role)

    return save(path, edit, record)


def remove_user(path: Path, name: str, record: Record = unrecorded) -> Config:
    def edit(text: str, config: Config) -> str:
        _check_user(config, name)
        document: Any = tomlkit.parse(_with_role(text, config, name, None))
        del document["console"]["users"][name]
        return document.as_string()

    return save(path, edit, record)


def _write_new(path: Path, text: str) -> None:
    with open(path, "x", encoding="utf-8", opener=partial(os.open, mode=0o600)) as file:
        file.write(text)


def _with_role(text: str, config: Config, name: str, role: Role | None) -> str:
    readers = config.console.readers if config.console else ()
    if (name in readers) == (role is Role.READER):
        return text
    document: Any = tomlkit.parse(text)
    document["console"]["readers"] = [each for each in readers if each != name] if name in readers else [*readers, name]
    return document.as_string()


def _appended(text: str, tables: Mapping[str, object]) -> str:
    # At the end, since tomlkit would put a table between the next one and the comment above that.
    return f"{text.rstrip()}\n\n{tomlkit.dumps(tables)}"


def _check_user(config: Config, name: str) -> None:
    if config.console is None or name not in config.console.users:
        raise ConfigError(f"No user is named {name!r}; `liver-node users list` shows them")


def _check_listed(config: Config, table: Table, name: str) -> None:
    if name not in (listed := getattr(config, table)):
        raise ConfigError(f"No {table[:-1]} is named {name!r}; there are: {', '.join(listed) or 'none'}")


def _check_name(name: str) -> None:
    if not re.fullmatch(r"\w[\w.@-]{0,63}", name):
        raise ConfigError(f"{name!r} cannot be a name; use up to 64 letters, digits, and the marks . @ _ -")


def _check_routing(config: Config, name: str, has_port: bool, results_to: list[str]) -> None:
    """Refuses a peer whose results could go nowhere, or whose own route would be hidden by one for every sender."""
    general = {
        route_name: route
        for route_name, route in config.routes.items()
        if route.senders is None and config.called_title(route) == config.node.ae_title
    }
    if results_to and general:
        raise ConfigError(
            f"The route {next(iter(general))} would already take the studies of {name}. "
            "Leave out --results-to, and say in that route's destinations where results go."
        )
    if not has_port and not results_to and all(route.destinations is None for route in general.values()):
        raise ConfigError("Results need somewhere to go. Give its --port, or name another peer with --results-to.")


def _with_comments_of(old: str, new: str) -> str:
    """tomlkit drops a table together with the comments below it, which mostly describe the next one."""
    before, after = old.split("\n"), new.split("\n")  # splitlines would also cut a value, as at U+2028
    lines: list[str] = []
    for change, start, stop, new_start, new_stop in difflib.SequenceMatcher(None, before, after, False).get_opcodes():
        lines += after[new_start:new_stop]
        if change != "equal":
            for line in before[start:stop]:
                if line.lstrip().startswith("#") or (not line.strip() and lines and lines[-1].strip()):
                    lines.append(line)
    return "\n".join(lines).rstrip() + "\n"
