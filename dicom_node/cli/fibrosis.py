"""`liver-node train fibrosis` and `evaluate fibrosis`."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dicom_node.cli.classifiers import Folder, ModelsDir, Page, Rules, Seed, Sources, Terms
from dicom_node.cli.messages import explained
from dicom_node.cli.training_groups import evaluate, train

if TYPE_CHECKING:
    from inference.training.examination import Reader

app = typer.Typer()


class Scale(StrEnum):
    """Those that run from 0 to 4, with cirrhosis at 4."""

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
    from inference.training.fibrosis import runs

    prefix = "S" if scale is Scale.SCHEUER else "F"
    provenance = runs.Provenance(scale.value, prefix, " ".join(population.split()), sources or (), terms)
    with _reading(models_dir, phase_rules) as reader:
        model = runs.train(manifest, out, provenance, seed, reader, _progress)
    typer.echo(f"Trained on {model.card.training_data[0]}.")
    typer.echo(f"Next: liver-node evaluate fibrosis {manifest} --model {out}")


@evaluate.command("fibrosis")
def evaluate_fibrosis(
    manifest: Manifest, model: Folder, report: Page = None, models_dir: ModelsDir = None, phase_rules: Rules = None
) -> None:
    """The model against single phases, NLE, APRI and FIB-4, with ROC, precision-recall and violin plots."""
    from inference.training.fibrosis import runs

    page = report or Path("fibrosis-report.html")
    with _reading(models_dir, phase_rules) as reader:
        aucs, outcome = runs.evaluate(manifest, model, page, reader, _progress)
    for question, estimate in aucs.items():
        typer.echo(f"AUC for {question.words}: {estimate}")
    typer.echo(f"{outcome}\nReport: {page}")


@contextmanager
def _reading(models_dir: Path | None, phase_rules: Path | None) -> Iterator["Reader"]:
    """A reader of cases, during whose use a fault in the user's files ends in a plain message."""
    from dicom_node.cohort import reader
    from inference.models.card import ModelError
    from inference.models.library import Library
    from inference.phases.rules import RulesError
    from inference.study import Modality
    from inference.tables import TableError

    with explained(ModelError, OSError, RulesError, TableError):
        yield reader(Library(models_dir), Modality.MR, phase_rules)


def _progress(line: str) -> None:
    typer.echo(line, err=True)
