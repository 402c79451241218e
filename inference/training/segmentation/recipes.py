"""Each shipped network: its shape, its inputs and how it is trained."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from inference.segmentation.preprocessing import Preprocessing
from inference.structures import Structure
from inference.training.segmentation import sampling
from inference.training.segmentation.patches import Shape
from inference.training.segmentation.scans import Scan
from inference.training.segmentation.trainer import Batches, Patch

CT_WINDOW_HU = (-40.0, 160.0)  # all that the public tumour scans keep
PATCHES_PER_STEP = 2


@dataclass(frozen=True)
class Recipe:
    inputs: Preprocessing
    classes: int
    filters: tuple[int, ...]
    patch: Shape
    settling_patch: Shape
    steps: int
    sample: Callable[[Sequence[Scan], Shape, Preprocessing, np.random.Generator], Patch]
    learning_rate: float = 3e-3

    @property
    def network(self) -> dict[str, Any]:
        """The network as a MONAI bundle describes it. Its first stride spares it all work at full resolution."""
        levels = len(self.filters)
        return {
            "_target_": "DynUNet",
            "spatial_dims": 3,
            "in_channels": 1,
            "out_channels": self.classes,
            "kernel_size": [3] * levels,
            "strides": [[1, 2, 2]] + [2] * (levels - 1),
            "upsample_kernel_size": [2] * (levels - 1),
            "filters": list(self.filters),
            "norm_name": "batch",
            "act_name": "relu",
        }

    def batches(self, scans: Sequence[Scan]) -> Batches:
        def batch(rng: np.random.Generator, settling: bool) -> list[Patch]:
            shape = self.settling_patch if settling else self.patch
            return [self.sample(scans, shape, self.inputs, rng) for _ in range(PATCHES_PER_STEP)]

        return batch


RECIPES = {
    "ct-organs": Recipe(
        Preprocessing((4.0, 2.0, 2.0), CT_WINDOW_HU, "hounsfield"),
        len(Structure),
        (16, 32, 64, 128),
        (24, 112, 112),
        (40, 144, 144),
        7000,
        sampling.ct_organ_patch,
    ),
    "mr-organs": Recipe(
        Preprocessing((4.5, 1.75, 1.75), (0.0, 1.4), "bright_tissue"),
        len(Structure),
        (16, 32, 64, 128),
        (24, 112, 112),
        (32, 160, 160),
        5000,
        sampling.mr_organ_patch,
    ),
}
