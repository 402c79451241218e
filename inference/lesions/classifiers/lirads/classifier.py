"""The trained step-by-step system: a diameter and three major features."""

from dataclasses import dataclass

import torch

from inference.domain.lesion import Feature
from inference.domain.protocol import Phase
from inference.lesions.classifiers.lirads.cubes import MARGIN_MM, PHASES, Neighbourhood, neighbourhood_of
from inference.lesions.classifiers.lirads.diameter import principal_diameter_mm
from inference.lesions.classifiers.target import Target
from inference.models.bundle import load_bundle
from inference.models.device import best_device
from inference.models.library import Model
from inference.models.scope import OutOfScopeError

NETWORK_OF = {Feature.NONRIM_APHE: "aphe", Feature.NONPERIPHERAL_WASHOUT: "washout", Feature.CAPSULE: "capsule"}


@dataclass(frozen=True, eq=False)
class LiradsClassifier:
    """Reads a lesion's diameter, APHE, washout and capsule on gadoxetate MR."""

    networks: torch.nn.Module
    voxels: int

    @classmethod
    def load(cls, model: Model) -> "LiradsClassifier":
        networks, config = load_bundle(model)
        return cls(networks.to(best_device()), config["cube_voxels"])

    def read(self, target: Target) -> tuple[dict[Feature, float], float]:
        """Each feature's probability and the diameter in mm, for one lesion of a study."""
        probabilities, diameter_mm = self.predict(neighbourhood_of(target))
        if not diameter_mm:
            raise OutOfScopeError("it finds no lesion in the transitional phase")
        return probabilities, diameter_mm

    def predict(self, lesion: Neighbourhood, margin_mm: float = MARGIN_MM) -> tuple[dict[Feature, float], float]:
        """Each feature's probability, and the diameter in the transitional phase."""
        cubes = lesion.cube(self.voxels, margin_mm)[0]
        outline = self.run("segmenter", cubes[[PHASES.index(Phase.TRANSITIONAL)]])[0] > 0
        probabilities = {feature: float(self.run(name, cubes).sigmoid()) for feature, name in NETWORK_OF.items()}
        return probabilities, principal_diameter_mm(outline.numpy(), lesion.side_mm(margin_mm) / self.voxels)

    @torch.no_grad()
    def run(self, network: str, cubes: torch.Tensor) -> torch.Tensor:
        """One network's logits for one lesion."""
        device = next(self.networks.parameters()).device
        return self.networks.get_submodule(network)(cubes[None].to(device))[0].cpu()
