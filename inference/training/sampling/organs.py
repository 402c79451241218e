"""What the organ and segment networks are shown: which scan, where in it, and in which contrast."""

from collections.abc import Sequence

import numpy as np
import torch

from inference.domain.protocol import Agent, Phase
from inference.domain.structures import Structure
from inference.domain.study import Modality
from inference.imaging.grid import Grid
from inference.models.preprocessing import Preprocessing, liver_only
from inference.training.sampling import contrast
from inference.training.sampling.ascites import ascites
from inference.training.sampling.masses import grow_mass
from inference.training.sampling.painting import has_room, simulate
from inference.training.sampling.patches import Patch, Shape, cut, cut_all, noise
from inference.training.sampling.scans import Scan, mostly
from inference.training.sampling.scene import Scene
from inference.training.sampling.splenomegaly import enlarge_spleen
from inference.training.simulation.kinds import draw_design
from inference.training.simulation.placement import draw_centre
from inference.training.simulation.tissues import draw_exam

COUINAUD_CLASSES = 9
LESIONS_MM = (18.0, 120.0)
SPLENOMEGALY_SHARE = 0.35
CT_PHASE_SHARES = {Phase.PORTAL: 0.6, Phase.ARTERIAL: 0.29, Phase.PRECONTRAST: 0.07, Phase.DELAYED: 0.04}
FLUID_BRIGHT = (Phase.T2, Phase.T2, Phase.DWI)
T1_WEIGHTED = (Phase.PRECONTRAST, Phase.ARTERIAL, Phase.ARTERIAL, Phase.PORTAL, Phase.DELAYED, Phase.HEPATOBILIARY)


def ct_organ_patch(scans: Sequence[Scan], shape: Shape, inputs: Preprocessing, rng: np.random.Generator) -> Patch:
    """One phase of a CT scan, sometimes with simulated lesions."""
    scan = scans[int(rng.integers(len(scans)))]
    image, labels, phase = _ct_in_any_phase(scan, _anywhere(scan, rng), shape, inputs, 0.24, rng)
    if rng.random() < 0.25:
        image, labels = _with_lesions(image, labels, Modality.CT, phase, inputs, rng)
    return Patch(inputs.scale(image)[None], labels, counts_as(scan.labelled, len(Structure)))


def mr_organ_patch(scans: Sequence[Scan], shape: Shape, inputs: Preprocessing, rng: np.random.Generator) -> Patch:
    """One MR sequence, or a CT scan redrawn as one, sometimes with simulated lesions."""
    scan = mostly(scans, lambda scan: scan.modality == Modality.MR, 0.72, rng)
    image, labels, phase = _mr_in_any_sequence(scan, _anywhere(scan, rng), shape, inputs, rng)
    if rng.random() < 0.2:
        image, labels = _with_lesions(image, labels, Modality.MR, phase, inputs, rng)
    return Patch(inputs.scale(image)[None], labels, counts_as(scan.labelled - {Structure.LESION}, len(Structure)))


def couinaud_patch(scans: Sequence[Scan], shape: Shape, inputs: Preprocessing, rng: np.random.Generator) -> Patch:
    """The whole liver. These scans' labels are the segments."""
    scan = scans[int(rng.integers(len(scans)))]
    voxels = np.concatenate(list(scan.points.values()))
    centre = (voxels.min(0) + voxels.max(0)) / 2 + rng.normal(0, 8, 3) / scan.spacing_mm
    image, segments = cut(scan, centre, shape, inputs.spacing_mm, rng)
    liver = segments > 0
    image = contrast.degrade_ct(contrast.vary_liver(image * rng.uniform(0.3, 1.3), liver.long(), rng), rng)
    return Patch(inputs.scale(liver_only(image, liver))[None], segments, list(range(COUINAUD_CLASSES)))


def counts_as(labelled: frozenset[int], classes: int) -> list[int]:
    """An unmarked lesion lies within the liver's mask; any other unmarked structure in the background."""
    return [
        label if label in labelled else Structure.LIVER if label == Structure.LESION else Structure.BACKGROUND
        for label in range(classes)
    ]


def _with_lesions(
    image: torch.Tensor,
    labels: torch.Tensor,
    modality: Modality,
    phase: Phase,
    inputs: Preprocessing,
    rng: np.random.Generator,
) -> tuple[torch.Tensor, torch.Tensor]:
    structures = labels.byte().numpy()
    grid = Grid(structures.shape, inputs.spacing_mm)
    exam = draw_exam(modality, rng, Agent.GADOXETATE if phase is Phase.HEPATOBILIARY else None)
    scene = Scene(
        modality, grid, {phase: image.numpy()}, structures, np.zeros_like(structures), exam, rng.uniform(26, 40)
    )
    low, high = np.log(LESIONS_MM)
    for size_mm in np.exp(rng.uniform(low, high, int(rng.integers(1, 4)))):
        if scene.liver.any() and has_room(scene, centre := draw_centre(scene.liver, grid, size_mm / 2, rng), size_mm):
            simulate(scene, draw_design(rng, None, size_mm), centre, rng)
    return image, torch.from_numpy(structures).long()


def _ct_in_any_phase(
    scan: Scan, centre: np.ndarray, shape: Shape, inputs: Preprocessing, mass_share: float, rng: np.random.Generator
) -> tuple[torch.Tensor, torch.Tensor, Phase]:
    """A multiphase study gives one of its own phases. A portal scan, or one whose phase is not given, is redrawn."""
    images, labels, _ = cut_all(scan, centre, shape, inputs.spacing_mm, rng)
    whole = [phase for phase, image in images.items() if not image.isnan().any()]
    image = images[phase := whole[rng.integers(len(whole))]]
    if rng.random() < mass_share:
        image, labels, _, _ = grow_mass(image, labels, inputs.spacing_mm, rng.random() < 0.4, rng)
    if phase is Phase.PORTAL and not scan.passes:
        phase = list(CT_PHASE_SHARES)[rng.choice(len(CT_PHASE_SHARES), p=list(CT_PHASE_SHARES.values()))]
        if phase is not Phase.PORTAL:
            image = contrast.other_ct_phase(image, labels, scan, phase, rng)
    if rng.random() < 0.15:
        fluid, labels = ascites(labels, image < 0, inputs.spacing_mm, rng)
        image = torch.lerp(image, rng.uniform(0, 25) + noise(image.shape, rng.uniform(3, 12), rng), fluid)
    return contrast.degrade_ct(contrast.vary_liver(image, labels, rng), rng), labels, phase


def _mr_in_any_sequence(
    scan: Scan, centre: np.ndarray, shape: Shape, inputs: Preprocessing, rng: np.random.Generator
) -> tuple[torch.Tensor, torch.Tensor, Phase]:
    image, labels = cut(scan, centre, shape, inputs.spacing_mm, rng)
    if rng.random() < SPLENOMEGALY_SHARE:
        image, labels = enlarge_spleen(image, labels, inputs.spacing_mm, rng)
    if scan.modality == Modality.CT:
        if rng.random() < 0.1:
            image, labels, _, _ = grow_mass(image, labels, inputs.spacing_mm, rng.random() < 0.7, rng)
        image = contrast.ct_as_mr(image, labels, scan, rng)
    else:
        image = image / scan.bright_value
        if rng.random() < 0.4:
            image = contrast.other_mr_sequence(image, labels, rng)
    if rng.random() < 0.1:
        fluid, labels = ascites(labels, labels < 0, inputs.spacing_mm, rng)
        image = torch.lerp(
            image, torch.tensor(rng.uniform(0.8, 1.5) if scan.phase in FLUID_BRIGHT else rng.uniform(0.05, 0.25)), fluid
        )
    phases = FLUID_BRIGHT if scan.phase in FLUID_BRIGHT else T1_WEIGHTED
    return (
        contrast.degrade_mr(image * contrast.coil_shading(image.shape, rng), rng),
        labels,
        phases[rng.integers(len(phases))],
    )


def _anywhere(scan: Scan, rng: np.random.Generator) -> np.ndarray:
    """Mostly near a labelled structure, the liver above all; sometimes anywhere in the scan."""
    draw = rng.random()
    if draw < 0.22:
        return np.array(scan.image.shape) * rng.uniform([0, 0.25, 0.2], [1, 0.75, 0.8])
    label = Structure.LIVER if draw < 0.55 else Structure.SPLEEN if draw < 0.78 else None
    if label not in scan.points:
        label = rng.choice(list(scan.points))
    return np.asarray(rng.choice(scan.points[label]) + rng.normal(0, 20, 3) / scan.spacing_mm)
