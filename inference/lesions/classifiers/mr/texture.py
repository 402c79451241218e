"""Histogram, co-occurrence, radial-gradient and ring features of a lesion in one slice."""

import numpy as np
from scipy import ndimage, special

HISTOGRAM_FEATURES = ("mean", "standard deviation", "skewness", "kurtosis", "10th percentile", "90th percentile")
TEXTURE_FEATURES = (
    "angular second moment",
    "contrast",
    "correlation",
    "sum of squares variance",
    "homogeneity",
    "sum average",
    "sum variance",
    "entropy",
    "sum entropy",
    "difference variance",
    "difference entropy",
    "IMC1",
    "IMC2",
)
GREY_LEVELS = 64
NEIGHBOURS = ((0, 1), (1, 1), (1, 0), (1, -1))
RAYS = 36
RAY_STEP_PIXELS = 0.5
BEYOND_EDGE_PIXELS = 2


def histogram_features(values: np.ndarray) -> np.ndarray:
    """The `HISTOGRAM_FEATURES`. Moments are the population's, and kurtosis is the excess over a normal one."""
    mean, spread = values.mean(), values.std()
    if spread <= 1e-6 * abs(mean):
        return np.array([mean, 0, 0, 0, mean, mean])
    scores = (values - mean) / spread
    return np.array([mean, spread, (scores**3).mean(), (scores**4).mean() - 3, *np.percentile(values, [10, 90])])


def co_occurrence(image: np.ndarray, mask: np.ndarray, top: float) -> np.ndarray:
    """The symmetric counts of neighbouring grey levels in four directions. The levels divide 0 to `top` evenly."""
    levels = np.clip(image * (GREY_LEVELS / top), 0, GREY_LEVELS - 1).astype(int)
    levels = np.pad(np.where(mask, levels, -1), 1, constant_values=-1)
    rows, columns = np.nonzero(levels >= 0)
    others = np.stack([levels[rows + down, columns + right] for down, right in NEIGHBOURS])
    pairs = (levels[rows, columns] * GREY_LEVELS + others)[others >= 0]
    counts = np.bincount(pairs, minlength=GREY_LEVELS**2).reshape(GREY_LEVELS, GREY_LEVELS)
    return np.asarray(counts + counts.T)


def texture_features(counts: np.ndarray) -> np.ndarray:
    """Haralick's features, with levels counted from 1 and entropies in bits."""
    first, second = np.nonzero(counts)
    share = counts[first, second] / counts.sum()
    first, second = first + 1, second + 1
    mean, gap = share @ first, np.abs(first - second)
    variance = share @ (first - mean) ** 2
    joint, marginal = _entropy(share), _entropy(np.bincount(first, share))
    # For a symmetric matrix, both of Haralick's HXY1 and HXY2 are twice the marginal entropy.
    mutual = max(2 * marginal - joint, 0.0)
    return np.array(
        [
            share @ share,
            share @ gap**2,
            share @ ((first - mean) * (second - mean)) / variance if len(share) > 1 else 1.0,
            variance,
            share @ (1 / (1 + gap**2)),
            2 * mean,
            share @ (first + second - 2 * mean) ** 2,
            joint,
            _entropy(np.bincount(first + second, share)),
            share @ (gap - share @ gap) ** 2,
            _entropy(np.bincount(gap, share)),
            -mutual / marginal if len(share) > 1 else 0.0,
            np.sqrt(1 - np.exp(-2 * mutual)),
        ]
    )


def central_pixel(mask: np.ndarray) -> np.ndarray:
    """The mask's pixel that is nearest to its centroid."""
    pixels = np.argwhere(mask)
    return np.asarray(pixels[np.linalg.norm(pixels - pixels.mean(0), axis=1).argmin()])


def radial_gradients(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Each pixel's difference from the central one times its distance from it, scaled to run from 0 to 1."""
    centre = central_pixel(mask)
    products = (image[mask] - image[tuple(centre)]) * np.linalg.norm(np.argwhere(mask) - centre, axis=1)
    return np.asarray((products - products.min()) / (np.ptp(products) or 1))


def ring_positions(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Where the signal rises most steeply along each ray from the centre, with the lesion's edge at 1."""
    radii = np.arange(0, np.hypot(*mask.shape), RAY_STEP_PIXELS)
    angles = np.linspace(0, 2 * np.pi, RAYS, endpoint=False)
    points = central_pixel(mask)[:, None, None] + np.stack([np.sin(angles), np.cos(angles)])[..., None] * radii
    inside = ndimage.map_coordinates(mask.astype(float), points, order=1) >= 0.5
    edges = (inside * radii).max(1).clip(RAY_STEP_PIXELS)
    slopes = np.gradient(ndimage.map_coordinates(image, points, order=1, mode="nearest"), axis=1)
    slopes[radii > edges[:, None] + BEYOND_EDGE_PIXELS] = -np.inf
    return np.asarray(radii[slopes.argmax(1)] / edges)


def _entropy(shares: np.ndarray) -> float:
    return float(special.entr(shares).sum() / np.log(2))
