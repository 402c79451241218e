"""Keeps segmentation models in memory between studies."""

from functools import lru_cache

from inference.models.bundle import load_network
from inference.models.card import ModelError
from inference.models.library import Library, Model
from inference.models.names import DESCRIPTIONS, STAGES
from inference.models.outside.serving import load_labeller
from inference.models.preprocessing import Preprocessing
from inference.models.segmenter import Segmenter

PREPROCESSING_KEY = "liver_node_inputs"


@lru_cache(maxsize=8)
def load_segmenter(model: Model) -> Segmenter:
    """One of this project's networks, ready to run."""
    network, config = load_network(model)
    if PREPROCESSING_KEY not in config:
        raise ModelError(f"{model.folder} is an outside bundle. Install it with `liver-node models add bundle`.")
    return Segmenter.for_inference(network, Preprocessing(**config[PREPROCESSING_KEY]))


def load_all(library: Library) -> None:
    """Loads every segmentation model, so that a fault shows before the first study."""
    for name in DESCRIPTIONS:
        load_segmenter(library.own(name))
    for model in filter(None, map(library.find, STAGES)):
        if model.card.runs:
            load_labeller(model)
