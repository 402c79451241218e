"""Networks on disk, as MONAI bundles."""

import json
import pickle
from pathlib import Path
from typing import Any

import torch
from monai.bundle import ConfigParser

from inference.domain.card import Card
from inference.models.bundle_configs import Interface, inference_config, metadata, training_config
from inference.models.card import ModelError
from inference.models.library import Model, seal

CONFIG = "configs/inference.json"
TRAINING = "configs/train.json"
METADATA = "configs/metadata.json"
WEIGHTS = "models/model.pt"


def build_network(definition: dict[str, Any]) -> torch.nn.Module:
    """An untrained network from a bundle's `network_def`.

    Its `_target_` names a MONAI class, or any class by its full path.
    """
    network: torch.nn.Module = ConfigParser({"network_def": definition}).get_parsed_content("network_def")
    return network


def save_bundle(
    folder: Path, network: torch.nn.Module, config: dict[str, Any], card: Card, interface: Interface
) -> Model:
    """Writes a network as a bundle with its card, and its weights as float16.

    `config` holds `network_def` and whatever else the node needs to run it.
    """
    configs = write_configs(folder, config, card, interface)
    (folder / WEIGHTS).parent.mkdir(exist_ok=True)
    halves: dict[int, torch.Tensor] = {}  # a tensor that has two names is stored once
    weights = {
        name: halves.setdefault(tensor.data_ptr(), tensor.half().contiguous()) if tensor.is_floating_point() else tensor
        for name, tensor in network.cpu().state_dict().items()
    }
    torch.save(weights, folder / WEIGHTS)
    return seal(folder, card, [*configs, folder / WEIGHTS])


def write_configs(folder: Path, config: dict[str, Any], card: Card, interface: Interface) -> list[Path]:
    """Writes the JSON files of a bundle, and returns their paths."""
    contents = {
        folder / CONFIG: inference_config(config, interface, WEIGHTS),
        folder / TRAINING: training_config(config),
        folder / METADATA: metadata(card, interface),
    }
    for path, content in contents.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")
    return list(contents)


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
