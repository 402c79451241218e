"""`liver-node models`: what is installed, and whether it is whole."""

import json
from pathlib import Path
from typing import Annotated

import typer

from dicom_node.cli.messages import explained, fail
from dicom_node.cli.options import ModelsDir

app = typer.Typer()


@app.command(rich_help_panel="Models")
def models(
    as_json: Annotated[bool, typer.Option("--json", help="Print each model's card as JSON.")] = False,
    models_dir: ModelsDir = None,
    config: Annotated[Path | None, typer.Option(help="Take that folder from this configuration.")] = None,
) -> None:
    """List the installed models, and verify their files."""
    from dicom_node.config import ConfigError, load_config
    from inference.models.card import ModelError
    from inference.models.library import Library

    with explained(ConfigError, ModelError):
        installed = Library(models_dir or (load_config(config).node.models_dir if config else None)).installed()
    listed, faults = [], []
    for model in installed:
        card, fault = model.card, None
        try:
            model.verify()
        except ModelError as error:
            faults.append(fault := str(error))
        state = {"validated_on_patients": card.validated_on_patients, "folder": str(model.folder), "fault": fault}
        listed.append(card.model_dump(mode="json") | state)
        if not as_json:
            validated = "validated on patients" if card.validated_on_patients else "NOT validated on patients"
            files = "DAMAGED" if fault else "verified" if card.sha256 else "no checksums"
            typer.echo(
                f"{card.name} {card.version}: {validated}; files {files}\n  {card.description}\n  {model.folder}"
            )
    if as_json:
        typer.echo(json.dumps(listed, indent=2))
    if faults:
        fail("\n".join(faults))
