"""Training settings, at the papers' sizes. The command line reads its defaults here, so import nothing slow."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CtSettings:
    epochs: int = 420
    batch: int = 100
    width: int = 16
    pixels: int = 128
    learning_rate: float = 1e-3
    seed: int = 0


@dataclass(frozen=True)
class MrSettings:
    features: int = 50
    trees: int = 700
    seed: int = 0


@dataclass(frozen=True)
class LiradsSettings:
    epochs: int = 800
    batch: int = 24
    width: int = 16
    voxels: int = 48
    learning_rate: float = 1e-3
    other_segmenters: bool = False
    seed: int = 0


Settings = CtSettings | MrSettings | LiradsSettings
