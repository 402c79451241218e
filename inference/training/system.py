"""The one interface behind which the four papers' systems are trained and validated. `runs.py` drives it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from inference.domain.card import Card, Scope
from inference.models.library import Model
from inference.training.cards import Member
from inference.training.manifest import Case, Split
from inference.training.metrics import Estimate
from inference.training.progress import Tracker
from inference.training.reader import CohortReader
from inference.training.report import EvaluationReport

Entry = TypeVar("Entry", bound=Member)


class CohortError(ValueError):
    """A cohort that cannot serve its purpose. The message says why."""


@dataclass(frozen=True)
class Cohort(Generic[Entry]):
    """The lesions or studies that were read from a manifest, and each row that was left out with its reason."""

    manifest: Path
    entries: Sequence[Entry]
    left_out: Sequence[tuple[Case, str]] = ()


@dataclass(frozen=True)
class EvaluationResult:
    """The figures that go on a model's card."""

    figures: dict[str, Estimate]
    at_chance: str
    """What the model was not shown to tell better than chance, if anything."""


class System(ABC, Generic[Entry]):
    """One paper's method: how it reads a cohort, fits a model and evaluates it.

    `settings` is the system's own class in `settings.py`.
    """

    name: str
    """The model's name, which is also that of its folder."""
    scope: Scope
    """The widest scope that a model of this system can have."""
    columns: Sequence[str]
    """The manifest's columns for the label."""
    roles: Mapping[bool, str]
    """What the node does with a model that is, and with one that is not, validated on patients."""
    reports_on_training = False
    """Whether an evaluation also reads the training patients that the manifest lists."""
    leaves_one_out = False
    """Whether it can be evaluated without validation patients, by leaving out each training patient in turn."""

    def check_labels(self, cases: Sequence[Case]) -> None:
        """Raises for a faulty label in either split. By default, `read` checks only the rows that it reads."""
        return

    @abstractmethod
    def require_enough(self, manifest: Path, cases: Sequence[Case], split: Split) -> None:
        """Raises `CohortError` if the cases are too few for training or for validation."""

    @abstractmethod
    def read(self, cases: Sequence[Case], scope: Scope, reader: CohortReader, track: Tracker) -> Cohort[Entry]:
        """Reads the cases into what the model learns from, and leaves out those outside `scope`."""

    @abstractmethod
    def new_card(self, cohort: Cohort[Entry], settings: Any, sources: Sequence[str], terms: str) -> Card:
        """The card of a model that is to be trained on `cohort`."""

    @abstractmethod
    def fit(self, cohort: Cohort[Entry], card: Card, settings: Any, folder: Path, work: Path, track: Tracker) -> Model:
        """Trains a model and writes it to `folder`. Checkpoints go in `work`, which outlasts an interruption."""

    @abstractmethod
    def evaluate(
        self,
        model: Model,
        seen: Cohort[Entry],
        unseen: Cohort[Entry],
        report: EvaluationReport,
        track: Tracker,
        **options: bool,
    ) -> EvaluationResult:
        """Adds the paper's tables and plots to the report. `seen` holds training patients, and `unseen` the others."""

    def inputs_of(self, entry: Entry) -> list[object]:
        """What must be unchanged in an entry for an interrupted run to resume."""
        return [sorted(entry.case.row.cells.items()), entry.fingerprint]

    def cohort_name(self, judged: Cohort[Entry]) -> str:
        """How a card names the cohort of a validation."""
        return judged.manifest.name
