"""Reads and writes the card in a model's folder."""

from pathlib import Path

from pydantic import ValidationError

from inference.domain.card import Card

CARD_FILE = "card.json"


class ModelError(Exception):
    """A model is missing, damaged or unfit for its place."""


def read_card(folder: Path) -> Card:
    """The card in a model's folder. Raises `ModelError` if it is missing or invalid."""
    try:
        return Card.model_validate_json((folder / CARD_FILE).read_bytes())
    except (OSError, ValidationError) as error:
        raise ModelError(f"The card of the model in {folder} cannot be read: {error}") from error


def write_card(folder: Path, card: Card) -> None:
    """Writes the card into a model's folder, in place of any earlier one."""
    (folder / CARD_FILE).write_text(card.model_dump_json(indent=2) + "\n", encoding="utf-8")
