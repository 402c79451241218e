"""The installed models: the shipped ones, and a site's own in their place."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from inference.domain.card import Card
from inference.models.card import CARD_FILE, ModelError, read_card, write_card
from inference.models.names import OUTSIDE_ONLY, STAGES

SHIPPED = Path(__file__).parent / "bundles"


@dataclass(frozen=True)
class Model:
    """An installed model: its folder and its card."""

    folder: Path
    card: Card

    def __hash__(self) -> int:
        """For caches. Equality includes the card's checksums, so a model replaced in its folder is loaded anew."""
        return hash(self.folder)

    def verify(self) -> None:
        """Raises `ModelError` unless each file has the checksum that the card gives."""
        for name, expected in self.card.sha256.items():
            if not (self.folder / name).is_file() or _sha256(self.folder / name) != expected:
                raise ModelError(f"{self.folder / name} is missing, or is not the file that its card describes.")


@dataclass(frozen=True)
class Library:
    """Finds models by name. A site's own replaces the shipped one."""

    site_folder: Path | None = None
    """Holds one folder for each model, under the model's name."""
    on_trial: Model | None = None
    """Takes the place of its namesake while it is evaluated."""

    def find(self, name: str) -> Model | None:
        """The model of this name, or None if none is installed."""
        if self.on_trial and self.on_trial.card.name == name:
            return self.on_trial
        folder = self._folders().get(name)
        return _model_in(folder) if folder else None

    def require(self, name: str) -> Model:
        """As `find`, but raises `ModelError` if none is installed."""
        if model := self.find(name):
            return model
        raise ModelError(f"The model {name} is not installed.")

    def own(self, name: str) -> Model:
        """As `require`, but the shipped model where the site's is an outside one, which runs beside it."""
        model = self.require(name)
        return _model_in(SHIPPED / name) if model.card.runs else model

    def installed(self) -> list[Model]:
        return [_model_in(folder) for _, folder in sorted(self._folders().items())]

    def working_cards(self) -> list[Card]:
        """The cards that an analysis can rest on. An optional model that is damaged is left out, as it abstains."""
        cards = []
        for name, folder in sorted(self._folders().items()):
            try:
                model = _model_in(folder)
                if name not in STAGES:
                    model.verify()
                cards.append(model.card)
            except (ModelError, OSError):
                if name in STAGES:
                    raise
        return cards

    def _folders(self) -> dict[str, Path]:
        if self.site_folder and not self.site_folder.is_dir():
            raise ModelError(f"The models folder {self.site_folder} does not exist.")
        if self.site_folder and (self.site_folder / CARD_FILE).exists():
            raise ModelError(f"{self.site_folder} is one model. Name the folder that holds it as the models folder.")
        roots = [SHIPPED, self.site_folder] if self.site_folder else [SHIPPED]
        folders = (folder for root in roots for folder in root.glob("[!._]*") if folder.is_dir())
        # A folder named for a known model counts even without a card, or the shipped one would silently stand in.
        known = {*STAGES, *(folder.name for folder in SHIPPED.iterdir())}
        return {f.name: f for f in folders if f.name in known or os.access(f / CARD_FILE, os.F_OK)}


def _model_in(folder: Path) -> Model:
    card = read_card(folder)
    if card.name != folder.name:
        raise ModelError(f"{folder} holds the model {card.name}. Give the folder that name.")
    if card.name in OUTSIDE_ONLY and not card.runs:
        raise ModelError(f"The card in {folder} does not say how the model runs. Add it with `liver-node models add`.")
    return Model(folder, card)


def seal(folder: Path, card: Card, files: list[Path]) -> Model:
    """Writes the card with the checksums of `files`, so that its figures cannot outlive the weights they describe."""
    checksums = {file.relative_to(folder).as_posix(): _sha256(file) for file in sorted(files) if file.name != CARD_FILE}
    sealed = card.model_copy(update={"sha256": checksums})
    write_card(folder, sealed)
    return Model(folder, sealed)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
