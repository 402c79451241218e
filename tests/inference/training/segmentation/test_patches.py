import numpy as np
import pytest
import torch

from inference.segmentation.resizing import resize
from inference.training.segmentation.patches import as_recorded


def spread(blurred, layers):
    """The mean squared distance from where each layer was."""
    return np.average((np.arange(len(layers))[:, None, None] - layers.argmax(0)) ** 2, weights=blurred)


@pytest.mark.parametrize("ratio", [2, 3])
def test_a_drawn_layer_spreads_as_far_as_one_that_thick_slices_recorded(ratio):
    layers = np.eye(12 * ratio, dtype=np.float32)[:, 6 * ratio : 7 * ratio, None]
    recorded = resize(layers.reshape(12, ratio, ratio, 1).mean(1), layers.shape)
    drawn = as_recorded(torch.from_numpy(layers), ratio).numpy()
    assert drawn.sum() == pytest.approx(layers.sum())
    assert spread(drawn, layers) == pytest.approx(spread(recorded, layers), rel=0.1)


def test_thinner_slices_add_no_blur():
    values = torch.arange(8.0).square().reshape(8, 1, 1)
    assert torch.equal(as_recorded(values, 0.6), values)
