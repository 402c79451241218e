import numpy as np
import pytest

from inference.detection.shading import without_shading


def test_a_coils_shading_goes_and_a_mass_keeps_its_contrast():
    z, y, x = np.indices((30, 80, 80))
    liver, mass = np.hypot(y - 40, x - 40) < 35, np.hypot(2 * (z - 15), np.hypot(y - 55, x - 40)) < 16
    shaded = (np.where(mass, 200, 100) * np.exp(((y - 30) / 45) ** 2)).astype(np.float32)
    even = without_shading(shaded, liver)
    level = np.median(even[liver])
    assert even[liver & ~mass] / level == pytest.approx(1, abs=0.03)
    assert even[mass] / level == pytest.approx(2, abs=0.06)
