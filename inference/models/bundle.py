"""Networks on disk, as MONAI bundles."""

import json
import pickle
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from monai.bundle import ConfigParser

from inference.domain.card import Card
from inference.models.card import ModelError
from inference.models.library import Model, seal

CONFIG = "configs/inference.json"
METADATA = "configs/metadata.json"
WEIGHTS = "models/model.pt"


def build_network(definition: dict[str, Any]) -> torch.nn.Module:
    """An untrained network from a bundle's `network_def`.

    Its `_target_` names a MONAI class, or any class by its full path.
    """
    network: torch.nn.Module = ConfigParser({"network_def": definition}).get_parsed_content("network_def")
    return network


def save_bundle(folder: Path, network: torch.nn.Module, config: dict[str, Any], card: Card) -> Model:
    """Writes a network as a bundle with its card, and its weights as float16.

    `config` holds `network_def` and whatever else inference needs.
    """
    metadata = {
        "name": card.name,
        "version": card.version,
        "description": card.description,
        "copyright": card.terms,
        "data_source": "; ".join(card.training_data),
        "intended_use": "Research. Not a medical device.",
        "monai_version": version("monai"),
        "pytorch_version": version("torch"),
        "numpy_version": version("numpy"),
    }
    for name in (CONFIG, WEIGHTS):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
    for name, content in ((CONFIG, config), (METADATA, metadata)):
        (folder / name).write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")
    halves: dict[int, torch.Tensor] = {}  # a tensor that has two names is stored once
    weights = {
        name: halves.setdefault(tensor.data_ptr(), tensor.half().contiguous()) if tensor.is_floating_point() else tensor
        for name, tensor in network.cpu().state_dict().items()
    }
    torch.save(weights, folder / WEIGHTS)
    return seal(folder, card, [folder / name for name in (CONFIG, METADATA, WEIGHTS)])


def load_bundle(model: Model) -> tuple[torch.nn.Module, ConfigParser]:
    """The network in float32 on the CPU, ready for inference, and the bundle's configuration."""
    model.verify()
    try:
        config = ConfigParser(json.loads((model.folder / CONFIG).read_bytes()))
        config["bundle_root"] = str(model.folder)
        network = config.get_parsed_content("network_def")
        weights = torch.load(model.folder / WEIGHTS, map_location="cpu", weights_only=True)
        network.load_state_dict(weights.get("model", weights))
    except pickle.UnpicklingError as error:
        raise ModelError(f"{model.folder / WEIGHTS} holds more than weights, or is damaged.") from error
    except (OSError, ValueError, KeyError, RuntimeError, ModuleNotFoundError) as error:
        raise ModelError(f"The MONAI bundle in {model.folder} cannot be loaded: {error}") from error
    return network.eval(), config
