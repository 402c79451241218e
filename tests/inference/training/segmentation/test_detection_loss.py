import numpy as np
import torch

from inference.models.channels import Output, VeinOutput
from inference.training.sampling.lesions import BACKGROUND, CLEAR, FILLED, IN_VEIN, LESION, LIVER, OPEN
from inference.training.sampling.patches import Patch
from inference.training.segmentation.detection_loss import detection_loss

LARGE, SMALL, ELSEWHERE = np.s_[1:7, 2:12, 2:12], np.s_[2:5, 16:20, 3:7], np.s_[2:5, 16:20, 18:22]


def loss(*said, elsewhere=LIVER):
    """Of a sure answer of liver, with the given classes in the given places. The network's grid is half as fine."""
    bits, numbers, answer = (torch.full((8, 24, 24), value) for value in (LIVER, 0, Output.LIVER))
    bits[LARGE], bits[SMALL], bits[ELSEWHERE], numbers[LARGE], numbers[SMALL] = LESION, LESION, elsewhere, 1, 2
    for place, output in said:
        answer[place] = output
    logits = (12.0 * torch.nn.functional.one_hot(answer, Output.CONTACT + 1).movedim(-1, 0)[None]).requires_grad_()
    labels = torch.stack([bits, numbers, 0 * bits, 0 * bits]).repeat_interleave(2, 2).repeat_interleave(2, 3)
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


def vein_loss(kind=VeinOutput.PORTAL, thrombus=(), truth=FILLED):
    """Of an answer that is right about a portal vein's outline. The vein holds a thrombus, or not, in `SMALL`."""
    labels = torch.zeros((4, 8, 24, 24), dtype=torch.long)
    labels[0], labels[0][SMALL], labels[2][SMALL], labels[3][SMALL] = LIVER, IN_VEIN, 1, truth
    logits = torch.full((max(VeinOutput) + 1, 8, 24, 24), -12.0)
    logits[Output.LIVER], logits[Output.VEIN][SMALL], logits[kind] = 0, 12, 0
    for place in thrombus:
        logits[VeinOutput.THROMBUS][place] = 12
    patch = Patch(torch.empty(0), labels.repeat_interleave(2, 2).repeat_interleave(2, 3))
    return detection_loss(logits[None], [patch], np.random.default_rng(0)).item()


def test_a_wrong_name_a_missed_thrombus_and_a_false_one_each_cost():
    right = vein_loss(thrombus=[SMALL])
    assert right < 0.02 and vein_loss(VeinOutput.HEPATIC, [SMALL]) > 0.1
    assert vein_loss() > 0.5 and vein_loss(thrombus=[SMALL], truth=CLEAR) > 0.5
    assert vein_loss(truth=OPEN) < 0.02 and vein_loss(thrombus=[SMALL], truth=OPEN) < 0.02
