"""What the card of an outside model says about running it: a MONAI bundle, an ONNX file or a program."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt

from inference.domain.protocol import Phase

_AXIS_OF = {"L": 0, "R": 0, "P": 1, "A": 1, "S": 2, "I": 2}


def _orientation(letters: str) -> str:
    if sorted(_AXIS_OF.get(letter, -1) for letter in letters.upper()) != [0, 1, 2]:
        raise ValueError("give one of L and R, one of P and A, and one of S and I, as in RAS")
    return letters.upper()


def _interval(ends: tuple[float, float]) -> tuple[float, float]:
    if not ends[0] < ends[1]:
        raise ValueError("give the lower end first")
    return ends


Orientation = Annotated[str, AfterValidator(_orientation)]
"""Where each axis of an array points in the patient, in the order of NIfTI and MONAI."""
Interval = Annotated[tuple[float, float], AfterValidator(_interval)]


class _Run(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    labels: dict[PositiveInt, str]
    """What each value of the model's label map means."""
    phases: tuple[Phase, ...] = ()
    """One for each input channel. With none, the model reads the reference volume, whatever its phase."""


class BundleRun(_Run):
    """A MONAI bundle, with the `preprocessing` and `inferer` of its own configuration."""

    kind: Literal["bundle"] = "bundle"
    sigmoid: bool = False
    """Whether each output channel is a mask of its own. They are then the labels from 1 up."""


class OnnxRun(_Run):
    """An ONNX file, which says nothing about how its input is prepared."""

    kind: Literal["onnx"] = "onnx"
    orientation: Orientation
    spacing_mm: tuple[PositiveFloat, PositiveFloat, PositiveFloat]
    patch: tuple[PositiveInt, PositiveInt, PositiveInt]
    window: Interval | None = None
    """Without one, each channel is given a mean of 0 and a standard deviation of 1."""
    scaled_to: Interval = (0.0, 1.0)
    """What the ends of the window become."""


class ProgramRun(_Run):
    """An installed program that reads NIfTI files and writes a label map as NIfTI."""

    kind: Literal["program"] = "program"
    command: Annotated[tuple[str, ...], Field(min_length=1)]
    """The program and its arguments. `inference.models.outside.program` fills in the names in braces."""
    environment: dict[str, str] = {}
    files: dict[Annotated[str, Field(pattern=r"^\w[\w.-]*$")], str] = {}
    """Text files by name, which are put in the program's working folder before each run."""
    orientation: Orientation = "LPS"
    suffix: Literal[".nii.gz", ".nii"] = ".nii.gz"


Run = Annotated[BundleRun | OnnxRun | ProgramRun, Field(discriminator="kind")]
