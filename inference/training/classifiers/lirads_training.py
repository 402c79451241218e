"""Trains the segmenter, the three feature networks, and the networks that they are compared with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from monai.losses import DiceLoss, FocalLoss
from scipy.spatial.transform import Rotation

from inference.domain.card import Card, Scope
from inference.domain.lesion import Feature
from inference.domain.protocol import Agent
from inference.lesions.classifiers.lirads.classifier import NETWORK_OF
from inference.lesions.classifiers.lirads.cubes import MARGIN_MM, PHASES, Neighbourhood
from inference.lesions.classifiers.lirads.networks import CATEGORIES, MAJOR_FEATURES, GradingNetworks
from inference.lesions.lirads.category import table
from inference.models.bundle import build_network, save_bundle
from inference.models.bundle_configs import classifier_interface
from inference.models.device import best_device
from inference.models.library import Model
from inference.training.classifiers.cohort import LesionEntry
from inference.training.classifiers.fitting import Schedule, fast_precision, fit_network
from inference.training.progress import Tracker
from inference.training.settings import LiradsSettings
from inference.training.tables import Row

SCOPE = Scope(modality="MR", classes=CATEGORIES, phases=PHASES, agents=(Agent.GADOXETATE,))
MOST_SHIFT = 0.2
"""The largest shift along each axis, as a share of the lesion's size."""
MOST_TURN_DEGREES = 10.0
MARGIN_SCALES = (0.8, 1.2)
WEIGHT_DECAY = 1e-3


@dataclass(frozen=True)
class RadiologistRead:
    """The major features that a radiologist saw in a lesion, and the diameter if they gave one."""

    present: frozenset[Feature]
    diameter_mm: float | None = None


Observed = LesionEntry[Neighbourhood, RadiologistRead]
Objective = Callable[[torch.nn.Module, torch.Tensor, torch.Tensor, Sequence[Observed]], torch.Tensor]
"""A network's loss, from a batch's cubes, masks and entries."""


def reading_label(row: Row, classes: tuple[str, ...]) -> RadiologistRead:
    """The radiologist's read in a manifest's row."""
    flags = {feature: row.flag(column) for feature, column in NETWORK_OF.items()}
    for feature, flag in flags.items():
        if flag is None:
            raise row.error(f"{NETWORK_OF[feature]} must be yes or no.")
    diameter_mm = row.number("diameter_mm", may_be_thousands=False)
    if diameter_mm is not None and diameter_mm <= 0:
        raise row.error("diameter_mm must be more than 0.")
    return RadiologistRead(frozenset(feature for feature, flag in flags.items() if flag), diameter_mm)


def true_diameter_mm(entry: Observed) -> float:
    """The radiologist's diameter, or else the mask's long axis."""
    return entry.label.diameter_mm or entry.long_axis_mm


def category_index(diameter_mm: float, present: frozenset[Feature]) -> int:
    """The place in `CATEGORIES` of what the LI-RADS table gives."""
    return CATEGORIES.index(table(round(diameter_mm), present))


def true_category(entry: Observed) -> int:
    """The place in `CATEGORIES` of the category that the radiologist's read gives."""
    return category_index(true_diameter_mm(entry), entry.label.present)


def fit_lirads(
    entries: Sequence[Observed], card: Card, settings: LiradsSettings, folder: Path, work: Path, track: Tracker
) -> Model:
    """Trains the networks one after another, and writes them as one bundle."""
    target = f"{GradingNetworks.__module__}.{GradingNetworks.__name__}"
    definition = {"_target_": target, "width": settings.width, "other_segmenters": settings.other_segmenters}
    torch.manual_seed(settings.seed)
    networks = build_network(definition)
    schedule = Schedule(settings.epochs, settings.batch, settings.learning_rate, WEIGHT_DECAY, settings.seed)
    for name, network in networks.named_children():
        loss_of = partial(_loss, network, OBJECTIVES[name], settings.voxels)
        fit_network(network, loss_of, entries, schedule, work / f"{name}.checkpoint", track)
    interface = classifier_interface(card, PHASES, (settings.voxels,) * 3, MAJOR_FEATURES)
    return save_bundle(folder, networks, {"network_def": definition, "cube_voxels": settings.voxels}, card, interface)


def augmented_cube(lesion: Neighbourhood, voxels: int, rng: np.random.Generator) -> tuple[torch.Tensor, torch.Tensor]:
    """The lesion's cubes and mask under a random turn, shift and margin."""
    axis = rng.standard_normal(3)
    turn = Rotation.from_rotvec(axis / np.linalg.norm(axis) * rng.uniform(0, MOST_TURN_DEGREES), degrees=True)
    shift_mm = MOST_SHIFT * lesion.extent_mm * rng.uniform(-1, 1, 3)
    return lesion.cube(voxels, MARGIN_MM * rng.uniform(*MARGIN_SCALES), shift_mm, turn.as_matrix())


def _loss(
    network: torch.nn.Module,
    objective: Objective,
    voxels: int,
    batch: Sequence[Observed],
    rng: np.random.Generator | None,
) -> torch.Tensor:
    cut = [augmented_cube(entry.sample, voxels, rng) if rng else entry.sample.cube(voxels) for entry in batch]
    cubes, masks = (torch.stack(parts).to(best_device()) for parts in zip(*cut, strict=True))
    with fast_precision():
        return objective(network, cubes, masks, batch)


def _segmentation(phases: Sequence[int] | None) -> Objective:
    """A segmenter's loss. Without `phases`, each lesion is shown in a different phase from step to step."""

    def objective(
        network: torch.nn.Module, cubes: torch.Tensor, masks: torch.Tensor, batch: Sequence[Observed]
    ) -> torch.Tensor:
        each = torch.arange(len(cubes))
        drawn = torch.randint(len(PHASES), each.shape) if network.training else each % len(PHASES)
        shown = cubes[each, drawn, None] if phases is None else cubes[:, phases]
        return DiceLoss(sigmoid=True)(network(shown), masks.expand_as(shown))

    return objective


def _classification(truth_of: Callable[[Observed], list[bool]], softmax: bool = False) -> Objective:
    def objective(
        network: torch.nn.Module, cubes: torch.Tensor, masks: torch.Tensor, batch: Sequence[Observed]
    ) -> torch.Tensor:
        return FocalLoss(use_softmax=softmax)(network(cubes), torch.tensor(list(map(truth_of, batch))).to(cubes))

    return objective


def _has(feature: Feature, entry: Observed) -> list[bool]:
    return [feature in entry.label.present]


OBJECTIVES = {
    "segmenter": _segmentation(None),
    **{name: _classification(partial(_has, feature)) for feature, name in NETWORK_OF.items()},
    "end_to_end": _classification(lambda entry: [true_category(entry) == at for at in range(len(CATEGORIES))], True),
    **{f"{phase}_segmenter": _segmentation([at]) for at, phase in enumerate(PHASES)},
    "joint_segmenter": _segmentation(list(range(len(PHASES)))),
}
