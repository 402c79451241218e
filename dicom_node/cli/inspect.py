"""`liver-node inspect`: the volumes in a folder, their phases and the reasons."""

import json
from functools import partial
from typing import Annotated

import typer

from dicom_node.cli.messages import explained
from dicom_node.cli.options import AsJson, DicomFolder, ModelsDir, PhaseRules

app = typer.Typer()


@app.command()
def inspect(
    folder: DicomFolder,
    as_json: AsJson = False,
    headers_only: Annotated[
        bool, typer.Option("--headers-only", help="Read no pixels: quick, but a misleading name goes unnoticed.")
    ] = False,
    phase_rules: PhaseRules = None,
    models_dir: ModelsDir = None,
) -> None:
    """List the volumes in a folder, with the phase of each and the reasons."""
    from rich.console import Console

    from dicom_node.analysis.tuning import loading_libraries
    from dicom_node.reading import inspection
    from inference.models.card import ModelError
    from inference.phases.rules import RulesError

    with explained(ModelError, RulesError), Console(stderr=True).status("Reading the studies"):
        organs_of = None
        if not headers_only:
            with loading_libraries():
                from inference.anatomy.organs import find_organs
                from inference.models.library import Library

            organs_of = partial(find_organs, library=Library(models_dir))
        report = inspection.inspect(folder, organs_of, phase_rules)
    typer.echo(json.dumps(inspection.as_json(report), indent=2) if as_json else inspection.as_text(report))
