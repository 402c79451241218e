import numpy as np
import pytest

from inference.imaging.grid import Grid
from inference.training.segmentation import scores

GRID = Grid((4, 30, 30), (2.0, 1.0, 1.0))


def test_scores_match_values_worked_out_by_hand():
    truth, numbers = np.zeros(GRID.shape, bool), np.zeros(GRID.shape, np.uint8)
    truth[1, 2, 2:14], truth[1, 20, 2:6] = True, True
    numbers[1, 2, 2:8], numbers[3, 28, 28] = 1, 2
    assert scores.dice(truth, numbers > 0) == pytest.approx(2 * 6 / (16 + 7))
    assert scores.detections(truth.astype(np.uint8), numbers > 0, GRID) == [
        scores.ReferenceLesion(12, True),
        scores.ReferenceLesion(4, False),
    ]
    assert scores.false_lesions(truth, numbers) == 1


def test_surface_distance_is_in_millimetres():
    first, second = np.zeros((2, *GRID.shape), bool)
    first[0], second[3] = True, True
    assert scores.surface_distance_mm(first, second, GRID) == 6
