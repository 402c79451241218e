from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.transform import Rotation

from inference.imaging.grid import Grid
from inference.imaging.masks import widened
from inference.imaging.resampling import resample, resample_labels
from inference.imaging.resizing import resize, where_positive
from inference.imaging.separable import blurring, filtered

shapes = st.tuples(*[st.integers(8, 30)] * 3)
grids = st.builds(
    lambda shape, spacing, origin, turn: Grid(
        shape, spacing, origin, tuple(map(tuple, Rotation.from_rotvec(turn).as_matrix().tolist()))
    ),
    shapes,
    st.tuples(*[st.floats(0.5, 6)] * 3),
    st.tuples(*[st.floats(-300, 300)] * 3),
    st.tuples(*[st.floats(-2, 2)] * 3),
)


def heights(grid):
    return grid.to_patient(np.moveaxis(np.indices(grid.shape), 0, -1))[..., 2].astype(np.float32)


@given(grids)
def test_a_grid_and_its_itk_image_put_a_voxel_in_the_same_place(grid):
    image = grid.image(np.zeros(grid.shape, np.uint8))
    assert image.TransformIndexToPhysicalPoint((5, 3, 1)) == pytest.approx(grid.point((1, 3, 5)), abs=1e-6)
    assert Grid.of(image).to_index(grid.point((1, 3, 5))) == pytest.approx((1, 3, 5), abs=1e-6)


@given(grids)
def test_a_crop_stays_where_it_was_and_is_found_again(grid):
    box = (slice(2, 5), slice(1, 7), slice(3, 8))
    assert grid.crop(box).point((0, 0, 0)) == pytest.approx(grid.point((2, 1, 3)))
    for found, side in zip(grid.box_covering(grid.crop(box)), box, strict=True):
        assert side.start - 1 <= found.start <= side.start and side.stop <= found.stop <= side.stop + 1


@given(grids, shapes)
def test_resizing_and_resampling_shift_no_anatomy(grid, shape):
    other, inner = grid.with_shape(shape), (slice(3, -3),) * 3
    assert resize(heights(grid), shape)[inner] == pytest.approx(heights(other)[inner], abs=0.02)
    assert resample(heights(grid), grid, other)[inner] == pytest.approx(heights(other)[inner], abs=0.02)


def test_shrinking_averages_the_noise_of_thin_slices():
    noise = np.random.default_rng(0).normal(0, 1, (80, 20, 20))
    assert resize(noise, (20, 20, 20)).std() == pytest.approx(0.5, abs=0.03)


@given(grids, shapes, st.tuples(*[st.integers(-4, 9)] * 3))
def test_resampling_between_parallel_grids_agrees_with_itk(source, shape, corner):
    target = replace(source, origin_mm=source.point(np.add(corner, 0.0137))).with_shape(shape)
    values = np.random.default_rng(0).integers(0, 100, source.shape, np.uint8)
    for move in (resample, resample_labels):
        expected = move(values, source, target, transform=sitk.Transform())
        assert np.allclose(move(values, source, target), expected, atol=0.01, equal_nan=True)


def test_resizing_keeps_what_a_volume_does_not_reach_to_itself():
    values = np.ones((6, 12, 12), np.float32)
    values[:2] = np.nan
    assert np.isnan(resize(values, (6, 5, 20))).any((1, 2)).tolist() == [True, True, False, False, False, False]


@given(shapes, st.tuples(*[st.floats(0.1, 6)] * 3), st.integers(1, 3))
def test_blurring_agrees_with_scipy(shape, sigmas, step):
    values = np.random.default_rng(0).random(shape)
    expected = ndimage.gaussian_filter(values, sigmas, mode="nearest", truncate=2)[::step, ::step, ::step]
    assert np.allclose(filtered(values, map(blurring, sigmas, shape, [step] * 3)), expected, atol=1e-5)


@given(shapes, st.tuples(*[st.integers(0, 9)] * 3))
def test_widening_agrees_with_scipy(shape, reach):
    mask = np.random.default_rng(0).random(shape) < 0.002
    assert np.array_equal(widened(mask, np.array(reach)), ndimage.maximum_filter(mask, 2 * np.array(reach) + 1))


@given(shapes, shapes)
def test_a_mask_made_slice_by_slice_is_that_of_the_resized_volume(have, want):
    values = np.random.default_rng(0).normal(size=have)
    assert np.array_equal(where_positive(values, want), resize(values, want) > 0)
