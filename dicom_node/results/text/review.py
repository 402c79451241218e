"""Who confirmed what, and what nobody has, in words."""

from collections.abc import Iterator

from dicom_node.results.stack import Stack
from dicom_node.results.text import wording as words
from dicom_node.results.text.wording import Lines, joined, number, sentence
from inference.domain.findings import Findings
from inference.domain.lesion import Aspect, Lesion, LesionType, OutlineSource
from inference.domain.review import RejectedFinding
from inference.domain.words import lesions_named, listed
from inference.lesions.pattern import type_name

SCOPE = (
    "The review covers the lesions and the listed thrombi. The organs' outlines, the other veins and the liver's "
    "measures are the software's own, and the conclusions were worked out from the reviewed findings."
)
OUTLINES = {
    OutlineSource.GROWN: "grown from the images around a reader's mark",
    OutlineSource.BALL: "only a ball at a reader's mark, since the images show no clear edge there",
}


def review_impression(findings: Findings) -> Lines:
    """The lines on the review that lead the impression."""
    if (review := findings.review) is None:
        return ()
    whole = [each.number for each in findings.lesions if each.confirmation and not each.confirmation.unconfirmed]
    rejected = [each.place.number for each in review.rejected if each.place.added_by is None]
    verdicts = {"confirmed": whole, "rejected": rejected}
    since = "" if review.is_current else ", and analysed again since"
    named = (f"{verdict}: {lesions_named(numbers)}" for verdict, numbers in verdicts.items() if numbers)
    lines = [joined([f"Signed off by {review.by}{since}", *named], "; ")]
    if unconfirmed := joined(_unconfirmed(findings), "; "):
        lines.append(f"NOT CONFIRMED: {unconfirmed}")
    if review.lapsed:
        lines.append(f"The review does not hold in {words.counted(len(review.lapsed), 'point')}; see the limitations")
    return tuple(map(sentence, lines))


def _unconfirmed(findings: Findings) -> Iterator[str]:
    if unseen := [each.number for each in findings.lesions if each.confirmation is None]:
        yield lesions_named(unseen)
    by_aspects: dict[tuple[Aspect, ...], list[int]] = {}
    for each in findings.lesions:
        if each.confirmation and each.confirmation.unconfirmed:
            by_aspects.setdefault(each.confirmation.unconfirmed, []).append(each.number)
    yield from (f"the {listed(aspects)} of {lesions_named(numbers)}" for aspects, numbers in by_aspects.items())


def review_findings(findings: Findings, stack: Stack) -> Lines:
    """The review's own section of the report."""
    if (review := findings.review) is None:
        return ()
    lines = [f"Signed off by {review.by} on {review.at:%Y-%m-%d at %H:%M} UTC."]
    if not review.is_current:
        lines.append("Images, phases, facts, priors or models have changed since, and nobody has signed this analysis.")
    lines += [f"{words.lesion_name(each)}: {confirmation(each)}." for each in findings.lesions]
    for each in review.rejected:
        if each.place.added_by is None:
            lines.append(
                f"The former lesion {each.place.number} ({_where(each, stack)}): rejected by {each.verdict.by}."
            )
    for call in findings.protocol.calls:
        if call.corrected_by:
            done = f"named {words.phase_name(call)}" if call.used else "left out"
            lines.append(sentence(f"{words.series_name(call.volume)}: {done} by {call.corrected_by}"))
    return *lines, SCOPE


def review_limitations(findings: Findings, stack: Stack) -> Iterator[str]:
    """The verdicts that no longer apply, and what an earlier one keeps out of this report."""
    yield from findings.review.lapsed if findings.review else ()
    for each in findings.rejected_earlier:
        if each.is_detected:
            yield (
                f"A finding ({_where(each, stack)}) is not listed: {each.verdict.by} rejected it in the study of "
                f"{each.verdict.day}, and it has neither grown nor gained a worrying feature."
            )


def _where(finding: RejectedFinding, stack: Stack) -> str:
    image = words.image_name(stack.volume, stack.frame_at(finding.place.centre_mm))
    return f"{number(round(finding.place.long_axis_mm), 'mm')}, {image}"


def standing(lesion: Lesion) -> str:
    """As in "confirmed by anna", for a lesion of a study that is signed off."""
    if (said := lesion.confirmation) is None:
        return "not confirmed"
    return f"{'partly ' * bool(said.unconfirmed)}confirmed by {said.by[-1]}"


def confirmation(lesion: Lesion) -> str:
    """The standing, with what was corrected and what is not confirmed."""
    if (said := lesion.confirmation) is None:
        return standing(lesion)
    details = [
        f"also reviewed by {listed(said.by[:-1])}" if said.by[:-1] else None,
        "added in the review" if said.added else None,
        f"takes in the former {lesions_named(said.merged)}" if said.merged else None,
        f"{listed(said.corrected)} given in the review" if said.corrected else None,
        f"{listed(said.unconfirmed)} new since the sign-off, and not confirmed" if said.unconfirmed else None,
    ]
    return joined([standing(lesion), *details], "; ")


def with_outline(lesion: Lesion) -> str:
    """The confirmation as a sentence, which also says how the outline was made if that was from a reader's mark."""
    outline = OUTLINES.get(lesion.outline)
    return sentence(joined([confirmation(lesion), outline and f"the outline is {outline}"], "; "))


def earlier_review(lesion: Lesion) -> str | None:
    """What a reader confirmed of the lesion in an earlier study."""
    if (verdict := lesion.earlier_verdict) is None or verdict.rejected:
        return None
    kind = type_name(verdict.type) if verdict.type and verdict.type is not LesionType.INDETERMINATE else None
    what = joined([kind, verdict.category, "untreated" if verdict.untreated else None])
    return joined([f"confirmed by {verdict.by} in the study of {verdict.day}", what and f"as {what}"], " ")
