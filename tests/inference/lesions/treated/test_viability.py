from dataclasses import replace

import numpy as np
import pytest

from inference.domain.protocol import Phase
from inference.imaging.grid import Grid
from inference.lesions.samples import Samples
from inference.lesions.treated.chord import longest_chord
from inference.lesions.treated.viability import read_viability
from inference.lesions.zones import find_zones
from tests.support.nodules import DISTANCE_MM, GRID, X, Y, Z, ct, layered, mr

DEAD, LIVING, OIL = (35, 36, 37), (45, 125, 95), (450, 450, 450)


def ball(diameter_mm, x_mm=0):
    return np.sqrt((X - x_mm) ** 2 + Y**2 + Z**2) <= diameter_mm / 2


def mixed(where, inside, outside, **options):
    return ct(*(np.where(where, a, b) for a, b in zip(inside, outside, strict=True)), **options)


def without(nodule, *phases):
    return replace(nodule, phases={phase: value for phase, value in nodule.phases.items() if phase not in phases})


def read(nodule, outline=None):
    lesion, aligned, anatomy = nodule.build()
    if outline is not None:
        anatomy = replace(anatomy, lesions=3 * outline.astype(np.uint8))
    return read_viability(Samples(find_zones(lesion, anatomy), aligned, anatomy), aligned.grid)


def test_a_dead_lesion_is_nonviable_even_inside_a_thin_rim():
    for nodule in (ct(*DEAD), ct(35, layered(130, 36, 13), layered(135, 37, 13))):
        found = read(nodule)
        assert (found.response, found.enhancing_mm) == ("nonviable", 0)


def test_a_thick_wall_is_viable_and_its_caliper_does_not_cross_the_dead_centre():
    found = read(mixed(DISTANCE_MM > 12, LIVING, DEAD, diameter_mm=40))
    assert found.response == "viable" and 27 <= found.enhancing_mm <= 34


@pytest.mark.parametrize(("mm", "expected"), [(7, "equivocal"), (12, "viable"), (18, "viable")])
def test_a_nodule_is_viable_from_ten_millimetres_and_is_measured(mm, expected):
    found = read(mixed(ball(mm, 8), LIVING, DEAD, diameter_mm=40))
    assert found.response == expected and abs(found.enhancing_mm - mm) <= 2
    middle = np.mean([found.enhancing.start_mm, found.enhancing.end_mm], axis=0)
    assert np.linalg.norm(middle - GRID.point((14, 32, 32 + 8 / 1.1))) <= 3.5


@pytest.mark.parametrize(("rise_hu", "expected"), [(4, "nonviable"), (13, "equivocal"), (26, "viable")])
def test_enhancement_of_any_phase_counts_by_its_height(rise_hu, expected):
    assert read(ct(40, 40, 40 + rise_hu, noise=6)).response == expected


def test_a_nodule_at_the_margin_counts_although_the_outline_leaves_it_out():
    zone, beside = ball(24), ball(14, 17) & ~ball(24)

    def with_nodule(*values):
        phases = (np.select([zone, beside], [a, b], c) for a, b, c in zip(DEAD, values, (55, 75, 115), strict=True))
        return read(ct(*phases, diameter_mm=50), outline=zone).response

    assert with_nodule(50, 135, 88) == "viable"
    assert with_nodule(55, 135, 118) == "equivocal"
    assert with_nodule(55, 75, 115) == "nonviable"


def test_lipiodol_is_no_enhancement_and_proves_death_only_where_it_is_small_and_compact():
    for phases in ((), (Phase.PRECONTRAST,)):
        assert read(without(ct(*OIL, diameter_mm=16), *phases)).response == "nonviable"
        assert read(without(ct(*OIL, diameter_mm=24), *phases)).response == "equivocal"
        assert read(without(mixed(X > 3, OIL, LIVING), *phases)).response == "viable"
    speckled = (np.round(X / 1.1) % 5 == 0) & (np.round(Y / 1.1) % 5 == 0)
    assert read(mixed(speckled, (900,) * 3, LIVING, diameter_mm=16)).response == "equivocal"


def test_without_an_unenhanced_phase_only_a_change_or_a_low_density_decides():
    def response(*values):
        return read(ct(None, *values, noise=6)).response

    assert [response(130, 95), response(60, 100)] == ["viable"] * 2
    assert [response(70, 72), response(25, 26)] == ["equivocal", "nonviable"]


def test_a_study_that_could_not_show_enhancement_never_says_nonviable():
    for phases in ([Phase.ARTERIAL], [Phase.PORTAL], [Phase.PRECONTRAST, Phase.ARTERIAL]):
        assert read(without(ct(*DEAD), *phases)).response == "nonevaluable"
    assert read(without(ct(*LIVING), Phase.ARTERIAL)).response == "viable"
    assert read(ct(*DEAD, noise=70)).response == "nonevaluable"
    assert read(ct(*DEAD, diameter_mm=6)).response != "nonviable"


def test_on_mr_what_is_bright_before_contrast_has_not_enhanced():
    assert read(mr(precontrast=330, arterial=332, portal=335)).response == "nonviable"
    assert read(mr(precontrast=170, arterial=400, portal=320)).response == "viable"
    assert read(mr(arterial=150, portal=152)).response == "equivocal"


def test_a_chord_stays_inside_a_bent_mask():
    mask = np.zeros((2, 40, 40), bool)
    mask[1, :30, :3] = mask[1, :3, :20] = True
    caliper = longest_chord(mask, Grid(mask.shape, (5.0, 1.0, 1.0)))
    assert caliper.length_mm == pytest.approx(30, abs=0.5) and caliper.start_mm[2] == 5
