"""`liver-node models add`: installs other people's segmentation models."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dicom_node.cli.messages import explained, fail
from inference.domain.protocol import Phase
from inference.models.names import STAGES

if TYPE_CHECKING:
    from inference.models.adding.install import Source

add = typer.Typer(help="Install an outside model for the organs, lesions, segments or veins.", no_args_is_help=True)


def _known_name(name: str) -> str:
    if name not in STAGES:
        raise typer.BadParameter(f"Give one of {', '.join(STAGES)}.")
    return name


class Device(StrEnum):
    """Where nnU-Net runs."""

    CPU = "cpu"
    CUDA = "cuda"


Name = Annotated[str, typer.Option("--as", callback=_known_name, help=f"What it serves: {', '.join(STAGES)}.")]
Into = Annotated[Path, typer.Option("--models-dir", file_okay=False, help="The folder of the site's own models.")]
Labels = Annotated[
    list[str] | None, typer.Option("--label", help="What a value of its label map means, as in 2=lesion. Repeat it.")
]
Phases = Annotated[
    list[Phase] | None,
    typer.Option(
        "--phase",
        case_sensitive=False,
        metavar="PHASE",
        show_default="the reference volume",
        help="The phase of each input channel, in order, such as arterial or portal.",
    ),
]
Folder = Annotated[Path, typer.Argument(exists=True, file_okay=False)]


@add.command()
def totalsegmentator(
    task: Annotated[
        str,
        typer.Argument(
            help="total, total_mr, liver_lesions, liver_lesions_mr, liver_segments, liver_segments_mr or liver_vessels."
        ),
    ],
    models_dir: Into,
    program: Annotated[str, typer.Option(help="Its program, in an environment of its own.")] = "TotalSegmentator",
    weights: Annotated[
        Path | None, typer.Option(exists=True, file_okay=False, show_default="where it has downloaded them")
    ] = None,
    phases: Phases = None,
) -> None:
    """A task of TotalSegmentator, with its usage statistics turned off."""
    from inference.models.adding.totalsegmentator import TASKS, totalsegmentator_source

    if task not in TASKS:
        raise typer.BadParameter(f"Give one of {', '.join(TASKS)}.", param_hint="TASK")
    with _explained():
        _install(totalsegmentator_source(task, program, weights, tuple(phases or ())), TASKS[task].name, models_dir)


@add.command()
def nnunet(
    folder: Folder,
    name: Name,
    models_dir: Into,
    program: Annotated[str, typer.Option(help="Its program, in an environment of its own.")] = "nnUNetv2_predict",
    phases: Phases = None,
    labels: Labels = None,
    folds: Annotated[list[str] | None, typer.Option("--fold", show_default="all that are trained")] = None,
    device: Device = Device.CPU,
    orientation: Annotated[
        str | None,
        typer.Option(show_default="as its validation images", help="How its training images were stored, as in RAS."),
    ] = None,
) -> None:
    """A results folder of nnU-Net v2, such as nnUNetTrainer__nnUNetPlans__3d_fullres."""
    from inference.models.adding.nnunet import Choices, nnunet_source

    choices = Choices(program, device.value, folds or (), orientation)
    with _explained():
        source = nnunet_source(folder, STAGES[name][0], _meanings(labels), tuple(phases or ()), choices)
        _install(source, name, models_dir)


@add.command()
def bundle(folder: Folder, name: Name, models_dir: Into, phases: Phases = None, labels: Labels = None) -> None:
    """A MONAI bundle, which runs with its own preprocessing and inferer."""
    from inference.models.adding.networks import bundle_source

    with _explained():
        _install(bundle_source(folder, STAGES[name][0], _meanings(labels), tuple(phases or ())), name, models_dir)


@add.command()
def onnx(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)],
    name: Name,
    models_dir: Into,
    orientation: Annotated[str, typer.Option(help="Where the three axes of its input point, as in RAS.")],
    spacing_mm: Annotated[tuple[float, float, float], typer.Option(help="Along those axes.")],
    labels: Labels = None,
    phases: Phases = None,
    window: Annotated[
        tuple[float, float] | None,
        typer.Option(show_default="none: a mean of 0 and a deviation of 1", help="The values that it is shown."),
    ] = None,
    scaled_to: Annotated[tuple[float, float], typer.Option(help="What the window's ends become.")] = (0, 1),
    patch: Annotated[tuple[int, int, int] | None, typer.Option(show_default="the file's, or 96 96 96")] = None,
) -> None:
    """An ONNX file that gives a score for each class and voxel."""
    from inference.models.adding.networks import onnx_source

    inputs = {"orientation": orientation, "spacing_mm": spacing_mm, "window": window, "scaled_to": scaled_to}
    with _explained():
        _install(onnx_source(file, tuple(phases or ()), patch, labels=_meanings(labels), **inputs), name, models_dir)


@add.command()
def program(
    command: Annotated[list[str], typer.Argument(help="After --, as in: -- segment {image} {labels}")],
    name: Name,
    models_dir: Into,
    labels: Labels = None,
    phases: Phases = None,
    orientation: Annotated[str, typer.Option(help="How the files that it is given are stored.")] = "LPS",
    version: Annotated[str | None, typer.Option(show_default="the program's name", help="For the reports.")] = None,
) -> None:
    """Any installed program that reads NIfTI files and writes a label map as NIfTI."""
    from inference.domain.outside import ProgramRun
    from inference.models.adding.install import Source, located

    words = " ".join(command)
    if not ("{image" in words or "{input}" in words) or not ("{labels}" in words or "{output}" in words):
        fail("The command must name its input as {image} or {input}, and its result as {labels} or {output}.")
    if nearby := [word for word in command[1:] if _is_relative_file(word)]:
        fail(f"The program runs in a folder of its own, so give the full path of {nearby[0]}.")
    with _explained():
        runs = ProgramRun(
            labels=_meanings(labels),
            phases=tuple(phases or ()),
            command=(located(command[0]), *command[1:]),
            orientation=orientation,
        )
        _install(Source(version or Path(command[0]).name, runs), name, models_dir)


def _is_relative_file(word: str) -> bool:
    with suppress(OSError):  # a word that is too long for a file's name
        return not Path(word).is_absolute() and Path(word).is_file()
    return False


def _meanings(labels: list[str] | None) -> dict[int, str]:
    meanings = {}
    for label in labels or ():
        value, _, meaning = label.partition("=")
        if not (value.strip().isdecimal() and meaning.strip()):
            raise typer.BadParameter(f"{label} is not a number and its meaning, as in 2=lesion.", param_hint="--label")
        meanings[int(value)] = "_".join(meaning.lower().replace("-", " ").split())
    return {value: meaning for value, meaning in meanings.items() if (value, meaning) != (0, "background")}


def _install(source: "Source", name: str, models_dir: Path) -> None:
    from inference.models.adding.install import install

    model = install(source, name, models_dir)
    used = [f"{value} {meaning}" for value, meaning in source.runs.labels.items() if meaning != "background"]
    typer.echo(
        f"Added {source.title} as {model.folder}.\n"
        f"Reads:  {', '.join(source.runs.phases) or 'the reference volume'}\n"
        f"Labels: {', '.join(used)}\n"
        f"A node whose models_dir is {models_dir} uses it from the next study on. It has not been tested here.\n"
        "`liver-node check` runs it on the phantom, and `liver-node evaluate` and `compare` score it on your patients."
    )


@contextmanager
def _explained() -> Iterator[None]:
    from pydantic import ValidationError

    from inference.models.card import ModelError, faults_of

    with explained(ModelError, OSError):
        try:
            yield
        except ValidationError as error:
            fail(faults_of(error))
