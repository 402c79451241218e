"""Redraws a patch with the contrast of another phase, scanner or modality.

Public masks exist for portal CT and unenhanced MR only. These changes stand in for the rest.
"""

import numpy as np
import torch

from inference.domain.protocol import Phase
from inference.domain.structures import Structure
from inference.training.sampling.patches import noise, smooth_field, soften, thicken
from inference.training.sampling.scans import Scan

SOFT_TISSUE_HU = 45.0
DENSE_HU = 157.0  # bone and full vessels; some public scans are clipped at 160
UNENHANCED_HU = 42.0
VESSEL_ABOVE_LIVER_HU = 10.0
SURFACE_COIL_SHARE = 0.25


def other_ct_phase(
    image: torch.Tensor, labels: torch.Tensor, scan: Scan, phase: Phase, rng: np.random.Generator
) -> torch.Tensor:
    """Takes enhancement out of a portal patch, and for an arterial one gives some back to the early organs."""
    arterial = phase is Phase.ARTERIAL
    least, most = {Phase.ARTERIAL: (0.1, 0.55), Phase.DELAYED: (0.45, 0.8)}.get(phase, (0.0, 0.15))
    kept = torch.full((len(Structure),), rng.uniform(0.35, 0.9) if arterial else rng.uniform(least, most))
    added = torch.zeros(len(Structure))
    liver_kept = rng.uniform(least, most)
    kept[[Structure.LIVER, Structure.LESION]] = liver_kept
    added[[Structure.LIVER, Structure.LESION]] = rng.uniform(-8, 15)
    if arterial:
        kept[[Structure.AORTA, Structure.KIDNEY]] = 1.0
        added[Structure.AORTA] = 150
        kept[Structure.SPLEEN] = rng.uniform(0.5, 1.3)
        kept[Structure.PORTAL_VEIN] = rng.uniform(0.1, 1.0)
        kept[Structure.VENA_CAVA] = rng.uniform(0.05, 0.7)
    smooth = soften(image)
    bone = soften(((image >= DENSE_HU) & (labels == Structure.BACKGROUND)).float()).mul(2).clamp(max=1)
    lost = (smooth - SOFT_TISSUE_HU).clamp(min=0) * (1 - soften(kept[labels])) * (1 - bone)

    liver = labels == Structure.LIVER
    vessels = (smooth - scan.liver_value - VESSEL_ABOVE_LIVER_HU).clamp(min=0) * liver
    shift = added[labels] + _lesion_shift(smooth, labels, arterial, rng)
    if arterial:  # arteries and portal branches are full while the hepatic veins are still dark
        shift += vessels * (rng.uniform(-0.3, 1.0) + smooth_field(image.shape, 4, rng)).clamp(-1.1, 1.8)
        shift += liver * smooth_field(image.shape, 7, rng) * rng.uniform(0, 5)
        shift += (labels == Structure.SPLEEN) * smooth_field(image.shape, 24, rng) * rng.uniform(0, 25)
    elif phase is Phase.PRECONTRAST:
        shift -= (vessels * rng.uniform(0.2, 0.8)).clamp(max=22)
    return image - lost + soften(shift)


def _lesion_shift(smooth: torch.Tensor, labels: torch.Tensor, arterial: bool, rng: np.random.Generator) -> torch.Tensor:
    """Keeps real lesions visible: darker than the liver, or with their living parts enhancing as an HCC's do."""
    lesion = (labels == Structure.LESION).float()
    if not lesion.any():
        return lesion
    blurred = soften(torch.lerp(lesion, thicken(lesion), 0.6))
    if not arterial or rng.random() < 0.3:
        return blurred * rng.uniform(-28, -13)
    living = torch.sigmoid((soften(smooth) - smooth[lesion > 0].quantile(rng.uniform(0, 0.4))) / 6)
    patchy = (1 + smooth_field(smooth.shape, 22, rng) * rng.uniform(0, 0.4)).clamp(min=0)
    return blurred * (living * patchy * rng.uniform(40, 85) - 6)


def vary_liver(image: torch.Tensor, labels: torch.Tensor, rng: np.random.Generator) -> torch.Tensor:
    """On CT, its fat and evenness, and the level and contrast of the whole."""
    liver = ((labels == Structure.LIVER) | (labels == Structure.LESION)).float()
    if rng.random() < 0.2:
        image = image + soften(liver) * rng.uniform(-45, 25)
    if rng.random() < 0.3:  # uneven perfusion, fat and beam hardening
        image = image + liver * smooth_field(image.shape, 4, rng) * rng.uniform(0, 7)
    return (image - UNENHANCED_HU) * rng.uniform(0.8, 1.25) + UNENHANCED_HU + rng.normal(0, 6)


def degrade_ct(image: torch.Tensor, rng: np.random.Generator) -> torch.Tensor:
    """Dose, kernel and slice thickness."""
    return _degrade(image, 35.0 if rng.random() < 0.2 else 14.0, rng)


def ct_as_mr(
    image: torch.Tensor, labels: torch.Tensor, scan: Scan, rng: np.random.Generator, vessel_ratio: float | None = None
) -> torch.Tensor:
    """CT anatomy with a random MR contrast, where 1 is a bright tissue. `vessel_ratio` is that of veins to liver."""
    fat = rng.uniform(0.05, 0.3) if rng.random() < 0.75 else rng.uniform(0.6, 1.1)
    muscle, liver = rng.uniform(0.15, 0.5), rng.uniform(0.25, 0.95)
    vessel = liver * (vessel_ratio or (rng.uniform(1.1, 1.9) if rng.random() < 0.6 else rng.uniform(0.3, 0.9)))
    liver_hu = max(scan.liver_value, 70.0)
    knots_hu = [-124, -108, -70, 0, 45, liver_hu, liver_hu + 70, 262, 275]
    values = [0.02, fat, fat, rng.uniform(0.1, 0.5), muscle, liver, vessel, vessel, rng.uniform(0.05, 0.4)]
    table = torch.from_numpy(np.interp(np.arange(-125, 276), knots_hu, values)).float()
    drawn = table[(soften(image).clamp(-125, 275) + 125).long()]
    gains = torch.from_numpy(np.exp(rng.normal(0, 0.22, len(Structure)))).float()
    # A lesion is darker than the liver on CT. It stays so, or becomes clearly brighter.
    gains[Structure.LESION] = gains[Structure.LIVER] * rng.uniform(0.5, 0.8)
    gains[Structure.BACKGROUND] = 1
    lesion = labels == Structure.LESION
    if lesion.any() and rng.random() < 0.5:
        gains[Structure.LESION] = gains[Structure.LIVER] * rng.uniform(1.4, 2.8) * liver / drawn[lesion].mean()
    return drawn * soften(gains[labels])


def other_mr_sequence(image: torch.Tensor, labels: torch.Tensor, rng: np.random.Generator) -> torch.Tensor:
    """Changes each organ's signal, and darkens the brightest tissue as fat suppression does."""
    gains = torch.from_numpy(np.exp(rng.normal(0.1, 0.3, len(Structure)))).float()
    gains[Structure.LESION] = gains[Structure.LIVER]
    gains[Structure.BACKGROUND] = 1
    if rng.random() < 0.5:
        outside = soften((labels == Structure.BACKGROUND).float())
        image = (image - outside * (soften(image) - rng.uniform(0.4, 0.65)).clamp(min=0) * rng.uniform(1, 2)).abs()
    return image * soften(gains[labels])


def coil_shading(shape: torch.Size, rng: np.random.Generator) -> torch.Tensor:
    """The gain of each voxel of an MR patch."""
    if rng.random() < SURFACE_COIL_SHARE:  # bright fat under the coil sets the scale, and leaves the organs dark
        return torch.exp(smooth_field(shape, 3, rng) * rng.uniform(0, 0.5) + rng.normal(0, 0.15)) * rng.uniform(0.45, 1)
    return torch.exp(smooth_field(shape, 3, rng) * rng.uniform(0, 0.2) + rng.normal(0, 0.15))


def degrade_mr(image: torch.Tensor, rng: np.random.Generator) -> torch.Tensor:
    """Contrast, noise and sharpness."""
    return _degrade(image.clamp(min=0) ** rng.uniform(0.8, 1.25), 0.04, rng).abs()


def _degrade(image: torch.Tensor, most_noise: float, rng: np.random.Generator) -> torch.Tensor:
    if rng.random() < 0.2:
        image = thicken(image)
    if rng.random() < 0.5:
        image = image + noise(image.shape, rng.uniform(0, most_noise), rng)
    return soften(image) if rng.random() < 0.15 else image
