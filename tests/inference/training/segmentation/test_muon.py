import pytest
import torch

from inference.training.segmentation.muon import Muon


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("shape", [(16, 32, 3, 3, 3), (64, 16, 1, 1, 1)])
def test_it_moves_a_kernel_as_pytorchs_own_moves_the_matrix(shape, dtype):
    torch.manual_seed(0)
    start = torch.randn(shape).contiguous(memory_format=torch.channels_last_3d)
    kernel, matrix = start.clone(), start.flatten(1).clone()
    ours = Muon([kernel], 0.1, weight_decay=0.3, dtype=dtype)
    theirs = torch.optim.Muon([matrix], 0.1, weight_decay=0.3, adjust_lr_fn="match_rms_adamw")
    for _ in range(4):
        kernel.grad = torch.randn(shape)
        matrix.grad = kernel.grad.flatten(1)
        ours.step()
        theirs.step()
    assert (kernel.flatten(1) - matrix).norm() < 0.03 * (matrix - start.flatten(1) * 0.97**4).norm()
