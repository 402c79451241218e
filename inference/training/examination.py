"""A cohort's study as the pipeline would see it. The command line supplies the reader, since it may need DICOM."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from inference.aligned import AlignedStudy, Anatomy
from inference.phases.protocol import Phase
from inference.study import Study
from inference.training.manifest import Case

IMAGE_PHASES: list[Phase] = [phase for phase in Phase if phase not in (Phase.OTHER, Phase.UNDETERMINED)]
IMAGE_COLUMN = re.compile(rf"({'|'.join(IMAGE_PHASES)})(?:_(\d+))?")
"""A manifest's column that names a NIfTI file: a phase, and the pass's number if it has several."""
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
