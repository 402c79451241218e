"""Which of an analysis' lesions is the one that a reader judged in another. In doubt, none is."""

import math
from collections.abc import Sequence

from inference.domain.edits import Place
from inference.domain.lesion import Size

# Two outlines of one lesion, by two models or from two phases, agree about this well.
LEAST_SLACK_MM = 4.0
SHIFT_SHARE = 0.3
"""Of the smaller long axis: the centre of each outline then lies within the other."""
MOST_SIZE_RATIO = 1.5


def place_of(size: Size, number: int, volume: str, added_by: int | None = None) -> Place:
    """The place of an outline."""
    ends_mm = size.long_axis.start_mm, size.long_axis.end_mm
    return Place(volume, number, size.centre_mm, ends_mm, size.volume_ml, added_by)


def is_same(one: Place, other: Place) -> bool:
    """Whether two outlines lie in one place and are of about one size."""
    smaller, larger = sorted((one.long_axis_mm, other.long_axis_mm))
    is_near = math.dist(one.centre_mm, other.centre_mm) <= max(LEAST_SLACK_MM, SHIFT_SHARE * smaller)
    is_alike = larger <= max(MOST_SIZE_RATIO * smaller, smaller + LEAST_SLACK_MM)
    return one.volume == other.volume and is_near and is_alike


def pair(judged: Sequence[Place], found: Sequence[Place]) -> dict[int, int]:
    """From indices of `judged` to those of `found`: those that have not moved, and those that have no rival."""
    links = [(i, j) for i, one in enumerate(judged) for j, other in enumerate(found) if is_same(one, other)]
    exact = {i: j for i, j in links if judged[i].centre_mm == found[j].centre_mm}
    rest = [(i, j) for i, j in links if i not in exact and j not in exact.values()]
    return exact | {i: j for i, j in rest if sum(i == a or j == b for a, b in rest) == 1}
