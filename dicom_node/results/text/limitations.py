"""What limited an analysis, and what it did not assess, in sentences."""

from collections.abc import Iterator

from dicom_node.results.text import wording as words
from dicom_node.results.text.veins import veins_not_assessed
from inference.domain.aligned import AlignedStudy
from inference.domain.findings import Findings
from inference.domain.protocol import Agent, Phase
from inference.domain.treatment import Basis, TreatmentKind
from inference.domain.words import listed


def limitations(findings: Findings) -> Iterator[str]:
    """What makes these findings less certain."""
    for volume in findings.aligned.volumes:
        if not volume.fits:
            name = f"{words.phase_name(volume.call)} ({words.series_name(volume.call.volume)})"
            yield f"Not aligned with the other phases, and so not measured: {name}."
    if findings.search:
        yield from _phases(findings.aligned)
        # For any other patient, the impression begins with these.
        if findings.facts.prone_to_hcc is False and findings.aligned.passes(Phase.ARTERIAL):
            yield from map(words.sentence, findings.adequacy.arterial)
        if findings.lesions and not (findings.search.by_person or findings.search.validated_on_patients):
            yield f"The search for lesions is not validated, and may miss or invent some. {findings.search.sensitivity}"
    numbers = {lesion.number for lesion in findings.lesions}
    recorded = {
        (x.treatment.kind, x.treatment.day, x.number)
        for x in findings.lesions
        if x.treatment and x.treatment.basis is Basis.RECORDED and not x.confirmation
    }
    for each in findings.facts.treatments or ():
        if findings.search and each.lesion not in (None, *numbers) and each.kind is not TreatmentKind.RESECTION:
            yield f"The recorded {each} belongs to no lesion that is outlined in this study."
        elif findings.comparison is None and (each.kind, each.day, each.lesion) in recorded:
            yield f"The recorded {each} is taken to use this report's numbers, as no earlier study was compared."
    yield from findings.limitations


def not_assessed(findings: Findings) -> Iterator[str]:
    """What the report says nothing about."""
    yield from findings.liver.notes
    if findings.lesions and not findings.comparison:
        yield "Growth was not assessed, since no earlier study was compared."
    for each in findings.comparison.undetected if findings.comparison else ():
        yield f"Whether the earlier lesion {each.number} is gone could not be told: {each.doubt}."
    yield from veins_not_assessed(findings.veins)
    yield "The bile ducts and disease outside the liver were not assessed."


def _phases(aligned: AlignedStudy) -> Iterator[str]:
    late = (Phase.TRANSITIONAL, Phase.HEPATOBILIARY) if aligned.agent is Agent.GADOXETATE else (Phase.DELAYED,)
    missing = [words.PHASES[phase] for phase in (Phase.ARTERIAL, Phase.PORTAL, *late) if not aligned.passes(phase)]
    if missing:
        yield f"The study has no usable {listed(missing, 'or')} phase."
