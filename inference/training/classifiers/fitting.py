"""What the classifiers' training shares: the tuning patients, the networks' loop, and the training distribution."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from sklearn.covariance import LedoitWolf

from inference.lesions.classifiers.distribution import TrainingDistribution
from inference.models.device import best_device, fast_dtype
from inference.training.classifiers.cohort import LesionEntry, patients_of
from inference.training.loop import optimise
from inference.training.manifest import FOLDS, fold
from inference.training.progress import Tracker

LONGEST_PLATEAU_EPOCHS = 400
"""The LI-RADS paper divides the learning rate by ten this often. A shorter run does so after three quarters."""
LEAST_VARIANCE = 1e-3

Loss = Callable[[Sequence[LesionEntry], np.random.Generator | None], torch.Tensor]
"""The loss of a batch, which is augmented if there is a generator."""


@dataclass(frozen=True)
class Schedule:
    """The length, batch size and Adam's settings of one network's training."""

    epochs: int
    batch: int
    learning_rate: float
    weight_decay: float
    seed: int


def split_for_tuning(entries: Sequence[LesionEntry], seed: int) -> tuple[list[LesionEntry], list[LesionEntry]]:
    """Returns the lesions to learn from, and those of a fifth of the patients, which choose the best epoch."""
    tuning = fold(patients_of(entries), 0, seed)
    learning = [entry for entry in entries if entry.case.patient not in tuning]
    return learning, [entry for entry in entries if entry.case.patient in tuning]


def fast_precision() -> torch.autocast:
    """Autocast to bfloat16 on a CPU that has it. A GPU keeps float32, as float16 would need its gradients scaled."""
    return torch.autocast("cpu", torch.bfloat16, enabled=fast_dtype(best_device()) is torch.bfloat16)


def fit_network(
    network: torch.nn.Module,
    loss_of: Loss,
    entries: Sequence[LesionEntry],
    schedule: Schedule,
    checkpoint: Path,
    track: Tracker,
) -> None:
    """Trains in place with Adam and keeps the best epoch. A run resumed from `checkpoint` equals an unbroken one."""
    learning, tuning = split_for_tuning(entries, schedule.seed)
    optimiser = torch.optim.Adam(network.to(best_device()).parameters(), weight_decay=schedule.weight_decay)
    plateau = min(LONGEST_PLATEAU_EPOCHS, math.ceil(0.75 * schedule.epochs))

    def losses(epoch: int) -> Iterator[torch.Tensor]:
        rng = np.random.default_rng([schedule.seed, epoch - 1])
        torch.manual_seed(int(rng.integers(2**63)))
        network.train()
        for batch in _batches([learning[index] for index in rng.permutation(len(learning))], schedule.batch):
            yield loss_of(batch, rng)

    def tuning_loss() -> float:
        return sum(len(batch) * float(loss_of(batch, None)) for batch in _batches(tuning, schedule.batch)) / len(tuning)

    with track.counting(f"Training {checkpoint.stem}", schedule.epochs) as report:
        optimise(
            network,
            [optimiser],
            losses,
            steps=schedule.epochs,
            learning_rate=lambda epoch: schedule.learning_rate / 10 ** ((epoch - 1) // plateau),
            checkpoint=checkpoint,
            tuning_loss=tuning_loss,
            on_resume=lambda epoch: track.say(f"Resuming {checkpoint.stem} after epoch {epoch}"),
            on_step=lambda epoch, loss: report(epoch, f"tuning loss {loss:.3f}"),
        )


def fit_distribution(vectors: np.ndarray, patients: Sequence[str], share: float) -> TrainingDistribution:
    """An ellipsoid that holds `share` of the lesions of patients who did not shape it."""
    distances = []
    for number in range(FOLDS):
        held_out = np.isin(patients, list(fold(patients, number)))
        distances += _ellipsoid(vectors[~held_out]).distance(vectors[held_out]).tolist()
    whole = _ellipsoid(vectors)
    return TrainingDistribution(whole.centre, whole.whitening / np.quantile(distances, share, method="higher"))


def _ellipsoid(vectors: np.ndarray) -> TrainingDistribution:
    centre, spread = vectors.mean(0), vectors.std(0)
    spread = np.where(spread > 1e-6, spread, np.inf)  # a feature that never varied says nothing
    variances, axes = np.linalg.eigh(LedoitWolf(store_precision=False).fit((vectors - centre) / spread).covariance_)
    return TrainingDistribution(centre, axes / np.sqrt(variances.clip(LEAST_VARIANCE)) / spread[:, None])


def _batches(entries: list[LesionEntry], most: int) -> list[list[LesionEntry]]:
    """Batches of nearly equal size, as a last one of one or two lesions would upset batch normalisation."""
    count = math.ceil(len(entries) / most)
    return [entries[start::count] for start in range(count)]
