"""Training settings, at the papers' sizes. The command line reads its defaults here, so import nothing slow."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CtSettings:
    """How the CT network is trained. `width` is its first layer's number of maps, and `pixels` its input's side."""

    epochs: int = 420
    batch: int = 100
    width: int = 16
    pixels: int = 128
    learning_rate: float = 1e-3
    seed: int = 0
    relative: bool = False
    """Whether it reads each phase against the surrounding tissue, and not in the paper's fixed window."""
    caution: float = 0.0
    """The weight of a further loss for reading a malignant lesion as benign."""


@dataclass(frozen=True)
class MrSettings:
    """How many features the MR classifier keeps, and how many trees it grows."""

    features: int = 50
    trees: int = 700
    seed: int = 0


@dataclass(frozen=True)
class LiradsSettings:
    """How the LI-RADS networks are trained. `width` counts the first layer's maps, and `voxels` a cube's side."""

    epochs: int = 800
    batch: int = 24
    width: int = 16
    voxels: int = 48
    learning_rate: float = 1e-3
    other_segmenters: bool = False
    seed: int = 0


@dataclass(frozen=True)
class FibrosisSettings:
    """What the stages of a fibrosis cohort mean. Reports name the scale and the population."""

    scale: str
    prefix: str
    """The letter before a stage's number."""
    population: str
    seed: int = 0


Settings = CtSettings | MrSettings | LiradsSettings | FibrosisSettings
