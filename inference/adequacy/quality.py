"""Noise and motion within one volume."""

import numpy as np
from scipy import ndimage

from inference.domain.aligned import AlignedStudy, AlignedVolume
from inference.domain.anatomy import Anatomy
from inference.domain.study import Modality
from inference.imaging.masks import widened
from inference.imaging.statistics import median, spread
from inference.liver.parenchyma import Parenchyma

# In HU, or on MR in percent of the liver's signal. A lesion counts from a difference of 10 in either. A routine scan
# has about that much noise in slices of 5 mm, and twice as much is a quarter of its dose, or on MR Rose's least ratio
# of signal to noise, 5. Thinner slices may be noisier by the root of their thickness, up to three times the difference.
MOST_NOISE_AT_5_MM, MOST_NOISE = 20.0, 30.0
NOISE_APART_MM = 3.0  # further than a reconstruction kernel spreads the noise

SMALLEST_LESION_MM = 10.0
# Breathing during a scan skips or repeats anatomy. A step counts if it could hide a lesion: two neighbouring slices
# then differ by more than slices that far apart do on either side.
STEP_MARGIN = 1.2
STEP_SMOOTHING_MM = 3.0
# Motion within a slice, or during a 3D sequence, blurs. This much takes a third off that lesion's contrast.
MOST_BLUR_MM = 2.7
EDGE_SCALES_MM = (1.5, 4.0)
EDGE_SLICES = 5
EDGE_REACH_MM = 15.0
STRONGEST_EDGES = 90  # percentile
SHARPEST_EDGES = 75  # percentile; a surface that runs obliquely through a slice is blurred without any motion


def too_noisy(volume: AlignedVolume, aligned: AlignedStudy, parenchyma: Parenchyma) -> str | None:
    """The words for a volume whose noise hides faint lesions."""
    sample = parenchyma.liver
    apart = max(2, round(NOISE_APART_MM / aligned.grid.spacing_mm[2]))
    slices, rows, columns = sample.lattice
    left = volume.values[slices, rows, :-apart][..., columns]
    right = volume.values[slices, rows, apart:][..., columns]
    noise = spread((left - right)[sample.mask[..., : left.shape[2]]]) / np.sqrt(2)
    if aligned.modality is Modality.MR:
        noise *= 100 / (sample.mean(volume.values) or np.nan)
    acquired = volume.call.volume
    slice_mm = acquired.acquisition.slice_thickness_mm or acquired.grid.spacing_mm[0]
    if not noise > min(MOST_NOISE, MOST_NOISE_AT_5_MM * np.sqrt(max(5 / slice_mm, 1))):
        return None
    amount = (
        f"{noise:.0f} HU in the liver" if aligned.modality is Modality.CT else f"{noise:.0f}% of the liver's signal"
    )
    return f"the images are noisy ({amount}), so faint lesions may be missed"


def moved(volume: AlignedVolume, anatomy: Anatomy) -> str | None:
    """The words for a volume that shows a step between slices, or blur, at the liver."""
    box = anatomy.grid.box_around(anatomy.liver, EDGE_REACH_MM)
    values, liver, spacing_mm = volume.values[box], anatomy.liver[box], np.array(anatomy.grid.spacing_mm)
    if _has_step(values, np.flatnonzero(liver.any((1, 2))), spacing_mm):
        return "the anatomy jumps between two slices, as with motion"
    if _blur_mm(values, liver, spacing_mm) > MOST_BLUR_MM:
        return "the liver's edge is blurred, as with motion"
    return None


def _has_step(values: np.ndarray, slices: np.ndarray, spacing_mm: np.ndarray) -> bool:
    rows, columns = np.maximum(np.round(STEP_SMOOTHING_MM / spacing_mm[1:]).astype(int), 1)
    coarse = ndimage.gaussian_filter(values[slices, ::rows, ::columns], (0, 1, 1))
    span = max(2, int(np.ceil(SMALLEST_LESION_MM / spacing_mm[0])))
    if len(coarse) < 2 * span + 2:
        return False
    # A slice that the volume does not wholly reach differs by NaN, and makes no step.
    shown = np.isfinite(coarse[len(coarse) // 2])
    if not shown.any():
        return False
    near, far = (np.abs(coarse[gap:, shown] - coarse[:-gap, shown]).mean(1) for gap in (1, span))
    return bool((near[span:-span] > STEP_MARGIN * np.maximum(far[: -span - 1], far[span + 1 :])).any())


def _blur_mm(values: np.ndarray, liver: np.ndarray, spacing_mm: np.ndarray) -> float:
    """The blur of the sharpest strong edges at the liver's widest slices, as a Gaussian's standard deviation.

    After smoothing by s, an edge that was blurred by b has a slope in proportion to 1 / √(b² + s²). So the slopes at
    two scales give b, whatever the edge's height.
    """
    areas = np.array([np.count_nonzero(plane) for plane in liver])
    wide = np.flatnonzero(areas >= areas.max() / 2)
    ratios = []
    for z in np.unique(wide[np.linspace(0, len(wide) - 1, EDGE_SLICES).astype(int)]):
        fine, coarse = (
            ndimage.gaussian_gradient_magnitude(values[z], scale_mm / spacing_mm[1:]) for scale_mm in EDGE_SCALES_MM
        )
        size = 2 * np.ceil(EDGE_SCALES_MM[1] / spacing_mm[1:]).astype(int) + 1
        fine, coarse = (ndimage.maximum_filter(np.nan_to_num(slope), size) for slope in (fine, coarse))
        edge = widened(liver[z], size // 2) & widened(~liver[z], size // 2) & (coarse > 0)
        if edge.any():
            strong = edge & (coarse >= np.percentile(coarse[edge], STRONGEST_EDGES))
            ratios.append(np.percentile(fine[strong] / coarse[strong], SHARPEST_EDGES))
    squared = max(median(np.array(ratios)) ** 2, 1.01)
    small, large = EDGE_SCALES_MM
    return float(np.sqrt(np.maximum((large**2 - squared * small**2) / (squared - 1), 0)))
