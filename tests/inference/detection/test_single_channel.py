from types import SimpleNamespace

import numpy as np

from inference.detection import single_channel
from inference.detection.network import Odds, PhaseStack
from inference.domain.protocol import Phase
from inference.imaging.grid import Grid


def test_a_lesion_of_one_phase_is_not_swallowed_by_a_false_mark_in_another(monkeypatch):
    grid = Grid((24, 60, 60), (2.5, 1.25, 1.25))
    distance_mm = np.linalg.norm((np.moveaxis(np.indices(grid.shape), 0, -1) - (12, 30, 30)) * grid.spacing_mm, axis=-1)
    nodule, plain = distance_mm < 8, distance_mm < 22
    marks = {Phase.PORTAL: plain, Phase.ARTERIAL: nodule}
    monkeypatch.setattr(
        single_channel,
        "read_phases",
        lambda _, stack: Odds(distance_mm, np.where(marks[min(stack.volumes)], 6.0, -9.0)),
    )
    volumes = {Phase.PORTAL: np.full(grid.shape, 100.0), Phase.ARTERIAL: 70.0 + 40 * nodule}
    stack, network = (
        PhaseStack(volumes, dict.fromkeys(volumes, 0.0)),
        SimpleNamespace(inputs=SimpleNamespace(unit="hounsfield")),
    )
    odds = single_channel.read_in_turn(network, stack, np.ones(grid.shape, bool), grid)
    assert np.array_equal(odds.lesion > 0, nodule)
