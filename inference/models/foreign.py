"""Runs a third party's MONAI bundle as the organ model, with its own preprocessing and inferer."""

from dataclasses import dataclass

import numpy as np
import torch
from monai import transforms
from monai.bundle import ConfigParser
from monai.data import MetaTensor
from monai.inferers import Inferer

from inference.domain.structures import Structure
from inference.imaging.grid import Grid
from inference.models.card import ModelError
from inference.models.device import best_device
from inference.models.library import Model

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
FILE_STEPS = (transforms.LoadImaged, transforms.EnsureChannelFirstd)


@dataclass(frozen=True)
class ForeignSegmenter:
    """A third party's network, with the structure that each of its labels stands for."""

    network: torch.nn.Module
    preprocessing: transforms.Compose
    inferer: Inferer
    structures: dict[int, Structure]

    @classmethod
    def of(cls, model: Model, network: torch.nn.Module, config: ConfigParser) -> "ForeignSegmenter":
        """Takes the preprocessing and the inferer from the bundle, and the label map from the card."""
        try:
            labels = model.card.details.get("labels")
            if not isinstance(labels, dict):
                raise KeyError("details.labels")
            structures = {int(label): Structure[str(name).upper()] for label, name in labels.items()}
            steps = config.get_parsed_content("preprocessing").transforms
            inferer = config.get_parsed_content("inferer")
        except (AttributeError, KeyError, ModuleNotFoundError, RuntimeError, ValueError) as error:
            raise ModelError(
                f"The bundle in {model.folder} needs `preprocessing` and `inferer` in its configuration, and a label "
                f'map such as "details": {{"labels": {{"5": "liver"}}}} on its card. Missing or wrong: {error}'
            ) from error
        if Structure.LIVER not in structures.values():
            raise ModelError(f"The label map on the card in {model.folder} names no liver.")
        in_memory = transforms.Compose([step for step in steps if not isinstance(step, FILE_STEPS)])
        return cls(network.to(best_device()), in_memory, inferer, structures)

    @torch.inference_mode()
    def label(self, values: np.ndarray, grid: Grid) -> tuple[np.ndarray, Grid]:
        """`Structure` values, on whichever grid the bundle's preprocessing chose."""
        affine = np.eye(4)
        affine[:3, :3], affine[:3, 3] = grid.steps_mm[::-1].T, grid.origin_mm
        columns_first = torch.from_numpy(np.array(values.T, np.float32, order="C"))
        image = self.preprocessing({"image": MetaTensor(columns_first[None], torch.from_numpy(LPS_TO_RAS @ affine))})
        prepared = image["image"]
        logits = self.inferer(prepared.as_tensor()[None].to(best_device()), self.network)[0]
        table = torch.tensor([self.structures.get(label, 0) for label in range(len(logits))], dtype=torch.uint8)
        labels = table[logits.argmax(0).cpu()].numpy()
        affine = LPS_TO_RAS @ prepared.affine.numpy()
        spacing_mm = np.linalg.norm(affine[:3, :3], axis=0)
        first, second, third = map(tuple, (affine[:3, :3] / spacing_mm).T.tolist())
        return labels, Grid(
            labels.shape, tuple(spacing_mm.tolist()), tuple(affine[:3, 3].tolist()), (first, second, third)
        )
