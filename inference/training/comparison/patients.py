"""Chooses the patients that neither model was trained on, and says whom it leaves out."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from inference.models.library import Model
from inference.training import cards
from inference.training.manifest import Case, Split
from inference.training.system import CohortError


@dataclass
class Pair:
    """The two models, and the cohort's patients that each is known to have been trained on."""

    installed: Model
    candidate: Model
    _seen: dict[str, set[str]] = field(default_factory=lambda: {"installed": set(), "candidate": set()}, init=False)

    @property
    def models(self) -> dict[str, Model]:
        return {"installed": self.installed, "candidate": self.candidate}

    def choose(self, cases: Sequence[Case], *, all_unseen: bool) -> list[Case]:
        """The validation cases, or all where the manifest states no split, less those that a card lists by name."""
        training = {case.patient for case in cases if case.split is Split.TRAIN}
        wanted = [case for case in cases if all_unseen or not case.row.text("split") or case.split is not Split.TRAIN]
        if not wanted:
            raise CohortError("The cohort has no validation case for this model. With --all-unseen, all cases count.")
        for role, model in self.models.items():
            trained = cards.training_patients(model.card, [training])
            self._seen[role] |= {case.patient for case in wanted if cards.digest(case.patient) in trained}
        return [case for case in wanted if self.is_unseen(case.patient)]

    def recognise(self, member: cards.Member) -> None:
        """Takes note if a card lists the member's images, under whatever name."""
        for role, model in self.models.items():
            if member.fingerprint in cards.training_images(model.card):
                self._seen[role].add(member.case.patient)

    def is_unseen(self, patient: str) -> bool:
        return not any(patient in seen for seen in self._seen.values())

    def caveats(self) -> list[str]:
        """A sentence for each model that has seen some of the patients, or may have."""
        sentences = []
        for role, model in self.models.items():
            if count := len(self._seen[role]):
                are = "is" if count == 1 else "are"
                sentences.append(f"The {role} model was trained on {count} of these patients, who {are} left out.")
            elif not cards.training_patients(model.card) and model.card.trained_on != "simulation":
                sentences.append(
                    f"The {role} model's card does not list its training patients. "
                    "If it has seen some of these, the figures flatter it."
                )
        return sentences
