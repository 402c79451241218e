"""A study in a few words, and how urgent it is, for the worklist."""

from dicom_node.results.text import wording as words
from dicom_node.results.text.veins import HEADINGS
from inference.domain.findings import Findings
from inference.domain.lesion import Category
from inference.domain.ranking import CATEGORY_CONCERN, concern, worst_first
from inference.domain.veins import TumourInVein

VEIN_CONCERN = {
    TumourInVein.PRESENT: CATEGORY_CONCERN[Category.TIV],
    TumourInVein.SUSPECTED: CATEGORY_CONCERN[Category.LR_5],
    TumourInVein.NOT_ASSESSABLE: CATEGORY_CONCERN[Category.LR_4],
    TumourInVein.NOT_SEEN: CATEGORY_CONCERN[Category.LR_4],
}
"""By what a thrombus is taken for. A bland one needs treatment too."""


def study_concern(findings: Findings) -> int:
    """That of the gravest finding, from 0 to 7. A study that may hide lesions ranks with an uncertain lesion."""
    in_vein = [each.tumour for each in findings.veins.thrombi]
    doubt = CATEGORY_CONCERN[Category.NC] if _is_limited(findings) else 0
    return max([doubt, *map(concern, findings.lesions), *(VEIN_CONCERN[each] for each in in_vein)])


def in_brief(findings: Findings) -> str:
    """The worst thrombus and the worst lesion, with the number of the others."""
    kinds = {each.tumour for each in findings.veins.thrombi}
    parts = [next((heading.lower() for kind, heading in HEADINGS.items() if kind in kinds), None)]
    if findings.lesions:
        worst, *others = worst_first(findings.lesions)
        parts.append(f"{words.diagnosis(worst)}, {'size ' * worst.is_unsized}{words.size(worst)}")
        parts.append(words.counted(len(others), "further lesion") if others else None)
    else:
        parts.append("no lesion listed")
    return words.capitalised(words.joined([*parts, "limited study" if _is_limited(findings) else None], "; "))


def _is_limited(findings: Findings) -> bool:
    reasons = findings.adequacy.reasons if findings.facts.prone_to_hcc else findings.adequacy.general
    return bool(reasons or findings.missing_images)
