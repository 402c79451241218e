"""The Milan, UCSF and up-to-seven criteria, as far as the liver shows them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from inference.domain.board import Eligibility, Transplant
from inference.domain.lesion import Category, Feature, Lesion
from inference.domain.treatment import Response
from inference.domain.veins import TumourInVein
from inference.domain.words import lesions_named
from inference.lesions.lirads.category import table

MAY_BE_HCC = (Category.LR_4, Category.M, Category.NC)


def within_milan(sizes_mm: Sequence[int]) -> bool:
    """One lesion of up to 50 mm, or up to three of up to 30 mm."""
    return len(sizes_mm) <= 3 and max(sizes_mm, default=0) <= (50 if len(sizes_mm) == 1 else 30)


def within_ucsf(sizes_mm: Sequence[int]) -> bool:
    """One lesion of up to 65 mm, or up to three of up to 45 mm and 80 mm in all."""
    return len(sizes_mm) <= 3 and max(sizes_mm, default=0) <= (65 if len(sizes_mm) == 1 else 45) and sum(sizes_mm) <= 80


def within_up_to_seven(sizes_mm: Sequence[int]) -> bool:
    """The count and the largest diameter in centimetres add up to seven at most."""
    return 10 * len(sizes_mm) + max(sizes_mm, default=0) <= 70


def transplant_criteria(
    lesions: Sequence[Lesion], in_vein: TumourInVein, undetected_mm: Sequence[tuple[int, int]] = ()
) -> Transplant | None:
    """From the LR-5 and viable lesions. None where nothing counts, and nothing that may count would matter.

    `undetected_mm` are the numbers and last sizes of earlier tumours that may still be there.
    """
    counted = {each.number: each.enhancing_mm if each.response else None for each in lesions if _counts(each)}
    sizes = {each.number: counted[each.number] or each.size.rounded_mm for each in lesions if each.number in counted}
    doubtful = {each.number: _most_mm(each) for each in lesions if _may_count(each)} | dict(undetected_mm)
    counted_mm = tuple(sizes.items())
    if in_vein is TumourInVein.PRESENT:
        return Transplant(Eligibility.BEYOND, Eligibility.BEYOND, Eligibility.BEYOND, counted_mm, "tumour is in a vein")

    def judged(within: Callable[[Sequence[int]], bool]) -> Eligibility:
        if not within([*sizes.values()]):
            return Eligibility.BEYOND
        return Eligibility.WITHIN if within([*sizes.values(), *doubtful.values()]) else Eligibility.UNDETERMINED

    results = [judged(within) for within in (within_milan, within_ucsf, within_up_to_seven)]
    if not sizes and Eligibility.UNDETERMINED not in results:
        return None
    reasons = []
    if Eligibility.UNDETERMINED in results:
        reasons.append(f"it depends on whether there is living HCC in {lesions_named(doubtful)}")
    milan, ucsf, up_to_seven = results
    found = Transplant(milan, ucsf, up_to_seven, counted_mm, "; ".join(reasons))
    return found if in_vein is TumourInVein.NOT_SEEN else in_doubt(found, f"tumour in vein is {in_vein}")


def in_doubt(found: Transplant, why: str) -> Transplant:
    """For a study that may not show all tumour: what is beyond stays so, and nothing is within."""
    milan, ucsf, seven = (x if x is Eligibility.BEYOND else Eligibility.UNDETERMINED for x in found.by_name.values())
    return qualified(replace(found, milan=milan, ucsf=ucsf, up_to_seven=seven), why)


def qualified(found: Transplant, clause: str) -> Transplant:
    """With a further reason, unless the tumours are beyond every limit anyway."""
    return found if found.is_beyond_all else replace(found, reason="; ".join(filter(None, [found.reason, clause])))


def _counts(lesion: Lesion) -> bool:
    return lesion.category in (Category.LR_5, Category.TIV) or (lesion.response is Response.VIABLE and _is_hcc(lesion))


def _is_hcc(lesion: Lesion) -> bool:
    """A haemangioma is viable too if it is mistaken for treated, so a doubtful treatment needs the look of HCC."""
    if not (lesion.treatment and lesion.treatment.is_doubtful):
        return True
    looks_so = table(lesion.size.rounded_mm, set(filter(lesion.has, Feature))) is Category.LR_5
    return looks_so or any(point.category is Category.LR_5 for point in lesion.timeline.points)


def _may_count(lesion: Lesion) -> bool:
    doubtful = lesion.response not in (None, Response.NONVIABLE) or lesion.category in MAY_BE_HCC
    # An untreated HCC does not go away because another bolus shows less of it. Only a reader can take it back.
    was_hcc = any(point.category is Category.LR_5 for point in lesion.timeline.points)
    has_faded = was_hcc and lesion.category is Category.LR_3 and not lesion.confirmation
    return (doubtful or has_faded) and not _counts(lesion)


def _most_mm(lesion: Lesion) -> int:
    return (lesion.response in (Response.EQUIVOCAL, Response.VIABLE) and lesion.enhancing_mm) or lesion.size.rounded_mm
