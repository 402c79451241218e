"""A trained MP-CDN with its calibration."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

import numpy as np
import torch

from inference.lesions.classifiers.ct.crops import PHASES, Crops, crops_of
from inference.lesions.classifiers.distribution import TrainingDistribution, read_distributions
from inference.lesions.classifiers.target import Target
from inference.models.bundle import load_network
from inference.models.device import best_device
from inference.models.library import Model

if TYPE_CHECKING:
    from inference.lesions.classifiers.ct.network import MultiphaseDenseNetwork

LESIONS_AT_ONCE = 16


@dataclass(frozen=True, eq=False)
class CtClassifier:
    """Types a lesion on multiphase CT."""

    network: torch.nn.Module
    temperature: float
    distributions: Mapping[str, TrainingDistribution]
    """One for each phase that it learnt. Any other phase is treated as absent."""
    knows_other: bool = False
    """Whether the network's last output stands for a finding of none of its classes, such as plain liver."""

    @classmethod
    def load(cls, model: Model) -> "CtClassifier":
        network, config = load_network(model)
        distributions, knows_other = read_distributions(model.folder), config.get("knows_other", False)
        return cls(network.to(best_device()), config["temperature"], distributions, knows_other)

    def read(self, target: Target) -> tuple[np.ndarray, float]:
        """One lesion's probabilities, and its distance from the training data, which is over 1 out of distribution."""
        probabilities, distances = self.predict([crops_of(target)])
        return probabilities[0], float(distances[0])

    def predict(self, lesions: Sequence[Crops]) -> tuple[np.ndarray, np.ndarray]:
        """Each lesion's probabilities, and how far its least typical phase is from the training data."""
        learnt = torch.tensor([phase in self.distributions for phase in PHASES])
        lesions = [Crops(lesion.images, lesion.present & learnt) for lesion in lesions]
        logits, means = run(self.network, lesions)
        distances = np.zeros(means.shape[:2])
        for index, phase in enumerate(PHASES):
            if phase in self.distributions:
                distances[:, index] = self.distributions[phase].distance(means[:, index].numpy())
        present = np.stack([lesion.present.numpy() for lesion in lesions])
        chances = (logits / self.temperature).softmax(1).numpy()
        if self.knows_other:  # shared evenly, so that such a finding makes no class likely
            chances = chances[:, :-1] + chances[:, -1:] / (chances.shape[1] - 1)
        return chances, (distances * present).max(1)


@torch.no_grad()
def run(network: torch.nn.Module, lesions: Sequence[Crops]) -> tuple[torch.Tensor, torch.Tensor]:
    """The network's logits and each phase's mean maps, computed in batches."""
    device, outputs = next(network.parameters()).device, []
    with_means = cast("MultiphaseDenseNetwork", network).with_means
    for start in range(0, len(lesions), LESIONS_AT_ONCE):
        batch = lesions[start : start + LESIONS_AT_ONCE]
        images = torch.stack([lesion.images for lesion in batch]).to(device, torch.float32)
        outputs.append(with_means(images, torch.stack([lesion.present for lesion in batch]).to(device)))
    logits, means = (torch.cat(parts).cpu() for parts in zip(*outputs, strict=True))
    return logits, means
