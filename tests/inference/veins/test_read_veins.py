"""The vein stage on drawn tubes. What the network marks is given, so these test the rules alone."""

from dataclasses import replace

import numpy as np
import pytest

from inference.domain.aligned import AlignedStudy, AlignedVolume
from inference.domain.anatomy import Anatomy, FoundVeins, VeinKind
from inference.domain.lesion import Presence
from inference.domain.protocol import Agent, Phase, PhaseCall
from inference.domain.study import Modality, Volume
from inference.domain.veins import TumourInVein, Vein
from inference.imaging.grid import Grid
from inference.veins import read_veins

GRID = Grid((56, 64, 96), (2.5, 2.0, 2.0), (-100.0, -64.0, -70.0))
POINTS = GRID.to_patient(np.moveaxis(np.indices(GRID.shape), 0, -1))
X, Y, Z = np.moveaxis(POINTS, -1, 0)
PRE, ARTERIAL, PORTAL, DELAYED = Phase.PRECONTRAST, Phase.ARTERIAL, Phase.PORTAL, Phase.DELAYED
BLOOD_HU = {PRE: 40, ARTERIAL: 90, PORTAL: 170, DELAYED: 110}
CLOT, TUMOUR = dict.fromkeys(BLOOD_HU, 48), {PRE: 42, ARTERIAL: 95, PORTAL: 85, DELAYED: 80}


def tube(start, end, radius_mm):
    way = np.subtract(end, start)
    along = ((POINTS - start) @ way / (way @ way)).clip(0, 1)
    return np.linalg.norm(POINTS - start - along[..., None] * way, axis=-1) < radius_mm


def ball(centre, radius_mm):
    return np.linalg.norm(POINTS - centre, axis=-1) < radius_mm


FORK = (0, 0, -10)
IN_RIGHT, IN_TRUNK = tube((-16, 5, -7), (-36, 11, -4), 5.5), tube((8, 0, -22), (22, 0, -42), 6.5)
HEPATIC = tube((5, 40, 50), (-60, 20, 35), 5)


def veins_of(thrombus=None, hu=CLOT, phases=(PORTAL, ARTERIAL, PRE), lesion=None, trunk_mm=13, unfilled=None, odds=8):
    portal = tube((36, 0, -62), FORK, trunk_mm / 2) | tube(FORK, (-75, 22, 2), 5.5) | tube(FORK, (45, -35, 20), 5)
    cava = tube((5, 40, -70), (5, 40, 70), 11)
    kinds = np.select([portal, cava, HEPATIC], [VeinKind.PORTAL, VeinKind.CAVA, VeinKind.HEPATIC]).astype(np.uint8)
    nothing = np.zeros(GRID.shape, bool)
    thrombus = nothing if thrombus is None else thrombus
    kinds[thrombus & (kinds == 0)] = VeinKind.PORTAL
    liver = (Z > -35) & (Z < 60) & ~ball((8, 0, -25), 26) & ~cava
    segments = (liver * np.select([X < -45, X < 0, X < 25], [7, 8, 4], 2)).astype(np.uint8)
    volumes = []
    for phase in phases:
        values = np.where(kinds > 0, BLOOD_HU[phase], 0.6 * BLOOD_HU[phase]).astype(np.float32)
        values[nothing if unfilled is None else unfilled & (kinds > 0)] = 50
        values[thrombus] = hu[phase]
        volumes.append(AlignedVolume(PhaseCall(Volume(Modality.CT, GRID, None), phase), values))
    aligned = AlignedStudy(GRID, Modality.CT, Agent.IODINE, volumes[0], tuple(volumes))
    lesions = (nothing if lesion is None else lesion & (kinds == 0)).astype(np.uint16) * 3
    found = FoundVeins(GRID, kinds, np.where(thrombus, odds, -8).astype(np.float32))
    return aligned, Anatomy(GRID, liver.astype(np.uint8), lesions, segments, veins=found)


def read(*arguments, **options):
    return read_veins(*veins_of(*arguments, **options))


def name_at(veins, point):
    return veins.labels[tuple(GRID.to_index(point).round().astype(int))]


def test_open_veins_are_named_and_patent():
    veins = read()
    assert veins.tumour_in_vein is TumourInVein.NOT_SEEN and veins.patent == tuple(Vein) and not veins.not_assessable
    points = [(14, 0, -30), (-25, 7, -6), (18, -14, 2), (-25, 31, 43), (5, 40, 0)]
    assert [name_at(veins, point) for point in points] == list(Vein)
    assert name_at(veins, (-70, 21, 1)) == 0


@pytest.mark.parametrize("trunk_mm", [10, 13, 17])
def test_the_trunk_is_measured_across_its_own_course(trunk_mm):
    assert read(trunk_mm=trunk_mm).portal_trunk_mm == pytest.approx(trunk_mm, abs=1.2)


def test_a_lesion_gets_its_contact_and_its_distances():
    distances_mm = read(lesion=ball((-28, -8, -6), 14)).distances_mm[3]
    assert distances_mm[Vein.RIGHT_PORTAL] == 0 and distances_mm[Vein.VENA_CAVA] == pytest.approx(34, abs=3)


@pytest.mark.parametrize(
    ("hu", "phases", "beside_mass", "enhances", "verdict"),
    [
        (CLOT, (PORTAL, PRE), False, Presence.ABSENT, TumourInVein.NOT_SEEN),
        (CLOT, (PORTAL, PRE), True, Presence.ABSENT, TumourInVein.SUSPECTED),
        (TUMOUR, (PORTAL, ARTERIAL, PRE), True, Presence.PRESENT, TumourInVein.PRESENT),
        (TUMOUR, (PORTAL, ARTERIAL, PRE), False, Presence.PRESENT, TumourInVein.SUSPECTED),
        ({PRE: 45, PORTAL: 65}, (PORTAL, PRE), True, Presence.PRESENT, TumourInVein.PRESENT),
        ({PRE: 45, PORTAL: 64}, (PORTAL, PRE), True, Presence.NOT_ASSESSABLE, TumourInVein.SUSPECTED),
        ({PRE: 45, PORTAL: 55}, (PORTAL, PRE), False, Presence.NOT_ASSESSABLE, TumourInVein.SUSPECTED),
        ({PRE: 88, PORTAL: 90}, (PORTAL, PRE), False, Presence.ABSENT, TumourInVein.NOT_SEEN),
        ({PORTAL: 55}, (PORTAL,), False, Presence.ABSENT, TumourInVein.NOT_SEEN),
        ({PORTAL: 84}, (PORTAL,), True, Presence.NOT_ASSESSABLE, TumourInVein.SUSPECTED),
        ({PORTAL: 85}, (PORTAL,), True, Presence.PRESENT, TumourInVein.PRESENT),
    ],
)
def test_only_what_surely_enhances_and_invades_is_tumour_in_vein(hu, phases, beside_mass, enhances, verdict):
    veins = read(IN_RIGHT, hu, phases, ball((-28, -8, -6), 14) if beside_mass else None)
    (thrombus,) = veins.thrombi
    assert (thrombus.enhances, thrombus.tumour, veins.tumour_in_vein) == (enhances, verdict, verdict)
    assert thrombus.veins == (Vein.RIGHT_PORTAL,) and thrombus.lesions == (3,) * beside_mass
    assert Vein.RIGHT_PORTAL not in veins.patent and f"portal {hu[PORTAL]} HU" in thrombus.evidence
    assert ((veins.thrombus_numbers == 1) == IN_RIGHT).all() and thrombus.length_mm == pytest.approx(30, abs=3)


def test_an_enhancing_thrombus_that_widens_the_vein_needs_no_mass():
    (thrombus,) = read(tube((12, 0, -28), (22, 0, -42), 13), TUMOUR).thrombi
    assert thrombus.expands_vein and thrombus.tumour is TumourInVein.PRESENT and thrombus.veins[0] is Vein.PORTAL_TRUNK


def test_the_detector_s_doubt_withholds_lr_tiv():
    verdicts = [read(IN_RIGHT, TUMOUR, lesion=ball((-28, -8, -6), 14), odds=odds).tumour_in_vein for odds in (1, 3, 5)]
    assert verdicts == [TumourInVein.NOT_SEEN, TumourInVein.SUSPECTED, TumourInVein.PRESENT]


def test_what_fills_with_the_blood_is_inflow_and_no_thrombus():
    veins = read(IN_TRUNK, {PRE: 40, ARTERIAL: 45, PORTAL: 160})
    assert not veins.thrombi and veins.tumour_in_vein is TumourInVein.NOT_SEEN


def test_tumour_that_draws_level_with_the_blood_in_a_late_pass_stays_a_thrombus():
    assert read(IN_TRUNK, TUMOUR | {DELAYED: 100}, (PORTAL, DELAYED)).thrombi


def test_veins_that_have_not_filled_are_not_assessable_whatever_is_marked_in_them():
    veins = read(tube((-15, 34, 45), (-25, 31, 43), 5), unfilled=HEPATIC)
    assert not veins.thrombi and list(veins.not_assessable) == [Vein.HEPATIC]
    assert read(unfilled=Y < 25).tumour_in_vein is TumourInVein.NOT_ASSESSABLE


def test_a_clot_is_reported_where_the_blood_that_it_leaves_is_too_faint_to_call_the_vein_open():
    aligned, anatomy = veins_of(IN_RIGHT, phases=(PORTAL,))
    aligned.reference.values[(X < -3) & (Z < 10) & (anatomy.veins.kinds == VeinKind.PORTAL) & ~IN_RIGHT] = 85
    assert [each.veins for each in read_veins(aligned, anatomy).thrombi] == [(Vein.RIGHT_PORTAL,)]
    aligned.reference.values[(anatomy.veins.kinds > 0) & ~IN_RIGHT] = 85
    assert not read_veins(aligned, anatomy).thrombi


@pytest.mark.parametrize("lowest_mm", [-40, -70])
def test_dark_blood_that_rises_in_the_vena_cava_is_neither_a_thrombus_nor_an_open_vein(lowest_mm):
    stream = tube((5, 40, lowest_mm), (5, 40, -10), 9)
    from_legs = (Y > 25) & (Z < -35)
    veins = read(stream, unfilled=from_legs)
    assert not veins.thrombi and list(veins.not_assessable) == [Vein.VENA_CAVA]
    assert read(stream, phases=(PORTAL, DELAYED), unfilled=from_legs).thrombi
    apart = tube((5, 40, 0), (5, 40, 30), 9)
    assert read(apart, unfilled=from_legs).thrombi and not read(apart, unfilled=from_legs, odds=2).thrombi


def test_a_branch_that_is_not_found_is_never_called_patent():
    aligned, anatomy = veins_of()
    found = replace(anatomy.veins, kinds=anatomy.veins.kinds * ~((Y < -4) & (X > 0) & (Z > -14)))
    veins = read_veins(aligned, replace(anatomy, veins=found))
    assert list(veins.not_assessable) == [Vein.LEFT_PORTAL] and veins.tumour_in_vein is TumourInVein.NOT_ASSESSABLE


@pytest.mark.parametrize(("modality", "reason"), [(Modality.MR, "CT only"), (Modality.CT, "portal or delayed")])
def test_a_study_that_cannot_show_the_veins_says_why(modality, reason):
    aligned, anatomy = veins_of(phases=(ARTERIAL,))
    veins = read_veins(replace(aligned, modality=modality), replace(anatomy, veins=None))
    assert veins.tumour_in_vein is TumourInVein.NOT_ASSESSABLE and reason in veins.not_assessable[Vein.PORTAL_TRUNK]


def test_a_vein_that_a_thrombus_reaches_into_is_not_patent_and_the_heart_is_named():
    up_to_heart = tube((5, 40, 10), (5, 40, 70), 10) | tube((5, 40, 50), (-12, 35, 46), 4.5)
    veins = read(up_to_heart, TUMOUR)
    (thrombus,) = veins.thrombi
    assert thrombus.veins == (Vein.VENA_CAVA,) and thrombus.reaches_heart and Vein.HEPATIC in veins.not_assessable
    assert not read(tube((5, 40, 0), (5, 40, 40), 10), TUMOUR).thrombi[0].reaches_heart


def test_a_thrombus_that_is_outlined_as_a_lesion_is_still_reported():
    aligned, anatomy = veins_of(IN_RIGHT, TUMOUR)
    veins = read_veins(aligned, replace(anatomy, lesions=IN_RIGHT.astype(np.uint16)))
    assert veins.tumour_in_vein is TumourInVein.PRESENT and not veins.thrombus_numbers.any()


def test_a_mark_away_from_the_main_veins_is_no_tumour_in_vein_and_is_not_kept_quiet():
    veins = read(ball((-70, -35, 25), 12), TUMOUR, lesion=ball((-70, -35, 45), 12))
    assert not veins.thrombi and "segment 7" in veins.limitations[0] and not read().limitations
