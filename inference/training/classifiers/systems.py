"""The three classifiers, each as what training and evaluation need to know of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from inference.domain.card import Scope
from inference.lesions.classifiers.ct.crops import crops_of
from inference.lesions.classifiers.lirads.classifier import NETWORK_OF
from inference.lesions.classifiers.lirads.cubes import neighbourhood_of
from inference.lesions.classifiers.lirads.networks import CATEGORIES
from inference.lesions.classifiers.loading import CT_LESION_TYPE, LIRADS_FEATURES, MR_LESION_TYPE
from inference.lesions.classifiers.mr.features import features_of
from inference.lesions.classifiers.target import Target
from inference.models.library import Model
from inference.training.classifiers import ct_training, lirads_training, mr_training
from inference.training.classifiers.cohort import LesionEntry, type_label
from inference.training.classifiers.ct_evaluation import evaluate_ct
from inference.training.classifiers.lirads_evaluation import evaluate_lirads
from inference.training.classifiers.mr_evaluation import evaluate_mr
from inference.training.classifiers.sections import EvaluationResult
from inference.training.tables import Row


@dataclass(frozen=True)
class System:
    name: str
    description: str
    scope: Scope
    columns: Sequence[str]
    """The manifest's columns for the label."""
    label_of: Callable[[Row, tuple[str, ...]], Any]
    class_of: Callable[[LesionEntry], str]
    sample_of: Callable[[Target], Any]
    fit: Callable[..., Model]
    evaluate: Callable[..., EvaluationResult]
    leaves_one_out: bool = False
    """Whether it can be evaluated without validation patients."""


CT = System(
    CT_LESION_TYPE,
    "A multiphase convolutional dense network (after Cao et al.) that types liver lesions on CT.",
    ct_training.SCOPE,
    ["type"],
    type_label,
    lambda entry: entry.label,
    crops_of,
    ct_training.fit_ct,
    evaluate_ct,
)
MR = System(
    MR_LESION_TYPE,
    "Extremely randomised trees that type liver lesions from dynamic and T2-weighted MR and risk factors.",
    mr_training.SCOPE,
    ["type"],
    type_label,
    lambda entry: entry.label,
    features_of,
    mr_training.fit_mr,
    evaluate_mr,
    leaves_one_out=True,
)
LIRADS = System(
    LIRADS_FEATURES,
    "3D networks that read a lesion's diameter, APHE, washout and capsule on gadoxetate MR.",
    lirads_training.SCOPE,
    list(NETWORK_OF.values()),
    lirads_training.reading_label,
    lambda entry: CATEGORIES[lirads_training.true_category(entry)],
    neighbourhood_of,
    lirads_training.fit_lirads,
    evaluate_lirads,
)
SYSTEMS = {system.name: system for system in (CT, MR, LIRADS)}
