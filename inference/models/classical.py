"""Classical models on disk, as skops files, which hold arrays and scikit-learn's estimators but no pickled code."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED

import numpy as np
import skops.io
from skops.io.exceptions import UntrustedTypesFoundException

from inference.models.card import ModelError
from inference.models.library import Model

TRUSTED_TYPES = [
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.tree._tree.Tree",
]
"""The parts of our classifiers that skops does not trust by itself."""


def save_classical(parts: Mapping[str, Any], path: Path) -> Path:
    """Writes a model's named parts to `path`, and returns that."""
    path.parent.mkdir(parents=True, exist_ok=True)
    skops.io.dump(dict(parts), path, compression=ZIP_DEFLATED)
    return path


def load_classical(model: Model, file: str) -> dict[str, Any]:
    """The named parts in one of a verified model's files."""
    path = model.folder / file
    if file not in model.card.sha256 and path.with_suffix(".npz").exists():  # as release 0.1.0 stored the MR trees
        with np.load(path.with_suffix(".npz")) as arrays:
            return dict(arrays)
    try:
        return dict(skops.io.load(sealed_file(model, file), trusted=TRUSTED_TYPES))
    except UntrustedTypesFoundException as error:
        raise ModelError(f"{path} holds more than classifiers: {error}") from error


def sealed_file(model: Model, file: str) -> Path:
    """The path of a file whose checksum is on the model's card."""
    if file not in model.card.sha256:
        raise ModelError(f"The card in {model.folder} does not list {file}.")
    return model.folder / file
