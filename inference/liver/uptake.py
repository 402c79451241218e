"""How much contrast agent the liver holds in the hepatobiliary phase."""

import math
from dataclasses import dataclass

from inference.domain.aligned import AlignedStudy, AlignedVolume
from inference.domain.protocol import Phase
from inference.liver.parenchyma import Parenchyma

SAME_SETTING = 0.1  # repetition times drift by a few percent when the field of view is adjusted


@dataclass(frozen=True)
class Uptake:
    """The liver's hepatobiliary signal, against its unenhanced signal and against the spleen."""

    normalised_enhancement: float | None = None
    liver_to_spleen_ratio: float | None = None
    notes: tuple[str, ...] = ()


def measure_uptake(aligned: AlignedStudy, parenchyma: Parenchyma) -> Uptake:
    """Measures the uptake. Without a hepatobiliary phase the result is empty."""
    late, before = aligned.best(Phase.HEPATOBILIARY), aligned.best(Phase.PRECONTRAST)
    if late is None:
        return Uptake()
    liver = parenchyma.liver.mean(late.values)
    to_spleen = _ratio(liver, parenchyma.spleen.mean(late.values))
    if before and not _same_weighting(before, late):
        reason = "the unenhanced and hepatobiliary phases differ in flip angle or repetition time"
    elif before and not before.call.volume.acquisition.shares_scale_with(late.call.volume.acquisition):
        reason = "this scanner gives each series a scale of its own"
    elif before and (rise := _ratio(liver, parenchyma.liver.mean(before.values))) is not None:
        return Uptake(rise - 1, to_spleen)
    else:
        reason = "the liver cannot be measured in both the unenhanced and the hepatobiliary phase"
    return Uptake(None, to_spleen, (f"Normalised liver enhancement was not measured: {reason}.",))


def _ratio(signal: float | None, reference: float | None) -> float | None:
    return signal / reference if signal is not None and reference is not None and reference > 0 else None


def _same_weighting(first: AlignedVolume, second: AlignedVolume) -> bool:
    """Many sites raise the flip angle for the hepatobiliary phase, which changes the signal as uptake does."""
    one, other = first.call.volume.acquisition, second.call.volume.acquisition
    settings = (one.flip_degrees, other.flip_degrees), (one.repetition_ms, other.repetition_ms)
    return all(math.isclose(ours, theirs, rel_tol=SAME_SETTING) for ours, theirs in settings if ours and theirs)
