"""The training of one segmentation network once its cohort has been read, on this machine or on another."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from monai.networks.nets import DynUNet
from torch import nn

from inference.training.sampling.scans import Scan
from inference.training.segmentation import trainer
from inference.training.segmentation.recipes import RECIPES

FINE_TUNING_RATE_SHARE = 0.5


@dataclass(frozen=True)
class Job:
    """The settings of a run, and what the model's card will say of its scans. It names no patient."""

    name: str
    """Of the recipe."""
    steps: int
    seed: int
    fine_tuning: bool
    fingerprints: list[str]
    """A digest of each scan's pixels."""
    simulated: list[bool]
    request: str
    """A digest of the options and of the manifest's training rows."""
    digest: str
    """Of the request, the images and the masks. Checkpoints and trained weights belong to it."""

    def fit(
        self,
        network: nn.Module,
        scans: Sequence[Scan],
        checkpoint: Path,
        on_step: Callable[[int, float], None],
        workers: int | None = None,
    ) -> None:
        """Trains `network` in place, and resumes from `checkpoint` if that exists."""
        recipe = RECIPES[self.name]
        trainer.fit(
            network,
            recipe.batches(scans),
            recipe.loss,
            steps=self.steps,
            learning_rate=recipe.learning_rate * (FINE_TUNING_RATE_SHARE if self.fine_tuning else 1),
            trained_before=self.fine_tuning,
            seed=self.seed,
            checkpoint=checkpoint,
            workers=workers,
            on_step=on_step,
        )


def new_network(name: str) -> nn.Module:
    """A recipe's network, with random weights."""
    return DynUNet(**{key: value for key, value in RECIPES[name].network.items() if key != "_target_"})
