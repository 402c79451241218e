"""Decision trees as plain arrays, which load in milliseconds and with any release of scikit-learn, or none."""

from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from inference.models.card import ModelError

FOREST_FILE = "models/forest.npz"
FORMAT = 1


@dataclass(frozen=True, eq=False)
class Forest:
    """The nodes of all trees in one list. Children come after their parent, and a leaf has none (-1)."""

    features: np.ndarray
    """The names of the columns that it reads."""
    roots: np.ndarray
    column: np.ndarray
    threshold: np.ndarray
    children: np.ndarray
    """For values up to the threshold, and for those above."""
    shares: np.ndarray
    """Of each class, in each leaf."""

    def probabilities(self, rows: np.ndarray) -> np.ndarray:
        rows = rows.astype(np.float32)  # as scikit-learn compares them
        nodes = np.tile(self.roots, (len(rows), 1))
        while (inner := self.children[nodes, 0] > nodes).any():
            at = nodes[inner]
            above = rows[np.nonzero(inner)[0], self.column[at]] > self.threshold[at]
            nodes[inner] = self.children[at, above.astype(int)]
        votes = self.shares[nodes].sum(1, dtype=float)
        return np.asarray(votes / votes.sum(1, keepdims=True))

    def write(self, folder: Path) -> Path:
        path = folder / FOREST_FILE
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez_compressed(path, allow_pickle=False, format=FORMAT, **vars(self))
        return path

    @classmethod
    def read(cls, folder: Path) -> "Forest":
        with np.load(folder / FOREST_FILE) as arrays:
            if arrays["format"] != FORMAT:
                raise ModelError(f"The model in {folder} was made by a later release.")
            return cls(**{field.name: arrays[field.name] for field in fields(cls)})
