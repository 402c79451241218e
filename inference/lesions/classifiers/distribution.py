"""Whether a lesion resembles those that a model learnt from."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

DISTRIBUTIONS_FILE = "models/familiarity.npz"


@dataclass(frozen=True, eq=False)
class TrainingDistribution:
    """An ellipsoid around the training data, in a model's own features."""

    centre: np.ndarray
    whitening: np.ndarray
    """Scaled so that the ellipsoid becomes the unit ball."""

    def distance(self, vectors: np.ndarray) -> np.ndarray:
        """The Mahalanobis distance, as a multiple of the largest that is still in distribution."""
        return np.asarray(np.linalg.norm((vectors - self.centre) @ self.whitening, axis=-1))


def write_distributions(folder: Path, distributions: Mapping[str, TrainingDistribution]) -> Path:
    """Writes a model's training distributions into its folder, and returns their file."""
    path = folder / DISTRIBUTIONS_FILE
    path.parent.mkdir(parents=True, exist_ok=True)
    arrays = {name: np.vstack([one.centre, one.whitening]).astype(np.float32) for name, one in distributions.items()}
    np.savez(path, allow_pickle=False, **arrays)
    return path


def read_distributions(folder: Path) -> dict[str, TrainingDistribution]:
    """The training distributions in a model's folder, by name."""
    with np.load(folder / DISTRIBUTIONS_FILE) as arrays:
        return {name: TrainingDistribution(rows[0], rows[1:]) for name, rows in arrays.items()}
