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
    try:
        text = path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        raise ConfigError(f"{path} does not exist; `liver-node init` writes one") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise ConfigError(f"{path} cannot be read: {error.strerror}") from None
    return parse_config(text, path)


def parse_config(text: str, path: Path) -> Config:
    """The settings that `text` would give if it were saved at `path`."""
    try:
        tables = _with_environment(tomllib.loads(text))
        if not tables:  # as an editor leaves it for a moment; a running node would lose its peers
            raise ConfigError("it holds no settings; `liver-node init` writes a file to start from")
        return Config.model_validate(tables, context={"folder": path.absolute().parent})
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path} is not valid TOML: {error}") from None
    except ValidationError as error:
        raise ConfigError("\n".join(f"{path}: {_explain(problem)}" for problem in error.errors())) from None
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None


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
