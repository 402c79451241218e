"""Change in size since the prior study."""

from inference.lesions.lesion import Change, Feature, Observation

THRESHOLD_GROWTH = 1.5
SIX_MONTHS_DAYS = 184
TWO_YEARS_DAYS = 730
# Two outlines of an unchanged lesion differ by about this much.
ERROR_MM = 3
ERROR_SHARE = 0.2


def has_changed(prior_mm: float, now_mm: float) -> bool:
    return abs(round(now_mm) - round(prior_mm)) >= max(ERROR_MM, ERROR_SHARE * round(prior_mm))


def growth(size_mm: int, change: Change | None, treated: bool | None) -> list[Observation]:
    if change is None:
        return [Observation.unknown(Feature.THRESHOLD_GROWTH, "no prior study")]
    if change.prior_long_axis_mm is None:
        evidence = f"not detected {change.days} days ago; a new lesion does not count as threshold growth"
        return [Observation.of(Feature.THRESHOLD_GROWTH, False, evidence)]

    prior_mm = round(change.prior_long_axis_mm)
    evidence = f"{prior_mm} mm {change.days} days ago, {size_mm} mm now"
    changed = has_changed(prior_mm, size_mm)
    grew, shrank = changed and size_mm > prior_mm, changed and size_mm < prior_mm
    threshold = grew and size_mm >= THRESHOLD_GROWTH * prior_mm and change.days <= SIX_MONTHS_DAYS
    # Tumours shrink and stand still under treatment, so neither speaks for a benign lesion unless there was none.
    benign = {
        Feature.SIZE_REDUCTION: shrank,
        Feature.SIZE_STABILITY: not changed and change.days >= TWO_YEARS_DAYS,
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
