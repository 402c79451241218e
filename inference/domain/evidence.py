"""All that the rules for type and category know of one lesion. It holds no image, so the console can run them too."""

from collections.abc import Set
from dataclasses import dataclass

from inference.domain.edits import RecordedEdit
from inference.domain.lesion import Feature, Lesion, LesionType, Observation, Opinion, PhaseValue, Presence
from inference.domain.protocol import Phase


@dataclass(frozen=True)
class LesionFeatures:
    """A detected lesion with its features: all that the rules for type and category see of the images."""

    lesion: Lesion
    values: tuple[PhaseValue, ...]
    observations: tuple[Observation, ...]
    liver_enhances: bool = True
    """The liver was seen with contrast in it, in the portal phase or later."""
    missing_phases: str = ""
    """Why the arterial or the portal phase cannot be used, if so."""
    may_miss_aphe: bool = False
    """No nonrim APHE was measured, and every arterial pass is early."""
    agent_is_unknown: bool = False
    """On MR, the agent may be gadoxetate or an extracellular one."""
    read_by: str | None = None
    """The classifier whose APHE, washout and capsule stand in for the measured ones."""
    has_dense_specks: bool = False
    """Too little to imply a treatment alone. After chemoembolisation they show that it reached this lesion."""
    edits: tuple[RecordedEdit, ...] = ()
    """A reader's, which overrule what was measured."""

    @property
    def size_mm(self) -> int:
        return self.lesion.size.rounded_mm

    @property
    def present(self) -> set[Feature]:
        return {each.feature for each in self.observations if each.present}

    @property
    def absent(self) -> set[Feature]:
        return {each.feature for each in self.observations if each.presence is Presence.ABSENT}

    @property
    def phases(self) -> set[Phase]:
        return {value.phase for value in self.values}

    @property
    def is_new(self) -> bool:
        return self.lesion.change is not None and self.lesion.change.is_new


@dataclass(frozen=True)
class Advice:
    """A classifier's opinion, with what follows from it. Agreement and abstention have no consequence."""

    opinion: Opinion
    features: Set[Feature] | None = None
    """The features to take as present, in place of the measured ones."""
    type: LesionType | None = None
    """The type to give in place of the pattern's. Indeterminate withholds the pattern."""
