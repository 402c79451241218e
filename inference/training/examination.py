"""A cohort's study as the pipeline would see it. The command line supplies the reader, since it may need DICOM."""

from collections.abc import Callable
from dataclasses import dataclass

from inference.aligned import AlignedStudy, Anatomy
from inference.study import Study
from inference.training.manifest import Case

PHANTOM_MANUFACTURER = "Simulated"
SIMULATION_NOTE = "liver-node simulation"
"""In the header of every image that the project generates, so that no card can take one for a patient."""


class UnreadableCaseError(Exception):
    """A case's files cannot be made into an examination. The message gives the cause."""


@dataclass(frozen=True, eq=False)
class Examination:
    study: Study
    aligned: AlignedStudy
    anatomy: Anatomy
    simulated: bool = False


Reader = Callable[[Case], Examination]
