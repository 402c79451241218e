import numpy as np
import torch

from inference.models.channels import Output
from inference.training.sampling.lesions import BACKGROUND, IN_VEIN, LESION, LIVER
from inference.training.sampling.patches import Patch
from inference.training.segmentation.detection_loss import detection_loss

LARGE, SMALL, ELSEWHERE = np.s_[1:7, 2:12, 2:12], np.s_[2:5, 16:20, 3:7], np.s_[2:5, 16:20, 18:22]


def loss(*said, elsewhere=LIVER):
    """Of a sure answer of liver, with the given classes in the given places. The network's grid is half as fine."""
    bits, numbers, answer = (torch.full((8, 24, 24), value) for value in (LIVER, 0, Output.LIVER))
    bits[LARGE], bits[SMALL], bits[ELSEWHERE], numbers[LARGE], numbers[SMALL] = LESION, LESION, elsewhere, 1, 2
    for place, output in said:
        answer[place] = output
    logits = (12.0 * torch.nn.functional.one_hot(answer, len(Output)).movedim(-1, 0)[None]).requires_grad_()
    labels = torch.stack([bits, numbers]).repeat_interleave(2, 2).repeat_interleave(2, 3)
    value = detection_loss(logits, [Patch(torch.empty(0), labels)], np.random.default_rng(0))
    value.backward()
    assert logits.grad.isfinite().all()
    return value.item()


BOTH = (LARGE, Output.LESION), (SMALL, Output.LESION)


def test_the_right_answer_costs_next_to_nothing_and_a_false_lesion_much():
    assert abs(loss(*BOTH)) < 0.02 and loss(*BOTH, (ELSEWHERE, Output.LESION)) > 0.4


def test_missing_a_small_lesion_costs_more_than_as_much_of_a_large_one():
    assert loss(BOTH[0]) > loss(*BOTH, (np.s_[1:4, 2:6, 2:6], Output.LIVER)) + 0.1


def test_a_class_that_the_masks_leave_open_costs_nothing():
    for output, bit in ((Output.LESION, LESION), (Output.VEIN, IN_VEIN), (Output.BACKGROUND, BACKGROUND)):
        assert loss(*BOTH, (ELSEWHERE, output), elsewhere=LIVER | bit) < 0.02 < loss(*BOTH, (ELSEWHERE, output))
