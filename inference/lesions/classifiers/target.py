"""One lesion in its study, and whether a model may be asked about it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from inference.domain.aligned import AlignedStudy, AlignedVolume
from inference.domain.anatomy import Anatomy
from inference.domain.card import Scope
from inference.domain.facts import ClinicalFacts
from inference.domain.protocol import Phase
from inference.domain.structures import Structure
from inference.imaging.grid import Box
from inference.models.scope import OutOfScopeError

UNTREATED_ONLY = "it knows only untreated lesions"


@dataclass(frozen=True, eq=False)
class StudyContext:
    """What the lesions of one study share."""

    aligned: AlignedStudy
    anatomy: Anatomy
    facts: ClinicalFacts

    @cached_property
    def boxes(self) -> dict[int, Box]:
        return {number: box for number, box in enumerate(ndimage.find_objects(self.anatomy.lesions), 1) if box}

    @cached_property
    def aorta_core(self) -> tuple[np.ndarray, ...]:
        """The indices of the aorta's voxels, but for those at its wall."""
        aorta = self.anatomy.structures == Structure.AORTA
        if not aorta.any():
            raise OutOfScopeError("the aorta, which sets its scale, was not found")
        box = self.anatomy.grid.box_around(aorta, 2)
        core = ndimage.binary_erosion(aorta[box], np.ones((1, 3, 3), bool))
        indices = np.nonzero(core if core.any() else aorta[box])
        return tuple(index + side.start for index, side in zip(indices, box, strict=True))


@dataclass(frozen=True, eq=False)
class Target:
    """The lesion that a classifier is asked about."""

    scene: StudyContext
    number: int

    @property
    def box(self) -> Box:
        return self.scene.boxes[self.number]

    @cached_property
    def mask(self) -> np.ndarray:
        """Within `box`."""
        return np.asarray(self.scene.anatomy.lesions[self.box] == self.number)

    def is_shown_by(self, volume: AlignedVolume) -> bool:
        return not np.isnan(volume.values[self.box][self.mask]).any()

    def volume(self, phase: Phase) -> AlignedVolume | None:
        """The best pass of a phase, if it is registered and holds the whole lesion."""
        volume = self.scene.aligned.best(phase)
        return volume if volume and self.is_shown_by(volume) else None

    def require(self, phase: Phase) -> AlignedVolume:
        if volume := self.volume(phase):
            return volume
        raise OutOfScopeError(f"it needs {'T2' if phase is Phase.T2 else f'the {phase} phase'}")


def check_scope(scope: Scope, target: Target, long_axis_mm: float) -> None:
    """Raises OutOfScopeError if the lesion lies outside a card's scope.

    The same test admits a lesion to training, to evaluation and in the pipeline.
    """
    aligned = target.scene.aligned
    if scope.modality and aligned.modality != scope.modality:
        raise OutOfScopeError(f"it reads {scope.modality} only")
    if scope.agents and aligned.agent not in scope.agents:
        raise OutOfScopeError(f"it needs {' or '.join(scope.agents)} contrast, and this study's is {aligned.agent}")
    for phase in scope.phases:
        target.require(Phase(phase))
    if scope.smallest_mm is not None and round(long_axis_mm) < scope.smallest_mm:
        raise OutOfScopeError(f"it reads no lesion under {scope.smallest_mm:g} mm")
    if scope.largest_mm is not None and round(long_axis_mm) > scope.largest_mm:
        raise OutOfScopeError(f"it reads no lesion over {scope.largest_mm:g} mm")
    if target.scene.facts.treated:
        raise OutOfScopeError(UNTREATED_ONLY)
