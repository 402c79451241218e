"""`liver-node analyse`: a folder of DICOM files in, a folder of results out."""

from pathlib import Path
from typing import Annotated

import typer

from dicom_node.analysis.job import Job
from dicom_node.cli.fact_options import with_fact_options
from dicom_node.cli.messages import explained
from dicom_node.cli.options import DicomFolder, ModelsDir, PhaseRules
from dicom_node.results.folder import RECORD_FILE
from inference.domain.facts import ClinicalFacts

app = typer.Typer()


@app.command()
@with_fact_options
def analyse(
    folder: DicomFolder,
    out: Annotated[Path, typer.Option(file_okay=False, help="Where the results go. Earlier ones there are replaced.")],
    facts: ClinicalFacts,
    prior: Annotated[
        list[Path] | None,
        typer.Option(exists=True, file_okay=False, help="The results folder of an earlier study, to compare with."),
    ] = None,
    lesions: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="A SEG that a person drew or edited. Its lesions replace ours."),
    ] = None,
    anatomy_seg: Annotated[
        bool, typer.Option("--anatomy-seg", help="Write a second SEG, of the Couinaud segments and the veins.")
    ] = False,
    phase_rules: PhaseRules = None,
    models_dir: ModelsDir = None,
) -> None:
    """Analyse a study, and write its SEG, reports, key images, findings.json and report.html."""
    from rich.console import Console

    from dicom_node.analysis.tuning import loading_libraries

    terminal = Console(stderr=True, highlight=False, markup=False)
    with terminal.status("Loading the models") as status:
        with loading_libraries():
            from dicom_node.analysis.folders import FolderError, analyse_each
            from dicom_node.reading.files import find_files
            from inference.models.card import ModelError
            from inference.phases.rules import RulesError

        def progress(stage: str) -> None:
            status.update(stage) if terminal.is_terminal else terminal.print(stage)

        records = tuple(earlier / RECORD_FILE for earlier in prior or ())
        with explained(FolderError, ModelError, RulesError, OSError):
            files = tuple(find_files(folder))
            job = Job(
                files,
                out,
                facts,
                models_dir=models_dir,
                phase_rules=phase_rules,
                priors=records,
                anatomy_seg=anatomy_seg,
                corrections=(lesions,) if lesions else (),
            )
            reports = analyse_each(job, progress)
    typer.echo("\n\n".join(f"{report.impression}\nReport: {report.page}" for report in reports))
