"""The paper's features of one phase, from fastrad, which the `fibrosis` extra installs."""

from importlib.util import find_spec

import numpy as np
import torch
from scipy import ndimage

from inference.liver.fibrosis.region import SPACING_MM
from inference.models.card import ModelError
from inference.models.scope import OutOfScopeError

BIN_WIDTH = 5.0  # percent of the unenhanced signal, which is about the noise
HIGHEST_SIGNAL = 1000.0  # bounds the number of grey levels, and with it the memory
# fastrad compares all pairs of surface points. For a whole liver they fit into memory only on a coarser grid.
SHAPE_STEP = 3
MOST_SURFACE_POINTS = 9000

FAMILIES = ("firstorder", "glcm", "glrlm", "glszm", "gldm", "ngtdm")
NOT_IN_THE_PAPER = {
    "shape:compactness_1",
    "shape:compactness_2",
    "shape:spherical_disproportion",
    "firstorder:standard_deviation",
    "glcm:sum_average",
    "glcm:mcc",
    "gldm:gray_level_non_uniformity_normalized",
}


def require_radiomics() -> None:
    """Raises `ModelError` unless the radiomics library is installed."""
    require_extra("fastrad")


def require_extra(module: str) -> None:
    """Raises `ModelError` unless this module of the `fibrosis` extra is installed."""
    if find_spec(module) is None:
        raise ModelError("Staging fibrosis needs the extra `fibrosis`. In the checkout, run: pip install '.[fibrosis]'")


def phase_features(values: np.ndarray, region: np.ndarray) -> dict[str, float]:
    """18 first-order and 73 texture features."""
    (box,) = ndimage.find_objects(region.view(np.uint8))
    return _extract(FAMILIES, np.where(region, values, 0)[box].clip(0, HIGHEST_SIGNAL), region[box], SPACING_MM)


def shape_features(liver: np.ndarray) -> dict[str, float]:
    """The liver's 14 shape features."""
    (box,) = ndimage.find_objects(liver.view(np.uint8))
    share = ndimage.uniform_filter(np.pad(liver[box], SHAPE_STEP).astype(np.float32), SHAPE_STEP)
    coarse = share[::SHAPE_STEP, ::SHAPE_STEP, ::SHAPE_STEP] > 0.5
    if sum(np.count_nonzero(np.diff(coarse, axis=axis)) for axis in range(3)) > MOST_SURFACE_POINTS:
        raise OutOfScopeError("the liver's outline is too large or too ragged")
    return _extract(("shape",), coarse, coarse, SHAPE_STEP * SPACING_MM)


def _extract(families: tuple[str, ...], values: np.ndarray, mask: np.ndarray, spacing_mm: float) -> dict[str, float]:
    import fastrad

    spacing = (spacing_mm,) * 3
    extractor = fastrad.FeatureExtractor(fastrad.FeatureSettings(list(families), BIN_WIDTH, "cpu"))
    image = fastrad.MedicalImage(torch.from_numpy(values.astype(float)), spacing)
    features = extractor.extract(image, fastrad.Mask(torch.from_numpy(mask), spacing))
    return {name: float(value) for name, value in features.items() if name not in NOT_IN_THE_PAPER}
