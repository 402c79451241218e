"""`liver-node models`: what is installed, and whether it is whole."""

import json
from pathlib import Path
from typing import Annotated

import typer

from dicom_node.cli.messages import explained, fail
from dicom_node.cli.models_add import add
from dicom_node.cli.options import ModelsDir

app = typer.Typer()
group = typer.Typer()
app.add_typer(group, name="models", rich_help_panel="Models")
group.add_typer(add, name="add")


@group.callback(invoke_without_command=True)
def models(
    context: typer.Context,
    as_json: Annotated[bool, typer.Option("--json", help="Print each model's card as JSON.")] = False,
    models_dir: ModelsDir = None,
    config: Annotated[Path | None, typer.Option(help="Take that folder from this configuration.")] = None,
) -> None:
    """List the installed models and verify their files, or add other people's."""
    if context.invoked_subcommand:
        return
    from dicom_node.config import ConfigError, load_config
    from inference.models.card import ModelError
    from inference.models.library import Library
    from inference.models.validations import validations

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
            files = "DAMAGED" if fault else "verified" if card.sha256 else "no checksums"
            lines = f"{card.name} {card.version}", card.description, *validations(card), f"{model.folder} ({files})"
            typer.echo("\n  ".join(lines))
    if as_json:
        typer.echo(json.dumps(listed, indent=2))
    if faults:
        fail("\n".join(faults))
