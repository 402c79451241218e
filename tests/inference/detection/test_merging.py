from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from inference.detection.merging import Candidate, merge
from inference.domain.protocol import Phase
from inference.imaging.grid import Grid

GRID = Grid((30, 60, 60), (2.5, 1.25, 1.25))
EVERYWHERE = np.ones(GRID.shape, bool)


def ball(centre, radius_mm):
    steps = np.moveaxis(np.indices(GRID.shape), 0, -1) - centre
    return np.linalg.norm(steps * GRID.spacing_mm, axis=-1) <= radius_mm


def seen(phase, mask, odds=5.0, contrast_hu=-25):
    values = np.random.default_rng(0).normal(100, 15, GRID.shape) + contrast_hu * mask
    return Candidate(phase, np.where(mask, odds, -5.0), 0.9, values, 5.0)


def lesions(*candidates, allowed=EVERYWHERE):
    return merge(list(candidates), GRID, allowed).odds > 0


def test_a_lesion_seen_twice_is_one_and_keeps_the_first_outline():
    portal, arterial = ball((15, 30, 30), 8), ball((15, 32, 31), 9)
    found = merge([seen(Phase.PORTAL, portal), seen(Phase.ARTERIAL, arterial)], GRID, EVERYWHERE)
    assert np.array_equal(found.odds > 0, portal)
    assert all(confidence[15, 30, 30] > 0.9 for confidence in found.confidence.values())


def test_a_nodule_of_the_arterial_phase_alone_is_kept():
    assert (
        ndimage.label(lesions(seen(Phase.PORTAL, ball((6, 12, 12), 6)), seen(Phase.ARTERIAL, ball((20, 40, 40), 6))))[1]
        == 2
    )


def test_a_mass_of_which_one_phase_shows_only_the_core_gets_its_full_size():
    whole = ball((15, 30, 30), 14)
    assert np.array_equal(lesions(seen(Phase.PORTAL, ball((15, 30, 30), 6)), seen(Phase.ARTERIAL, whole)), whole)


def test_neither_a_ring_nor_a_large_mass_has_holes():
    assert lesions(seen(Phase.PORTAL, ball((15, 30, 30), 11) & ~ball((15, 30, 30), 5)))[15, 30, 30]
    assert lesions(seen(Phase.PORTAL, ball((15, 30, 30), 28) & ~ball((15, 30, 30), 12)))[15, 30, 30]


def test_what_is_doubtful_unseen_tiny_or_in_another_organ_is_dropped():
    nodule = ball((15, 30, 30), 8)
    assert not lesions(seen(Phase.PORTAL, nodule, odds=1.0)).any()
    assert not lesions(seen(Phase.PORTAL, nodule, contrast_hu=-3)).any()
    assert not lesions(seen(Phase.PORTAL, ball((15, 30, 30), 1.5))).any()
    assert not lesions(seen(Phase.PORTAL, nodule), allowed=~ball((15, 30, 30), 7.5)).any()


def test_only_a_certain_mass_is_kept_at_the_livers_own_brightness():
    mass, nodule = ball((15, 30, 30), 20), ball((15, 30, 30), 12)
    assert np.array_equal(lesions(seen(Phase.PORTAL, mass, odds=8.0, contrast_hu=0)), mass)
    assert not lesions(seen(Phase.PORTAL, mass, odds=5.0, contrast_hu=0)).any()
    assert not lesions(seen(Phase.PORTAL, nodule, odds=8.0, contrast_hu=0)).any()


VEIN = np.any([ball((15, 30, x), 4) for x in range(10, 40)], axis=0)


def in_arterial_phase(mask, arterial_hu, portal_hu):
    return lesions(replace(seen(Phase.ARTERIAL, mask, contrast_hu=arterial_hu), portal_hu=120 + portal_hu))


@pytest.mark.parametrize(
    ("arterial_hu", "portal_hu", "is_lesion"),
    [(-25, 45, False), (-25, -40, True), (-25, 0, True), (60, 45, True), (-25, np.nan, True)],
)
def test_what_is_dark_in_the_arterial_phase_and_then_fills_is_a_vein(arterial_hu, portal_hu, is_lesion):
    assert in_arterial_phase(VEIN, arterial_hu, np.where(VEIN, portal_hu, 0)).any() == is_lesion


@pytest.mark.parametrize("portal_hu", [0, -40])
def test_a_tumour_that_touches_an_unfilled_vein_is_kept(portal_hu):
    tumour = ball((15, 30, 44), 5)
    assert in_arterial_phase(VEIN | tumour, -25, np.where(tumour, portal_hu, 45 * VEIN))[tumour].all()


def test_a_mass_that_enhances_late_is_too_wide_for_a_vein():
    mass = ball((15, 30, 30), 8)
    assert in_arterial_phase(mass, -25, 45 * mass)[mass].all()
