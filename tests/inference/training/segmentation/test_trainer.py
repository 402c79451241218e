import pytest
import torch

from inference.models.bundle import build_network
from inference.training.sampling.organs import counts_as
from inference.training.segmentation import trainer
from inference.training.segmentation.feed import Feed
from inference.training.segmentation.loss import partial_label_loss
from inference.training.segmentation.recipes import RECIPES

SMALL = RECIPES["couinaud"].network | {
    "filters": [16, 16, 16],
    "kernel_size": [3, 3, 3],
    "strides": [[1, 2, 2], 2, 2],
    "upsample_kernel_size": [2, 2],
    "out_channels": 2,
}


def bright_blocks(rng, settling):
    labels = torch.zeros(2, 12, 16, 16, dtype=torch.long)
    for patch, (y, x) in zip(labels, rng.integers(0, 8, (2, 2)), strict=True):
        patch[:, y : y + 8, x : x + 8] = 1
    return [trainer.Patch(patch[None].float(), patch, [0, 1]) for patch in labels]


def fit(checkpoint, stop_at=None):
    torch.manual_seed(0)
    network, losses = build_network(SMALL), []

    def on_step(step, loss):
        if step == stop_at:
            raise KeyboardInterrupt
        losses.append(loss)

    trainer.fit(
        network,
        bright_blocks,
        trainer.half_resolution_loss,
        steps=40,
        learning_rate=0.03,
        seed=1,
        checkpoint=checkpoint,
        on_step=on_step,
    )
    return network.state_dict(), losses


def test_training_learns_and_a_resumed_run_equals_an_unbroken_one(tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "CHECKPOINT_EVERY_STEPS", 10)
    unbroken, losses = fit(tmp_path / "unbroken")
    with pytest.raises(KeyboardInterrupt):
        fit(tmp_path / "broken", stop_at=25)
    resumed, later_losses = fit(tmp_path / "broken")
    assert losses[-1] < losses[0] / 3
    assert len(later_losses) == 20
    assert all(torch.allclose(resumed[name], unbroken[name], atol=1e-3) for name in unbroken)


def test_other_processes_draw_the_same_patches_from_any_step():
    here, ahead = (Feed(bright_blocks, 1, 6, workers) for workers in (0, 2))
    for step in range(3, 7):
        (ours, our_rng), (theirs, their_rng) = here.next(step), ahead.next(step)
        assert all(torch.equal(one.labels, other.labels) for one, other in zip(ours, theirs, strict=True))
        assert our_rng.random() == their_rng.random()


def test_no_recipe_is_shallow_enough_for_wrong_half_precision_gradients():
    assert all(recipe.patch[0] >= 3 * 2 ** (len(recipe.filters) - 1) for recipe in RECIPES.values())


def test_finding_a_structure_that_the_mask_leaves_out_costs_nothing():
    labels = torch.tensor([[0, 0, 1, 1]])
    says_spleen = 20 * torch.nn.functional.one_hot(torch.tensor([[0, 3, 1, 2]]), 4).transpose(1, 2).float()

    def loss(*labelled):
        return partial_label_loss(says_spleen, labels[:, None], torch.tensor([counts_as(frozenset(labelled), 4)]))

    assert loss(1) < 0.001
    assert loss(1, 3) > 1 and loss(1, 2) > 1
