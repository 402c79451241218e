"""`liver-node train` and `evaluate` for the lesion classifiers, and `example-cohort`."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dicom_node.cli.messages import explained, suggest
from dicom_node.cli.training_groups import evaluate, train
from inference.training.settings import CtSettings, LiradsSettings, MrSettings, Settings

if TYPE_CHECKING:
    from inference.training.progress import Tracker
    from inference.training.reader import CohortReader

app = typer.Typer()


class ClassifierName(StrEnum):
    """The lesion classifiers, by their models' names."""

    CT = "ct-lesion-type"
    MR = "mr-lesion-type"
    LIRADS = "lirads-features"


Manifest = Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A CSV file with one row for each lesion.")]
Out = Annotated[Path, typer.Option(help="A new folder for the model. Run the same command again to resume.")]
Folder = Annotated[Path, typer.Option(exists=True, file_okay=False, help="The model's folder. Its card is updated.")]
Page = Annotated[Path | None, typer.Option(dir_okay=False, help="The HTML report.", show_default="MODEL-report.html")]
ModelsDir = Annotated[Path | None, typer.Option(help="The site's own models, for finding organs and lesions.")]
Rules = Annotated[Path | None, typer.Option(help="A site's own words for its series, as a TOML file.")]
Sources = Annotated[list[str] | None, typer.Option("--source", help="Where the data came from, for the card.")]
Terms = Annotated[str, typer.Option(help="The terms of the data, for the card.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1)]
Epochs = Annotated[int, typer.Option(min=1, help="How often each lesion is shown, newly augmented.")]
Batch = Annotated[int, typer.Option(min=4)]
Width = Annotated[int, typer.Option(min=2, max=128, help="The number of maps in the first layer.")]
Voxels = Annotated[int, typer.Option(min=16, max=96, help="The cube's side, a multiple of 8.")]
Rate = Annotated[float, typer.Option(min=1e-8, max=0.1)]


@train.command(ClassifierName.CT)
def train_ct(
    manifest: Manifest,
    out: Out,
    epochs: Epochs = CtSettings.epochs,
    batch: Batch = CtSettings.batch,
    width: Width = CtSettings.width,
    pixels: Annotated[int, typer.Option(help="The input's side: 128, or for speed 64 or 32.")] = CtSettings.pixels,
    relative: Annotated[
        bool, typer.Option(help="Read each phase against the surrounding tissue, which takes less training.")
    ] = CtSettings.relative,
    caution: Annotated[
        float, typer.Option(min=0, max=100, help="The weight of a further loss for reading a cancer as benign.")
    ] = CtSettings.caution,
    learning_rate: Rate = CtSettings.learning_rate,
    seed: Seed = 0,
    sources: Sources = None,
    terms: Terms = "",
    models_dir: ModelsDir = None,
    phase_rules: Rules = None,
) -> None:
    """HCC, metastasis, benign or abscess on multiphase CT."""
    if pixels not in (32, 64, 128):
        raise typer.BadParameter("It must be 32, 64 or 128.", param_hint="--pixels")
    settings = CtSettings(epochs, batch, width, pixels, learning_rate, seed, relative, caution)
    _train(ClassifierName.CT, manifest, out, settings, sources, terms, models_dir, phase_rules)


@train.command(ClassifierName.MR)
def train_mr(
    manifest: Manifest,
    out: Out,
    features: Annotated[int, typer.Option(min=1, help="How many of the best features to keep.")] = MrSettings.features,
    trees: Annotated[int, typer.Option(min=1, max=10_000)] = MrSettings.trees,
    seed: Seed = 0,
    sources: Sources = None,
    terms: Terms = "",
    models_dir: ModelsDir = None,
    phase_rules: Rules = None,
) -> None:
    """Adenoma, cyst, haemangioma, HCC or metastasis on MR with an extracellular agent."""
    _train(ClassifierName.MR, manifest, out, MrSettings(features, trees, seed), sources, terms, models_dir, phase_rules)


@train.command(ClassifierName.LIRADS)
def train_lirads(
    manifest: Manifest,
    out: Out,
    epochs: Epochs = LiradsSettings.epochs,
    batch: Batch = LiradsSettings.batch,
    width: Width = LiradsSettings.width,
    voxels: Voxels = LiradsSettings.voxels,
    learning_rate: Rate = LiradsSettings.learning_rate,
    other_segmenters: Annotated[
        bool, typer.Option(help="Also train the phase-specific and joint segmenters, for the report to compare.")
    ] = False,
    seed: Seed = 0,
    sources: Sources = None,
    terms: Terms = "",
    models_dir: ModelsDir = None,
    phase_rules: Rules = None,
) -> None:
    """Diameter, APHE, washout and capsule on gadoxetate MR."""
    if voxels % 8:
        raise typer.BadParameter("It must be a multiple of 8.", param_hint="--voxels")
    settings = LiradsSettings(epochs, batch, width, voxels, learning_rate, other_segmenters, seed)
    _train(ClassifierName.LIRADS, manifest, out, settings, sources, terms, models_dir, phase_rules)


@evaluate.command(ClassifierName.CT)
def evaluate_ct(
    manifest: Manifest, model: Folder, report: Page = None, models_dir: ModelsDir = None, phase_rules: Rules = None
) -> None:
    """Confusion matrix, ROC curves, calibration and the phase-cheating experiment."""
    _evaluate(ClassifierName.CT, manifest, model, report, models_dir, phase_rules)


@evaluate.command(ClassifierName.MR)
def evaluate_mr(
    manifest: Manifest,
    model: Folder,
    report: Page = None,
    search: Annotated[bool, typer.Option(help="Also try other numbers of features and trees.")] = False,
    models_dir: ModelsDir = None,
    phase_rules: Rules = None,
) -> None:
    """Five types and benign against malignant, leaving one patient out, and feature sets A to D."""
    _evaluate(ClassifierName.MR, manifest, model, report, models_dir, phase_rules, search=search)


@evaluate.command(ClassifierName.LIRADS)
def evaluate_lirads(
    manifest: Manifest, model: Folder, report: Page = None, models_dir: ModelsDir = None, phase_rules: Rules = None
) -> None:
    """Dice, diameter, the features' ROC curves, and the category against an end-to-end network."""
    _evaluate(ClassifierName.LIRADS, manifest, model, report, models_dir, phase_rules)


@app.command(rich_help_panel="Models")
def example_cohort(
    classifier: Annotated[ClassifierName, typer.Argument(help="The model that the cohort is for.")],
    folder: Annotated[Path, typer.Argument(help="A new folder for the images and cohort.csv.")],
    patients: Annotated[int, typer.Option(min=7, max=999, help="How many phantoms to make.")] = 40,
    livers: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="A manifest of CT scans to use instead of phantoms."),
    ] = None,
    studies: Annotated[int, typer.Option(min=1, max=99, help="How many studies to simulate in each liver.")] = 1,
    seed: Seed = 0,
    models_dir: ModelsDir = None,
) -> None:
    """Make a simulated cohort, to try training and evaluation on."""
    from inference.training.classifiers import example, hosts

    with reading(models_dir, None) as (reader, track):
        if livers:
            chosen = hosts.real_hosts(classifier, livers, reader, seed, track)
        else:
            chosen = example.phantom_hosts(classifier, patients, seed, track)
        manifest = example.write_example(classifier, chosen, studies, folder, seed)
    suggest("train", classifier, manifest, "--out", f"models/{classifier}")


def _train(
    name: ClassifierName,
    manifest: Path,
    out: Path,
    settings: Settings,
    sources: list[str] | None,
    terms: str,
    models_dir: Path | None,
    phase_rules: Path | None,
) -> None:
    from inference.training import runs
    from inference.training.classifiers import systems

    with reading(models_dir, phase_rules) as (reader, track):
        model = runs.train(systems.SYSTEMS[name], manifest, out, settings, reader, track, sources or (), terms)
    typer.echo(f"Trained on {model.card.training_data[0]}.")
    suggest("evaluate", name, manifest, "--model", out)


def _evaluate(
    name: ClassifierName,
    manifest: Path,
    folder: Path,
    page: Path | None,
    models_dir: Path | None,
    phase_rules: Path | None,
    **options: bool,
) -> None:
    from inference.training import runs
    from inference.training.classifiers import systems

    page = page or Path(f"{name}-report.html")
    with reading(models_dir, phase_rules) as (reader, track):
        result, outcome = runs.evaluate(systems.SYSTEMS[name], manifest, folder, page, reader, track, **options)
    for figure, estimate in result.figures.items():
        typer.echo(f"{figure}: {estimate}")
    typer.echo(f"{outcome}\nReport: {page}")


@contextmanager
def reading(models_dir: Path | None, phase_rules: Path | None) -> Iterator[tuple["CohortReader", "Tracker"]]:
    """Yields a cohort reader and a progress display, and turns a fault in the user's files into a plain message."""
    from dicom_node.reading.cohort import cohort_reader
    from inference.models.card import ModelError
    from inference.phases.rules import RulesError
    from inference.training.progress import Tracker
    from inference.training.system import CohortError
    from inference.training.tables import TableError

    with explained(CohortError, ModelError, OSError, RulesError, TableError):
        yield cohort_reader(models_dir, phase_rules), Tracker()
