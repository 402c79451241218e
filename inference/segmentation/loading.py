"""Keeps segmentation networks in memory between studies."""

from functools import lru_cache
from pathlib import Path

from inference.models.bundle import load_bundle
from inference.models.card import Card, ModelError
from inference.models.library import Model
from inference.segmentation.foreign import ForeignSegmenter
from inference.segmentation.network import Segmenter
from inference.segmentation.preprocessing import Preprocessing

PREPROCESSING_KEY = "liver_node_inputs"
SEGMENTATION_MODELS = ("ct-organs", "ct-lesions", "couinaud", "mr-organs", "mr-lesions")


def load_segmenter(model: Model) -> Segmenter | ForeignSegmenter:
    # The card holds the files' checksums, so a model replaced in its folder is loaded anew.
    return _load(model.folder, model.card.model_dump_json())


def load_own_segmenter(model: Model) -> Segmenter:
    segmenter = load_segmenter(model)
    if not isinstance(segmenter, Segmenter):
        raise ModelError(f"{model.folder} is a third party's bundle, which can serve only as an organ model.")
    return segmenter


@lru_cache(maxsize=8)
def _load(folder: Path, card: str) -> Segmenter | ForeignSegmenter:
    model = Model(folder, Card.model_validate_json(card))
    network, config = load_bundle(model)
    if PREPROCESSING_KEY in config:
        return Segmenter.for_inference(network, Preprocessing(**config[PREPROCESSING_KEY]))
    return ForeignSegmenter.of(model, network, config)
