"""Numbers, measures and places the detected lesions, and completes the anatomy around them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from inference.anatomy.couinaud import segments_of
from inference.anatomy.organs import organ_model
from inference.anatomy.outline import outline_anatomy
from inference.detection.drawn import correction
from inference.detection.outside import detect_with_outside, outside_limitations
from inference.detection.reviewed import Reviewed, with_verdicts
from inference.detection.size import measure
from inference.domain.aligned import AlignedStudy
from inference.domain.anatomy import Anatomy
from inference.domain.card import Card
from inference.domain.detection import Detection, DrawnLesions
from inference.domain.found_organs import FoundOrgans
from inference.domain.lesion import Lesion
from inference.domain.review import SignedLesion
from inference.imaging.cores import side_by_side
from inference.models.library import Library

MOST_LESIONS = 99


@dataclass(frozen=True)
class Drawing:
    """A study's masks and its lesions, before anything is said about their nature."""

    anatomy: Anatomy
    lesions: tuple[Lesion, ...]
    """Measured and placed, the largest first."""
    models: tuple[Card, ...]
    limitations: tuple[str, ...]
    drawn: DrawnLesions | None = None
    """The outlines that the lesions come from, where they are not the network's."""
    organs: FoundOrgans | None = None
    """The reference volume's, which reach beyond the anatomy's grid."""
    reviewed: Reviewed = Reviewed(())
    replaced: tuple[Detection, ...] | None = None
    """The detector's lesions, where `drawn` took their place."""


def draw(
    aligned: AlignedStudy,
    organs: FoundOrgans,
    library: Library,
    *,
    with_lesions: bool,
    drawn: Sequence[DrawnLesions] = (),
    signed: Sequence[SignedLesion] = (),
) -> Drawing:
    """Runs the detection stage, and puts its lesions into the anatomy. `organs` are the reference volume's.

    The first of `drawn` that can serve takes the place of all the network's lesions, and then the verdicts in
    `signed` are put on them.
    """
    grid = aligned.grid
    detected, outside_cards = detect_with_outside(aligned, organs, library, with_lesions=with_lesions)
    whole_liver = _with_lesions(detected.liver, detected.lesions) if drawn or signed else detected.liver
    corrected = correction(drawn, aligned, whole_liver)
    all_found = corrected.lesions if corrected.drawn else detected.lesions
    count, found = len(all_found), _largest_first(all_found)[:MOST_LESIONS]
    reviewed = with_verdicts(found, signed, aligned, whole_liver, bool(corrected.drawn)) if signed else Reviewed(())
    listed = _largest_first(reviewed.lesions) if signed else found
    numbers = np.zeros(grid.shape, np.uint16)
    for number, lesion in enumerate(listed, start=1):
        numbers[lesion.box][lesion.mask] = number

    liver = _with_lesions(detected.liver, listed)
    anatomy, segment_cards, limitations = outline_anatomy(aligned, organs, liver, numbers, library)
    if count > MOST_LESIONS:
        limitations.append(f"{count} lesions were detected. Only the largest {MOST_LESIONS} are outlined and listed.")
    cards = (organ_model(aligned.modality, library).card, detected.model, *outside_cards, *segment_cards)
    limitations += outside_limitations(aligned, organs, library, cards, by_person=corrected.drawn is not None)
    lesions = tuple(side_by_side(lambda each: _measured(*each, anatomy), enumerate(listed, start=1)))
    return Drawing(
        replace(anatomy, veins=detected.veins),
        lesions,
        cards,
        (*(() if corrected.drawn else detected.limitations), *corrected.limitations, *limitations),
        corrected.drawn,
        organs,
        reviewed,
        tuple(detected.lesions) if corrected.drawn else None,
    )


def _largest_first(lesions: Sequence[Detection]) -> list[Detection]:
    return sorted(lesions, key=lambda lesion: -np.count_nonzero(lesion.mask))


def _with_lesions(liver: np.ndarray, lesions: Sequence[Detection]) -> np.ndarray:
    liver = liver.copy()
    for lesion in lesions:
        liver[lesion.box] |= lesion.mask
    return liver


def _measured(number: int, found: Detection, anatomy: Anatomy) -> Lesion:
    grid = anatomy.grid.crop(found.box)
    size = measure(found.mask, grid)
    lesion = Lesion(number, size, found.confidence, found.phases, outline=found.source, signed_as=found.signed_as)
    if anatomy.segments is None:
        return lesion
    return replace(lesion, segments=segments_of(found.mask, anatomy.segments[found.box], grid, size.centre_mm))
