"""How commands speak to the person at the terminal."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import typer


def fail(message: str) -> NoReturn:
    typer.echo(f"Error: {message}", err=True)
    raise typer.Exit(1)


@contextmanager
def explained(*errors: type[Exception]) -> Iterator[None]:
    """Turns errors that name their own cause into a message without a traceback."""
    try:
        yield
    except errors as error:
        fail(str(error))
