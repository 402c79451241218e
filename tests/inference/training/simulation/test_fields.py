import numpy as np
import pytest
from scipy import ndimage

from inference.training.simulation.fields import share_nearby


@pytest.mark.parametrize("window", [(1, 3, 3), (13, 27, 5)])
@pytest.mark.parametrize(("beyond", "mode"), [("edge", "nearest"), ("constant", "constant")])
def test_the_share_nearby_is_that_of_a_uniform_filter(window, beyond, mode):
    mask = np.random.default_rng(0).random((5, 30, 20)) < 0.6
    expected = ndimage.uniform_filter(mask.astype(np.float32), window, mode=mode)
    assert np.allclose(share_nearby(mask, window, beyond), expected, rtol=0, atol=1e-6)
