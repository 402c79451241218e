from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.transform import Rotation

from inference.domain.organs import Organs
from inference.domain.protocol import Agent, Phase, PhaseCall, Protocol
from inference.domain.structures import Structure
from inference.domain.study import Acquisition, Modality, Volume
from inference.imaging.grid import Grid
from inference.imaging.resampling import resample
from inference.registration import align, register
from inference.registration.warping import inverse, warp
from tests.support.breathing import breath, ct_pair, deformed, errors_mm, liver_points, misdrawn

GRID = Grid((48, 80, 90), (4.0, 2.0, 2.0), (-90.0, -80.0, -96.0))
POINTS_MM = GRID.to_patient(np.moveaxis(np.indices(GRID.shape), 0, -1))


def abdomen(seed=0, liver_hu=110, vessel_hu=180):
    """A lumpy liver with vessels. The seed chooses the anatomy."""
    rng = np.random.default_rng(seed)
    lumps, threads = (ndimage.gaussian_filter(rng.normal(size=GRID.shape), (s / 2, s, s)) for s in (6, 2))
    liver = np.linalg.norm(POINTS_MM / (62, 50, 55), axis=-1) + 0.08 * lumps / lumps.std() < 1
    values = np.where(liver, np.where(threads > 1.5 * threads.std(), vessel_hu, liver_hu), -60)
    noise = np.random.default_rng(liver_hu).normal(0, 8, GRID.shape)
    return Organs(
        GRID, liver * np.uint8(Structure.LIVER), (ndimage.gaussian_filter(values * 1.0, 0.5) + noise).astype("f")
    )


@pytest.fixture(scope="module")
def breathed():
    """A portal phase in another breath, its true transform, and an unenhanced phase, whose vessels are dark."""
    truth = breath(abdomen(), 20, np.random.default_rng(0))
    return deformed(abdomen(), truth), truth, abdomen(0, 55, 35)


def error_mm(fixed, found, truth):
    return errors_mm(liver_points(fixed), found.transform, truth).mean()


def test_breathing_is_undone_across_contrast_and_always_alike(breathed):
    fixed, truth, moving = breathed
    moving = misdrawn(moving, np.random.default_rng(0))
    found = register(fixed, moving)
    assert found.fits
    assert error_mm(fixed, found, truth) < 2
    assert register(fixed, moving).transform.GetParameters() == found.transform.GetParameters()


def test_a_real_scan_is_registered_to_under_2_mm(shared):
    rng = np.random.default_rng(0)
    portal, arterial = ct_pair(shared / "data/ct_organs/btcv_001", rng)
    truth = breath(portal, 20, rng)
    fixed = deformed(portal, truth)
    assert error_mm(fixed, register(misdrawn(fixed, rng), misdrawn(arterial, rng)), truth) < 2


def test_another_frame_of_reference_and_half_a_liver(breathed):
    fixed, truth, moving = breathed
    shift_mm, box = (30.0, -120.0, 900.0), np.s_[22:, :, :]
    grid = replace(GRID, origin_mm=tuple(np.add(GRID.origin_mm, shift_mm))).crop(box)
    found = register(fixed, Organs(grid, moving.labels[box], moving.values[box]))
    points = liver_points(fixed)
    truth = sitk.CompositeTransform([sitk.TranslationTransform(3, shift_mm), truth])
    assert found.fits
    assert errors_mm(points[points[:, 2] > 15], found.transform, truth).mean() < 2


@pytest.mark.parametrize(
    "outline", [np.zeros(GRID.shape, np.uint8), np.roll(abdomen().labels, 24, 0)], ids=["none", "wrong"]
)
def test_the_images_suffice_where_the_outline_fails(breathed, outline):
    fixed, truth, moving = breathed
    found = register(fixed, replace(moving, labels=outline))
    assert found.fits
    assert error_mm(fixed, found, truth) < 2


def test_a_lesion_that_fills_in_is_not_shrunk():
    radius_mm = np.linalg.norm(POINTS_MM, axis=-1)
    fixed, moving = abdomen(), abdomen(0, 55, 35)
    fixed.values[radius_mm < 22], moving.values[radius_mm < 18] = 40, 10
    moved = register(fixed, moving).transform.TransformPoint
    diameters_mm = [np.linalg.norm(np.subtract(moved(22 * axis), moved(-22 * axis))) for axis in np.eye(3)]
    assert diameters_mm == pytest.approx([44] * 3, abs=1.5)


def test_what_does_not_match_does_not_fit():
    fixed = abdomen()
    noise = np.random.default_rng(0).random(GRID.shape, np.float32)
    elsewhere = replace(GRID, origin_mm=(0.0, 0.0, 700.0))
    assert not register(fixed, replace(fixed, values=noise)).fits
    assert not register(fixed, replace(fixed, values=np.zeros_like(noise))).fits
    assert not register(fixed, Organs(elsewhere, np.zeros_like(fixed.labels), fixed.values)).fits


@pytest.mark.parametrize("slices", [2, 6, 8])
def test_a_few_slices_of_liver_are_refused_or_registered(slices):
    whole, box = abdomen(), np.s_[20 : 20 + slices, :, :]
    slab = Organs(GRID.crop(box), whole.labels[box], whole.values[box])
    assert register(slab, slab).fits is (slices == 8)


def test_volumes_acquired_together_share_one_transform(breathed):
    fixed, _, moving = breathed
    noon, looked_at = datetime(2024, 1, 1, 12), []

    def call(phase, organs, **acquisition):
        return PhaseCall(Volume(Modality.MR, GRID, organs.values.copy, Acquisition(**acquisition)), phase)

    def aligned(*calls):
        def organs_of(volume):
            looked_at.append(volume)
            return fixed if volume is calls[0].volume else moving

        looked_at.clear()
        return align(Protocol(calls, Agent.NONE, calls[0]), organs_of, GRID.crop(np.s_[5:40, 10:70, 10:80]))

    reference, low = call(Phase.IN_PHASE, fixed, time=noon), call(Phase.DWI, moving, b_value=50)
    unused = replace(call(Phase.OTHER, moving), used=False)
    others = call(Phase.OPPOSED_PHASE, fixed), call(Phase.ADC, moving), call(Phase.DWI, moving, b_value=800)
    study = aligned(reference, *others, low, unused)
    in_phase, opposed, adc, high, leader = study.volumes
    assert looked_at == [reference.volume, low.volume]
    assert np.array_equal(study.reference.values, fixed.values[5:40, 10:70, 10:80])
    assert np.allclose(opposed.values, in_phase.values, atol=0.01)
    assert adc.transform is high.transform is leader.transform
    liver = fixed.labels[5:40, 10:70, 10:80] == Structure.LIVER
    assert np.mean(high.values[liver] > 0) > 0.97

    aligned(reference, call(Phase.OPPOSED_PHASE, moving, time=noon + timedelta(seconds=40)))
    assert len(looked_at) == 2


@given(st.tuples(*[st.integers(1, 9)] * 3), st.tuples(*[st.floats(-0.5, 0.5)] * 3), st.floats(0.5, 6))
def test_warping_agrees_with_itk_on_any_grid(shape, turn, spacing_mm):
    source = Grid((7, 8, 9), (4.0, 2.0, 3.0), (0.13, 0.27, 0.31))
    axes = tuple(map(tuple, Rotation.from_rotvec(turn).apply(source.axes)))
    target = Grid(shape, (spacing_mm, 1.7, 2.3), (3.0, 2.0, 1.0), axes)
    values = np.random.default_rng(0).integers(0, 100, source.shape, np.int16)
    transform = sitk.Euler3DTransform((0, 0, 0), 0.1, 0.0, 0.2, (1.0, -2.0, 3.0))
    expected = resample(values, source, target, transform=transform)
    assert np.allclose(warp(values, source, target, transform), expected, atol=0.01, equal_nan=True)


def test_the_inverse_leads_back(breathed):
    fixed, truth, _ = breathed
    there_and_back = sitk.CompositeTransform([inverse(truth, GRID, GRID), truth])
    assert errors_mm(liver_points(fixed), there_and_back, sitk.Transform()).max() < 0.2
