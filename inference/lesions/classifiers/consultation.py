"""Asks the installed classifiers about each lesion."""

from collections.abc import Sequence
from dataclasses import replace

from inference.domain.aligned import AlignedStudy
from inference.domain.anatomy import Anatomy
from inference.domain.card import Card
from inference.domain.facts import ClinicalFacts
from inference.domain.lesion import Lesion, Opinion, Verdict
from inference.domain.study import Modality
from inference.lesions.classifiers import loading, verdicts
from inference.lesions.classifiers.target import StudyContext, Target, check_scope
from inference.models.library import Library, Model
from inference.models.scope import OutOfScopeError

MODELS = {Modality.CT: (loading.CT_LESION_TYPE,), Modality.MR: (loading.LIRADS_FEATURES, loading.MR_LESION_TYPE)}


def consult(
    lesions: Sequence[Lesion], aligned: AlignedStudy, anatomy: Anatomy, facts: ClinicalFacts, library: Library
) -> tuple[tuple[Lesion, ...], tuple[Card, ...]]:
    """The described lesions, each with an opinion from every classifier for this modality, and those models' cards."""
    scene, cards = StudyContext(aligned, anatomy, facts), []
    for name in MODELS[aligned.modality] if lesions else ():
        if model := library.find(name):
            lesions = [_ask(model, lesion, Target(scene, lesion.number)) for lesion in lesions]
            cards.append(model.card)
    return tuple(lesions), tuple(cards)


def _ask(model: Model, lesion: Lesion, target: Target) -> Lesion:
    card = model.card
    try:
        check_scope(card.scope, target, lesion.size.long_axis.length_mm)
        if card.name == loading.LIRADS_FEATURES:
            verdicts.check_grade(lesion, card)
            reading = loading.lirads_classifier(model).read(target)
            return verdicts.weigh_features(lesion, card, *reading, target.scene.facts)
        verdicts.check_type(lesion, card)
        probabilities, distance = loading.type_classifier(model).read(target)
        if not distance <= 1:
            raise OutOfScopeError("the lesion is unlike those that it learnt from")
        return verdicts.weigh_type(lesion, card, dict(zip(card.scope.classes, probabilities.tolist(), strict=True)))
    except OutOfScopeError as reason:
        return replace(lesion, opinions=(*lesion.opinions, Opinion(card.name, Verdict.ABSTAINED, str(reason))))
