"""The level and the noise of a scan's own liver, away from its vessels."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

TILE = (2, 8, 8)
CANDIDATES = 160
FEWEST_TILES = 6


@dataclass(frozen=True, eq=False)
class LiverTexture:
    """A scan's plain liver: its usual voxel value, and samples of its noise."""

    level: float
    tiles: np.ndarray
    """Small blocks of plain liver, less their means."""

    @property
    def noise_sd(self) -> float:
        return float(self.tiles.std())

    def noise(self, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
        """A patchwork of the blocks, which has the scan's grain and none of its vessels."""
        counts = [-(-size // side) + 1 for size, side in zip(shape, TILE, strict=True)]
        turned = np.concatenate([self.tiles, self.tiles[:, ::-1, ::-1, ::-1]])
        varied = np.concatenate([turned, -turned])
        quilt = varied[rng.integers(len(varied), size=counts)].transpose(0, 3, 1, 4, 2, 5)
        z, y, x = (slice(start, start + size) for start, size in zip(rng.integers(TILE), shape, strict=True))
        return quilt.reshape(np.multiply(counts, TILE))[z, y, x]

    def paint(self, image: np.ndarray, cover: np.ndarray, difference: np.ndarray, rng: np.random.Generator) -> None:
        """In place: swaps the share `cover` of each voxel for plain liver, and adds `difference`."""
        # These weights keep the noise's strength across the margin, where a plain blend would leave a smooth ring.
        kept = np.clip(1 - cover, 0, 1)
        noise = np.sqrt(1 - kept**2) * self.noise(cover.shape, rng)
        image += difference + noise + cover * (self.level - image)


def sample_parenchyma(image: np.ndarray, liver: np.ndarray, rng: np.random.Generator) -> LiverTexture | None:
    """Samples the liver's level and noise away from its vessels. None if there is too little liver."""
    if any(size < side for size, side in zip(image.shape, TILE, strict=True)):
        return None
    masks = sliding_window_view(liver, TILE)
    corners = np.flatnonzero(masks[..., 0, 0, 0] & masks[..., -1, -1, -1])
    if not len(corners):
        return None
    chosen = np.unravel_index(rng.choice(corners, min(CANDIDATES, len(corners)), replace=False), masks.shape[:3])
    tiles = sliding_window_view(image, TILE)[chosen][masks[chosen].all((1, 2, 3))].astype(np.float32)
    if len(tiles) < FEWEST_TILES:
        return None
    means = tiles.mean((1, 2, 3), keepdims=True)
    tiles -= means
    # Binning averages noise away and leaves vessels, so this ranks by vessels with little bias towards quiet blocks.
    binned = tiles.reshape(len(tiles), 2, 4, 2, 4, 2).mean((1, 3, 5))
    plain = np.argsort(np.abs(binned).max((1, 2)))[: len(tiles) // 2]
    return LiverTexture(float(np.median(means[plain])), tiles[plain])
