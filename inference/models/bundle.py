"""Networks on disk, as MONAI bundles."""

import json
import pickle
import pkgutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from inference.domain.card import Card
from inference.models.bundle_configs import Interface, inference_config, metadata, training_config
from inference.models.card import ModelError
from inference.models.library import Model, seal
from inference.models.unet import UNet, Weights, is_plain_unet

if TYPE_CHECKING:
    from monai.bundle import ConfigParser

CONFIG = "configs/inference.json"
TRAINING = "configs/train.json"
METADATA = "configs/metadata.json"
WEIGHTS = "models/model.pt"


def build_network(definition: dict[str, Any]) -> torch.nn.Module:
    """An untrained network from a bundle's `network_def`.

    Its `_target_` names a MONAI class, or any class by its full path.
    """
    network: torch.nn.Module = _parser({"network_def": definition}).get_parsed_content("network_def")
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


def load_bundle(model: Model) -> tuple[torch.nn.Module, "ConfigParser"]:
    """The network as MONAI builds it, in float32 on the CPU and ready for inference, and the bundle's configuration."""
    with _opened(model) as (stated, weights):
        config = _parser(stated | {"bundle_root": str(model.folder)})
        network = config.get_parsed_content("network_def")
        network.load_state_dict(weights)
    return network.eval(), config


def load_network(model: Model) -> tuple[torch.nn.Module, dict[str, Any]]:
    """As `load_bundle`, with the configuration as it is written. This project's own networks do without MONAI."""
    with _opened(model) as (config, weights):
        definition = dict(config["network_def"])
        if is_plain_unet(definition):
            return UNet(definition, weights), config
        if definition["_target_"].startswith("inference."):
            network = pkgutil.resolve_name(definition.pop("_target_"))(**definition)
            network.load_state_dict(weights)
            return network.eval(), config
    return load_bundle(model)[0], config


@contextmanager
def _opened(model: Model) -> Iterator[tuple[dict[str, Any], Weights]]:
    """A verified bundle's configuration and weights. What goes wrong with them is a `ModelError`."""
    model.verify()
    try:
        config = json.loads((model.folder / CONFIG).read_bytes())
        weights = torch.load(model.folder / WEIGHTS, map_location="cpu", weights_only=True)
        yield config, weights.get("model", weights)
    except pickle.UnpicklingError as error:
        raise ModelError(f"{model.folder / WEIGHTS} holds more than weights, or is damaged.") from error
    except (OSError, ValueError, KeyError, RuntimeError, ImportError, AttributeError, TypeError) as error:
        raise ModelError(f"The MONAI bundle in {model.folder} cannot be loaded: {error}") from error


def _parser(config: dict[str, Any]) -> "ConfigParser":
    from monai.bundle import ConfigParser  # takes longer to load than everything else together

    return ConfigParser(config)
