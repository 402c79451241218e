import threading

import pytest
import torch

from inference.imaging import cores


@pytest.fixture(autouse=True)
def two_threads(monkeypatch):
    monkeypatch.setattr(cores, "THREADS", 2)


def test_results_keep_their_order_whichever_task_ends_first():
    second_has_ended = threading.Event()
    assert cores.both(lambda: second_has_ended.wait(30), second_has_ended.set) == (True, None)


def test_one_task_more_than_there_are_cores_does_not_wait_for_its_turn():
    all_running = threading.Barrier(3, timeout=30)
    assert sorted(cores.side_by_side(lambda _: all_running.wait(), range(3))) == [0, 1, 2]


def test_tasks_share_the_threads_of_torch_and_an_error_gives_them_back():
    before = torch.get_num_threads()
    torch.set_num_threads(4)
    try:
        assert cores.side_by_side(lambda _: torch.get_num_threads(), range(4)) == [2, 2, 2, 2]
        with pytest.raises(ZeroDivisionError):
            cores.side_by_side(lambda number: 1 / number, range(3))
        assert torch.get_num_threads() == 4
    finally:
        torch.set_num_threads(before)
