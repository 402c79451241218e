"""What the measurement report says about a lesion, beyond its size."""

from collections.abc import Iterator

import highdicom as hd
from highdicom.sr import ContentItem
from pydicom.sr.coding import Code

from dicom_node.results.dicom import codes
from dicom_node.results.dicom.codes import DCM, SCT, UCUM
from dicom_node.results.dicom.content import (
    INFERRED_FROM,
    MODIFIES,
    coded,
    explained,
    located,
    modified,
    numeric,
    parent,
    text,
)
from dicom_node.results.outlines import VEIN_CODES
from dicom_node.results.rounding import Probabilities
from dicom_node.results.text import wording as words
from dicom_node.results.text.review import with_outline
from inference.domain.card import Card
from inference.domain.findings import Findings
from inference.domain.lesion import Change, Lesion, PhaseValue, Presence
from inference.domain.study import Modality
from inference.domain.treatment import Basis


def lesion_items(lesion: Lesion, findings: Findings) -> Iterator[ContentItem]:
    """A lesion's type, category or response, features, values, classifiers' opinions and change."""
    yield explained(coded(codes.LESION_TYPE, codes.TYPES[lesion.type]), *lesion.type_reasons)
    if lesion.grade and (category := words.assigned_category(lesion)):
        yield explained(coded(codes.LIRADS, codes.category(category)), *lesion.grade.reasons)
    if findings.review:
        yield explained(coded(codes.CONFIRMATION, _standing(lesion)), with_outline(lesion))
    yield from _treatment(lesion)
    if lesion.enhancing_mm is not None:
        # Without a line: OHIF would draw it on the image of the long axis, and it may lie on another.
        yield numeric(codes.ENHANCING_DIAMETER, lesion.enhancing_mm, UCUM.Millimeter)
    for each in lesion.observations:
        yield explained(coded(codes.feature(each.feature), codes.PRESENCE[each.presence]), each.evidence)
    for value in lesion.values:
        yield _phase_value(value, findings.aligned.modality)
    for opinion in lesion.opinions:
        yield text(codes.SECOND_READER, words.opinion(opinion))
        yield from by_class(DCM.Probability, opinion.probabilities, opinion.model, findings.models)
    if lesion.change:
        yield from _change(lesion.change)
    for response in findings.board.responses:
        if lesion.number in response.targets:
            target = coded(DCM.BaselineCategory, DCM.TargetLesionAtBaseline)
            yield modified(target, DCM.ResponseEvaluationMethod, codes.CRITERIA[response.criteria])
    for vein, distance_mm in findings.veins.distances_mm.get(lesion.number, {}).items():
        yield located(numeric(codes.VEIN_DISTANCE, distance_mm, UCUM.Millimeter), VEIN_CODES[vein])


def _standing(lesion: Lesion) -> Code:
    if lesion.confirmation is None:
        return codes.UNCONFIRMED
    return codes.PARTLY_CONFIRMED if lesion.confirmation.unconfirmed else codes.CONFIRMED


def _treatment(lesion: Lesion) -> Iterator[ContentItem]:
    treatment, viability = lesion.treatment, lesion.viability
    if not (treatment and viability):
        return
    treated = coded(codes.TREATED_LESION, SCT.Suspected if treatment.is_doubtful else SCT.Present)
    if treatment.kind:
        treated = modified(treated, codes.TREATMENT_KIND, codes.private(treatment.kind, treatment.kind.label))
    yield explained(treated, viability.evidence)
    # LI-RADS is for patients at risk, and has another algorithm after radiation.
    if lesion.grade and lesion.grade.applies and not treatment.is_radiation and treatment.basis is not Basis.DENSE:
        yield coded(codes.TREATMENT_RESPONSE, codes.response(viability.response))


def _phase_value(value: PhaseValue, modality: Modality) -> ContentItem:
    quantity, unit = codes.LEVELS[modality]
    details = [
        coded(codes.SERIES_ROLE, codes.phase(value.phase), MODIFIES),
        coded(DCM.Derivation, SCT.Median, MODIFIES),
        numeric(codes.NEARBY_LIVER, value.liver, unit, INFERRED_FROM),
    ]
    if value.seconds is not None:
        details.append(numeric(DCM.TimeAfterTheStartOfInjection, value.seconds, UCUM.Second, INFERRED_FROM))
    return parent(numeric(quantity, value.lesion, unit), details)


def by_class(quantity: Code, values: Probabilities, model: str, models: tuple[Card, ...]) -> Iterator[ContentItem]:
    """A model's figure for each class, with the model's name and version."""
    for name, value in values:
        makers = (hd.sr.AlgorithmIdentification(card.name, card.version) for card in models if card.name == model)
        details = [text(codes.PROBABLE_CLASS, name, MODIFIES), *next(makers, [])]
        yield parent(numeric(quantity, value, codes.NO_UNITS), details)


def _change(change: Change) -> Iterator[ContentItem]:
    if change.prior_long_axis_mm is None:
        presence = Presence.PRESENT if change.is_new else Presence.NOT_ASSESSABLE
        item = coded(codes.NEW_LESION, codes.PRESENCE[presence])
    else:
        item = numeric(codes.PRIOR_LONG_AXIS, change.prior_long_axis_mm, UCUM.Millimeter)
    yield explained(parent(item, [numeric(codes.DAYS_SINCE_PRIOR, change.days, UCUM.Day, INFERRED_FROM)]), change.doubt)
