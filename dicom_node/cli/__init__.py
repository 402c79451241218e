"""The `liver-node` command. Each command imports its machinery when it runs, so that `--help` is instant."""

import importlib
import pkgutil

import typer


def application() -> typer.Typer:
    """The commands of every module in this package that has an `app`."""
    root = typer.Typer(
        help="Liver CT and MR analysis beside a PACS. Research software, not a medical device.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    for found in pkgutil.iter_modules(__path__):
        if commands := getattr(importlib.import_module(f"{__name__}.{found.name}"), "app", None):
            root.add_typer(commands)
    return root


def main() -> None:
    application()()
