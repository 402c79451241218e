import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inference.detection.size import measure
from inference.imaging.grid import Grid


def offsets_mm(grid):
    points = grid.to_patient(np.moveaxis(np.indices(grid.shape), 0, -1))
    return np.moveaxis(points - grid.to_patient(np.array(grid.shape) // 2), -1, 0)


@given(st.floats(10, 50), st.floats(0.45, 1), st.floats(0, np.pi), st.floats(0.6, 1), st.floats(0.6, 1))
def test_an_ellipsoid_measures_its_axes_at_any_angle_and_spacing(long_mm, ratio, angle, row_mm, column_mm):
    grid = Grid((15, 91, 91), (2.0, row_mm, column_mm), (-40.0, 12.0, 300.0))
    x, y, z = offsets_mm(grid)
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    size = measure((along / long_mm) ** 2 + (across / long_mm / ratio) ** 2 + (z / 24) ** 2 <= 0.25, grid)
    assert size.long_axis.length_mm == pytest.approx(long_mm, abs=1.1)
    assert size.short_axis.length_mm == pytest.approx(long_mm * ratio, abs=1.3)
    assert size.volume_ml == pytest.approx(np.pi / 6 * long_mm**2 * ratio * 24 / 1000, rel=0.08)
    assert size.centre_mm == pytest.approx(grid.point((7, 45, 45)), abs=0.01)
    long, short = (np.subtract(axis.end_mm, axis.start_mm) for axis in (size.long_axis, size.short_axis))
    assert long @ short == pytest.approx(0, abs=1e-6)


def test_the_centre_of_a_ring_lies_in_the_ring():
    grid = Grid((3, 61, 61), (5.0, 1.0, 1.0))
    x, y, _ = offsets_mm(grid)
    ring = np.abs(np.hypot(x, y) - 20) < 4
    assert ring[tuple(grid.to_index(measure(ring, grid).centre_mm).round().astype(int))]


def test_one_voxel_has_a_size():
    assert measure(np.ones((1, 1, 1), bool), Grid((1, 1, 1), (5.0, 2.0, 2.0))).long_axis.length_mm == 2


def test_a_caliper_never_spans_two_islands():
    horseshoe = np.zeros((3, 12, 60), bool)
    horseshoe[0, 4:8, 2:14] = horseshoe[0, 4:8, 44:58] = True
    horseshoe[1, 4:8, 12:30] = horseshoe[2, 4:8, 28:46] = True
    assert measure(horseshoe, Grid(horseshoe.shape, (5.0, 1.0, 1.0))).long_axis.length_mm == pytest.approx(18, abs=0.5)
