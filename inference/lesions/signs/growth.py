"""Change in size since the prior studies."""

from itertools import pairwise

from inference.domain.lesion import Change, Feature, Observation, has_changed

THRESHOLD_GROWTH = 1.5
SIX_MONTHS_DAYS = 184
TWO_YEARS_DAYS = 730
GROWTH_FEATURES = (
    Feature.THRESHOLD_GROWTH,
    Feature.SUBTHRESHOLD_GROWTH,
    Feature.SIZE_REDUCTION,
    Feature.SIZE_STABILITY,
)


def growth(size_mm: int, change: Change | None, treated: bool | None) -> list[Observation]:
    """Threshold and subthreshold growth, size reduction and size stability."""
    if change is None:
        return [Observation.unknown(Feature.THRESHOLD_GROWTH, "no prior study to compare it with")]
    if change.is_new:
        evidence = f"new within {change.days} days, which counts as subthreshold growth"
        return [
            Observation.of(Feature.THRESHOLD_GROWTH, False, evidence),
            Observation.of(Feature.SUBTHRESHOLD_GROWTH, True, evidence),
        ]
    if change.prior_long_axis_mm is None:
        evidence = f"not detected {change.days} days ago, but it may have been there: {change.doubt}"
        return [Observation.unknown(Feature.THRESHOLD_GROWTH, evidence)]

    history = [(days, round(mm)) for days, mm in change.comparable_history or change.history[:1]]
    evidence = ", ".join([f"{size_mm} mm now", *(f"{mm} mm {days} days ago" for days, mm in history[:4])])
    changed = [(days, mm) for days, mm in history if has_changed(mm, size_mm)]
    # Only a measurable step from one study to the next was looked for in the images.
    stepped = any(has_changed(earlier, later) for later, earlier in pairwise([size_mm, *(mm for _, mm in history)]))
    if change.doubt or (changed and not stepped):
        doubt = change.doubt or "each step is within the error of an outline"
        return [Observation.unknown(Feature.THRESHOLD_GROWTH, f"{evidence}, but {doubt}")]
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
