"""Which lesions the report lists after the comparison, and under which numbers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from inference.detection.reviewed import Judged, Reviewed
from inference.domain.aligned import AlignedStudy
from inference.domain.anatomy import Anatomy
from inference.domain.edits import Place, given_size
from inference.domain.facts import ClinicalFacts
from inference.domain.lesion import Lesion, OutlineSource
from inference.imaging.masks import relabelled
from inference.lesions import overruled
from inference.lesions.features import measure_features
from inference.priors import ComparedLesions


@dataclass(frozen=True, eq=False)
class Listing:
    """A study's lesions under their final numbers, and what is left out."""

    lesions: tuple[Lesion, ...]
    anatomy: Anatomy
    hidden: tuple[Lesion, ...]
    """Those that a reader rejected in an earlier study, and that have not changed."""
    numbers: Mapping[int, int]
    """From each signed number to that finding's number now."""
    rejected_outlines: np.ndarray | None


def with_sizes(lesions: tuple[Lesion, ...], reviewed: Reviewed) -> tuple[Lesion, ...]:
    """With the reader's sizes, which the comparison and all that follows then use."""
    edits = (reviewed.judged[each.signed_as].signed.edits if each.signed_as else () for each in lesions)
    return tuple(
        replace(
            each,
            size=overruled.size(each.size, own),
            is_unsized=overruled.is_unsized(each, own),
            outline_mm=each.size.long_axis.length_mm if given_size(own) else None,
        )
        for each, own in zip(lesions, edits, strict=True)
    )


def rejected(reviewed: Reviewed) -> list[Judged]:
    """The findings that a reader has rejected in this study."""
    return [each for each in reviewed.judged.values() if each.signed.is_rejected]


def rejected_places(reviewed: Reviewed) -> list[Place]:
    return [each.place for each in rejected(reviewed)]


def list_lesions(compared: ComparedLesions, reviewed: Reviewed, aligned: AlignedStudy, facts: ClinicalFacts) -> Listing:
    """A lesion keeps the number that it had in the prior study, or else the one that its reader saw.

    A recorded treatment names a number, which a rejection or a new category must not pass to another lesion.
    """
    anatomy = compared.anatomy
    hidden = [each for each in compared.lesions if _is_as_rejected(each, reviewed, aligned, anatomy, facts)]
    if not (hidden or reviewed.last_number):
        return Listing(compared.lesions, anatomy, (), {}, None)
    table, numbers = _numbers(compared, reviewed)
    labels, outlines = relabelled(anatomy.lesions, table), np.zeros(anatomy.grid.shape, np.uint16)
    for one in rejected(reviewed):
        if found := one.detection:
            outlines[found.box][found.mask] = numbers[one.place.number]
    left_out = [int(table[each.number]) for each in hidden]
    is_left_out = np.isin(labels, left_out)
    outlines[is_left_out], labels[is_left_out] = labels[is_left_out], 0
    lesions = sorted((replace(x, number=int(table[x.number])) for x in compared.lesions), key=lambda x: x.number)
    return Listing(
        tuple(each for each in lesions if each.number not in left_out),
        replace(anatomy, lesions=labels),
        tuple(each for each in lesions if each.number in left_out),
        numbers,
        outlines if outlines.any() else None,
    )


def _numbers(compared: ComparedLesions, reviewed: Reviewed) -> tuple[np.ndarray, dict[int, int]]:
    """The final numbers: by the number that the comparison gave, and by the signed one."""
    unused = count(max(compared.last_number, reviewed.last_number) + 1)
    table = np.zeros(max((each.number for each in compared.lesions), default=0) + 1, np.uint16)
    for each in compared.lesions:
        if each.number <= compared.last_number:
            table[each.number] = each.number
        elif each.signed_as and each.signed_as > compared.last_number:
            table[each.number] = each.signed_as
        else:
            table[each.number] = next(unused)
    listed = {each.signed_as: int(table[each.number]) for each in compared.lesions}
    return table, {n: listed.get(n) or (next(unused) if n in table else n) for n in reviewed.judged}


def _is_as_rejected(
    lesion: Lesion, reviewed: Reviewed, aligned: AlignedStudy, anatomy: Anatomy, facts: ClinicalFacts
) -> bool:
    """What a person has accepted or outlined in this study is a lesion, whatever was said of its place before."""
    verdict = lesion.earlier_verdict
    if verdict is None or not verdict.rejected or lesion.outline is not OutlineSource.DETECTOR:
        return False
    if lesion.signed_as and reviewed.judged[lesion.signed_as].signed.edits:
        return False
    present = measure_features(lesion, aligned, anatomy, facts).present
    return overruled.is_as_judged(verdict, lesion.size.rounded_mm, present)
