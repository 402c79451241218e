"""Reads the configuration file, and explains what is wrong with one."""

import os
import re
import tomllib
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import (
    BaseModel,
    ValidationError,
)
from pydantic_core import ErrorDetails

from dicom_node.config.schema import Config
from dicom_node.config.values import hint


class ConfigError(Exception):
    """The configuration cannot be used. The text names the file, the key and the fix."""


def load_config(path: Path) -> Config:
    """Reads and validates the file, or raises `ConfigError`."""
    return parse_config(read_text(path, "`liver-node init` writes one"), path)


def read_text(path: Path, remedy: str = "correct node.peers_file") -> str:
    """The text of the configuration or of its peers file. `remedy` is for one that does not exist."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        raise ConfigError(f"{path} does not exist; {remedy}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise ConfigError(f"{path} cannot be read: {error.strerror}") from None


def parse_config(text: str, path: Path, peers_text: str | None = None) -> Config:
    """The settings that `text` would give if it were saved at `path`, and `peers_text` in its peers file."""
    tables, context = _tables(text, path), {"folder": path.absolute().parent}
    if not tables:  # as an editor leaves it for a moment; a running node would lose its peers
        raise ConfigError(f"{path}: it holds no settings; `liver-node init` writes a file to start from")
    sources: dict[tuple[object, ...], Path] = {}
    try:
        if peers_file := Config.model_validate({"node": tables.get("node", {})}, context=context).node.peers_file:
            peers_text = read_text(peers_file) if peers_text is None else peers_text
            sources = dict.fromkeys(_add_peers(tables, peers_text, peers_file), peers_file)
    except ValidationError:
        pass  # it is explained below, together with the other faults
    try:
        return Config.model_validate(tables, context=context)
    except ValidationError as error:
        problems = (f"{sources.get(each['loc'][:2], path)}: {_explain(each)}" for each in error.errors())
        raise ConfigError("\n".join(problems)) from None


def _tables(text: str, path: Path) -> dict[str, Any]:
    try:
        return _with_environment(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path} is not valid TOML: {error}") from None
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None


def _add_peers(tables: dict[str, Any], text: str, path: Path) -> list[tuple[str, str]]:
    """Puts the peers file's peers and routes after the configuration's own, and returns their keys."""
    if not text.strip():
        raise ConfigError(f"{path} is empty; write [peers] in it if there are none")
    added = []
    for table, entries in _tables(text, path).items():
        if table not in ("peers", "routes") or not isinstance(entries, dict):
            raise ConfigError(f"{path}: {table}: this file can hold only [peers.NAME] and [routes.NAME] tables")
        if isinstance(own := tables.setdefault(table, {}), dict):
            if twice := own.keys() & entries.keys():
                raise ConfigError(f"{path}: {table}.{min(twice)} is in the configuration too; keep one of the two")
            own |= entries
            added += [(table, name) for name in entries]
    return added


def _with_environment(value: Any, keys: tuple[str, ...] = ()) -> Any:
    def variable(match: re.Match[str]) -> str:
        if not os.environ.get(match[1]):
            raise ConfigError(f"{'.'.join(keys)}: set the environment variable {match[1]}")
        return os.environ[match[1]]

    if isinstance(value, dict):
        return {key: _with_environment(item, (*keys, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_environment(item, keys) for item in value]
    return re.sub(r"\$\{(\w+)\}", variable, value) if isinstance(value, str) else value


def _explain(problem: ErrorDetails) -> str:
    """Never quotes the value, which may be a secret."""
    keys = [part for part in problem["loc"] if isinstance(part, str) and part != "[key]"]
    match problem["type"]:
        case "extra_forbidden":
            message = f"unknown key; {hint(keys[-1], _table_at(keys[:-1]).model_fields)}"
        case "missing":
            message = "missing; add this key"
        case "tuple_type":
            message = 'give a list in square brackets, such as ["a", "b"]'
        case "model_type" | "dict_type":
            message = f"should be a table, headed [{'.'.join(keys)}{'.NAME' * (problem['type'] == 'dict_type')}]"
        case _:
            message = problem["msg"].removeprefix("Value error, ")
    return f"{'.'.join(keys)}: {message}" if keys else message


def _table_at(keys: list[str]) -> type[BaseModel]:
    table: type[BaseModel] = Config
    names = iter(keys)
    for key in names:
        annotation = table.model_fields[key].annotation
        table = next(t for t in (*get_args(annotation), annotation) if isinstance(t, type) and issubclass(t, BaseModel))
        if get_origin(annotation) is dict:
            next(names, None)  # the name of a peer or a route
    return table
