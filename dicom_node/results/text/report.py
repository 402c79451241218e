"""The report in words: what it says, and in which order."""

from dataclasses import dataclass

from dicom_node.facts.kinds import QUESTIONS
from dicom_node.results.identity import PRODUCT
from dicom_node.results.kinds import ResultFile, ResultKind
from dicom_node.results.result_set import VERSION
from dicom_node.results.stack import Stack
from dicom_node.results.text import limitations
from dicom_node.results.text import wording as words
from dicom_node.results.text.board import board_findings
from dicom_node.results.text.impression import impression, incompleteness, tally
from dicom_node.results.text.lesion import paragraph
from dicom_node.results.text.review import review_findings, review_limitations
from dicom_node.results.text.veins import vein_findings
from dicom_node.results.text.wording import Lines, joined, number, sentence
from inference.domain.card import Card
from inference.domain.facts import ClinicalFacts
from inference.domain.findings import Findings, NotAnalysed
from inference.domain.liver import LiverAssessment
from inference.domain.protocol import Agent, Protocol
from inference.domain.ranking import worst_first

DETAILED_LESIONS = 10
"""These get a paragraph and a key image. The SEG, the measurements and findings.json hold every lesion."""
AGENTS = {Agent.IODINE: "iodine", Agent.EXTRACELLULAR: "extracellular gadolinium", Agent.GADOXETATE: "gadoxetate"}


@dataclass(frozen=True)
class Report:
    """The sentences of the report, by section."""

    impression: Lines
    replacement: str | None = None
    lesions: tuple[Lines, ...] = ()
    """A paragraph for each lesion."""
    veins: Lines = ()
    liver: Lines = ()
    board: Lines = ()
    """Burden, targets, the lesions that count for a transplant, and remnants."""
    review: Lines = ()
    limitations: Lines = ()
    not_assessed: Lines = ()
    technique: Lines = ()


def compose(findings: Findings, stack: Stack, replaces: tuple[ResultFile, ...]) -> Report:
    """The report on an analysed study."""
    lesions = worst_first(findings.lesions)
    paragraphs = [paragraph(lesion, findings, stack) for lesion in lesions[:DETAILED_LESIONS]]
    if rest := lesions[DETAILED_LESIONS:]:
        paragraphs.append((tally(rest), "Every lesion is outlined in the segmentation and listed in the measurements."))
    return Report(
        impression=impression(findings, stack),
        replacement=_replacement(replaces),
        lesions=tuple(paragraphs),
        veins=vein_findings(findings.veins, stack),
        liver=_liver(findings.liver),
        board=board_findings(findings),
        review=review_findings(findings, stack),
        limitations=(*review_limitations(findings, stack), *limitations.limitations(findings)),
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


def _liver(liver: LiverAssessment) -> Lines:
    lines = [f"liver volume, lesions included: {words.organ_volume(liver.volume_ml, liver.volume_is_partial)}"]
    if (free_ml := liver.lesion_free_ml) is not None and free_ml != liver.volume_ml:
        lines.append(f"liver volume without lesions: {words.organ_volume(free_ml, liver.volume_is_partial)}")
    if liver.spleen_volume_ml is not None:
        lines.append(f"spleen volume: {words.organ_volume(liver.spleen_volume_ml, liver.spleen_volume_is_partial)}")
    if liver.segment_volumes_ml:
        volumes = (f"{words.ROMAN[n]} {number(ml)}" for n, ml in enumerate(liver.segment_volumes_ml, start=1))
        lines.append(f"segment volumes without lesions (mL): {joined(volumes)}")
    lines += [f"{figure.label}: {number(value, figure.unit)}" for figure, value in words.liver_figures(liver)]
    if liver.steatosis is not None:
        lines.append(f"the liver shows {'signs' if liver.steatosis else 'no sign'} of steatosis")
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
    answers += map(str, facts.treatments or ())
    return (f"Clinical facts given: {joined(answers, '; ')}.",) if answers else ()


def _prior(findings: Findings) -> Lines:
    return (f"Compared with the study of {findings.comparison.prior_date}.",) if findings.comparison else ()


def _software(models: tuple[Card, ...]) -> Lines:
    return f"Software: {PRODUCT} {VERSION}.", *(
        f"Model: {card.name} {card.version}, {_tested(card)}." for card in models
    )


def _tested(card: Card) -> str:
    patients = max((each.patients for each in card.validation if each.on == "patients"), default=0)
    untested = "an outside model with no test on record here" if card.runs else "not tested on patients"
    return f"tested on {words.counted(patients, 'patient')}" if patients else untested


def _replacement(replaces: tuple[ResultFile, ...]) -> str | None:
    if not replaces:
        return None
    reports = joined(f"report {result.sop_instance_uid}" for result in replaces if result.kind is ResultKind.TEXT)
    return joined(["Replaces the earlier AI results of this study, which should be disregarded", reports], ": ") + "."
