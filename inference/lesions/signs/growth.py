"""Change in size since the prior studies."""

from inference.domain.lesion import Change, Feature, Observation

THRESHOLD_GROWTH = 1.5
SIX_MONTHS_DAYS = 184
TWO_YEARS_DAYS = 730
# Two outlines of an unchanged lesion can differ by almost this much. RECIST's progression is a fifth too.
ERROR_MM = 3
ERROR_SHARE = 0.2


def has_changed(prior_mm: float, now_mm: float) -> bool:
    """Whether two long axes differ by more than the error of measurement."""
    return abs(round(now_mm) - round(prior_mm)) >= max(ERROR_MM, ERROR_SHARE * round(prior_mm))


def growth(size_mm: int, change: Change | None, treated: bool | None) -> list[Observation]:
    """Threshold and subthreshold growth, size reduction and size stability."""
    if change is None:
        return [Observation.unknown(Feature.THRESHOLD_GROWTH, "no prior study to compare it with")]
    if change.prior_long_axis_mm is None:
        evidence = f"not detected {change.days} days ago; a new lesion does not count as threshold growth"
        return [Observation.of(Feature.THRESHOLD_GROWTH, False, evidence)]

    history = [(days, round(mm)) for days, mm in ((change.days, change.prior_long_axis_mm), *change.before)]
    evidence = ", ".join([f"{size_mm} mm now", *(f"{mm} mm {days} days ago" for days, mm in history[:4])])
    changed = [(days, mm) for days, mm in history if has_changed(mm, size_mm)]
    grew = any(size_mm > mm for _, mm in changed)
    threshold = any(days <= SIX_MONTHS_DAYS and size_mm >= THRESHOLD_GROWTH * mm for days, mm in changed)
    # Tumours shrink and stand still under treatment, so neither speaks for a benign lesion unless there was none.
    benign = {
        Feature.SIZE_REDUCTION: bool(changed) and not grew,
        Feature.SIZE_STABILITY: not changed and history[-1][0] >= TWO_YEARS_DAYS,
    }
    return [
        Observation.of(Feature.THRESHOLD_GROWTH, threshold, evidence),
        Observation.of(Feature.SUBTHRESHOLD_GROWTH, grew and not threshold, evidence),
        *(
            Observation.unknown(feature, f"{evidence}, but treatment may explain it")
            if holds and treated is not False
            else Observation.of(feature, holds, evidence)
            for feature, holds in benign.items()
        ),
    ]
