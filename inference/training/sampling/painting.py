"""Adds lesions to all phases of a scene at once: simulated ones, and real ones from other patients."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch

from inference.domain.protocol import Phase
from inference.domain.structures import Structure
from inference.domain.study import Modality
from inference.imaging.grid import Box
from inference.training.sampling.patches import cut_all, soften, thicken
from inference.training.sampling.scans import MOST_LESION_MARK, UNSURE, Scan
from inference.training.sampling.scene import Scene
from inference.training.simulation.atypical import faint_hcc, treated_hcc
from inference.training.simulation.fields import directions
from inference.training.simulation.kinds import USUAL_GAIN_HU, Design, LesionKind, draw_design
from inference.training.simulation.parenchyma import LiverTexture, sample_parenchyma
from inference.training.simulation.placement import box_at, draw_centre, place, push_aside

NEARBY_MM = 22.0
UNSEEN = 0.45
"""A lesion of less than this visibility goes in as liver, so that traces of the insertion itself are no clue."""
TOUCHING_SHARE = 0.35
ANYWHERE_SHARE = 0.5
"""These do not look for room, and so lie under the capsule and in the liver's thin tips as often as real ones."""
TRANSPLANTED_SHARE = 0.35
NEW_GRAIN_SHARE = 0.25
"""The others keep the scan's own noise, or a network would learn to find the seams of a made-up one."""
SHAM_SHARE = 0.08
"""These are made of liver, and count as liver."""
LARGE_SHARE = 0.25
USUAL_MM, LARGE_MM = (7.5, 50.0), (45.0, 120.0)
BRIGHTEST_HU = 160.0


def add_lesions(scene: Scene, donors: Sequence[Scan], rng: np.random.Generator) -> None:
    """One to three, the largest first. Some touch a lesion that is already there."""
    sizes_mm = [np.exp(rng.uniform(*np.log(USUAL_MM))) for _ in range(rng.integers(1, 4))]
    if rng.random() < LARGE_SHARE:
        sizes_mm[0] = rng.uniform(*LARGE_MM)
    for size_mm in sorted(sizes_mm, reverse=True):
        if not scene.liver.any():
            return
        centre = _beside_a_lesion(scene, size_mm, rng) if rng.random() < TOUCHING_SHARE else None
        is_cyst = centre is not None and rng.random() < 0.4
        if centre is None:
            anywhere = rng.random() < ANYWHERE_SHARE and size_mm < LARGE_MM[0]
            centre = draw_centre(scene.liver, scene.grid, 0 if anywhere else size_mm / 2, rng)
        if not has_room(scene, centre, size_mm):
            continue
        if rng.random() < SHAM_SHARE and size_mm < LARGE_MM[0]:
            simulate(scene, replace(faint_hcc(size_mm, rng), body=scene.exam.liver, layers=(), push=0.1), centre, rng)
        elif is_cyst:
            simulate(scene, draw_design(rng, LesionKind.CYST, size_mm), centre, rng)
        elif donors and rng.random() < TRANSPLANTED_SHARE:
            transplant(scene, donors, size_mm, centre, rng)
        else:
            simulate(scene, _design(scene, size_mm, rng), centre, rng)


def has_room(scene: Scene, centre: np.ndarray, size_mm: float) -> bool:
    """A lesion that closed around another would teach the network to split masses."""
    others = np.argwhere(scene.structures[:, ::2, ::2] == Structure.LESION) * (1, 2, 2)
    return bool((np.linalg.norm((others - centre) * scene.grid.spacing_mm, axis=1) > 0.3 * size_mm).all())


def _design(scene: Scene, size_mm: float, rng: np.random.Generator) -> Design:
    draw, multiphase = rng.random(), Phase.ARTERIAL in scene.images
    if draw < (0.13 if scene.modality is Modality.CT else 0.03):
        return treated_hcc(size_mm, rng)
    if draw < (0.65 if multiphase else 0.3):
        return faint_hcc(size_mm, rng)
    return draw_design(
        rng, LesionKind.HYPOVASCULAR_METASTASIS if rng.random() < (0.2 if multiphase else 0.5) else None, size_mm
    )


def _beside_a_lesion(scene: Scene, size_mm: float, rng: np.random.Generator) -> np.ndarray | None:
    numbers = scene.numbers
    if not numbers.any():
        return None
    voxels = np.argwhere(numbers == rng.choice(np.flatnonzero(np.bincount(numbers.ravel())[1:]) + 1))
    for way in directions(4, rng) * (0.6, 1, 1):
        way /= np.linalg.norm(way)
        outermost = voxels[(voxels * scene.grid.spacing_mm @ way).argmax()]
        centre = outermost + way * size_mm * rng.uniform(0.33, 0.55) / scene.grid.spacing_mm
        index = np.round(centre).astype(int)
        if ((index >= 0) & (index < scene.grid.shape)).all() and scene.structures[tuple(index)] == Structure.LIVER:
            return np.asarray(centre)
    return None


def simulate(scene: Scene, design: Design, centre: np.ndarray, rng: np.random.Generator) -> None:
    """`centre` is an index."""
    livers = _livers(scene, box_at(scene.grid, centre, design.outline.reach_mm + NEARBY_MM), rng)
    if not livers:
        return
    push_aside(design, centre, scene.grid, scene.structures, scene.marks, *scene.images.values())
    placed = place(design, centre, scene.grid, scene.liver)
    differences = {
        phase: placed.painted(
            [
                scene.exam.beside_liver(tissue, scene.moment(phase), liver.level) - liver.level
                for tissue in design.tissues
            ]
        )
        for phase, liver in livers.items()
    }
    _paint(scene, placed.box, placed.cover, differences, livers, rng)


def transplant(
    scene: Scene, donors: Sequence[Scan], size_mm: float, centre: np.ndarray, rng: np.random.Generator
) -> None:
    """A real lesion, turned and resized. In a phase that it lacks, it lends its texture to a drawn tissue."""
    multiphase = [scan for scan in donors if scan.passes]
    pool = multiphase if multiphase and rng.random() < (0.75 if Phase.ARTERIAL in scene.images else 0.3) else donors
    lesions = [(scan, lesion) for scan in pool for lesion in scan.lesions]
    odds = np.array([len(scan.lesions) ** -0.5 / (1 + np.log(one.size_mm / size_mm) ** 4) for scan, one in lesions])
    donor, lesion = lesions[rng.choice(len(lesions), p=odds / odds.sum())]
    zoom = float(np.clip(size_mm / lesion.size_mm, 0.4, 1.8))
    box = box_at(scene.grid, centre, 0.62 * zoom * lesion.size_mm + 3)
    livers = _livers(scene, scene.grid.widen(box, NEARBY_MM), rng)
    if not livers:
        return
    z_mm, y_mm, x_mm = (mm / zoom for mm in scene.grid.spacing_mm)
    box = scene.grid.widen(box, 4)
    shape = scene.grid.crop(box).shape
    images, structures, marks = cut_all(donor, lesion.centre, shape, (z_mm, y_mm, x_mm), rng, any_angle=True)
    around, own = structures == Structure.LIVER, (marks == lesion.number).float()
    if around.sum() < 50 or not own.any():
        return
    # A rough outline is stored without its edge, which the lesion gets back here.
    own = (own + (marks == UNSURE) * (structures == Structure.LESION) * (soften(soften(own)) > 0)).clamp(max=1)
    cover = soften(torch.lerp(own, thicken(own), 0.5)).numpy() * scene.liver[box]
    real = {phase: soften(image - image[around].nanmedian()).nan_to_num(0).numpy() for phase, image in images.items()}
    inside, body, strength = own.numpy() > 0, _design(scene, size_mm, rng).body, rng.uniform(0.7, 1.3)
    texture = next(iter(real.values()))
    texture = texture - texture[inside].mean()
    differences = {}
    for phase, liver in livers.items():
        unit = liver.level / (2 * USUAL_GAIN_HU) if scene.modality is Modality.MR else 1.0
        if phase in real:
            difference = real[phase] * strength * rng.uniform(0.8, 1.2) * unit
        else:
            mean = scene.exam.beside_liver(body, scene.moment(phase), liver.level) - liver.level
            watery = phase in (Phase.T2, Phase.DWI)
            difference = mean + texture * unit * (-2 if watery else 0.35 if phase is Phase.PRECONTRAST else 0.8)
        differences[phase] = (difference * cover).astype(np.float32)
    _paint(scene, box, cover, differences, livers, rng)


def _livers(scene: Scene, box: Box, rng: np.random.Generator) -> dict[Phase, LiverTexture]:
    """Empty where there is too little liver."""
    liver = scene.structures[box] == Structure.LIVER
    found = {phase: sample_parenchyma(image[box], liver, rng) for phase, image in scene.images.items()}
    return {phase: each for phase, each in found.items() if each} if all(found.values()) else {}


def _vessels(image: np.ndarray, liver: LiverTexture) -> np.ndarray:
    """What stands out from the liver by more than its noise. Without it the scan's own grain is left."""
    excess = soften(torch.from_numpy(image)).numpy() - liver.level
    return np.asarray(excess * np.clip(np.abs(excess) / (1.5 * liver.noise_sd + 1e-6) - 0.7, 0, 1))


def _paint(
    scene: Scene,
    box: Box,
    cover: np.ndarray,
    differences: Mapping[Phase, np.ndarray],
    livers: Mapping[Phase, LiverTexture],
    rng: np.random.Generator,
) -> None:
    mask = (cover > 0.5) & (scene.structures[box] == Structure.LIVER)
    if not mask.any():
        return
    visibilities, new_grain, vessels_lost = [], rng.random() < NEW_GRAIN_SHARE, min(rng.uniform(0.5, 1.4), 1)
    for phase, liver in livers.items():
        image = scene.images[phase][box]
        if new_grain:
            liver.paint(image, cover, differences[phase], rng)
        else:
            image += differences[phase] - cover * vessels_lost * _vessels(image, liver)
        shown = differences[phase][mask]
        if scene.modality is Modality.CT:
            shown = shown.clip(max=max(BRIGHTEST_HU - liver.level, 0))
        visibilities.append(scene.visibility(np.sqrt(np.mean(shown**2)), liver.noise_sd, liver.level, mask.sum()))
    visibility = np.linalg.norm(visibilities, 3)
    if visibility < UNSEEN:
        scene.marks[box][mask] = 0
        return
    scene.structures[box][mask] = Structure.LESION
    scene.marks[box][mask] = min(scene.numbers.max() + 1, MOST_LESION_MARK) if visibility >= 1 else UNSURE
