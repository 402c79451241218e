"""Outside networks that run within the analysis: MONAI bundles and ONNX files."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from monai import transforms
from monai.data import MetaTensor
from monai.inferers import Inferer, SlidingWindowInferer

from inference.domain.outside import BundleRun, OnnxRun
from inference.models.bundle import load_bundle
from inference.models.card import ModelError
from inference.models.device import best_device
from inference.models.library import Model
from inference.models.outside.meanings import IGNORED, LESION
from inference.models.outside.onnx import ONNX_FILE, open_onnx

FILE_STEPS = (transforms.LoadImaged, transforms.EnsureChannelFirstd, transforms.SaveImaged)
PATCH_OVERLAP = 0.25
LAYERS = {IGNORED: -1, LESION: 1}


@dataclass(frozen=True)
class NetworkLabeller:
    """A network with the steps that prepare its input, and the inferer that takes it over a volume."""

    network: Callable[[torch.Tensor], torch.Tensor]
    preprocessing: transforms.Compose
    inferer: Inferer
    device: torch.device
    meanings: Mapping[int, str]
    """On the card. If the network could never give one of these labels, a lesion would silently be missed."""
    key: str = "image"
    sigmoid: bool = False

    @torch.inference_mode()
    def label(self, channels: np.ndarray, affine: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        image = MetaTensor(torch.from_numpy(np.ascontiguousarray(channels)), torch.from_numpy(affine))
        prepared = self.preprocessing({self.key: image})[self.key]
        scores = self.inferer(prepared.as_tensor()[None].to(self.device), self.network)[0]
        if scores.shape[1:] != prepared.shape[1:]:
            raise ValueError(f"it gives {tuple(scores.shape)} values for an input of {tuple(prepared.shape)}")
        if not scores.isfinite().all():
            raise ValueError("some of its output is not a number")
        are_masks = self.sigmoid or len(scores) == 1
        if (highest := len(scores) if are_masks else len(scores) - 1) < max(self.meanings):
            raise ValueError(f"its card lists the label {max(self.meanings)}, but its labels end at {highest}")
        labels = _of_masks(scores, self.meanings) if are_masks else scores.argmax(0)
        return labels.cpu().numpy(), prepared.affine.numpy()


def _of_masks(scores: torch.Tensor, meanings: Mapping[int, str]) -> torch.Tensor:
    """A later mask lies over an earlier one, but a lesion lies over all, and what is ignored hides nothing."""
    # An exported network may end in its sigmoid, and blending the patches rounds.
    even = 0.5 if scores.min() >= 0 and scores.max() <= 1.001 else 0.0
    labels = torch.zeros_like(scores[0], dtype=torch.int16)
    for value in sorted(range(1, len(scores) + 1), key=lambda value: LAYERS.get(meanings.get(value, ""), 0)):
        labels[scores[value - 1] > even] = value
    return labels


def from_bundle(model: Model, runs: BundleRun) -> NetworkLabeller:
    """Takes the network, the preprocessing and the inferer from the bundle. Nothing of it reads or writes files."""
    # MONAI's notices are for the bundle's author. A lasting filter, since restoring one is not safe among threads.
    warnings.filterwarnings("ignore", category=FutureWarning, module="monai")
    network, config = load_bundle(model)
    try:
        steps = config.get_parsed_content("preprocessing").transforms
        inferer = config.get_parsed_content("inferer")
        key = str(steps[0].keys[0])
    except (AttributeError, LookupError, ModuleNotFoundError, RuntimeError, ValueError) as error:
        needs = "needs `preprocessing` and `inferer` in its configuration"
        raise ModelError(f"The bundle in {model.folder} {needs}. Missing or wrong: {error}") from error
    in_memory = transforms.Compose([step for step in steps if not isinstance(step, FILE_STEPS)])
    return NetworkLabeller(network.to(best_device()), in_memory, inferer, best_device(), runs.labels, key, runs.sigmoid)


def from_onnx(model: Model, runs: OnnxRun) -> NetworkLabeller:
    """Prepares the input as the card says, and slides the network's patch over it."""
    model.verify()
    session = open_onnx(model.folder / ONNX_FILE)

    def network(patch: torch.Tensor) -> torch.Tensor:
        scores = session.run(None, {session.get_inputs()[0].name: patch.contiguous().numpy()})[0]
        if scores.ndim != patch.ndim or scores.dtype.kind != "f":
            raise ValueError("its first output is not a score for each class and voxel")
        return torch.from_numpy(scores)

    steps: list[Any] = [
        transforms.Orientationd("image", runs.orientation, labels=None),
        transforms.Spacingd("image", runs.spacing_mm, dtype=np.float32),
        transforms.ScaleIntensityRanged("image", *runs.window, *runs.scaled_to, clip=True)
        if runs.window
        else transforms.NormalizeIntensityd("image", channel_wise=True),
    ]
    inferer = SlidingWindowInferer(runs.patch, overlap=PATCH_OVERLAP, mode="gaussian", padding_mode="replicate")
    return NetworkLabeller(network, transforms.Compose(steps), inferer, torch.device("cpu"), runs.labels)
