import numpy as np
import pytest

from inference.detection.nodules import nodule_odds
from inference.imaging.grid import Grid

GRID = Grid((30, 70, 70), (2.5, 1.25, 1.25))
Z, Y, X = (np.indices(GRID.shape) - np.reshape((15, 35, 35), (3, 1, 1, 1))) * np.reshape(GRID.spacing_mm, (3, 1, 1, 1))
BALL, TUBE = np.sqrt(X**2 + Y**2 + Z**2) < 9, np.hypot(Y, Z) < 4


def found(arterial_hu, portal_hu, noise_hu=12):
    noise = np.random.default_rng(0).normal(0, noise_hu, (2, *GRID.shape)).astype(np.float32)
    return nodule_odds(noise[0] + 60 + arterial_hu, noise[1] + 110 + portal_hu, np.ones(GRID.shape, bool), GRID) > 0


def test_a_faint_nodule_is_found_at_its_size():
    nodule = found(30 * BALL, 0)
    assert nodule[15, 35, 35] and nodule.sum() == pytest.approx(BALL.sum(), rel=0.35)


def test_a_nodule_does_not_take_in_a_vein_that_touches_it():
    vein = np.hypot(Y - 11, Z) < 4
    nodule = found(30 * BALL + 50 * vein, 60 * vein)
    assert nodule[15, 35, 35] and not nodule[np.abs(X) > 14].any()


def test_a_vessel_something_bright_in_every_phase_and_noise_are_no_nodules():
    assert not found(60 * TUBE, 0).any()
    assert not found(40 * BALL, 40 * BALL).any()
    assert not found(0, 0, noise_hu=40).any()
