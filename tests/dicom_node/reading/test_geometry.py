import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from tests.support.dicom_files import marked, read_back, series

angles = st.floats(-12, 12)


@st.composite
def layouts(draw):
    """Any of the 24 upright ways to lie, slightly oblique, tilted, in either order, with or without gaps."""
    upright = Rotation.create_group("O")[draw(st.integers(0, 23))]
    oblique = Rotation.from_euler("xyz", draw(st.tuples(angles, angles, angles)), degrees=True)
    across, down, normal = (oblique * upright).as_matrix().T
    step = (normal + down * draw(st.sampled_from([0, 0.4]))) * draw(st.floats(0.5, 4)) * draw(st.sampled_from([1, -1]))
    heights = draw(st.sampled_from([(0, 1, 2, 3, 4), (0, 1, 2, 4, 5), (0, 1, 2, 3.4, 4.8)]))
    origin = np.array(draw(st.tuples(*[st.floats(-300, 300)] * 3)))
    spacing_mm = draw(st.tuples(st.floats(0.5, 3), st.floats(0.5, 3)))
    return [origin + height * step for height in heights], across, down, spacing_mm, heights


@given(layouts(), st.integers(0, 4), st.integers(0, 3), st.integers(0, 5))
def test_a_voxel_keeps_its_place_in_the_patient_and_maps_back(layout, index, row, column):
    positions, across, down, spacing_mm, heights = layout
    stored = np.zeros((5, 4, 6), np.int16)
    stored[index, row, column] = 1000
    instances = series(stored, positions, orientation=(*across, *down), spacing_mm=spacing_mm)
    with tempfile.TemporaryDirectory() as folder:
        source = read_back(instances, Path(folder))
        (volume,) = source.study.volumes
        pixels = volume.pixels

    point_mm = positions[index] + row * spacing_mm[0] * down + column * spacing_mm[1] * across
    place = volume.grid.to_index(point_mm)
    voxel = tuple(place.round().astype(int))
    on_lattice = all(height == int(height) for height in heights)
    assert place[1 - on_lattice :] == pytest.approx(voxel[1 - on_lattice :], abs=0.01)
    assert pixels[voxel] == 1000 if on_lattice else pixels[voxel] >= 500
    if volume.is_axial:
        assert (np.diag(np.array(volume.grid.axes)[:, ::-1]) > 0.7).all()

    mask = np.zeros(volume.grid.shape, bool)
    mask[voxel] = True
    planes = dict(zip((frame.sop_instance_uid for frame in volume.frames), source.as_stored(volume, mask), strict=True))
    assert np.array_equal([planes[instance.SOPInstanceUID] for instance in instances], stored > 0)


def test_spacing_comes_from_positions_and_rounding_is_no_flaw(tmp_path):
    heights = np.round(np.arange(40) * 0.625, 1)
    (volume,) = read_back(series(marked(40), heights, SliceThickness=3), tmp_path).study.volumes
    assert volume.grid.spacing_mm[0] == pytest.approx(0.625, abs=0.002)
    assert (volume.grid.shape[0], volume.flaws) == (40, ())


def test_a_missing_slice_is_filled_in_its_own_place(tmp_path):
    heights = [0, 5, 10, 20, 25]
    pixels = np.concatenate([marked(1, 10 * height) for height in heights])
    (volume,) = read_back(series(pixels, heights), tmp_path).study.volumes
    assert volume.grid.spacing_mm[0] == 5
    assert volume.pixels[:, 0, 0].tolist() == [0, 50, 100, 150, 200, 250]
    assert "1 slice is missing" in volume.flaws[0]


def test_uneven_steps_are_resampled(tmp_path):
    heights = [0, 2, 4, 6, 9, 12, 15, 18]
    pixels = np.concatenate([marked(1, 10 * height) for height in heights])
    (volume,) = read_back(series(pixels, heights), tmp_path).study.volumes
    assert volume.pixels[:, 0, 0].tolist() == list(range(0, 181, 20))
    assert "resampled" in volume.flaws[0]


def test_nothing_is_invented_across_a_long_gap(tmp_path):
    volumes = read_back(series(marked(8), [0, 2, 4, 6, 40, 42, 44, 46]), tmp_path).study.volumes
    assert [(v.grid.shape[0], v.grid.origin_mm[2], len(v.flaws)) for v in volumes] == [(4, 0, 1), (4, 40, 1)]


def test_a_field_of_view_that_moves_is_not_taken_for_tilt(tmp_path):
    positions = [(0 if z < 4 else 7, 0, z) for z in range(8)]
    volumes = read_back(series(marked(8), positions), tmp_path).study.volumes
    assert [(v.grid.origin_mm, v.grid.axes[0]) for v in volumes] == [((0, 0, 0), (0, 0, 1)), ((7, 0, 4), (0, 0, 1))]


def test_orientations_that_differ_by_rounding_are_one_volume(tmp_path):
    instances = series(marked(3), range(3))
    instances[1].ImageOrientationPatient = [1, 1e-6, 0, -1e-6, 1, 0]
    assert [volume.grid.shape[0] for volume in read_back(instances, tmp_path).study.volumes] == [3]
