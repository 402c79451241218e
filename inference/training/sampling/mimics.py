"""Adds to a scene what looks like a lesion and is none: uneven perfusion and fat, and dilated bile ducts."""

import numpy as np
import torch

from inference.domain.protocol import Phase
from inference.domain.structures import Structure
from inference.domain.study import Modality
from inference.training.sampling.painting import has_room, simulate
from inference.training.sampling.patches import smooth_field, soften
from inference.training.sampling.scene import Scene
from inference.training.simulation.ducts import draw_ducts, paint_ducts
from inference.training.simulation.fields import directions
from inference.training.simulation.kinds import USUAL_GAIN_HU, LesionKind, draw_design

BULGES = 1.5
"""In widths of the duct. A smaller lesion within a duct could not be told from it."""


def add_wedge(scene: Scene, rng: np.random.Generator) -> None:
    """A territory that fills early or holds fat. It runs out to the capsule, and its vessels run on through it."""
    liver = scene.liver
    places = np.argwhere(liver[::2, ::4, ::4]) * (2, 4, 4)
    if not len(places):
        return
    lesion = np.argwhere(scene.structures[::2, ::4, ::4] == Structure.LESION) * (2, 4, 4)
    apex = rng.choice(lesion if len(lesion) and rng.random() < 0.5 else places)
    z, y, x = (
        (torch.arange(size) - int(at)) * mm
        for size, at, mm in zip(liver.shape, apex, scene.grid.spacing_mm, strict=True)
    )
    z, y = z[:, None, None], y[:, None]
    dz, dy, dx = directions(1, rng)[0].tolist()
    along = z * dz + y * dy + x * dx
    across = (z**2 + y**2 + x**2 - along**2).clamp(min=0).sqrt()
    depth_mm = along * rng.uniform(0.3, 1.3) - across + smooth_field(along.shape, 10, rng) * rng.uniform(0, 5)
    patchy = (1 + smooth_field(along.shape, 16, rng) * rng.uniform(0, 0.35)).clamp(min=0)
    share = (torch.sigmoid(depth_mm / rng.uniform(0.8, 4)) * patchy * soften(torch.from_numpy(liver).float())).numpy()
    if Phase.ARTERIAL in scene.images and rng.random() < 0.8:
        shifts_hu = {Phase.ARTERIAL: rng.uniform(10, 45), Phase.PORTAL: rng.uniform(-4, 14)}
    else:
        shifts_hu = dict.fromkeys(set(scene.images) - {Phase.T2, Phase.DWI}, rng.uniform(-22, 14))
    for phase in shifts_hu.keys() & scene.images.keys():
        unit = scene.level(phase) / (2 * USUAL_GAIN_HU) if scene.modality is Modality.MR else 1.0
        scene.images[phase] += share * (shifts_hu[phase] * unit)


def add_ducts(scene: Scene, rng: np.random.Generator) -> None:
    """They count as liver. Often a lesion sits on them, as a tumour that blocks them does, and must be found."""
    ducts = draw_ducts(scene.structures, scene.grid, rng)
    if ducts is None or not ducts.mask.any():
        return
    liver = scene.liver
    for phase, image in scene.images.items():
        paint_ducts(ducts, image, liver, scene.exam, scene.moment(phase), rng)
    scene.marks[ducts.mask] = 0
    if rng.random() < 0.6:
        centre = ducts.confluence if rng.random() < 0.5 else rng.choice(np.argwhere(ducts.mask))
        if has_room(scene, centre, size_mm := rng.uniform(max(BULGES * ducts.width_mm, 10), 45)):
            simulate(scene, draw_design(rng, LesionKind.CYST if rng.random() < 0.25 else None, size_mm), centre, rng)
