"""Loads a classifier when a lesion first falls within its scope, and keeps it between studies."""

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from inference.models.card import Card
from inference.models.library import Model

if TYPE_CHECKING:
    from inference.lesions.classifiers.ct.classifier import CtClassifier
    from inference.lesions.classifiers.lirads.classifier import LiradsClassifier
    from inference.lesions.classifiers.mr.classifier import MrClassifier

CT_LESION_TYPE, MR_LESION_TYPE, LIRADS_FEATURES = "ct-lesion-type", "mr-lesion-type", "lirads-features"


def type_classifier(model: Model) -> "CtClassifier | MrClassifier":
    return _load(model.folder, model.card.model_dump_json())


def lirads_classifier(model: Model) -> "LiradsClassifier":
    return _load(model.folder, model.card.model_dump_json())


@lru_cache(maxsize=3)
def _load(folder: Path, card: str) -> Any:
    """The card holds the files' checksums, so a model replaced in its folder is loaded anew."""
    model = Model(folder, Card.model_validate_json(card))
    if model.card.name == CT_LESION_TYPE:
        from inference.lesions.classifiers.ct.classifier import CtClassifier

        return CtClassifier.load(model)
    if model.card.name == MR_LESION_TYPE:
        from inference.lesions.classifiers.mr.classifier import MrClassifier

        return MrClassifier.load(model)
    from inference.lesions.classifiers.lirads.classifier import LiradsClassifier

    return LiradsClassifier.load(model)
