"""Organs with the network's log-odds. Apart from `organs`, which is read without loading SimpleITK."""

from dataclasses import dataclass

import numpy as np

from inference.domain.organs import Organs
from inference.domain.structures import Structure
from inference.imaging.grid import Box, Grid
from inference.imaging.resampling import resample

SURE_LOG_ODDS = 4.0


@dataclass(frozen=True, eq=False)
class FoundOrgans(Organs):
    """With the network's log-odds, which cover the same extent as `grid` at any spacing."""

    liver_odds: np.ndarray
    lesion_odds: np.ndarray | None
    spleen_odds: np.ndarray
    is_disputed: bool = False
    """Whether they are an outside model's, whose liver lies far from the one that our network sees."""
    with_own_liver: "FoundOrgans | None" = None
    """Where they are an outside model's: the same, with the liver that only our network sees."""

    @property
    def searched(self) -> "FoundOrgans":
        """Where lesions are sought. An outside model may leave a tumour out of its liver, or the lobe around it."""
        return self.with_own_liver or self

    def odds_on(self, odds: np.ndarray, grid: Grid) -> np.ndarray:
        return resample(odds, self.grid.with_shape(odds.shape), grid, outside=-SURE_LOG_ODDS)

    def box_on(self, grid: Grid, margin_mm: float, *organs: Structure) -> Box:
        return grid.box_covering(self.grid.crop(self.grid.box_around(np.isin(self.labels, organs))), margin_mm)

    def volume_ml(self, *organs: Structure) -> float:
        return np.count_nonzero(np.isin(self.labels, organs)) * self.grid.voxel_ml
