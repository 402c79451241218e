"""Trains and calibrates the MP-CDN."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from torch.nn.functional import affine_grid, cross_entropy, grid_sample, interpolate

from inference.domain.card import Card, Scope
from inference.domain.lesion import LesionType
from inference.domain.protocol import Phase
from inference.lesions.classifiers.ct.classifier import LESIONS_AT_ONCE, run
from inference.lesions.classifiers.ct.crops import PHASES, SIDE_PIXELS, SLICES, UNITS_PER_HU, Crops
from inference.lesions.classifiers.ct.network import MultiphaseDenseNetwork, shrunk
from inference.lesions.classifiers.distribution import TrainingDistribution, write_distributions
from inference.lesions.classifiers.verdicts import MALIGNANT
from inference.models.bundle import build_network, save_bundle
from inference.models.bundle_configs import classifier_interface
from inference.models.device import best_device
from inference.models.library import Model, seal
from inference.training.classifiers.cohort import OTHER, LesionEntry, patients_of
from inference.training.classifiers.fitting import (
    Schedule,
    fast_precision,
    fit_distribution,
    fit_network,
    split_for_tuning,
)
from inference.training.manifest import FOLDS
from inference.training.progress import Tracker
from inference.training.settings import CtSettings

SCOPE = Scope(
    modality="CT",
    classes=("hcc", "metastasis", "benign", "abscess"),
    phases=(Phase.ARTERIAL, Phase.PORTAL),
    smallest_mm=5,
    largest_mm=150,
)
OPTIONAL = torch.tensor([phase not in SCOPE.phases for phase in PHASES])
HIDDEN_SHARE = 0.3
"""How often training hides each optional phase, so that the network learns to do without it."""
MOST_ZOOM, MOST_SHIFT, MOST_MISREGISTRATION = 1.2, 0.1, 0.03
"""Shifts are shares of half the crop's side. With the zoom, they cover an outline that is a few millimetres off."""
MOST_SLICE_SHIFT = 0.6
REAL_SHARE, MOST_REPEATS = 0.06, 12
"""Among simulated lesions, a few real ones are repeated until they make up this share of an epoch."""
MOST_NOISE_HU, MOST_OFFSET_HU = 12.0, 8.0
IN_DISTRIBUTION_SHARE = 0.99
"""The share of unseen lesions that the training distribution holds, in each of four phases."""
WEIGHT_DECAY = 1e-4
MOST_TEMPERATURE = 20.0


def fit_ct(
    entries: Sequence[LesionEntry[Crops, str]],
    card: Card,
    settings: CtSettings,
    folder: Path,
    work: Path,
    track: Tracker,
) -> Model:
    """Trains the CT network, calibrates it, and writes its bundle with its training distributions."""
    knows_other = any(entry.label == OTHER for entry in entries)
    classes = (*card.scope.classes, OTHER) if knows_other else card.scope.classes
    entries = [
        replace(entry, sample=replace(entry.sample, images=shrunk(entry.sample.images, settings.pixels)))
        for entry in entries
    ]
    target = f"{MultiphaseDenseNetwork.__module__}.{MultiphaseDenseNetwork.__name__}"
    definition = {"_target_": target, "classes": len(classes), "width": settings.width, "pixels": settings.pixels}
    definition["relative"] = settings.relative
    torch.manual_seed(settings.seed)
    network, device = build_network(definition), best_device()
    # A phase that only a few patients have cannot be learnt, and is ignored for good.
    havers = [{entry.case.patient for entry in entries if entry.sample.present[at]} for at in range(len(PHASES))]
    learnt = torch.tensor([len(patients) >= FOLDS for patients in havers])

    def truth_of(batch: Sequence[LesionEntry[Crops, str]]) -> torch.Tensor:
        return torch.tensor([classes.index(entry.label) for entry in batch])

    def loss_of(batch: Sequence[LesionEntry[Crops, str]], rng: np.random.Generator | None) -> torch.Tensor:
        images = torch.stack([entry.sample.images for entry in batch]).to(device, torch.float32)
        present = torch.stack([entry.sample.present for entry in batch]) & learnt
        if rng:
            images = augment(images, rng)
            present &= ~(OPTIONAL & torch.from_numpy(rng.random(present.shape) < HIDDEN_SHARE))
        with fast_precision():
            logits, truth = network(images, present.to(device)), truth_of(batch).to(device)
        return cross_entropy(logits, truth) + settings.caution * benign_loss(logits, truth, classes)

    schedule = Schedule(settings.epochs, settings.batch, settings.learning_rate, WEIGHT_DECAY, settings.seed)
    fit_network(network, loss_of, epoch_of(entries), schedule, work / "mp-cdn.checkpoint", track)
    network.half().float()  # calibrate the weights as they will be stored

    tuning = split_for_tuning(entries, settings.seed)[1]
    logits = run(network, [Crops(entry.sample.images, entry.sample.present & learnt) for entry in tuning])[0]
    lesions = [entry for entry in entries if entry.label != OTHER]
    distributions = _distributions(network, lesions, learnt, np.random.default_rng(settings.seed))
    config = {"network_def": definition, "temperature": temperature_for(logits, truth_of(tuning))}
    config["knows_other"] = knows_other
    interface = classifier_interface(card, PHASES, (SLICES, SIDE_PIXELS, SIDE_PIXELS), classes)
    card = save_bundle(folder, network, config, card, interface).card
    return seal(folder, card, [write_distributions(folder, distributions), *(folder / name for name in card.sha256)])


def benign_loss(logits: torch.Tensor, truth: torch.Tensor, classes: Sequence[str]) -> torch.Tensor:
    """The cross-entropy of "not benign" over the malignant lesions, per lesion of the batch."""
    others = [name != LesionType.BENIGN for name in classes]
    malignant = truth.new_tensor([name in MALIGNANT for name in classes])[truth]
    return (malignant * (logits.logsumexp(1) - logits[:, others].logsumexp(1))).mean()


def epoch_of(entries: Sequence[LesionEntry]) -> list[LesionEntry]:
    """The lesions of one epoch. Simulated findings of no class come twice, as they are few and varied."""
    real = [entry for entry in entries if not entry.simulated]
    repeats = min(round(REAL_SHARE * len(entries) / max(len(real), 1)), MOST_REPEATS)
    others = [entry for entry in entries if entry.simulated and entry.label == OTHER]
    return [*entries, *real * (repeats - 1), *others]


def augment(images: torch.Tensor, rng: np.random.Generator) -> torch.Tensor:
    """Turns, scales and moves all of a lesion's phases alike, then gives each its own small shift, and adds noise."""
    count, phases = images.shape[:2]
    angle, zoom = rng.uniform(0, 2 * np.pi, (count, 1)), MOST_ZOOM ** rng.uniform(-1, 1, (count, 1))
    affine = np.empty((count, phases, 2, 3), np.float32)
    affine[..., 0, 0] = affine[..., 1, 1] = zoom * np.cos(angle)
    affine[..., 0, 1], affine[..., 1, 0] = -zoom * np.sin(angle), zoom * np.sin(angle)
    affine[..., 2] = MOST_SHIFT * rng.uniform(-1, 1, (count, 1, 2))
    affine[..., 2] += MOST_MISREGISTRATION * rng.uniform(-1, 1, (count, phases, 2))
    source = (np.arange(SLICES) + MOST_SLICE_SHIFT * rng.uniform(-1, 1, (count, 1, 1))).clip(0, SLICES - 1)
    weights = torch.from_numpy(1 - abs(source[..., None] - np.arange(SLICES))).clamp(0).to(images)
    flat = (weights @ images.flatten(3)).view(images.shape).flatten(0, 1)
    points = affine_grid(torch.from_numpy(affine).flatten(0, 1).to(images.device), list(flat.shape), False)
    return _with_noise(
        grid_sample(flat, points, padding_mode="reflection", align_corners=False).view(images.shape), rng
    )


def temperature_for(logits: torch.Tensor, truth: torch.Tensor) -> float:
    """The temperature that calibrates the logits. It is at least 1, as a few patients cannot justify sharpening."""
    found = minimize_scalar(lambda value: float(cross_entropy(logits / value, truth)), bounds=(1, MOST_TEMPERATURE))
    return float(found.x)


def _with_noise(images: torch.Tensor, rng: np.random.Generator) -> torch.Tensor:
    """The crops with random noise and an offset, as scanners differ in noise and livers in attenuation."""
    count, grain = len(images), int(images.shape[-1] * rng.uniform(0.4, 1))
    field = torch.from_numpy(rng.standard_normal((1, len(PHASES) * SLICES, grain, grain), np.float32))
    noise = interpolate(field.to(images.device), images.shape[-2:], mode="bilinear").view(images.shape[1:])
    limits = np.array([MOST_NOISE_HU, MOST_OFFSET_HU]) * UNITS_PER_HU
    strength, offset = torch.from_numpy(rng.uniform(-limits, limits, (count, 2)).T).to(images).view(2, -1, 1, 1, 1, 1)
    return torch.addcmul(images + offset, strength, noise).clamp_(-1, 1)


def _distributions(
    network: torch.nn.Module, entries: Sequence[LesionEntry[Crops, str]], learnt: torch.Tensor, rng: np.random.Generator
) -> dict[str, TrainingDistribution]:
    """The training distributions, taken from crops with the noise that training added."""
    means, present = [], torch.stack([entry.sample.present for entry in entries]) & learnt
    for start in range(0, len(entries), LESIONS_AT_ONCE):
        batch = slice(start, start + LESIONS_AT_ONCE)
        noisy = _with_noise(torch.stack([entry.sample.images for entry in entries[batch]]).float(), rng)
        means.append(run(network, list(map(Crops, noisy, present[batch])))[1])
    vectors, patients = torch.cat(means).double().numpy(), np.array(patients_of(entries))
    return {
        phase.value: fit_distribution(vectors[has, at], patients[has].tolist(), IN_DISTRIBUTION_SHARE)
        for at, (phase, has) in enumerate(zip(PHASES, present.numpy().T, strict=True))
        if learnt[at]
    }
