"""The features of the paper's Table 1. A name is a source and a measure, such as "T2: mean"."""

import numpy as np

from inference.domain.facts import ClinicalFacts
from inference.lesions.classifiers.mr import curves, texture
from inference.lesions.classifiers.mr.section import Section, section_of
from inference.lesions.classifiers.target import Target

T2, RISK = "T2", "risk factors"
TOP_ENHANCED, TOP_T2, TOP_SECONDS = 1.0, 8.0, 320.0
"""The highest grey level: the aorta's peak, a cyst against the liver, and a late delayed pass."""
LEAST_BASELINE_SHARE = 0.05
"""The least baseline, as a share of the liver's, so that enhancement is never divided by a signal void."""


def features_of(target: Target) -> dict[str, float]:
    """All features of one lesion, by name."""
    return section_features(section_of(target), target.scene.facts)


def section_features(section: Section, facts: ClinicalFacts) -> dict[str, float]:
    """The curve, histogram, texture and risk features of a lesion's largest slice."""
    smooth = curves.tips_filter(section.series, _noise(section.parenchyma))
    lesion, liver = smooth[:, section.mask], section.parenchyma.reshape(len(smooth), -1)
    floor = LEAST_BASELINE_SHARE * liver[0].mean()
    enhancement, liver_enhancement = (signal / np.maximum(signal[0], floor) for signal in (lesion, liver))
    peak = int(curves.peak_index(enhancement.mean(1)))
    # As in the paper, a risk factor that nobody has stated counts as absent.
    risks = {"steatosis": facts.steatosis, "cirrhosis": facts.cirrhosis, "primary tumour": facts.primary_tumour}
    return {
        **_curve_features(section, lesion, liver.mean(1), enhancement, liver_enhancement.mean(1)),
        **_image_features(section, peak, section.seconds[curves.peak_index(smooth)]),
        **{f"{RISK}: {name}": float(bool(stated)) for name, stated in risks.items()},
        f"{RISK}: area": section.area_mm2,
    }


def _curve_features(
    section: Section, signal: np.ndarray, liver: np.ndarray, enhancement: np.ndarray, liver_enhancement: np.ndarray
) -> dict[str, float]:
    by_pixel = {
        "TIC": signal,
        "CEC": enhancement,
        "CE ratio": enhancement / liver_enhancement[:, None],
        "TIC ratio": signal / liver[:, None],
    }
    features: dict[str, float] = {}
    for name, pixels in by_pixel.items():
        of_mean = curves.curve_features(pixels.mean(1, keepdims=True), section.seconds, section.arterial)[:, 0]
        features |= _named(name, curves.CURVE_FEATURES, of_mean)
    for name in ("CEC", "CE ratio"):
        spread = curves.curve_features(by_pixel[name], section.seconds, section.arterial).std(1)
        features |= _named(f"{name} spread", curves.CURVE_FEATURES, spread)
    return features


def _image_features(section: Section, peak: int, peak_map_s: np.ndarray) -> dict[str, float]:
    series, mask = section.series, section.mask

    def texture_of(image: np.ndarray, top: float) -> np.ndarray:
        return texture.texture_features(texture.co_occurrence(image, mask, top))

    by_pass = np.stack([texture_of(image, TOP_ENHANCED) for image in series])
    passes = {"unenhanced": 0, "peak pass": peak, "late arterial": section.arterial}
    histograms = {name: series[index][mask] for name, index in passes.items()} | {
        T2: section.t2[mask],
        "time-to-peak map": peak_map_s[mask],
        "radial gradient": texture.radial_gradients(series[section.arterial], mask),
        "ring": texture.ring_positions(series[section.portal], mask),
    }
    textures = {name: by_pass[index] for name, index in passes.items()} | {
        "variance over passes": by_pass.var(0),
        T2: texture_of(section.t2, TOP_T2),
        "time-to-peak map": texture_of(peak_map_s, TOP_SECONDS),
    }
    features: dict[str, float] = {}
    for name, values in histograms.items():
        features |= _named(name, texture.HISTOGRAM_FEATURES, texture.histogram_features(values))
    for name, values in textures.items():
        features |= _named(name, texture.TEXTURE_FEATURES, values)
    return features


def _noise(parenchyma: np.ndarray) -> float:
    """Two pixels of plain liver differ by twice its variance."""
    return max(2 * float(parenchyma.var((1, 2)).mean()), 1e-12)


def _named(source: str, measures: tuple[str, ...], values: np.ndarray) -> dict[str, float]:
    return {f"{source}: {measure}": float(value) for measure, value in zip(measures, values, strict=True)}
