"""Decision trees as plain arrays, which are smaller than scikit-learn's, load faster and outlive its releases."""

from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from inference.models.card import ModelError
from inference.models.classical import load_classical, save_classical
from inference.models.library import Model

FOREST_FILE = "models/forest.skops"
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
    """Each node's child for values up to its threshold, and its child for those above."""
    shares: np.ndarray
    """Each class's share of each leaf."""

    def probabilities(self, rows: np.ndarray) -> np.ndarray:
        """Each class's probability for each row, whose columns are `features`."""
        rows = rows.astype(np.float32)  # as scikit-learn compares them
        nodes = np.tile(self.roots, (len(rows), 1))
        while (inner := self.children[nodes, 0] > nodes).any():
            at = nodes[inner]
            above = rows[np.nonzero(inner)[0], self.column[at]] > self.threshold[at]
            nodes[inner] = self.children[at, above.astype(int)]
        votes = self.shares[nodes].sum(1, dtype=float)
        return np.asarray(votes / votes.sum(1, keepdims=True))

    def write(self, folder: Path) -> Path:
        """Writes the trees into a model's folder, and returns their file."""
        return save_classical({"format": FORMAT, **vars(self)}, folder / FOREST_FILE)

    @classmethod
    def read(cls, model: Model) -> "Forest":
        """The trees of a verified model."""
        arrays = load_classical(model, FOREST_FILE)
        if arrays["format"] != FORMAT:
            raise ModelError(f"The model in {model.folder} was made by a later release.")
        return cls(**{field.name: arrays[field.name] for field in fields(cls)})
