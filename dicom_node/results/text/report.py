"""The report in words: what it says, and in which order."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from dicom_node.facts.kinds import QUESTIONS
from dicom_node.results.identity import PRODUCT
from dicom_node.results.kinds import ResultFile, ResultKind
from dicom_node.results.result_set import VERSION
from dicom_node.results.stack import Stack
from dicom_node.results.text import limitations
from dicom_node.results.text import wording as words
from dicom_node.results.text.wording import joined, number, sentence
from inference.domain.card import Card
from inference.domain.facts import ClinicalFacts
from inference.domain.findings import Comparison, Findings, NotAnalysed, UndetectedLesion, VanishedLesion
from inference.domain.lesion import Category, Feature, Lesion, LesionType, Presence
from inference.domain.liver import LiverAssessment
from inference.domain.protocol import Agent, Protocol
from inference.domain.study import Modality

IMPRESSION_LESIONS = 3
"""More would no longer be read at a glance."""
DETAILED_LESIONS = 10
"""These get a paragraph and a key image. The SEG, the measurements and findings.json hold every lesion."""

# A lesion ranks by the worse of its category and its type. What is not known ranks above what is benign.
CATEGORY_CONCERN = {
    Category.TIV: 7,
    Category.LR_5: 6,
    Category.M: 6,
    Category.LR_4: 5,
    Category.LR_3: 3,
    Category.NC: 3,
    Category.LR_2: 1,
    Category.LR_1: 0,
}
TYPE_CONCERN = {
    LesionType.HCC: 5,
    LesionType.METASTASIS: 6,
    LesionType.ABSCESS: 4,
    LesionType.INDETERMINATE: 3,
    LesionType.ADENOMA: 2,
    LesionType.BENIGN: 1,
    LesionType.HAEMANGIOMA: 1,
    LesionType.CYST: 0,
}
EXPLAINED = (Feature.NONRIM_APHE, Feature.NONPERIPHERAL_WASHOUT)
"""A reader checks these against the printed values, so their absence comes with its evidence too."""
AGENTS = {Agent.IODINE: "iodine", Agent.EXTRACELLULAR: "extracellular gadolinium", Agent.GADOXETATE: "gadoxetate"}

Lines = tuple[str, ...]


@dataclass(frozen=True)
class Report:
    """The sentences of the report, by section."""

    impression: Lines
    replacement: str | None = None
    lesions: tuple[Lines, ...] = ()
    """A paragraph for each lesion."""
    liver: Lines = ()
    limitations: Lines = ()
    not_assessed: Lines = ()
    technique: Lines = ()


def compose(findings: Findings, stack: Stack, replaces: tuple[ResultFile, ...]) -> Report:
    """The report on an analysed study."""
    lesions = worst_first(findings.lesions)
    paragraphs = [_paragraph(lesion, stack) for lesion in lesions[:DETAILED_LESIONS]]
    if rest := lesions[DETAILED_LESIONS:]:
        paragraphs.append((tally(rest), "Each is outlined in the segmentation and listed in the measurements."))
    return Report(
        impression=(
            *shortfalls(findings),
            *(_headline(lesion, stack) for lesion in lesions[:IMPRESSION_LESIONS]),
            *([tally(lesions[IMPRESSION_LESIONS:])] if lesions[IMPRESSION_LESIONS:] else []),
            *general_impression(findings),
        ),
        replacement=_replacement(replaces),
        lesions=tuple(paragraphs),
        liver=_liver(findings.liver),
        limitations=tuple(limitations.limitations(findings)),
        not_assessed=tuple(limitations.not_assessed(findings)),
        technique=(
            *_protocol(findings.protocol),
            *_facts(findings.facts),
            *_prior(findings),
            *_software(findings.models),
        ),
    )


def compose_refusal(refusal: NotAnalysed, replaces: tuple[ResultFile, ...]) -> Report:
    """The report that says why a study was not analysed."""
    return Report(
        impression=(
            f"NOT ANALYSED. {sentence(refusal.reason)}",
            *incompleteness(refusal),
            "This report says nothing about the liver.",
        ),
        replacement=_replacement(replaces),
        technique=(*(_protocol(refusal.protocol) if refusal.protocol else ()), *_software(())),
    )


def concern(lesion: Lesion) -> int:
    """How worrying a lesion is, from 0 to 7."""
    category = lesion.grade.category if lesion.grade else None
    return max(TYPE_CONCERN[lesion.type], CATEGORY_CONCERN[category] if category else 0)


def worst_first(lesions: tuple[Lesion, ...]) -> list[Lesion]:
    """The lesions by falling concern, then by falling size."""
    return sorted(lesions, key=lambda lesion: (-concern(lesion), -lesion.size.long_axis.length_mm, lesion.number))


def tally(lesions: list[Lesion]) -> str:
    """Counts the lesions for which there is no room."""

    def counts(names: Iterable[str | None]) -> str:
        return joined(f"{name} ({count})" for name, count in Counter(filter(None, names)).items())

    largest = number(max(lesion.size.long_axis.length_mm for lesion in lesions), "mm")
    conditional = counts(map(words.conditional_category, lesions))
    parts = [
        counts(map(words.lesion_type, lesions)),
        counts(map(words.assigned_category, lesions)),
        conditional and f"if at risk for HCC, {conditional}",
        counts(course for course in map(words.course, lesions) if course != words.UNCHANGED),
    ]
    return f"{words.counted(len(lesions), 'further lesion')}, up to {largest}: {joined(parts, '; ')}."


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
    liver, spleen_ml = findings.liver, findings.liver.spleen_volume_ml
    organs = [
        f"liver {words.organ_volume(liver.volume_ml, liver.volume_is_partial)}",
        None if spleen_ml is None else f"spleen {words.organ_volume(spleen_ml, liver.spleen_volume_is_partial)}",
    ]
    signs = [
        "signs of steatosis" if liver.steatosis else None,
        f"fibrosis {words.fibrosis_stage(liver.fibrosis)}" if liver.fibrosis else None,
    ]
    lines = (
        None if findings.lesions else _no_lesion(findings),
        *_unmatched(findings.comparison),
        sentence(joined([joined(organs), *signs], "; ")),
    )
    return tuple(filter(None, lines))


def _no_lesion(findings: Findings) -> str:
    if findings.search is None:
        return "Lesions were not looked for."
    if not findings.search.validated_on_patients:
        return f"Lesions cannot be excluded, although none was marked. {findings.search.sensitivity}"
    if shortfalls(findings):
        return "Lesions cannot be excluded, although none was marked."
    return f"No lesion detected. {findings.search.sensitivity}"


def _unmatched(comparison: Comparison | None) -> Iterator[str]:
    """The prior study's lesions that have no outline in this one."""
    if comparison is None:
        return
    kinds: dict[str, Sequence[VanishedLesion | UndetectedLesion]] = {
        "No longer visible": comparison.vanished,
        "Not detected now, but may remain": comparison.undetected,
    }
    for heading, lesions in kinds.items():
        if named := joined(f"lesion {each.number} (was {number(each.prior_long_axis_mm, 'mm')})" for each in lesions):
            yield f"{heading}: {named}."


def _headline(lesion: Lesion, stack: Stack) -> str:
    size = number(lesion.size.long_axis.length_mm, "mm")
    what = joined([size, words.site(lesion), words.lesion_type(lesion), words.category(lesion), words.change(lesion)])
    return f"{words.lesion_name(lesion)}: {what}; {place(lesion, stack)}."


def place(lesion: Lesion, stack: Stack) -> str:
    """The series and image on which a lesion was measured."""
    return words.image_name(stack.volume, stack.frame_at(lesion.size.long_axis.start_mm))


def reasoning(lesion: Lesion) -> Lines:
    """How the features lead to the category and the type."""
    condition = ", if at risk for HCC" if words.conditional_category(lesion) else ""
    steps = {f"LI-RADS{condition}": lesion.grade.reasons if lesion.grade else (), "Type": lesion.type_reasons}
    return tuple(f"{step}: {' '.join(map(sentence, reasons))}" for step, reasons in steps.items() if reasons)


def _paragraph(lesion: Lesion, stack: Stack) -> Lines:
    values = (
        joined([words.PHASES[value.phase], f"{number(value.lesion)}/{number(value.liver)}"], " ")
        for value in lesion.values
    )
    unit = "HU" if stack.volume.modality is Modality.CT else "signal"
    present = (each for each in lesion.observations if each.presence is Presence.PRESENT)
    absent = (each for each in lesion.observations if each.presence is Presence.ABSENT)
    lists = {
        "Size": f"{words.diameters(lesion)}, {number(lesion.size.volume_ml, 'mL')}",
        f"Lesion/liver ({unit})": joined(values),
        "Present": joined((f"{each.feature.label} ({each.evidence.rstrip('.')})" for each in present), "; "),
        "Absent": joined(
            f"{each.feature.label} ({each.evidence})" if each.feature in EXPLAINED else each.feature.label
            for each in absent
        ),
        "Not assessable": _not_assessable(lesion),
    }
    details = (f"{name}: {text}." for name, text in lists.items() if text)
    return _headline(lesion, stack), *details, *reasoning(lesion), *map(words.opinion, lesion.opinions)


def _not_assessable(lesion: Lesion) -> str:
    by_cause: dict[str, list[str]] = {}
    for each in lesion.observations:
        if each.presence is Presence.NOT_ASSESSABLE:
            by_cause.setdefault(each.evidence.rstrip("."), []).append(each.feature.label)
    return joined((f"{joined(labels)} ({cause})" for cause, labels in by_cause.items()), "; ")


def _liver(liver: LiverAssessment) -> Lines:
    lines = [f"liver volume, lesions included: {words.organ_volume(liver.volume_ml, liver.volume_is_partial)}"]
    if liver.spleen_volume_ml is not None:
        lines.append(f"spleen volume: {words.organ_volume(liver.spleen_volume_ml, liver.spleen_volume_is_partial)}")
    if liver.segment_volumes_ml:
        volumes = (f"{words.ROMAN[n]} {number(ml)}" for n, ml in enumerate(liver.segment_volumes_ml, start=1))
        lines.append(f"segments (mL): {joined(volumes)}")
    lines += [f"{figure.label}: {number(value, figure.unit)}" for figure, value in words.liver_figures(liver)]
    if liver.steatosis is not None:
        lines.append("signs of steatosis" if liver.steatosis else "no sign of steatosis")
    for name, score in words.serum_scores(liver):
        lines.append(f"{name}: {number(score.value)}, {score.band} ({score.basis.rstrip('.')})")
    if stage := liver.fibrosis:
        lines.append(f"fibrosis: {words.fibrosis_stage(stage)}, {words.fibrosis_basis(stage)}")
    return tuple(map(sentence, lines))


def _protocol(protocol: Protocol) -> Lines:
    lines = []
    for call in protocol.used:
        description = call.volume.acquisition.series_description
        parts = [
            joined([words.series_name(call.volume), description and f'"{description}"'], " "),
            words.image_range(call.volume) if call.volume.acquisition.pass_count > 1 else None,
            None if call.seconds is None else f"at about {words.elapsed(call.seconds)}",
            "carries the outlines" if call is protocol.reference else None,
        ]
        lines.append(sentence(f"{words.phase_name(call)}: {joined(parts)}"))
    if protocol.agent in AGENTS:
        lines.append(f"Contrast agent: {AGENTS[protocol.agent]}.")
    return tuple(lines)


def _facts(facts: ClinicalFacts) -> Lines:
    """They come from routes, headers and lists that the reader never sees, and decide types and categories."""
    known = facts.known()
    answers = [f"{label} ({'yes' if known[name] else 'no'})" for name, (label, _) in QUESTIONS.items() if name in known]
    return (f"Clinical facts given: {joined(answers, '; ')}.",) if answers else ()


def _prior(findings: Findings) -> Lines:
    return (f"Compared with the study of {findings.comparison.prior_date}.",) if findings.comparison else ()


def _software(models: tuple[Card, ...]) -> Lines:
    return f"Software: {PRODUCT} {VERSION}.", *(
        f"Model: {card.name} {card.version}, {'' if card.validated_on_patients else 'not '}validated on patients."
        for card in models
    )


def _replacement(replaces: tuple[ResultFile, ...]) -> str | None:
    if not replaces:
        return None
    reports = joined(f"report {result.sop_instance_uid}" for result in replaces if result.kind is ResultKind.TEXT)
    return joined(["Replaces the earlier AI results of this study, which should be disregarded", reports], ": ") + "."
