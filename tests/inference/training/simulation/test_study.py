from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from inference.domain.protocol import Agent, ArterialTiming, Phase
from inference.domain.structures import Structure
from inference.domain.study import Modality
from inference.training.simulation.kinds import LesionKind, draw_design
from inference.training.simulation.phantom.build import COARSE_MM, phantom_body, phantom_study
from inference.training.simulation.protocols import FOUR_PHASE, SINGLE_PHASE, UNENHANCED_MR, passes_at
from inference.training.simulation.real import body_from_scan
from inference.training.simulation.study import simulate
from inference.training.simulation.tissues import LIVER, ScanConditions

CT = ScanConditions(Modality.CT, Agent.IODINE, 55)
MR = ScanConditions(Modality.MR, Agent.EXTRACELLULAR, 0.8)


@pytest.fixture(scope="module")
def body():
    return phantom_body(np.random.default_rng(0), COARSE_MM).cropped()


def levels(simulation, mask):
    return np.array([np.median(volume.values[mask]) for volume in simulation.aligned.volumes])


@pytest.mark.parametrize("seed", range(4))
def test_the_phantom_has_organs_of_a_usual_size_on_their_usual_side(seed):
    body = phantom_body(np.random.default_rng(seed), COARSE_MM)
    volume_ml = np.bincount(body.structures.ravel()) * body.grid.voxel_ml
    assert 1200 < volume_ml[Structure.LIVER] < 2200 and 120 < volume_ml[Structure.SPLEEN] < 350
    assert all(volume_ml[structure] > 5 for structure in Structure if structure is not Structure.LESION)
    liver, cava, aorta, spleen = (
        body.grid.point(ndimage.center_of_mass(body.structures == structure))[0]
        for structure in (Structure.LIVER, Structure.VENA_CAVA, Structure.AORTA, Structure.SPLEEN)
    )
    assert liver < cava < 0 < aorta < spleen


def test_the_seed_decides_the_study():
    first, again, other = (phantom_study(seed, moments=SINGLE_PHASE, spacing_mm=COARSE_MM) for seed in (3, 3, 4))
    assert np.array_equal(first.study.volumes[0].pixels, again.study.volumes[0].pixels)
    assert first.study.instance_uid == again.study.instance_uid != other.study.instance_uid
    assert not np.array_equal(first.anatomy.liver, other.anatomy.liver)


def test_an_hcc_enhances_and_washes_out_in_the_same_place(body):
    rng = np.random.default_rng(0)
    simulation = simulate(body, CT, FOUR_PHASE, [draw_design(rng, LesionKind.HCC, 30, 1.0)], rng)
    anatomy = simulation.anatomy
    liver = levels(simulation, anatomy.liver)
    assert liver == pytest.approx([56, 71, 111, 93], abs=3)
    assert list(np.sign(levels(simulation, anatomy.lesions == 1) - liver)[1:]) == [1, -1, -1]
    centre_mm = anatomy.grid.point(ndimage.center_of_mass(anatomy.lesions))
    assert centre_mm == pytest.approx(simulation.lesions[0].centre_mm, abs=4)
    assert simulation.aligned.reference.call.phase is Phase.PORTAL


def test_each_pass_has_its_own_noise(body):
    simulation = simulate(body, CT, SINGLE_PHASE * 2, [], np.random.default_rng(0), noise_sd=12)
    first, second = (volume.values[simulation.anatomy.liver] for volume in simulation.aligned.volumes)
    assert (first - second).std() == pytest.approx(12 * np.sqrt(2), rel=0.05)


def test_passes_may_come_at_any_time(body):
    simulation = simulate(body, MR, passes_at(range(5, 165, 10), MR.agent), [], np.random.default_rng(0))
    calls = simulation.protocol.calls
    assert [call.arterial_timing for call in calls[1:4]] == [None, ArterialTiming.EARLY, ArterialTiming.LATE]
    assert calls[levels(simulation, simulation.anatomy.structures == Structure.AORTA).argmax()].seconds == 25
    assert calls[levels(simulation, simulation.anatomy.liver).argmax()].phase is Phase.PORTAL


def test_a_fatty_liver_loses_signal_in_the_opposed_phase(body):
    exam = replace(MR, liver=replace(LIVER, fat_fraction=0.2))
    simulation = simulate(body, exam, UNENHANCED_MR[:2], [], np.random.default_rng(0))
    in_phase, opposed = levels(simulation, simulation.anatomy.liver)
    assert (in_phase - opposed) / (2 * in_phase) == pytest.approx(0.2, abs=0.02)
    assert simulation.protocol.agent is Agent.NONE


def test_breathing_moves_lesions_by_the_stated_distance(body):
    rng = np.random.default_rng(0)
    cyst = draw_design(rng, LesionKind.CYST, 30)
    simulation = simulate(body, CT, SINGLE_PHASE * 2, [cyst], rng, centres_mm=[(-85, 5, 10)], breathing_mm=8)
    near = ndimage.binary_dilation(simulation.anatomy.lesions, iterations=3)
    still, moved = (
        body.grid.point(ndimage.center_of_mass(near & (volume.values < 55)))[2] for volume in simulation.aligned.volumes
    )
    assert abs(simulation.descents_mm[1]) >= 4
    assert still - moved == pytest.approx(simulation.descents_mm[1], abs=1.5)


def test_lesions_lie_apart_and_those_without_room_are_left_out(body):
    rng = np.random.default_rng(0)
    simulation = simulate(body, CT, SINGLE_PHASE, [draw_design(rng, LesionKind.CYST, 60) for _ in range(12)], rng)
    count = len(simulation.lesions)
    assert 1 < count < 12
    assert ndimage.label(simulation.anatomy.lesions)[1] == simulation.anatomy.lesions.max() == count
    assert simulation.anatomy.liver[simulation.anatomy.lesions > 0].all()


def test_a_portal_scan_gives_other_phases_with_its_own_noise_and_without_its_own_lesions(body):
    rng = np.random.default_rng(0)
    source = simulate(body, CT, SINGLE_PHASE, [draw_design(rng, LesionKind.CYST, 30)], rng, noise_sd=7)
    cyst = source.anatomy.lesions > 0
    labels = np.where(cyst, Structure.LESION, source.anatomy.structures)
    real = body_from_scan(source.study.volumes[0].pixels, labels, body.grid, Modality.CT)
    simulation = simulate(real, CT, FOUR_PHASE, [], rng)
    assert levels(simulation, cyst) == pytest.approx([56, 71, 111, 93], abs=3)
    assert simulation.aligned.volumes[0].values[cyst].std() == pytest.approx(7, rel=0.2)
    assert levels(simulation, labels == Structure.AORTA)[1] > 250


def test_an_mr_scan_loses_its_coil_shading(body):
    rng = np.random.default_rng(0)
    image = simulate(body, MR, UNENHANCED_MR[:1], [], rng).study.volumes[0].pixels
    shaded = image * np.linspace(0.5, 1.5, image.shape[1])[:, None]
    drawn = body_from_scan(shaded, body.structures, body.grid, Modality.MR).draw(MR, SINGLE_PHASE[0])
    low, high = np.percentile(drawn[ndimage.binary_erosion(body.structures == Structure.LIVER)], [20, 80])
    assert 1.7 < low < high < 1.9


def test_a_scan_without_a_liver_is_refused(body):
    with pytest.raises(ValueError, match="too little liver"):
        body_from_scan(np.zeros(body.grid.shape), np.zeros(body.grid.shape, int), body.grid, Modality.CT)


@pytest.mark.parametrize("centre_mm", [(100, 50, 0), (0, 0, -900)])
def test_a_lesion_outside_the_liver_is_refused(body, centre_mm):
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match="outside the liver"):
        simulate(body, CT, SINGLE_PHASE, [draw_design(rng)], rng, centres_mm=[centre_mm])
