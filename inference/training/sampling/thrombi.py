"""Adds to a CT scene a thrombus in a main vein, bland or tumorous, and the unmixed blood that looks like one."""

from dataclasses import dataclass

import numpy as np
import torch

from inference.domain.protocol import VENOUS, Phase
from inference.domain.structures import Structure
from inference.training.sampling.painting import has_room, simulate
from inference.training.sampling.patches import grow, smooth_field, soften, thicken
from inference.training.sampling.scans import CAVA, HEPATIC, PORTAL, UNSURE, in_main_vein, is_vein
from inference.training.sampling.scene import Scene
from inference.training.simulation.atypical import faint_hcc
from inference.training.simulation.fields import directions
from inference.training.simulation.kinds import draw_design

SITE_SHARES = {PORTAL: 0.55, HEPATIC: 0.17, CAVA: 0.28}
REACH_MM = (9.0, 45.0)
"""From its middle, along the vein."""
WIDENING_MM = (0.0, 8.0)
"""What a tumour adds to the vein's radius."""
CORE_MM = 2.2
"""How far the core of a main vein lies from its wall."""
INNER_SHARE = 0.7
"""Of a patch's sides. Further out, too little of the vein would show."""
LEAST_ML = 0.25
LEAST_CONTRAST_HU, LEAST_WIDENING_MM = 20.0, 4.0
"""A thrombus shows by either. One that has neither teaches nothing."""
UNOPACIFIED_HU = (40.0, 65.0)
KEPT_CLEAR = (Structure.LESION, Structure.AORTA, Structure.KIDNEY, Structure.SPLEEN, Structure.GALLBLADDER)


@dataclass(frozen=True)
class Painted:
    """A thrombus in a scene."""

    mask: np.ndarray
    site: int
    """The mark of the vein that it began in."""
    shows: bool


def add_mass_beside_vein(scene: Scene, rng: np.random.Generator) -> None:
    """It narrows the vein, and may or may not be given a thrombus afterwards."""
    cores = _main_cores(scene, is_vein(scene.marks), rng)
    liver = np.argwhere(scene.liver[:, ::2, ::2] & (scene.marks[:, ::2, ::2] == 0)) * (1, 2, 2)
    if len(cores) and len(liver):
        size_mm = rng.uniform(18, 75)
        away_mm = np.linalg.norm((liver - rng.choice(cores)) * scene.grid.spacing_mm, axis=1)
        places = liver[np.abs(away_mm - 0.45 * size_mm) < 3]
        if len(places) and has_room(scene, centre := rng.choice(places), size_mm):
            design = faint_hcc(size_mm, rng) if rng.random() < 0.5 else draw_design(rng, None, size_mm)
            simulate(scene, design, centre, rng)


def add_inflow(scene: Scene, rng: np.random.Generator) -> None:
    """Blood without contrast: it fills the hepatic veins whole, and mixes softly in the vena cava."""
    hepatic, cava = (torch.from_numpy(scene.marks == mark) for mark in (HEPATIC, CAVA))
    unfilled = rng.uniform(0.5, 1) * (rng.random() < 0.6)
    for phase in scene.images.keys() & {Phase.ARTERIAL, Phase.PORTAL}:
        image = torch.from_numpy(scene.images[phase])
        mixing = torch.sigmoid(smooth_field(image.shape, int(rng.integers(4, 12)), rng) * rng.uniform(1, 2.5))
        share = soften(hepatic.float()).mul(1.5).clamp(max=1) * (1 if phase is Phase.ARTERIAL else unfilled)
        share += soften(soften(cava.float())) * mixing * rng.uniform(0.3, 0.9)
        image -= share.clamp(max=1) * (soften(image) - rng.uniform(*UNOPACIFIED_HU)).clamp(min=0)


def add_thrombus(scene: Scene, rng: np.random.Generator, *, tumour: bool, sham: bool = False) -> Painted | None:
    """None where the scene has no vein that is wide enough. A `sham` is made of blood, and counts as blood."""
    cores = {site: core for site in SITE_SHARES if len(core := _main_cores(scene, scene.marks == site, rng))}
    if not cores:
        return None
    odds = np.array([SITE_SHARES[site] for site in cores])
    site = int(rng.choice(list(cores), p=odds / odds.sum()))
    widening_mm = rng.uniform(*WIDENING_MM) if tumour and not sham else 0.0
    reach_mm = np.exp(rng.uniform(*np.log(REACH_MM))) + 2 * widening_mm
    lumen = _stretch_of_vein(scene, site, _seed(scene, cores[site], tumour, rng), reach_mm, rng)
    cover = _cover(scene, lumen, widening_mm, rng)
    mask = cover.numpy() > 0.5
    if mask.sum() * scene.grid.voxel_ml < LEAST_ML or not (lumen := lumen & mask).any():
        return None

    levels_hu = _tumour_hu(scene, rng) if tumour else dict.fromkeys(scene.images, rng.uniform(30, 62))
    texture = smooth_field(cover.shape, int(rng.integers(12, 36)), rng)
    contrast_hu, patchy_hu = 0.0, rng.uniform(0, 14 if tumour else 5)
    for phase, values in scene.images.items():
        image, blood_hu = torch.from_numpy(values), float(np.median(values[lumen]))
        inside = (blood_hu if sham else levels_hu[phase] + texture * patchy_hu) + _grain(image, scene, rng)
        if tumour and not sham and phase is Phase.ARTERIAL:  # threads and streaks of arteries
            inside += (smooth_field(cover.shape, 36, rng) - 0.5).clamp(min=0) * rng.uniform(0, 55)
        image.lerp_(inside, cover)
        contrast_hu = max(contrast_hu, (blood_hu - levels_hu[phase]) * (phase in VENOUS))
    if sham:
        return None
    shows = contrast_hu >= LEAST_CONTRAST_HU or widening_mm >= LEAST_WIDENING_MM
    scene.marks[mask & ~is_vein(scene.marks)] = site
    if shows:
        scene.thrombus |= mask
    else:
        scene.marks[mask] = UNSURE
    return Painted(mask, site, shows)


def _core(mask: np.ndarray) -> np.ndarray:
    """The middle of the veins that are about 6 mm wide or more."""
    return (soften(soften(thicken(torch.from_numpy(mask).float()))) > 0.75).numpy()


def _main_cores(scene: Scene, veins: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Some of their voxels, in random order. In a smaller branch a thrombus could not be told from a lesion."""
    places = np.argwhere(_core(veins))
    places = rng.permutation(places[(np.abs(places / veins.shape - 0.5) < INNER_SHARE / 2).all(1)])[:200]
    return np.asarray(places[in_main_vein(places, scene.marks, scene.structures, scene.grid.spacing_mm)])


def _seed(scene: Scene, places: np.ndarray, tumour: bool, rng: np.random.Generator) -> np.ndarray:
    """A tumour mostly enters a vein where a lesion is nearest."""
    lesion = np.argwhere(scene.structures[:, ::3, ::3] == Structure.LESION) * (1, 3, 3)
    if not (tumour and len(lesion) and rng.random() < 0.8):
        return np.asarray(places[0])
    gaps_mm = np.linalg.norm((places[:, None] - rng.choice(lesion, 400)) * scene.grid.spacing_mm, axis=2)
    return np.asarray(places[gaps_mm.min(1).argmin()])


def _stretch_of_vein(
    scene: Scene, site: int, seed: np.ndarray, reach_mm: float, rng: np.random.Generator
) -> np.ndarray:
    sites = (HEPATIC, CAVA) if site != PORTAL and rng.random() < 0.5 else (site,)
    axes = zip(np.indices(scene.grid.shape, sparse=True), seed, scene.grid.spacing_mm, strict=True)
    offsets_mm = [(axis - at) * mm for axis, at, mm in axes]
    ragged = 1 + 0.1 * smooth_field(torch.Size(scene.grid.shape), 12, rng).numpy()
    near = sum(mm.astype(np.float32) ** 2 for mm in offsets_mm) < (reach_mm * ragged) ** 2
    vein, joined = torch.from_numpy(np.isin(scene.marks, sites) & near), torch.zeros(near.shape, dtype=torch.bool)
    joined[tuple(seed)] = True
    for _ in range(round(1.5 * reach_mm / scene.grid.spacing_mm[1])):
        joined = grow(joined, (1, 1, 1)) & vein
    return joined.numpy()


def _cover(scene: Scene, lumen: np.ndarray, widening_mm: float, rng: np.random.Generator) -> torch.Tensor:
    """The share of each voxel that the thrombus fills. Some leave a crescent of blood beside them."""
    body = torch.from_numpy(lumen)
    if rng.random() < (0.45 if widening_mm < 2 else 0.15):
        shift = directions(1, rng)[0] * (0.3, 1, 1) * rng.uniform(3, 11) / scene.grid.spacing_mm
        cover = soften((body & body.roll(np.round(shift).astype(int).tolist(), (0, 1, 2))).float())
    else:
        cover = soften(grow(body, (0, 1, 1)).float() if rng.random() < 0.3 else body.float()).mul(1.4).clamp(max=1)
    if widening_mm and (core := _core(cover.numpy() > 0.5)).any():
        box = scene.grid.box_around(core, most_mm := CORE_MM + 2 * widening_mm + 3)
        away_mm = _distances_mm(core[box], scene.grid.spacing_mm, most_mm)
        reach_mm = CORE_MM + widening_mm * (1 + 0.2 * smooth_field(away_mm.shape, 5, rng))
        cover[box] = torch.maximum(cover[box], torch.sigmoid((reach_mm - away_mm) / 0.5))
    clear = np.isin(scene.structures, KEPT_CLEAR) | (scene.marks == UNSURE)
    return torch.lerp(cover, thicken(cover), rng.uniform(0, 0.8)) * torch.from_numpy(~clear)


def _distances_mm(mask: np.ndarray, spacing_mm: tuple[float, float, float], most_mm: float) -> torch.Tensor:
    """From the mask, up to `most_mm`. A machine that only trains has no SciPy."""
    squares = torch.from_numpy(~mask) * most_mm**2
    for axis, mm in enumerate(spacing_mm):
        source, size = squares.clone(), mask.shape[axis]
        for step in range(1, min(size, int(most_mm / mm) + 1)):
            for here, there in ((0, step), (step, 0)):
                squares.narrow(axis, here, size - step).clamp_(
                    max=source.narrow(axis, there, size - step) + (step * mm) ** 2
                )
    return squares.sqrt()


def _tumour_hu(scene: Scene, rng: np.random.Generator) -> dict[Phase, float]:
    """As an HCC: it enhances early, and then lies under the liver."""
    before_hu = rng.uniform(35, 52)
    liver_hu = scene.level(next(phase for phase in VENOUS if phase in scene.images))
    venous_hu = float(np.clip(liver_hu - rng.uniform(5, 45), before_hu + 22, 115))
    return {
        Phase.PRECONTRAST: before_hu,
        Phase.ARTERIAL: before_hu + rng.uniform(15, 75),
        Phase.PORTAL: venous_hu,
        Phase.DELAYED: venous_hu - rng.uniform(0, 15),
    }


def _grain(image: torch.Tensor, scene: Scene, rng: np.random.Generator) -> torch.Tensor:
    """Noise as strong as the liver's."""
    liver, grain = (
        torch.from_numpy(scene.liver)[::3],
        soften(torch.from_numpy(rng.standard_normal(image.shape, dtype=np.float32))),
    )
    own, drawn = ((each - soften(each)).abs() for each in (image[::3], grain[::3]))
    return grain * float((own[liver] if liver.any() else own).median() / drawn.median())
