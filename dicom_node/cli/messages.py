"""How commands speak to the person at the terminal."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import typer


def fail(message: str) -> NoReturn:
    """Prints the error and ends the command with exit code 1."""
    typer.echo(f"Error: {message}", err=True)
    raise typer.Exit(1)


def suggest(*words: object) -> None:
    """Names the next command, ready to paste into a shell."""
    typer.echo(f"Next: liver-node {shlex.join(map(str, words))}")


@contextmanager
def explained(*errors: type[Exception]) -> Iterator[None]:
    """Turns errors that name their own cause into a message without a traceback."""
    try:
        yield
    except errors as error:
        fail(str(error))
