import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from inference.detection.network import Odds
from inference.detection.separation import candidates
from inference.imaging.grid import Grid

GRID = Grid((36, 72, 96), (2.5, 1.25, 1.25))
POSITIONS_MM = np.moveaxis(np.indices(GRID.shape), 0, -1) * GRID.spacing_mm


def ball(x_mm, radius_mm):
    return np.linalg.norm(POSITIONS_MM - (45, 45, x_mm), axis=-1) < radius_mm


def separated(lesion, contact=None, odds=6.0):
    contact = np.zeros(GRID.shape, bool) if contact is None else contact
    made = Odds(np.full(GRID.shape, 8.0), np.where(lesion, odds, -12.0), np.where(contact, 4.0, -12.0))
    masks = []
    for found in candidates(made, GRID):
        masks.append(np.zeros(GRID.shape, bool))
        masks[-1][found.box] = found.mask
    return masks


def test_a_mass_is_one_lesion_with_its_necrosis():
    (mass,) = separated(ball(60, 30) & ~ball(64, 20))
    assert np.array_equal(mass, ball(60, 30))


def test_a_lobulated_mass_stays_whole():
    assert len(separated(ball(45, 22) | ball(70, 18))) == 1


@given(st.floats(9, 22), st.floats(9, 18))
def test_two_balls_that_barely_touch_are_two_lesions_which_share_no_voxel(first_mm, second_mm):
    first, second = ball(30, first_mm), ball(30 + first_mm + second_mm - 0.5, second_mm)
    masks = separated(first | second)
    assert len(masks) == 2
    assert np.array_equal(np.sum(masks, 0), first | second)
    assert max((mask & first).sum() for mask in masks) > 0.9 * first.sum()


def test_lesions_that_touch_broadly_part_where_the_network_sees_them_meet():
    both, wall = ball(45, 22) | ball(70, 18), np.abs(POSITIONS_MM[..., 2] - 60) < 2.5
    left, right = sorted(separated(both, both & wall), key=lambda mask: POSITIONS_MM[mask][:, 2].mean())
    assert (POSITIONS_MM[left][:, 2] <= 60).mean() > 0.98
    assert (POSITIONS_MM[right][:, 2] >= 60).mean() > 0.98


def test_a_speck_is_no_lesion():
    assert separated(ball(60, 1.5)) == []


def test_a_surer_lesion_has_the_higher_confidence():
    lesion = np.where(ball(30, 10), 1.5, np.where(ball(80, 10), 5.0, -12.0))
    faint, sure = candidates(Odds(lesion, lesion), GRID)
    assert 0.8 < faint.confidence < 0.85 < 0.98 < sure.confidence < 1


def test_a_mass_that_is_marked_in_patches_is_one_lesion():
    patches = ball(45, 14) | ball(76, 14)
    lesion = np.where(patches, 6.0, np.where(ball(60, 32), -2.0, -12.0))
    (mass,) = candidates(Odds(lesion, lesion), GRID)
    assert mass.mask.sum() > 2 * patches.sum()


def test_a_sure_nodule_outlasts_the_doubtful_region_around_it():
    lesion = np.where(ball(60, 7), 6.0, np.where(ball(60, 35), -0.5, -12.0))
    (nodule,) = candidates(Odds(lesion, lesion), GRID, 0.85)
    assert nodule.mask.sum() == ball(60, 7).sum()


def test_a_dead_centre_does_not_lower_the_confidence_of_a_thin_rim():
    odds = np.select([ball(60, 24), ball(60, 30)], [-3.0, 9.0], -12.0)
    (mass,) = candidates(Odds(np.full(GRID.shape, 8.0), odds), GRID, least_confidence=0.93)
    assert mass.mask.sum() >= ball(60, 30).sum()
