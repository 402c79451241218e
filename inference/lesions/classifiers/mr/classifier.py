"""Trained trees, with the features that were selected for them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from inference.lesions.classifiers.distribution import TrainingDistribution, read_distributions
from inference.lesions.classifiers.mr.features import features_of
from inference.lesions.classifiers.mr.forest import Forest
from inference.lesions.classifiers.target import Target
from inference.models.library import Model


@dataclass(frozen=True, eq=False)
class MrClassifier:
    """Types a lesion on dynamic and T2-weighted MR."""

    forest: Forest
    distribution: TrainingDistribution

    @classmethod
    def load(cls, model: Model) -> "MrClassifier":
        model.verify()
        return cls(Forest.read(model), read_distributions(model.folder)["features"])

    def read(self, target: Target) -> tuple[np.ndarray, float]:
        """One lesion's probabilities, and its distance from the training data, which is over 1 out of distribution."""
        probabilities, distances = self.predict([features_of(target)])
        return probabilities[0], float(distances[0])

    def predict(self, lesions: Sequence[Mapping[str, float]]) -> tuple[np.ndarray, np.ndarray]:
        """Each lesion's probabilities, and how far it is from the training data."""
        rows = np.array([[lesion[name] for name in self.forest.features] for lesion in lesions])
        return self.forest.probabilities(rows), self.distribution.distance(rows)
