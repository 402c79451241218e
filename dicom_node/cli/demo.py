"""`liver-node demo`."""

import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from dicom_node.cli.messages import explained

app = typer.Typer()


@app.command()
def demo(
    study: Annotated[
        Path | None,
        typer.Option(help="Send this folder of DICOM instead of the phantom.", exists=True, file_okay=False),
    ] = None,
    out: Annotated[Path, typer.Option(help="Where the results are saved.", file_okay=False)] = Path("demo-results"),
) -> None:
    """Start a small PACS and the node, send a study, and show what comes back."""
    from rich.console import Console

    from dicom_node.demo.errors import DemoError
    from dicom_node.demo.run import demonstrate

    # As on Ctrl-C, the node is stopped and its copy of the study removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with explained(DemoError, OSError):
        demonstrate(study, out, Console(markup=False, highlight=False, emoji=False, soft_wrap=True))
