"""One lesion's line in the impression, and its paragraph."""

from collections.abc import Iterator

from dicom_node.results.stack import Stack
from dicom_node.results.text import wording as words
from dicom_node.results.text.review import OUTLINES, earlier_review, standing
from dicom_node.results.text.veins import relation_to_veins
from dicom_node.results.text.wording import Lines, joined, number, sentence
from inference.domain.findings import Findings
from inference.domain.lesion import Aspect, Category, Feature, Lesion, LesionType, Observation, Presence, Verdict
from inference.domain.ranking import is_benign
from inference.domain.study import Modality
from inference.domain.timeline import TimePoint
from inference.domain.treatment import Basis, Response

EXPLAINED = (Feature.NONRIM_APHE, Feature.NONPERIPHERAL_WASHOUT)
"""A reader checks these against the printed values, so their absence comes with its evidence too."""
MAJOR = (*EXPLAINED, Feature.CAPSULE, Feature.THRESHOLD_GROWTH)
"""Of all other features, the text names only those that are present."""


def headline(lesion: Lesion, stack: Stack) -> str:
    """What a lesion is, where it is, and how it has changed."""
    size = f"size {words.UNSIZED}" if lesion.is_unsized else words.size(lesion)
    parts = [
        joined([size, words.site(lesion), words.diagnosis(lesion)]),
        _enhancing(lesion),
        words.change(lesion, briefly=True),
        _untreated(lesion) if lesion.treatment else _regraded(lesion),
    ]
    return f"{words.lesion_name(lesion)}: {joined([*parts, place(lesion, stack)], '; ')}."


def place(lesion: Lesion, stack: Stack) -> str:
    """The series and image on which a lesion was measured."""
    return words.image_name(stack.volume, stack.frame_at(lesion.size.long_axis.start_mm))


def reasoning(lesion: Lesion) -> Lines:
    """How the features lead to the category and the type, or to the response."""
    lines, reasons = [], lesion.grade.reasons if lesion.grade else ()
    if lesion.viability:
        name = "Response, if treated" if lesion.treatment and lesion.treatment.is_doubtful else "Response"
        lines.append(sentence(f"{name}: {lesion.viability.response}, as {lesion.viability.evidence}"))
        reasons = reasons if lesion.category else reasons[1:]
    if reasons and (words.category(lesion) or not lesion.category):
        condition = ", if at risk for HCC" if lesion.grade and lesion.grade.conditional else ""
        lines.append(f"LI-RADS{condition}: {' '.join(map(sentence, reasons))}")
    # Beside a category, the want of a typical pattern says nothing new.
    says_nothing = lesion.type is LesionType.INDETERMINATE and words.assigned_category(lesion)
    if lesion.type_reasons and not lesion.treatment and not (says_nothing and len(lesion.type_reasons) == 1):
        lines.append(f"Type: {' '.join(map(sentence, lesion.type_reasons))}")
    return tuple(lines)


def paragraph(lesion: Lesion, findings: Findings, stack: Stack) -> Lines:
    """The headline, then the evidence."""
    values = (f"{words.phase_name(value)} {number(value.lesion)}/{number(value.liver)}" for value in lesion.values)
    unit = "HU" if stack.volume.modality is Modality.CT else "signal"
    is_unseen = lesion.change and lesion.change.prior_long_axis_mm is None and not lesion.earlier_verdict
    doubt = "Whether it is new could not be told" if is_unseen else "The change is uncertain"
    lists = {
        "Review": standing(lesion) if findings.review else None,
        "Earlier review": earlier_review(lesion),
        "Size": None if lesion.is_unsized else f"{words.diameters(lesion)}, {words.volume(lesion.size.volume_ml)}",
        "Outline": OUTLINES.get(lesion.outline),
        "Treatment": _treatment(lesion),
        "Earlier studies": joined(map(_time_point, lesion.timeline.points[:-1]), "; "),
        doubt: lesion.change and lesion.change.doubt,
        f"Lesion/liver ({unit})": joined(values),
        "Features present": joined(map(_with_evidence, present_features(lesion)), "; "),
        "Features absent": joined(
            (
                _with_evidence(x) if x.feature in EXPLAINED else x.feature.label
                for x in major_features(lesion, Presence.ABSENT)
            ),
            "; ",
        ),
        "Features not assessable": _not_assessable(lesion),
        "Main veins": None if is_benign(lesion) else relation_to_veins(lesion, findings.veins),
    }
    details = (f"{name}: {text}." for name, text in lists.items() if text)
    opinions = (words.opinion(each) for each in lesion.opinions if each.verdict is not Verdict.ABSTAINED)
    return headline(lesion, stack), *details, *reasoning(lesion), *opinions


def _enhancing(lesion: Lesion) -> str | None:
    if lesion.viability is None or lesion.viability.enhancing is None:
        return None
    part = "uncertain part" if lesion.response is Response.EQUIVOCAL else "largest enhancing part"
    return f"{part} {lesion.viability.enhancing_mm} mm"


def _untreated(lesion: Lesion) -> str | None:
    before = lesion.timeline.before_treatment
    if before is None or (lesion.treatment and lesion.treatment.basis is Basis.DENSE):
        return None
    is_prior = before is lesion.timeline.points[-2]  # whose size the change gives
    was = joined([_earlier_category(lesion, before), None if is_prior else f"{before.long_axis_mm} mm"])
    return f"{was} before treatment" if was else None


def _regraded(lesion: Lesion) -> str | None:
    points = lesion.timeline.points
    was = _earlier_category(lesion, points[-2]) if len(points) > 1 and points[-2].category != lesion.category else None
    return f"{was} in the prior study" if was else None


def _earlier_category(lesion: Lesion, point: TimePoint) -> str | None:
    """The timeline holds the category that a risk of HCC would give, so what is known of the risk today decides."""
    if point.category in (None, Category.NC) or lesion.grade is None or lesion.grade.excluded:
        return None
    return f"{point.category}{' (if at risk for HCC)' * lesion.grade.conditional}"


def _treatment(lesion: Lesion) -> str | None:
    if (treatment := lesion.treatment) is None:
        return None
    if treatment.basis is Basis.DENSE:
        return "none is known of this lesion, and calcium looks the same as the lipiodol of a chemoembolisation"
    what = joined(
        [
            treatment.kind.label if treatment.kind else "of unknown kind",
            f"on {treatment.day}" if treatment.day else None,
        ],
        " ",
    )
    how = {
        Basis.RECORDED: "as recorded",
        Basis.LIPIODOL: "implied by lipiodol, which calcium can imitate",
        Basis.MARGIN: "presumed, since it lies at the margin of a treated lesion",
        Basis.PRESUMED: "presumed, since the record does not say which lesion was treated",
    }
    is_given = lesion.confirmation and Aspect.TREATMENT in lesion.confirmation.corrected
    return f"{what}, {'as given in the review' if is_given else how[treatment.basis]}"


def _time_point(point: TimePoint) -> str:
    enhancing = f"enhancing part {point.enhancing_mm} mm" if point.response and point.enhancing_mm else None
    return f"{point.long_axis_mm} mm on {point.day}" + (f" ({x})" if (x := joined([point.response, enhancing])) else "")


def _observed(lesion: Lesion, presence: Presence) -> Iterator[Observation]:
    return (each for each in lesion.observations if each.presence is presence)


def present_features(lesion: Lesion) -> list[Observation]:
    """Without those that add nothing: the margin of what is no cyst, and the darkness that washout implies."""
    idle = {
        Feature.SHARP_AND_UNIFORM: not is_benign(lesion),
        Feature.PORTAL_HYPOENHANCEMENT: is_benign(lesion) or lesion.has(Feature.NONPERIPHERAL_WASHOUT),
    }
    return [each for each in _observed(lesion, Presence.PRESENT) if not idle.get(each.feature)]


def major_features(lesion: Lesion, presence: Presence) -> list[Observation]:
    """None of them matters in a benign or a treated lesion, and growth only where there is an earlier size."""
    if is_benign(lesion) or lesion.treatment:
        return []
    has_past = lesion.change is not None and lesion.change.prior_long_axis_mm is not None
    wanted = MAJOR if has_past else MAJOR[:-1]
    return [each for each in _observed(lesion, presence) if each.feature in wanted]


def _with_evidence(observation: Observation) -> str:
    return f"{observation.feature.label} ({observation.evidence.rstrip('.')})"


def _not_assessable(lesion: Lesion) -> str:
    by_cause: dict[str, list[str]] = {}
    for each in major_features(lesion, Presence.NOT_ASSESSABLE):
        by_cause.setdefault(each.evidence.rstrip("."), []).append(each.feature.label)
    return joined((f"{joined(labels)} ({cause})" for cause, labels in by_cause.items()), "; ")
