"""Loads a classifier when a lesion first falls within its scope, and keeps it between studies."""

from functools import lru_cache
from typing import TYPE_CHECKING

from inference.models.library import Model

if TYPE_CHECKING:
    from inference.lesions.classifiers.ct.classifier import CtClassifier
    from inference.lesions.classifiers.lirads.classifier import LiradsClassifier
    from inference.lesions.classifiers.mr.classifier import MrClassifier

CT_LESION_TYPE, MR_LESION_TYPE, LIRADS_FEATURES = "ct-lesion-type", "mr-lesion-type", "lirads-features"


@lru_cache(maxsize=2)
def type_classifier(model: Model) -> "CtClassifier | MrClassifier":
    """The loaded CT or MR classifier of lesion types."""
    if model.card.name == CT_LESION_TYPE:
        from inference.lesions.classifiers.ct.classifier import CtClassifier

        return CtClassifier.load(model)
    from inference.lesions.classifiers.mr.classifier import MrClassifier

    return MrClassifier.load(model)


@lru_cache(maxsize=1)
def lirads_classifier(model: Model) -> "LiradsClassifier":
    """The loaded classifier of LI-RADS features."""
    from inference.lesions.classifiers.lirads.classifier import LiradsClassifier

    return LiradsClassifier.load(model)
