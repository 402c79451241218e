"""A trained fibrosis model: one classifier for each of three questions, and the range of its training data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, ValidationError
from sklearn.pipeline import Pipeline

from inference.liver.fibrosis.features import Features
from inference.models.card import ModelError
from inference.models.classical import load_classical, save_classical, sealed_file
from inference.models.library import Model
from inference.models.scope import OutOfScopeError

CLASSIFIERS_FILE = "dynamic.skops"
RANGES_FILE = "ranges.json"
YES_FROM = 0.5  # SMOTE has made the two answers equally likely
HIGHEST_STAGE = 4
FAR_DEVIATIONS = 2.0
MOST_FAR_SHARE = 0.05


class StageQuestion(Enum):
    """A yes-or-no question about the stage. The value is the lowest stage that answers yes."""

    SIGNIFICANT_FIBROSIS = 2
    ADVANCED_FIBROSIS = 3
    CIRRHOSIS = 4

    @property
    def words(self) -> str:
        return self.name.lower().replace("_", " ")


class Details(BaseModel):
    """What a fibrosis model adds to its card."""

    feature_format: Literal[1] = 1
    """Any change to the region, the bins or the features needs a new number."""
    scale: str
    prefix: str
    population: str
    cut_offs: dict[str, dict[str, float]] = {}
    """For each question, those of the plain scores that the model is compared with."""


@dataclass(frozen=True)
class StageClassifier:
    """The fitted classifier for one question."""

    kind: str
    weights: dict[str, float]
    """The selected features, with their LASSO coefficients."""
    pipeline: Pipeline
    fold_aucs: dict[str, float]
    """The mean of each kind of classifier that was tried."""

    def scores(self, studies: Sequence[Features]) -> np.ndarray:
        """Each study's probability of a yes."""
        return np.asarray(self.pipeline.predict_proba([[one[name] for name in self.weights] for one in studies])[:, 1])


Classifiers = Mapping[StageQuestion, StageClassifier]


class Ranges(BaseModel):
    """Each feature's range in the training data, widened by two standard deviations on either side."""

    limits: dict[str, tuple[float, float]]

    @classmethod
    def of(cls, studies: Sequence[Features]) -> "Ranges":
        columns = {name: np.array([study[name] for study in studies]) for name in studies[0]}
        margins = {name: FAR_DEVIATIONS * column.std() for name, column in columns.items()}
        return cls(limits={n: (column.min() - margins[n], column.max() + margins[n]) for n, column in columns.items()})

    def far(self, features: Features) -> set[str]:
        """The names of the features that lie outside their range."""
        return {name for name, (low, high) in self.limits.items() if not low <= features[name] <= high}


@dataclass(frozen=True)
class StagingModel:
    """A site's fibrosis model, loaded."""

    details: Details
    classifiers: Classifiers
    ranges: Ranges

    @classmethod
    def load(cls, model: Model) -> "StagingModel":
        model.verify()
        try:
            details = Details.model_validate(model.card.details)
            ranges = Ranges.model_validate_json(sealed_file(model, RANGES_FILE).read_bytes())
        except ValidationError as error:
            raise ModelError(f"{model.folder} holds no fibrosis model that this release can use: {error}") from error
        return cls(details, load_classifiers(model, CLASSIFIERS_FILE), ranges)

    def scores(self, features: Features) -> dict[StageQuestion, float]:
        """Each question's score, or `OutOfScopeError` for a study that is out of distribution.

        The features that it does not use count too: many odd ones mean another scanner or protocol.
        """
        if self.ranges.limits.keys() != features.keys():
            raise ModelError("The fibrosis model was trained on other features than the radiomics library gives.")
        far = self.ranges.far(features)
        if len(far) > MOST_FAR_SHARE * len(features) or any(far & c.weights.keys() for c in self.classifiers.values()):
            raise OutOfScopeError("the liver's features are far from those that the model was trained on")
        return {question: float(self.classifiers[question].scores([features])[0]) for question in StageQuestion}


def stage_range(scores: Mapping[StageQuestion, float]) -> tuple[int, int]:
    """The lowest and highest stage. Where the answers contradict each other, it spans what any of them says."""
    yes = [question.value for question in StageQuestion if scores[question] >= YES_FROM]
    no = [question.value for question in StageQuestion if scores[question] < YES_FROM]
    if not yes:
        return 0, 1
    below_first_no = min(no, default=HIGHEST_STAGE + 1) - 1
    return below_first_no if below_first_no > 1 else 0, max(yes)


def save_classifiers(classifiers: Classifiers, path: Path) -> None:
    """Writes the three questions' classifiers to one file."""
    save_classical({question.name: vars(classifier) for question, classifier in classifiers.items()}, path)


def load_classifiers(model: Model, file: str) -> Classifiers:
    """Reads the three questions' classifiers from one of a verified model's files."""
    stored = load_classical(model, file)
    return {question: StageClassifier(**stored[question.name]) for question in StageQuestion}
