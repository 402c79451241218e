"""What the administrator's commands share."""

import getpass
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from dicom_node.cli.messages import explained

if TYPE_CHECKING:
    from dicom_node.config import Config
    from storage.index import Index

_STEERS_A_TERMINAL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def actor() -> str:
    """Who the audit trail names: the person, not the service's user that they borrowed."""
    return os.environ.get("SUDO_USER") or getpass.getuser()


def settings(path: Path) -> "Config":
    """Loads the configuration, or ends the command with what is wrong in it."""
    from dicom_node.config import ConfigError, load_config

    with explained(ConfigError):
        return load_config(path)


@contextmanager
def index_of(config: "Config") -> Iterator["Index"]:
    """Opens the index, and turns a failure of it or of an operation into a message."""
    from sqlalchemy.exc import DBAPIError

    from dicom_node.service.operations import OperationError, open_index
    from storage.index import StorageError

    with explained(StorageError, OperationError, DBAPIError), closing(open_index(config)) as index:
        yield index


def record_edit(old: "Config", new: "Config") -> None:
    """Adds an edit of the configuration to the audit trail, if the data folder exists.

    Making the folder here might give it to the wrong user.
    """
    if new.node.data_dir.is_dir():
        from dicom_node.admin import changes

        with index_of(new) as index:
            changes.record(index, actor(), old, new)


def plain(value: object) -> str:
    """The value as text without control characters, so that what a peer sent cannot move the cursor or forge a line."""
    return _STEERS_A_TERMINAL.sub(" ", "" if value is None else str(value))


def print_json(value: object) -> None:
    import json

    from pydantic_core import to_jsonable_python

    typer.echo(json.dumps(to_jsonable_python(value), indent=2))


def print_table(rows: Iterable[Sequence[object]], heading: Sequence[str] = (), indent: str = "") -> None:
    """One line a row, however narrow the terminal, so that nothing is cut and grep finds it."""
    from rich.cells import cell_len, set_cell_size

    lines = [[plain(cell) for cell in row] for row in (heading, *rows) if row]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for number, line in enumerate(lines):
        text = "  ".join(map(set_cell_size, line, widths)).rstrip()
        typer.secho(indent + text, bold=True if heading and number == 0 else None)
