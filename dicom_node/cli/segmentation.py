"""`liver-node train` and `evaluate` for the segmentation networks."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from dicom_node.cli.messages import explained, suggest
from dicom_node.cli.training_groups import evaluate, train
from inference.models.names import DESCRIPTIONS, OUTSIDE_ONLY, STAGES

Cohort = Annotated[
    Path, typer.Argument(exists=True, help="A CSV file with one row for each scan, or a Decathlon folder.")
]


def train_network(
    context: typer.Context,
    cohort: Cohort,
    out: Annotated[Path, typer.Option(file_okay=False, help="A new folder for the model. Run again to resume.")],
    steps: Annotated[int | None, typer.Option(min=1, show_default="as for the shipped model")] = None,
    fine_tune: Annotated[bool, typer.Option("--fine-tune", help="Start from the shipped model.")] = False,
    start_from: Annotated[
        Path | None, typer.Option(exists=True, file_okay=False, help="Start from this model.")
    ] = None,
    fold: Annotated[
        int | None, typer.Option(min=0, max=4, help="Hold out this fifth of the training patients.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 2)] = 0,
    sources: Annotated[
        list[str] | None, typer.Option("--source", help="Where the data came from, for the card.")
    ] = None,
    terms: Annotated[str, typer.Option(help="The terms of the data, for the card.")] = "",
    prepared: Annotated[
        Path | None,
        typer.Option(
            "--prepare",
            file_okay=False,
            help="Write the cohort into this folder, to train on another machine. Run again afterwards for the model.",
        ),
    ] = None,
) -> None:
    """Trains the segmentation model that the command is named for."""
    from dicom_node.reading.cohort import cohort_reader
    from inference.models.card import read_card
    from inference.models.library import Library, Model
    from inference.training.progress import Tracker
    from inference.training.segmentation.job_folder import JobFolder
    from inference.training.segmentation.train import Run, finish, prepare, train

    name = str(context.info_name)
    if fine_tune and start_from:
        raise typer.BadParameter("Give either --fine-tune or --start-from.")
    with _explained():
        parent = (
            Model(start_from, read_card(start_from)) if start_from else Library().require(name) if fine_tune else None
        )
        run = Run(name, cohort, out.resolve(), steps, seed, parent, fold, tuple(sources or ()), terms)
        folder = JobFolder(prepared) if prepared else None
        if folder and not folder.is_prepared:
            prepare(run, folder, cohort_reader(), Tracker())
            typer.echo(f"Prepared {folder.path}, which holds the cohort's images. {folder.next_steps}")
            return
        model = finish(run, folder) if folder else train(run, cohort_reader(), Tracker())
    typer.echo(f"Trained on {model.card.training_data[0]}.")
    same_fold = [] if fold is None else ["--fold", str(fold)]
    suggest("evaluate", name, cohort, "--model", out, *same_fold)


def evaluate_network(
    context: typer.Context,
    cohort: Cohort,
    model: Annotated[
        Path,
        typer.Option(
            file_okay=False,
            help="The model's folder, whose card is updated. A new one gets a copy of the shipped model.",
        ),
    ],
    report: Annotated[Path | None, typer.Option(dir_okay=False, show_default="MODEL-report.html")] = None,
    all_unseen: Annotated[
        bool, typer.Option("--all-unseen", help="The model has seen none of these patients: use all.")
    ] = False,
    fold: Annotated[int | None, typer.Option(min=0, max=4, help="Use the fifth that training held out.")] = None,
    models_dir: Annotated[Path | None, typer.Option(help="The site's own models, for the other stages.")] = None,
) -> None:
    """Validates the segmentation model that the command is named for."""
    from dicom_node.analysis.tuning import tune_process
    from dicom_node.reading.cohort import cohort_reader
    from inference.training.progress import Tracker
    from inference.training.segmentation.evaluate import Evaluation, evaluate

    tune_process()
    name = str(context.info_name)
    page = report or Path(f"{name}-report.html")
    if not model.exists() and name in OUTSIDE_ONLY:
        raise typer.BadParameter(f"{model} does not exist, and no {name} is shipped.", param_hint="--model")
    if not model.exists():
        typer.echo(f"{model} does not exist, so the shipped {name} is evaluated.")
    with _explained():
        job = Evaluation(name, cohort, model, page, all_unseen, fold)
        validation, estimates = evaluate(job, cohort_reader(models_dir), Tracker())
    typer.echo(f"Measured on {validation.on}, with {validation.patients} patient{'s' * (validation.patients > 1)}:")
    for figure, estimate in estimates.items():
        typer.echo(f"  {figure}: {estimate}")
    typer.echo(f"Report: {page}")


@contextmanager
def _explained() -> Iterator[None]:
    from inference.domain.study import UnreadablePixelsError
    from inference.models.card import ModelError
    from inference.training.segmentation.job_folder import JobError
    from inference.training.tables import TableError

    with explained(JobError, ModelError, OSError, TableError, UnreadablePixelsError):
        yield


for _name, _summary in DESCRIPTIONS.items():
    train.command(_name, help=_summary)(train_network)
    evaluate.command(_name, help=_summary)(evaluate_network)
for _name in OUTSIDE_ONLY:
    evaluate.command(_name, help="An outside model of the {} on {}.".format(*STAGES[_name]))(evaluate_network)
