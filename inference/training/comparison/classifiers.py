"""Two classifiers of one kind on the same lesions or studies. Those on which the node would abstain count too."""

from collections.abc import Sequence

import numpy as np

from inference.domain.card import Scope
from inference.lesions.classifiers.lirads.classifier import NETWORK_OF
from inference.lesions.classifiers.loading import lirads_classifier, type_classifier
from inference.lesions.classifiers.verdicts import LIKELY, MALIGNANT
from inference.liver.fibrosis.model import StageQuestion, StagingModel
from inference.training.classifiers.cohort import OTHER, LesionEntry, patients_of
from inference.training.classifiers.lirads_evaluation import GradedLesions
from inference.training.comparison.paired import Difference, difference
from inference.training.comparison.patients import Pair
from inference.training.fibrosis.cohort import FibrosisEntry, StagedStudies
from inference.training.metrics import auc, balanced_accuracy


def shared_scope(pair: Pair) -> Scope:
    """The classes and sizes that both models know."""
    old, new = pair.installed.card.scope, pair.candidate.card.scope
    return new.model_copy(
        update={
            "classes": tuple(name for name in new.classes if name in old.classes),
            "smallest_mm": max(filter(None, (old.smallest_mm, new.smallest_mm)), default=None),
            "largest_mm": min(filter(None, (old.largest_mm, new.largest_mm)), default=None),
        }
    )


def types(pair: Pair, entries: Sequence[LesionEntry]) -> list[Difference]:
    """How often each model names the right type, and how well it ranks each class."""
    classes, patients = shared_scope(pair).classes, patients_of(entries)
    labels, samples = np.array([entry.label for entry in entries]), [entry.sample for entry in entries]
    chances = [
        dict(zip(model.card.scope.classes, type_classifier(model).predict(samples)[0].T, strict=True))
        for model in pair.models.values()
    ]
    called = [np.array(list(each))[np.argmax(list(each.values()), 0)] for each in chances]
    is_typed = labels != OTHER

    def where(counts: np.ndarray, values: Sequence[np.ndarray]) -> tuple[list[str], np.ndarray, np.ndarray]:
        return patients, np.where(counts, values[0], np.nan), np.where(counts, values[1], np.nan)

    right, truth = where(is_typed, [each == labels for each in called]), np.unique(labels, return_inverse=True)[1]
    found = difference("Accuracy", *right) + difference("Balanced accuracy", *right, against=(balanced_accuracy, truth))
    for name in classes:
        scores = where(is_typed, [each[name] for each in chances])
        found += difference(f"AUC, {name}", *scores, against=(auc, labels == name))
    missed = where(np.isin(labels, MALIGNANT), [~np.isin(each, MALIGNANT) for each in called])
    answered = where(~is_typed, [np.max(list(each.values()), 0) >= LIKELY for each in chances])
    found += difference("Malignant lesions called otherwise", *missed, lower_is_better=True)
    return found + difference("False detections given a class", *answered, lower_is_better=True)


def lirads(pair: Pair, entries: Sequence[LesionEntry]) -> list[Difference]:
    """Each major feature's AUC, the diameter's error, and how often the category is right."""
    patients = patients_of(entries)
    old, new = (GradedLesions.by(lirads_classifier(model), entries) for model in pair.models.values())
    found = []
    for feature in NETWORK_OF:
        (truth, before), (_, after) = old.curves[feature], new.curves[feature]
        found += difference(f"AUC, {feature.label}", patients, before, after, against=(auc, truth))
    before, after = (np.abs(one.diameters_mm - one.true_diameters_mm) for one in (old, new))
    found += difference("Diameter error in mm", patients, before, after, lower_is_better=True)
    before, after = (one.categories(one.diameters_mm) == one.true_categories for one in (old, new))
    return found + difference("Accuracy of the category", patients, before, after)


def fibrosis(pair: Pair, entries: Sequence[FibrosisEntry]) -> list[Difference]:
    """Each question's AUC."""
    studies, models, found = StagedStudies(entries), [StagingModel.load(each) for each in pair.models.values()], []
    for question in StageQuestion:
        old, new = (model.classifiers[question].scores(studies.features) for model in models)
        truth = studies.truth(question)
        found += difference(f"AUC, {question.words}", studies.patients, old, new, against=(auc, truth))
    return found
