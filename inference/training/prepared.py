"""A cohort's study as the pipeline would see it. The command line supplies the reader, since it may need DICOM."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from inference.domain.aligned import AlignedStudy
from inference.domain.anatomy import Anatomy
from inference.domain.protocol import Phase
from inference.domain.study import Study
from inference.training.manifest import Case
from inference.training.tables import TableError

IMAGE_PHASES: list[Phase] = [phase for phase in Phase if phase not in (Phase.OTHER, Phase.UNDETERMINED)]
IMAGE_COLUMN = re.compile(rf"({'|'.join(IMAGE_PHASES)})(?:_(\d+))?")
"""A manifest's column that names a NIfTI file: a phase, and the pass's number if it has several."""
PHANTOM_MANUFACTURER = "Simulated"
SIMULATION_NOTE = "liver-node simulation"
"""In the header of every image that the project generates, so that no card can take one for a patient."""


class UnreadableCaseError(Exception):
    """A case's files cannot be made into an examination. The message gives the cause."""


@dataclass(frozen=True, eq=False)
class PreparedCase:
    study: Study
    aligned: AlignedStudy
    anatomy: Anatomy
    simulated: bool = False


Reader = Callable[[Case], PreparedCase]


def check_files(cases: Iterable[Case]) -> None:
    """Images that are listed under two patients could end up on both sides of a split.

    A missing file shows here too, before hours go into reading the other studies.
    """
    owners: dict[Path, Case] = {}
    for case in cases:
        columns = ("dicom", "mask", *filter(IMAGE_COLUMN.fullmatch, case.row.cells))
        for path in filter(None, map(case.optional_path, columns)):
            first = owners.setdefault(path.resolve(), case)
            if first.patient != case.patient:
                raise TableError(
                    f"{case.row.file}: lines {first.row.line} and {case.row.line} give {path.name} to two patients."
                )
