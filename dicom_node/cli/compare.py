"""`liver-node compare`: whether a candidate model does better than the installed one."""

from pathlib import Path
from typing import Annotated

import typer

from dicom_node.cli.administration import print_table, settings
from dicom_node.cli.classifiers import reading
from dicom_node.cli.messages import explained
from dicom_node.cli.options import ModelsDir, PhaseRules

app = typer.Typer()


@app.command(rich_help_panel="Models")
def compare(
    cohort: Annotated[Path, typer.Argument(exists=True, help="A cohort as `evaluate` takes it for this model.")],
    candidate: Annotated[Path, typer.Option(exists=True, file_okay=False, help="The folder of the model to try.")],
    all_unseen: Annotated[
        bool, typer.Option("--all-unseen", help="Also use the training split, less the patients that a card lists.")
    ] = False,
    report: Annotated[Path | None, typer.Option(dir_okay=False, show_default="MODEL-comparison.html")] = None,
    models_dir: ModelsDir = None,
    phase_rules: PhaseRules = None,
    config: Annotated[Path | None, typer.Option(help="Take those two from this configuration.")] = None,
) -> None:
    """Compare a candidate model with the installed one, on the same patients."""
    from inference.domain.study import UnreadablePixelsError
    from inference.training.comparison import compare as comparing

    if config:
        node = settings(config).node
        models_dir, phase_rules = models_dir or node.models_dir, phase_rules or node.phase_rules
    with reading(models_dir, phase_rules) as (reader, track), explained(UnreadablePixelsError):
        pair = comparing.pair_with(candidate, reader)
        track.say(f"The installed model is {pair.installed.folder}.")
        page = report or Path(f"{pair.candidate.card.name}-comparison.html")
        result = comparing.compare(pair, cohort, page, reader, track, all_unseen=all_unseen)
    typer.echo(result.title)
    print_table(result.rows, comparing.HEADING)
    typer.echo("\n".join([*result.caveats, f"Report: {page}"]))
