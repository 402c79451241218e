"""How an image must be prepared for a network. It is stored with the weights."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch

DARKEST_IN_LIVER_HU = -25.0


@dataclass(frozen=True)
class Preprocessing:
    """The grid and the intensities on which a network was trained."""

    spacing_mm: tuple[float, float, float]
    """Between slices, rows and columns, on a grid whose axes are the patient's."""
    window: tuple[float, float]
    unit: Literal["hounsfield", "bright_tissue", "liver", "hounsfield_above_liver"]
    """What 1 means in `window`. MR has no scale, so it is divided by its 99th percentile or by the liver's median."""
    phases: tuple[str, ...] = ()
    """Those for which a detector has channels. One without any reads a single volume at a time."""
    size_multiples: tuple[int, int, int] = (8, 16, 16)
    """Volumes are padded to multiples of these, except for the rows and columns that our own `UNet` takes."""

    def scale(self, values: torch.Tensor) -> torch.Tensor:
        """Maps the window to the range from -2 to 2."""
        low, high = self.window
        return (values.clamp(low, high) - (low + high) / 2) * (4 / (high - low))


def bright_value(values: np.ndarray) -> float:
    """The signal of the brightest tissue in an MR volume."""
    return float(np.percentile(values[:, ::2, ::2], 99)) or 1.0


def liver_only(values: torch.Tensor, liver: torch.Tensor) -> torch.Tensor:
    """The liver's shape and vessels, in HU above its median and whatever its enhancement. The rest is far below."""
    return torch.where(liver, (values - values[liver].median()).clamp(min=DARKEST_IN_LIVER_HU), -torch.inf)
