"""Warns where a size within the error of an outline would give another category."""

from collections.abc import Set

from inference.domain.lesion import Change, Feature
from inference.lesions.lirads.category import Benign, CategoryDecision, categorise
from inference.lesions.signs.growth import growth

# The lesion networks' pixels are 1.25 to 1.5 mm wide, and either end of a diameter can be off by most of one.
SIZE_DOUBT_MM = 2


def categorise_with_margin(
    size_mm: int,
    present: Set[Feature],
    change: Change | None,
    treated: bool | None,
    *,
    benign: Benign | None = None,
    lacking: str = "",
) -> CategoryDecision:
    """As `categorise`, with a last reason where a size up to 2 mm away would give another category.

    What the images show is kept at the other sizes, while growth is worked out anew.
    """

    def grown(mm: int) -> set[Feature]:
        return {each.feature for each in growth(mm, change, treated) if each.present}

    ruling = categorise(size_mm, present, benign=benign, lacking=lacking)
    appearance = present - grown(size_mm)
    for other_mm in (size_mm + sign * step for step in range(1, SIZE_DOUBT_MM + 1) for sign in (-1, 1)):
        other = categorise(other_mm, appearance | grown(other_mm), benign=benign, lacking=lacking).category
        if other_mm > 0 and other is not ruling.category:
            doubt = f"Check the size: the same appearance at {other_mm} mm would be {other}, not {ruling.category}."
            return CategoryDecision(ruling.category, (*ruling.reasons, doubt))
    return ruling
