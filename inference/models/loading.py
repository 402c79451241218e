"""Keeps segmentation networks in memory between studies."""

from functools import lru_cache

from inference.models.bundle import load_bundle
from inference.models.card import ModelError
from inference.models.foreign import ForeignSegmenter
from inference.models.library import Model
from inference.models.names import DESCRIPTIONS
from inference.models.preprocessing import Preprocessing
from inference.models.segmenter import Segmenter

PREPROCESSING_KEY = "liver_node_inputs"
SEGMENTATION_MODELS = tuple(DESCRIPTIONS)


@lru_cache(maxsize=8)
def load_segmenter(model: Model) -> Segmenter | ForeignSegmenter:
    """The model, ready to run: with our preprocessing if its bundle states that, else with the bundle's own."""
    network, config = load_bundle(model)
    if PREPROCESSING_KEY in config:
        return Segmenter.for_inference(network, Preprocessing(**config[PREPROCESSING_KEY]))
    return ForeignSegmenter.of(model, network, config)


def load_own_segmenter(model: Model) -> Segmenter:
    """As `load_segmenter`, for the stages that a third party's bundle cannot serve."""
    segmenter = load_segmenter(model)
    if not isinstance(segmenter, Segmenter):
        raise ModelError(f"{model.folder} is a third party's bundle, which can serve only as an organ model.")
    return segmenter
