"""A step of the workflow in our MONAI bundles. They name this class, so it must keep its place."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import torch
from monai.data import MetaTensor
from monai.transforms import MapTransform

from inference.anatomy.organs import find_organs
from inference.detection.shading import without_shading
from inference.domain.protocol import Phase
from inference.domain.study import Modality, Volume
from inference.imaging.grid import Grid
from inference.models.channels import channels
from inference.models.library import Library
from inference.models.preprocessing import Preprocessing, bright_value, liver_only


class NetworkInputd(MapTransform):
    """Turns one scan, at a network's spacing and orientation, into that network's channels.

    Where they depend on the liver, the shipped organ network finds it.
    """

    def __init__(self, keys: str, inputs: Mapping[str, Any], modality: str, phase: str) -> None:
        super().__init__(keys)
        self.inputs, self.modality, self.phase = Preprocessing(**inputs), Modality(modality), Phase(phase)

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        prepared = dict(data)
        for key in self.key_iterator(prepared):
            prepared[key] = MetaTensor(self._channels(data[key][0].numpy())).copy_meta_from(data[key])
        return prepared

    def _channels(self, values: np.ndarray) -> torch.Tensor:
        inputs = self.inputs
        if inputs.unit == "hounsfield_above_liver":
            return inputs.scale(liver_only(torch.from_numpy(values), torch.from_numpy(self._liver(values))))[None]
        if not inputs.phases:
            unit = bright_value(values) if inputs.unit == "bright_tissue" else 1.0
            return inputs.scale(torch.from_numpy(values) / unit)[None]
        liver = self._liver(values)
        even = without_shading(values, liver) if self.modality is Modality.MR else values
        level = float(np.median(even[liver]))
        return channels(inputs, {self.phase: torch.from_numpy(even)}, {self.phase: level}, self.phase)

    def _liver(self, values: np.ndarray) -> np.ndarray:
        grid = Grid(values.shape, self.inputs.spacing_mm)
        organs = find_organs(Volume(self.modality, grid, lambda: values), Library())
        if not (liver := organs.odds_on(organs.liver_odds, grid) > 0).any():
            raise ValueError("No liver was found in the scan.")
        return np.asarray(liver)
