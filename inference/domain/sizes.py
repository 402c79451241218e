"""Whether a size that a reader gave can be compared with one that an outline gives."""

from inference.domain.lesion import has_changed

# Threshold growth is by half, and the way back is more than a partial response. No claim needs a larger factor.
PLAIN_FACTOR = 1.5


def doubt_of_sizes(then_mm: float, then_outline_mm: float | None, now_mm: float, now_outline_mm: float | None) -> str:
    """Why two sizes may differ, or agree, only because a reader overruled one outline and not the other.

    An outline's long axis is given where the size beside it is a reader's. An outline that was measurably wrong in one
    study may be as wrong in the other, so a change holds only if it is plain whichever size is taken.
    """
    given_mm, outline_mm = (then_mm, then_outline_mm) if now_outline_mm is None else (now_mm, now_outline_mm)
    if outline_mm is None or None not in (then_outline_mm, now_outline_mm) or not has_changed(outline_mm, given_mm):
        return ""
    then, now = [round(then_mm), round(then_outline_mm or then_mm)], [round(now_mm), round(now_outline_mm or now_mm)]
    if min(now) >= PLAIN_FACTOR * max(then) or min(then) >= PLAIN_FACTOR * max(now):
        return ""
    which = "the earlier" if now_outline_mm is None else "today's"
    return f"only {which} size is a reader's, in place of its outline's {round(outline_mm)} mm"
