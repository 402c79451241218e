"""What each network is shown: which scan, where in it, and in which contrast."""

from collections.abc import Callable, Sequence

import numpy as np
import torch

from inference.domain.protocol import Phase
from inference.domain.structures import Structure
from inference.domain.study import Modality
from inference.models.preprocessing import Preprocessing, liver_only
from inference.training.segmentation import contrast
from inference.training.segmentation.masses import grow_mass
from inference.training.segmentation.painter import Painter, slice_blur
from inference.training.segmentation.patches import Shape, cut, soften, thicken
from inference.training.segmentation.scans import Scan
from inference.training.segmentation.trainer import Patch

LESION_CLASSES = 3
COUINAUD_CLASSES = 9
CT_PHASE_SHARES = {Phase.PORTAL: 0.6, Phase.ARTERIAL: 0.29, Phase.PRECONTRAST: 0.07, Phase.DELAYED: 0.04}
FLUID_BRIGHT = (Phase.T2, Phase.T2, Phase.DWI)
T1_WEIGHTED = (Phase.PRECONTRAST, Phase.ARTERIAL, Phase.ARTERIAL, Phase.PORTAL, Phase.DELAYED, Phase.HEPATOBILIARY)
DUCTS_SHARE = 0.25


def ct_organ_patch(scans: Sequence[Scan], shape: Shape, inputs: Preprocessing, rng: np.random.Generator) -> Patch:
    scan = scans[int(rng.integers(len(scans)))]
    image, labels, phase = _ct_in_any_phase(scan, _anywhere(scan, rng), shape, inputs, 0.24, rng)
    if rng.random() < 0.25:
        image, labels = Painter(inputs, Modality.CT, phase, rng).lesions(image, labels, (20, 120))
    return Patch(inputs.scale(image)[None], labels, counts_as(scan.labelled, len(Structure)))


def ct_lesion_patch(scans: Sequence[Scan], shape: Shape, inputs: Preprocessing, rng: np.random.Generator) -> Patch:
    scan = _mostly(scans, lambda scan: Structure.LESION in scan.labelled, 0.9, rng)
    image, labels, phase = _ct_in_any_phase(scan, _in_liver(scan, rng), shape, inputs, 0.1, rng)
    if Structure.LESION in scan.labelled and rng.random() < DUCTS_SHARE:
        image, labels = Painter(inputs, Modality.CT, phase, rng).ducts(image, labels)
    if Structure.LESION in scan.labelled and rng.random() < (0.75 if phase is Phase.ARTERIAL else 0.35):
        image, labels = Painter(inputs, Modality.CT, phase, rng).lesions(image, labels, (8, 55))
    if rng.random() < 0.15:  # a coarse matrix or a soft kernel blurs the lesions too
        image = soften(thicken(image) if rng.random() < 0.5 else image)
    return _lesion_patch(inputs.scale(image), labels, scan.labelled)


def mr_organ_patch(scans: Sequence[Scan], shape: Shape, inputs: Preprocessing, rng: np.random.Generator) -> Patch:
    scan = _mostly(scans, lambda scan: scan.modality == Modality.MR, 0.72, rng)
    image, labels, phase = _mr_in_any_sequence(scan, _anywhere(scan, rng), shape, inputs, rng)
    if rng.random() < 0.2:
        image, labels = Painter(inputs, Modality.MR, phase, rng).lesions(image, labels, (15, 110))
    return Patch(inputs.scale(image)[None], labels, counts_as(scan.labelled - {Structure.LESION}, len(Structure)))


def mr_lesion_patch(scans: Sequence[Scan], shape: Shape, inputs: Preprocessing, rng: np.random.Generator) -> Patch:
    """An MR scan without lesion labels is taken to have no lesions."""
    fluid_bright = [scan for scan in scans if scan.phase in FLUID_BRIGHT]
    if fluid_bright and rng.random() < 0.3:  # CT cannot stand in for sequences in which ducts and lesions are bright
        scan = fluid_bright[int(rng.integers(len(fluid_bright)))]
    else:
        scan = _mostly(scans, lambda scan: scan.modality == Modality.MR, 0.5, rng)
    image, labels, phase = _mr_in_any_sequence(scan, _in_liver(scan, rng), shape, inputs, rng)
    liver = image[labels == Structure.LIVER]
    if len(liver):
        image = image / liver.median().clamp(min=0.02) * float(np.exp(rng.normal(0, 0.15)))
    painter = Painter(inputs, Modality.MR, phase, rng, slice_blur(scan.spacing_mm[0] / inputs.spacing_mm[0], rng))
    if rng.random() < DUCTS_SHARE:
        image, labels = painter.ducts(image, labels)
    if rng.random() < 0.7:
        image, labels = painter.lesions(image, labels, (7, 90))
    return _lesion_patch(inputs.scale(image), labels, scan.labelled | {Structure.LESION})


def couinaud_patch(scans: Sequence[Scan], shape: Shape, inputs: Preprocessing, rng: np.random.Generator) -> Patch:
    """The whole liver. These scans' labels are the segments."""
    scan = scans[int(rng.integers(len(scans)))]
    voxels = np.concatenate(list(scan.points.values()))
    centre = (voxels.min(0) + voxels.max(0)) / 2 + rng.normal(0, 8, 3) / scan.spacing_mm
    image, segments = cut(scan, centre, shape, inputs.spacing_mm, rng)
    liver = segments > 0
    image = contrast.vary_ct(image * rng.uniform(0.3, 1.3), liver.long(), rng)
    return Patch(inputs.scale(liver_only(image, liver))[None], segments, list(range(COUINAUD_CLASSES)))


def counts_as(labelled: frozenset[int], classes: int) -> list[int]:
    """An unmarked lesion lies within the liver's mask; any other unmarked structure in the background."""
    return [
        label if label in labelled else Structure.LIVER if label == Structure.LESION else Structure.BACKGROUND
        for label in range(classes)
    ]


def _lesion_patch(scaled: torch.Tensor, labels: torch.Tensor, labelled: frozenset[int]) -> Patch:
    return Patch(scaled[None], labels * (labels < LESION_CLASSES), counts_as(labelled, LESION_CLASSES))


def _ct_in_any_phase(
    scan: Scan, centre: np.ndarray, shape: Shape, inputs: Preprocessing, mass_share: float, rng: np.random.Generator
) -> tuple[torch.Tensor, torch.Tensor, Phase]:
    """Only a portal scan is redrawn. One whose phase is not given is taken for portal."""
    image, labels = cut(scan, centre, shape, inputs.spacing_mm, rng)
    if rng.random() < mass_share:
        image, labels = grow_mass(image, labels, inputs.spacing_mm, rng.random() < 0.4, rng)
    phase = scan.phase or Phase.PORTAL
    if phase is Phase.PORTAL:
        phase = list(CT_PHASE_SHARES)[rng.choice(len(CT_PHASE_SHARES), p=list(CT_PHASE_SHARES.values()))]
        if phase is not Phase.PORTAL:
            image = contrast.other_ct_phase(image, labels, scan, phase, rng)
    return contrast.vary_ct(image, labels, rng), labels, phase


def _mr_in_any_sequence(
    scan: Scan, centre: np.ndarray, shape: Shape, inputs: Preprocessing, rng: np.random.Generator
) -> tuple[torch.Tensor, torch.Tensor, Phase]:
    image, labels = cut(scan, centre, shape, inputs.spacing_mm, rng)
    if scan.modality == Modality.CT:
        if rng.random() < 0.1:
            image, labels = grow_mass(image, labels, inputs.spacing_mm, rng.random() < 0.7, rng)
        image = contrast.ct_as_mr(image, labels, scan, rng)
    else:
        image = image / scan.bright_value
        if rng.random() < 0.4:
            image = contrast.other_mr_sequence(image, labels, rng)
    phases = FLUID_BRIGHT if scan.phase in FLUID_BRIGHT else T1_WEIGHTED
    return contrast.vary_mr(image, rng), labels, phases[rng.integers(len(phases))]


def _mostly(scans: Sequence[Scan], preferred: Callable[[Scan], bool], share: float, rng: np.random.Generator) -> Scan:
    wanted = rng.random() < share
    pool = [scan for scan in scans if preferred(scan) == wanted] or scans
    return pool[int(rng.integers(len(pool)))]


def _anywhere(scan: Scan, rng: np.random.Generator) -> np.ndarray:
    """Mostly near a labelled structure, the liver above all; sometimes anywhere in the scan."""
    draw = rng.random()
    if draw < 0.22:
        return np.array(scan.image.shape) * rng.uniform([0, 0.25, 0.2], [1, 0.75, 0.8])
    label = Structure.LIVER if draw < 0.6 else rng.choice(list(scan.points))
    return np.asarray(rng.choice(scan.points[label]) + rng.normal(0, 20, 3) / scan.spacing_mm)


def _in_liver(scan: Scan, rng: np.random.Generator) -> np.ndarray:
    if len(scan.lesion_points) and rng.random() < 0.5:
        return np.asarray(rng.choice(scan.lesion_points) + rng.uniform(-1, 1, 3) * (20, 40, 40) / scan.spacing_mm)
    return np.asarray(rng.choice(scan.points[Structure.LIVER]) + rng.normal(0, 22, 3) / scan.spacing_mm)
