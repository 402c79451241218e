"""Reads and writes the card in a model's folder."""

from codecs import BOM_UTF8
from pathlib import Path

from pydantic import ValidationError

from inference.domain.card import Card
from inference.domain.outside import BundleRun

CARD_FILE = "card.json"


class ModelError(Exception):
    """A model is missing, damaged or unfit for its place."""


class NothingFoundError(ModelError):
    """An outside model ran to its end, and missed what every study has."""


def read_card(folder: Path) -> Card:
    """The card in a model's folder. Raises `ModelError` if it is missing or invalid."""
    try:
        return _upgraded(Card.model_validate_json((folder / CARD_FILE).read_bytes().removeprefix(BOM_UTF8)))
    except OSError as error:
        raise ModelError(f"The card of the model in {folder} cannot be read: {error}") from error
    except ValidationError as error:
        raise ModelError(f"The card of the model in {folder} cannot be read. {faults_of(error)}") from error


def faults_of(error: ValidationError) -> str:
    """Each wrong field of a card, and what is wrong with it."""
    return " ".join(
        f"{'.'.join(map(str, fault['loc'])) or CARD_FILE}: {fault['msg'].removeprefix('Value error, ')}."
        for fault in error.errors()
    )


def _upgraded(card: Card) -> Card:
    """In release 0.1.0, a label map among its details made an organ model an outside bundle."""
    labels = card.details.get("labels")
    if card.runs or not card.name.endswith("-organs") or not isinstance(labels, dict):
        return card
    runs = BundleRun.model_validate({"labels": {value: str(name).lower() for value, name in labels.items()}})
    return card.model_copy(update={"runs": runs})


def write_card(folder: Path, card: Card) -> None:
    """Writes the card into a model's folder, in place of any earlier one."""
    (folder / CARD_FILE).write_text(card.model_dump_json(indent=2) + "\n", encoding="utf-8")
