"""`liver-node train fibrosis` and `evaluate fibrosis`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from dicom_node.cli.classifiers import Folder, ModelsDir, Page, Rules, Seed, Sources, Terms, reading
from dicom_node.cli.messages import suggest
from dicom_node.cli.training_groups import evaluate, train
from inference.training.settings import FibrosisSettings

app = typer.Typer()


class Scale(StrEnum):
    """The staging scales that run from 0 to 4, with cirrhosis at 4."""

    SCHEUER = "Scheuer"
    METAVIR = "METAVIR"
    BATTS_LUDWIG = "Batts-Ludwig"
    NASH_CRN = "NASH-CRN"


Manifest = Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A CSV file with one row for each study.")]


@train.command("fibrosis")
def train_fibrosis(
    manifest: Manifest,
    out: Annotated[Path, typer.Option(help="A new folder for the model.")],
    scale: Annotated[Scale, typer.Option(case_sensitive=False, help="The scale of the stages. Reports name it.")],
    population: Annotated[str, typer.Option(help='Reports name it, such as "adults with chronic hepatitis B".')],
    seed: Seed = 0,
    sources: Sources = None,
    terms: Terms = "",
    models_dir: ModelsDir = None,
    phase_rules: Rules = None,
) -> None:
    """Significant fibrosis, advanced fibrosis and cirrhosis on five-phase gadoxetate MR."""
    if not population.strip():
        raise typer.BadParameter("It must not be empty.", param_hint="--population")
    from inference.training import runs
    from inference.training.fibrosis.system import FIBROSIS

    settings = FibrosisSettings(scale.value, "S" if scale is Scale.SCHEUER else "F", " ".join(population.split()), seed)
    with reading(models_dir, phase_rules) as (reader, track):
        model = runs.train(FIBROSIS, manifest, out, settings, reader, track, sources or (), terms)
    typer.echo(f"Trained on {model.card.training_data[0]}.")
    suggest("evaluate", "fibrosis", manifest, "--model", out)


@evaluate.command("fibrosis")
def evaluate_fibrosis(
    manifest: Manifest, model: Folder, report: Page = None, models_dir: ModelsDir = None, phase_rules: Rules = None
) -> None:
    """The model against single phases, NLE, APRI and FIB-4, with ROC, precision-recall and violin plots."""
    from inference.liver.fibrosis.model import StageQuestion
    from inference.training import runs
    from inference.training.fibrosis.system import FIBROSIS, auc_name

    page = report or Path("fibrosis-report.html")
    with reading(models_dir, phase_rules) as (reader, track):
        result, outcome = runs.evaluate(FIBROSIS, manifest, model, page, reader, track)
    for question in StageQuestion:
        typer.echo(f"AUC for {question.words}: {result.figures[auc_name(question)]}")
    typer.echo(f"{outcome}\nReport: {page}")
