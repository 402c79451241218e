"""What acquisition does to a perfect image: breathing, coil shading and noise."""

import numpy as np
from scipy import ndimage

from inference.domain.protocol import Phase
from inference.domain.study import Modality
from inference.training.simulation.body import Body
from inference.training.simulation.fields import Waves

USUAL_NOISE = {Modality.CT: 11.0, Modality.MR: 0.05}
"""In HU, and as a share of the unenhanced liver's signal."""
MR_NOISE_FACTORS = {Phase.T2: 2.0, Phase.DWI: 2.8, Phase.ADC: 1800.0}
MR_SCALES = {Phase.T2: 140.0, Phase.DWI: 60.0, Phase.ADC: 1.0}
MR_SCALE = 250.0
SHADING = 0.06
FORWARD_SHARE = 0.3
"""How far the liver moves forwards, for each mm that it moves down."""
WALL_MM = 40.0


def breathe(image: np.ndarray, body: Body, descent_mm: float) -> np.ndarray:
    """The image with its organs moved down and forwards, while the body wall far from them stays."""
    slice_mm, row_mm, _ = body.grid.spacing_mm
    moving = np.minimum(2 * ndimage.uniform_filter(body.structures.any(0).astype(np.float32), int(WALL_MM / row_mm)), 1)
    for axis, shift in ((0, descent_mm / slice_mm), (1, FORWARD_SHARE * descent_mm / row_mm)):
        size = image.shape[axis]
        index = np.arange(size, dtype=np.float32).reshape((-1, 1, 1)[: 3 - axis])
        source = np.clip(index + float(shift) * moving[None], 0, size - 1)
        below = np.minimum(source.astype(np.intp), size - 2)
        low, high = (np.take_along_axis(image, below + offset, axis) for offset in (0, 1))
        image = low + (high - low) * (source - below).astype(np.float32)
    return image


def record(
    image: np.ndarray, body: Body, modality: Modality, phase: Phase, noise_sd: float, coil: Waves, seed: int
) -> np.ndarray:
    """The pixels that a scanner would store, as int16: with noise, and on MR with coil shading."""
    noise = body.grain.noise(image.shape, np.random.default_rng(seed)) * float(noise_sd / body.grain.noise_sd)
    if modality is Modality.CT:
        return np.asarray(np.rint(np.maximum(image + noise, -1024)), np.int16)
    if phase is Phase.ADC:
        noise *= image > 0
    else:
        sides = zip(body.grid.shape, body.grid.spacing_mm, strict=True)
        z, y, x = (np.arange(size, dtype=np.float32) * spacing for size, spacing in sides)
        image = image * (1 + SHADING * coil.at((z, y, x)))
    signal = np.abs(image + noise * MR_NOISE_FACTORS.get(phase, 1.0))
    return np.asarray(np.rint(signal * MR_SCALES.get(phase, MR_SCALE)), np.int16)
