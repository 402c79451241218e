"""How much contrast agent the liver holds in the hepatobiliary phase."""

from dataclasses import dataclass

from inference.domain.aligned import AlignedStudy
from inference.domain.protocol import Phase
from inference.liver.parenchyma import Parenchyma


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
    if before and (conflict := aligned.scale_conflict(before, late)):
        reason = conflict
    elif before and (rise := _ratio(liver, parenchyma.liver.mean(before.values))) is not None:
        return Uptake(rise - 1, to_spleen)
    else:
        reason = "the liver cannot be measured in both the unenhanced and the hepatobiliary phase"
    return Uptake(None, to_spleen, (f"Normalised liver enhancement was not measured: {reason}.",))


def _ratio(signal: float | None, reference: float | None) -> float | None:
    return signal / reference if signal is not None and reference is not None and reference > 0 else None
