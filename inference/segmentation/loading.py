"""Keeps segmentation networks in memory between studies."""

from functools import lru_cache
from pathlib import Path

from inference.models.bundle import load_bundle
from inference.models.card import Card
from inference.models.library import Model
from inference.segmentation.foreign import ForeignSegmenter
from inference.segmentation.network import Segmenter
from inference.segmentation.preprocessing import Preprocessing

PREPROCESSING_KEY = "liver_node_inputs"


def load_segmenter(model: Model) -> Segmenter | ForeignSegmenter:
    # The card holds the files' checksums, so a model replaced in its folder is loaded anew.
    return _load(model.folder, model.card.model_dump_json())


@lru_cache(maxsize=8)
def _load(folder: Path, card: str) -> Segmenter | ForeignSegmenter:
    model = Model(folder, Card.model_validate_json(card))
    network, config = load_bundle(model)
    if PREPROCESSING_KEY in config:
        return Segmenter.for_inference(network, Preprocessing(**config[PREPROCESSING_KEY]))
    return ForeignSegmenter.of(model, network, config)
