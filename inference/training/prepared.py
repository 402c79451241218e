"""A cohort's study as the pipeline would see it, and the manifest's columns that name its images."""

import re
from collections.abc import Iterable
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


@dataclass(frozen=True, eq=False)
class PreparedCase:
    """A study with its registered phases, its organs and its lesions."""

    study: Study
    aligned: AlignedStudy
    anatomy: Anatomy
    simulated: bool = False


def check_files(cases: Iterable[Case]) -> None:
    """Raises if a file is missing, before hours go into reading, or if two patients share one.

    Images that are listed under two patients could end up on both sides of a split.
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
