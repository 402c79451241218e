"""Grows a large mass that shoulders the organs aside, from within the liver or from beside it.

Both kinds get the same textures, so only the liver's shape around a mass tells where it came from.
"""

import numpy as np
import torch

from inference.domain.structures import Structure
from inference.training.sampling.patches import smooth_field, soften

SEEDS_TRIED = 30


def grow_mass(
    image: torch.Tensor,
    labels: torch.Tensor,
    spacing_mm: tuple[float, ...],
    in_liver: bool,
    rng: np.random.Generator,
    *carried: torch.Tensor,
) -> tuple[torch.Tensor, torch.Tensor, tuple[torch.Tensor, ...], torch.Tensor]:
    """The CT image, its labels and the `carried` arrays as they are afterwards, and the mask of the mass.

    A patch without a fitting place comes back unchanged.
    """
    seed = _seed(labels.numpy(), np.array(spacing_mm), in_liver, rng)
    if seed is None:
        return image, labels, carried, labels < 0
    liver_hu = float(image[labels == Structure.LIVER].median())
    radius_mm = float(rng.uniform(10 if in_liver else 20, 60))
    z, y, x = (torch.arange(size) - float(at) for size, at in zip(image.shape, seed, strict=True))
    offsets = z[:, None, None], y[:, None], x
    steps_mm = np.array(spacing_mm) * np.exp(rng.normal(0, 0.12, 3))
    z_mm, y_mm, x_mm = (offset * float(mm) for offset, mm in zip(offsets, steps_mm, strict=True))
    distance_mm = torch.sqrt(z_mm**2 + y_mm**2 + x_mm**2)
    reach = distance_mm * (1 + smooth_field(image.shape, 5, rng) * rng.uniform(0.02, 0.09)) / radius_mm
    # What lay at the seed now lines the mass, and everything keeps its volume.
    pull = (1 - reach.clamp(min=1) ** -3) ** (1 / 3)
    source = tuple((offset * pull + float(at)).round().long() for offset, at in zip(offsets, seed, strict=True))
    image, labels = image[source], labels[source]

    level = max(liver_hu - rng.uniform(18, 80), 25) if rng.random() < 0.85 else liver_hu + rng.uniform(20, 45)
    solid = level + smooth_field(image.shape, 20, rng) * rng.uniform(0, 16)
    dead = smooth_field(image.shape, 9, rng) + rng.uniform(-3.5, 2) - 2.5 * reach
    texture = torch.lerp(solid, torch.tensor(rng.uniform(10, 45)), torch.sigmoid(dead * rng.uniform(1.5, 5)))
    grain = 2 * soften(torch.from_numpy(rng.standard_normal(image.shape, dtype=np.float32))) * rng.uniform(4, 14)
    cover = torch.sigmoid((1 - reach) * radius_mm / rng.uniform(0.5, 1.5))
    labels[reach < 1] = Structure.LESION if in_liver else Structure.BACKGROUND
    return torch.lerp(image, texture + grain, cover), labels, tuple(each[source] for each in carried), reach < 1


def _seed(labels: np.ndarray, spacing_mm: np.ndarray, in_liver: bool, rng: np.random.Generator) -> np.ndarray | None:
    """Inside the liver, or well clear of it on its visceral side, where the adrenal, kidney and stomach lie."""
    liver = np.argwhere(labels[::2, ::4, ::4] == Structure.LIVER) * (2, 4, 4)
    if len(liver) < SEEDS_TRIED:
        return None
    for start in rng.choice(liver, SEEDS_TRIED):
        if in_liver:
            return np.asarray(start)
        seed = np.round(start + rng.normal((-20, 20, 15), 15) / spacing_mm).astype(int)
        if (seed < 0).any() or (seed >= labels.shape).any():
            continue
        gap_mm = np.linalg.norm((liver - seed) * spacing_mm, axis=1).min()
        above = labels[seed[0] :, seed[1], seed[2]]
        if 10 < gap_mm < 30 and labels[tuple(seed)] != Structure.LESION and (above == Structure.LIVER).any():
            return np.asarray(seed)
    return None
