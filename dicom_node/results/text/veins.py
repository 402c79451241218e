"""The main veins in words."""

from collections.abc import Iterable, Iterator

from dicom_node.results.stack import Stack
from dicom_node.results.text.wording import Lines, image_name, joined, number, sentence
from inference.domain.findings import Findings
from inference.domain.lesion import Category, Feature, Lesion, Presence
from inference.domain.ranking import is_benign
from inference.domain.veins import Thrombus, TumourInVein, Vein, Veins
from inference.domain.words import lesions_named, listed

NEAR_MM = 10
"""The usual margin of an ablation or a resection. Of the veins beyond it, only the nearest is named."""
HEADINGS = {
    TumourInVein.PRESENT: "Tumour in vein",
    TumourInVein.SUSPECTED: "Suspected tumour in vein",
    TumourInVein.NOT_ASSESSABLE: "Thrombus of uncertain nature",
    TumourInVein.NOT_SEEN: "Bland thrombus",
}
"""The worst first."""
ENHANCEMENT = {
    Presence.PRESENT: "enhances",
    Presence.ABSENT: "does not enhance",
    Presence.NOT_ASSESSABLE: "may or may not enhance",
}


def vein_impression(findings: Findings) -> Lines:
    """A line for each thrombus."""
    lines = []
    for thrombus in _worst_first(findings.veins):
        touched = [each for each in findings.lesions if each.number in thrombus.lesions]
        # A tumour in a vein is LR-TIV whether or not a mass is seen.
        is_alone = thrombus.tumour is TumourInVein.PRESENT and all(map(is_benign, touched)) and findings.facts.at_risk
        is_graded = any(each.category is Category.TIV and each.grade and not each.grade.conditional for each in touched)
        category = " (LR-TIV)" if is_alone or (is_graded and thrombus.tumour is TumourInVein.PRESENT) else ""
        where = f"{number(thrombus.length_mm, 'mm')} long, in {_named(thrombus.veins)}"
        upwards = "up to the right atrium, which it may enter" if thrombus.reaches_heart else None
        lines.append(f"{HEADINGS[thrombus.tumour]}{category}: {joined([where, upwards, _contact(thrombus)])}.")
    outlined = {n for each in findings.veins.thrombi if each.tumour is TumourInVein.PRESENT for n in each.lesions}
    if read := [x.number for x in findings.lesions if x.has(Feature.TUMOUR_IN_VEIN) and x.number not in outlined]:
        lines.insert(0, f"Tumour in vein, from {lesions_named(read)}: read in the review, and not outlined.")
    return tuple(lines)


def vein_findings(veins: Veins, stack: Stack) -> Lines:
    """The evidence for each thrombus, and the veins that are open."""
    lines = [
        f"Thrombus {each.number} ({HEADINGS[each.tumour].lower()}) lies in {_named(each.veins)}, measures "
        f"{number(each.length_mm)} x {number(each.width_mm, 'mm')}, {'expands the vein, ' * each.expands_vein}"
        f"and {ENHANCEMENT[each.enhances]} ({each.evidence}); "
        f"{image_name(stack.volume, stack.frame_at(each.centre_mm))}"
        for each in _worst_first(veins)
    ]
    if veins.patent:
        lines.append(f"no filling defect was found in {_named(veins.patent, 'or')}")
    if veins.portal_trunk_mm is not None:
        lines.append(f"the main portal vein is {number(veins.portal_trunk_mm, 'mm')} wide")
    return tuple(map(sentence, lines))


def veins_not_assessed(veins: Veins) -> Iterator[str]:
    """A sentence for each cause."""
    for cause in dict.fromkeys(veins.not_assessable.values()):
        affected = [vein for vein, why in veins.not_assessable.items() if why == cause]
        which = "the main veins" if len(affected) == len(Vein) else _named(affected)
        yield f"Thrombus and tumour in vein were not assessed in {which} ({cause})."


def relation_to_veins(lesion: Lesion, veins: Veins) -> str:
    """Which veins a lesion touches, and how far it lies from those near it."""
    distances = sorted(veins.distances_mm.get(lesion.number, {}).items(), key=lambda each: each[1])
    touched = [vein for vein, mm in distances if mm == 0]
    near = [(vein, mm) for vein, mm in distances if 0 < mm <= NEAR_MM] or ([] if touched else distances[:1])
    apart = (f"about {number(mm, 'mm')} from the {vein.label}" for vein, mm in near)
    return joined([f"in contact with {_named(touched)}" if touched else None, *apart], "; ")


def _worst_first(veins: Veins) -> list[Thrombus]:
    return sorted(veins.thrombi, key=lambda each: list(HEADINGS).index(each.tumour))


def _named(veins: Iterable[Vein], last: str = "and") -> str:
    return "the " + listed([vein.label for vein in veins], last)


def _contact(thrombus: Thrombus) -> str | None:
    if thrombus.lesions:
        return f"in contact with {lesions_named(thrombus.lesions)}"
    return None if thrombus.tumour is TumourInVein.NOT_SEEN else "with no outlined lesion beside it"
