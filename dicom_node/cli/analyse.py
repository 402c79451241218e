"""`liver-node analyse`: a folder of DICOM files in, a folder of results out."""

from pathlib import Path
from typing import Annotated

import typer

from dicom_node.cli.fact_options import with_fact_options
from dicom_node.cli.messages import explained
from dicom_node.job import Job
from inference.facts import ClinicalFacts

app = typer.Typer()


@app.command()
@with_fact_options
def analyse(
    folder: Annotated[Path, typer.Argument(exists=True, file_okay=False, help="DICOM files, in any subfolders.")],
    out: Annotated[Path, typer.Option(file_okay=False, help="Where the results go. Earlier ones there are replaced.")],
    facts: ClinicalFacts,
    prior: Annotated[
        list[Path] | None,
        typer.Option(exists=True, file_okay=False, help="The results folder of an earlier study, to compare with."),
    ] = None,
    phase_rules: Annotated[Path | None, typer.Option(help="A site's own words for its series, as a TOML file.")] = None,
    models_dir: Annotated[Path | None, typer.Option(help="A folder of the site's own models.")] = None,
) -> None:
    """Analyse a study, and write its SEG, reports, key images, findings.json and report.html."""
    from rich.console import Console

    terminal = Console(stderr=True, highlight=False, markup=False)
    with terminal.status("Loading the models") as status:
        from dicom_node.folders import FolderError, analyse_folder
        from inference.models.card import ModelError
        from inference.phases.rules import RulesError

        def progress(stage: str) -> None:
            status.update(stage) if terminal.is_terminal else terminal.print(stage)

        job = Job((), out, facts, models_dir=models_dir, phase_rules=phase_rules)
        with explained(FolderError, ModelError, RulesError, OSError):
            reports = analyse_folder(folder, job, prior or [], progress)
    for report in reports:
        typer.echo("\n".join([*report.impression, f"Report: {report.page}"]))
