"""The impression: an inadequate study, tumour in vein, the lesions that matter, and the overall conclusion.

It holds no calendar date, since key images print it and must show none.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from dicom_node.results.stack import Stack
from dicom_node.results.text import board
from dicom_node.results.text import wording as words
from dicom_node.results.text.lesion import headline
from dicom_node.results.text.review import review_impression
from dicom_node.results.text.veins import vein_impression
from dicom_node.results.text.wording import Lines, joined, number
from inference.domain.findings import Comparison, Findings, NotAnalysed, UndetectedLesion, VanishedLesion
from inference.domain.lesion import Lesion
from inference.domain.ranking import is_benign, is_tumour, worst_first

IMPRESSION_LESIONS = 3
"""More would no longer be read at a glance."""
IMPRESSION_TUMOURS = 5
"""Tumours, treated lesions and masses are named for longer, since each may decide the treatment."""
MASS_MM = 20
"""From here on, a single further feature makes an LR-3 lesion LR-4."""


def impression(findings: Findings, stack: Stack) -> Lines:
    """The whole impression."""
    lesions = worst_first(findings.lesions)
    that_matter = [each for each in lesions if not is_benign(each)] or lesions
    named = [*that_matter[:IMPRESSION_LESIONS], *filter(_is_major, that_matter[IMPRESSION_LESIONS:IMPRESSION_TUMOURS])]
    rest = [each for each in lesions if each.number not in {lesion.number for lesion in named}]
    return (
        *review_impression(findings),
        *shortfalls(findings),
        *vein_impression(findings),
        *(headline(lesion, stack) for lesion in named),
        *([tally(rest)] if rest else []),
        *general_impression(findings),
    )


def _is_major(lesion: Lesion) -> bool:
    return is_tumour(lesion) or (lesion.size.rounded_mm >= MASS_MM and not is_benign(lesion))


def tally(lesions: Sequence[Lesion]) -> str:
    """Counts the lesions for which there is no room."""

    def counts(names: Iterable[str | None]) -> str:
        return joined(f"{name} ({count})" for name, count in Counter(filter(None, names)).items())

    largest = words.size(max(lesions, key=lambda lesion: (not lesion.is_unsized, lesion.size.rounded_mm)))
    kinds = (
        words.category(each) if words.category(each) and not is_benign(each) else words.lesion_type(each)
        for each in lesions
    )
    changes = counts(course for course in map(words.course, lesions) if course != words.UNCHANGED)
    further = words.counted(len(lesions), "further liver lesion")
    return f"{further}, {'up to ' * (len(lesions) > 1)}{largest}: {joined([counts(kinds), changes], '; ')}."


def shortfalls(findings: Findings) -> Lines:
    """What the impression begins with, where the study falls short for this patient."""
    general, arterial = findings.adequacy.general, findings.adequacy.arterial
    prone = findings.facts.prone_to_hcc if findings.search else False
    if prone and not findings.adequacy.for_hcc:
        return (
            *incompleteness(findings),
            f"Limited study, not adequate to exclude HCC: {joined(findings.adequacy.reasons, '; ')}.",
        )
    lines = [f"Limited study: {joined(general, '; ')}."] if general else []
    if arterial and prone is None:
        lines.append(f"If at risk for HCC, the study is not adequate to exclude it: {joined(arterial, '; ')}.")
    return (*incompleteness(findings), *lines)


def incompleteness(findings: Findings | NotAnalysed) -> Lines:
    """The warning that leads the impression of a study which lacks images."""
    if not findings.missing_images:
        return ()
    images = words.counted(findings.missing_images, "image")
    return (f"INCOMPLETE STUDY: {images} refused or lost in transfer. Lesions may be missed, undersized or misgraded.",)


def general_impression(findings: Findings) -> Lines:
    """What the impression says after the lesions."""
    liver = findings.liver
    lines = (
        _whose_outlines(findings) if findings.lesions else _no_lesion(findings),
        *_unmatched(findings.comparison),
        *board.conclusions(findings),
        "The liver shows signs of steatosis." if liver.steatosis else None,
        f"The liver's fibrosis is of {words.fibrosis_stage(liver.fibrosis)}." if liver.fibrosis else None,
        findings.board.next_step,
    )
    return tuple(filter(None, lines))


def _whose_outlines(findings: Findings) -> str | None:
    return findings.search.sensitivity if findings.search and findings.search.by_person else None


def _no_lesion(findings: Findings) -> str:
    if findings.search is None:
        return "Lesions were not looked for."
    is_rejected = findings.rejected_outlines is not None
    doubt = f"Lesions cannot be excluded, although {'all marks are rejected' if is_rejected else 'none was marked'}."
    if not findings.search.validated_on_patients:
        return f"{doubt} {findings.search.sensitivity}"
    if shortfalls(findings) or vein_impression(findings):
        return doubt
    return f"No lesion detected{' but what a reader has rejected' * is_rejected}. {findings.search.sensitivity}"


def _unmatched(comparison: Comparison | None) -> Iterator[str]:
    """The prior study's lesions that have no outline in this one."""
    if comparison is None:
        return
    kinds: dict[str, Sequence[VanishedLesion | UndetectedLesion]] = {
        "No longer visible": comparison.vanished,
        "Not detected now, but may remain": comparison.undetected,
    }
    for heading, lesions in kinds.items():
        if named := joined(map(_earlier, lesions)):
            yield f"{heading}: {named}."


def _earlier(lesion: VanishedLesion | UndetectedLesion) -> str:
    is_unsized = isinstance(lesion, UndetectedLesion) and lesion.is_unsized
    return f"lesion {lesion.number} (was {words.UNSIZED if is_unsized else number(lesion.prior_long_axis_mm, 'mm')})"
