"""`liver-node serve`, and its two halves for a cluster."""

from pathlib import Path

import typer

from dicom_node.cli.messages import explained
from dicom_node.cli.options import DEFAULT_CONFIG, ConfigFile

app = typer.Typer()


@app.command()
def serve(config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Run the node: receive studies, analyse them and send the results."""
    _run(config, listen=True, work=True)


@app.command()
def listen(config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Only receive studies (and serve the console), for `work` to analyse."""
    _run(config, listen=True, work=False)


@app.command()
def work(config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Only analyse and deliver. On PostgreSQL, any number may run."""
    _run(config, listen=False, work=True)


def _run(config: Path, *, listen: bool, work: bool) -> None:
    from dicom_node.config import ConfigError
    from dicom_node.console.launch import serve_console
    from dicom_node.service import node
    from storage.index import StorageError

    with explained(ConfigError, StorageError, OSError):
        node.run(config, serve_console, listen=listen, work=work)
