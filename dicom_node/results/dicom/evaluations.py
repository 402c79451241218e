"""What the measurement report says about a lesion and about the liver, beyond their size."""

from collections.abc import Iterator

import highdicom as hd
from highdicom.sr import ContentItem, RelationshipTypeValues
from pydicom.sr.coding import Code

from dicom_node.results.dicom import codes
from dicom_node.results.dicom.codes import DCM, SCT, UCUM
from dicom_node.results.dicom.content import MODIFIES, QUALIFIES, coded, numeric, parent, text
from dicom_node.results.rounding import Probabilities
from dicom_node.results.text import wording as words
from inference.domain.card import Card
from inference.domain.findings import Findings
from inference.domain.lesion import Change, Lesion, PhaseValue, Presence
from inference.domain.liver import LiverAssessment
from inference.domain.study import Modality


def lesion_items(lesion: Lesion, findings: Findings) -> Iterator[ContentItem]:
    """A lesion's type, category, features, values, classifiers' opinions and change."""
    yield _explained(coded(codes.LESION_TYPE, codes.TYPES[lesion.type]), *lesion.type_reasons)
    if lesion.grade and (category := words.assigned_category(lesion)):
        yield _explained(coded(codes.LIRADS, codes.category(category)), *lesion.grade.reasons)
    for each in lesion.observations:
        yield _explained(coded(codes.feature(each.feature), codes.PRESENCE[each.presence]), each.evidence)
    for value in lesion.values:
        yield _phase_value(value, findings.aligned.modality)
    for opinion in lesion.opinions:
        yield text(codes.SECOND_READER, words.opinion(opinion))
        yield from _by_class(DCM.Probability, opinion.probabilities, opinion.model, findings.models)
    if lesion.change:
        yield from _change(lesion.change)


def liver_items(liver: LiverAssessment, models: tuple[Card, ...]) -> Iterator[ContentItem]:
    """The liver's figures, steatosis, serum scores and fibrosis stage."""
    for figure, value in words.liver_figures(liver):
        yield _of(SCT.Liver, numeric(codes.private(figure.code, figure.label), value, codes.UNITS[figure.unit]))
    for segment, volume_ml in enumerate(liver.segment_volumes_ml or (), start=1):
        yield _of(codes.COUINAUD[segment], numeric(codes.SEGMENT_VOLUME, volume_ml, codes.MILLILITRE))
    if liver.steatosis is not None:
        yield coded(codes.STEATOSIS, SCT.Present if liver.steatosis else SCT.Absent)
    for name, score in words.serum_scores(liver):
        band = coded(codes.BAND, codes.private(score.band, score.band), QUALIFIES)
        basis = text(DCM.Comment, score.basis, QUALIFIES)
        yield parent(numeric(codes.private(name, name), score.value, codes.NO_UNITS), [band, basis])
    if stage := liver.fibrosis:
        yield _explained(text(codes.FIBROSIS_STAGE, words.fibrosis_stage(stage)), words.fibrosis_basis(stage))
        yield from _by_class(codes.MODEL_SCORE, stage.probabilities, stage.model, models)


def _explained(item: ContentItem, *reasons: str) -> ContentItem:
    explanation = " ".join(words.sentence(reason) for reason in reasons if reason)
    return parent(item, [text(DCM.Comment, explanation, QUALIFIES)] if explanation else [])


def _of(site: Code, item: ContentItem) -> ContentItem:
    return parent(item, [coded(SCT.FindingSite, site, MODIFIES)])


def _phase_value(value: PhaseValue, modality: Modality) -> ContentItem:
    quantity, unit = codes.LEVELS[modality]
    details = [
        coded(codes.SERIES_ROLE, codes.phase(value.phase), MODIFIES),
        coded(DCM.Derivation, SCT.Median, MODIFIES),
        numeric(codes.NEARBY_LIVER, value.liver, unit, QUALIFIES),
    ]
    if value.seconds is not None:
        context = RelationshipTypeValues.HAS_ACQ_CONTEXT
        details.append(numeric(DCM.TimeAfterTheStartOfInjection, value.seconds, UCUM.Second, context))
    return parent(numeric(quantity, value.lesion, unit), details)


def _by_class(quantity: Code, values: Probabilities, model: str, models: tuple[Card, ...]) -> Iterator[ContentItem]:
    for name, value in values:
        makers = (hd.sr.AlgorithmIdentification(card.name, card.version) for card in models if card.name == model)
        details = [text(codes.PROBABLE_CLASS, name, MODIFIES), *next(makers, [])]
        yield parent(numeric(quantity, value, codes.NO_UNITS), details)


def _change(change: Change) -> Iterator[ContentItem]:
    interval = numeric(codes.DAYS_SINCE_PRIOR, change.days, UCUM.Day, QUALIFIES)
    if change.prior_long_axis_mm is None:
        presence = Presence.PRESENT if change.is_new else Presence.NOT_ASSESSABLE
        item = coded(codes.NEW_LESION, codes.PRESENCE[presence])
    else:
        item = numeric(codes.PRIOR_LONG_AXIS, change.prior_long_axis_mm, UCUM.Millimeter)
    doubt = [text(DCM.Comment, words.sentence(change.doubt), QUALIFIES)] if change.doubt else []
    yield parent(item, [interval, *doubt])
