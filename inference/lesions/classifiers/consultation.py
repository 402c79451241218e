"""Asks the installed classifiers about each lesion."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from inference.domain.aligned import AlignedStudy
from inference.domain.anatomy import Anatomy
from inference.domain.card import Card
from inference.domain.evidence import Advice, LesionFeatures
from inference.domain.facts import ClinicalFacts
from inference.domain.lesion import Opinion, Verdict
from inference.domain.study import Modality
from inference.lesions.classifiers import loading, verdicts
from inference.lesions.classifiers.target import UNTREATED_ONLY, StudyContext, Target, check_scope
from inference.lesions.decision import accepted_features, advised_type, grade
from inference.lesions.pattern import pattern
from inference.models.library import Library, Model
from inference.models.scope import OutOfScopeError

MODELS = {Modality.CT: (loading.CT_LESION_TYPE,), Modality.MR: (loading.LIRADS_FEATURES, loading.MR_LESION_TYPE)}
"""In the order in which they are asked: features come before the type that rests on them."""
BROKEN = "it cannot be loaded or run, and the log says why"

log = logging.getLogger(__name__)


def consult(
    lesions: Sequence[LesionFeatures],
    aligned: AlignedStudy,
    anatomy: Anatomy,
    facts: ClinicalFacts,
    library: Library,
    age_years: float | None = None,
) -> tuple[list[list[Advice]], tuple[Card, ...]]:
    """For each lesion the advice of every classifier of this modality, and those classifiers' cards."""
    # Whether a lesion was treated is settled for each by now.
    context, cards = StudyContext(aligned, anatomy, replace(facts, treated=None)), []
    advice: list[list[Advice]] = [[] for _ in lesions]
    for name in MODELS[aligned.modality] if lesions else ():
        try:
            if (model := library.find(name)) is None:
                continue
            answers = [
                _ask(model, measured, given, Target(context, measured.lesion.number), age_years)
                for measured, given in zip(lesions, advice, strict=True)
            ]
            cards.append(model.card)
        except Exception:  # an optional model must not cost the patient the rest of the report
            log.exception("The model %s failed", name)
            answers = [Advice(Opinion(name, Verdict.ABSTAINED, BROKEN))] * len(lesions)
        for given, answer in zip(advice, answers, strict=True):
            given.append(answer)
    return advice, tuple(cards)


def _ask(
    model: Model, measured: LesionFeatures, earlier: Sequence[Advice], target: Target, age_years: float | None
) -> Advice:
    try:
        check_scope(model.card.scope, target, measured.lesion.size.long_axis.length_mm)
        if measured.lesion.treatment:
            raise OutOfScopeError(UNTREATED_ONLY)
        if model.card.name == loading.LIRADS_FEATURES:
            return _ask_for_features(model, measured, target, age_years)
        return _ask_for_type(model, measured, earlier, target)
    except OutOfScopeError as reason:
        return Advice(Opinion(model.card.name, Verdict.ABSTAINED, str(reason)))


def _ask_for_features(model: Model, measured: LesionFeatures, target: Target, age_years: float | None) -> Advice:
    facts = target.scene.facts
    verdicts.check_category(grade(measured, pattern(measured, facts).benign, facts, age_years).category, model.card)
    probabilities, diameter_mm = loading.lirads_classifier(model).read(target)
    return verdicts.weigh_features(measured.size_mm, measured.present, model.card, probabilities, diameter_mm)


def _ask_for_type(model: Model, measured: LesionFeatures, earlier: Sequence[Advice], target: Target) -> Advice:
    card, features = model.card, accepted_features(measured, earlier)
    kind, _ = advised_type(pattern(features, target.scene.facts).type, earlier)
    verdicts.check_type(kind, features.present, card)
    probabilities, distance = loading.type_classifier(model).read(target)
    if not distance <= 1:  # out of distribution, or not a number
        raise OutOfScopeError("the lesion is unlike those that it learnt from")
    by_class = dict(zip(card.scope.classes, probabilities.tolist(), strict=True))
    return verdicts.weigh_type(kind, features.present, card, by_class)
