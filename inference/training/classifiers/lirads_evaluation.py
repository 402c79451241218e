"""The LI-RADS paper's tables and plots, for a trained model."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import torch

from inference.domain.lesion import Feature
from inference.domain.protocol import Phase
from inference.lesions.classifiers.lirads.classifier import NETWORK_OF, LiradsClassifier
from inference.lesions.classifiers.lirads.cubes import MARGIN_MM, PHASES
from inference.lesions.classifiers.lirads.networks import CATEGORIES
from inference.lesions.classifiers.verdicts import LIKELY
from inference.models.library import Model
from inference.training.classifiers import sections
from inference.training.classifiers.cohort import patients_of
from inference.training.classifiers.lirads_training import Observed, category_index, true_category, true_diameter_mm
from inference.training.metrics import Estimate, auc, beats_chance, bootstrap, delong_p, mcnemar_p
from inference.training.progress import Tracker
from inference.training.report import EvaluationReport, draw_roc, p_value, panels
from inference.training.system import EvaluationResult

INTERVAL_FROM_MM = (10, 20)
INTERVALS = ("under 10 mm", "10 to 19 mm", "20 mm or more")
MARGIN_SCALES = (0.6, 0.8, 1.0, 1.2, 1.4, 1.6)


@dataclass(frozen=True, eq=False)
class GradedLesions:
    """The step-by-step system's answers for some lesions, beside the truth."""

    entries: Sequence[Observed]
    curves: dict[Feature, tuple[np.ndarray, np.ndarray]]
    diameters_mm: np.ndarray

    @classmethod
    def by(
        cls, classifier: LiradsClassifier, entries: Sequence[Observed], margin_mm: float = MARGIN_MM
    ) -> "GradedLesions":
        chances, diameters_mm = zip(*(classifier.predict(entry.sample, margin_mm) for entry in entries), strict=True)
        curves = {
            sign: (np.array([sign in each.label.present for each in entries]), np.array([of[sign] for of in chances]))
            for sign in NETWORK_OF
        }
        return cls(entries, curves, np.array(diameters_mm))

    @property
    def true_diameters_mm(self) -> np.ndarray:
        return np.array([true_diameter_mm(entry) for entry in self.entries])

    @property
    def intervals(self) -> np.ndarray:
        """Each lesion's size interval: a row for the true diameters, and one for the measured."""
        return np.digitize(np.round([self.true_diameters_mm, self.diameters_mm]), INTERVAL_FROM_MM)

    @property
    def true_categories(self) -> np.ndarray:
        return np.array([true_category(entry) for entry in self.entries])

    def categories(self, diameters_mm: Sequence[float] | np.ndarray) -> np.ndarray:
        return np.array(
            [
                category_index(size, frozenset(sign for sign, curve in self.curves.items() if curve[1][at] >= LIKELY))
                for at, size in enumerate(diameters_mm)
            ]
        )

    def mean(self, values: np.ndarray) -> Estimate:
        return bootstrap(np.mean, patients_of(self.entries), values)


def evaluate_lirads(
    model: Model, seen: Sequence[Observed], unseen: Sequence[Observed], report: EvaluationReport, track: Tracker
) -> EvaluationResult:
    """Reports the outline, diameter, features and category, and their robustness to the cube's margin."""
    classifier = LiradsClassifier.load(model)
    groups = {name: entries for name, entries in (("training", seen), ("validation", unseen)) if entries}
    track.say("Grading")
    graded = {name: GradedLesions.by(classifier, entries) for name, entries in groups.items()}
    figures = _size(report, classifier, graded)
    figures |= _features(report, graded) | _categories(report, classifier, graded["validation"])
    _margins(report, classifier, unseen, track)
    patients, curves = patients_of(unseen), graded["validation"].curves
    at_chance = [feature.label for feature, curve in curves.items() if not beats_chance(patients, *curve, LIKELY)]
    return EvaluationResult(figures, " or ".join(at_chance))


def _size(
    report: EvaluationReport, classifier: LiradsClassifier, graded: dict[str, GradedLesions]
) -> dict[str, Estimate]:
    report.heading("Segmentation and diameter")
    rows, figures = [], {}
    for group, answers in graded.items():
        dice = [_dice(classifier, entry) for entry in answers.entries]
        for segmenter in dice[0]:
            by_phase = [answers.mean(scores) for scores in np.array([one[segmenter] for one in dice]).T]
            rows.append([group, segmenter, *by_phase])
            if (group, segmenter) == ("validation", "mixed"):
                figures["dice"] = by_phase[PHASES.index(Phase.TRANSITIONAL)]
    report.table(["Patients", "Segmenter", *PHASES], rows, "Dice coefficient")
    errors = {name: one.mean(np.abs(one.diameters_mm - one.true_diameters_mm)) for name, one in graded.items()}
    right = {name: one.mean(np.equal(*one.intervals)) for name, one in graded.items()}
    header = ["Patients", "Mean absolute error in mm", "Accuracy of the size interval"]
    report.table(header, [[name, errors[name], right[name]] for name in graded], "Diameter")
    truth, measured = graded["validation"].intervals
    sections.confusion_table(report, INTERVALS, truth, measured, "Size intervals of the validation patients")
    return figures | {"diameter_error_mm": errors["validation"], "interval_accuracy": right["validation"]}


def _dice(classifier: LiradsClassifier, entry: Observed) -> dict[str, list[float]]:
    """A lesion's Dice score in each phase, for each kind of segmenter that was trained."""
    cubes, mask = entry.sample.cube(classifier.voxels)
    logits = {"mixed": torch.cat([classifier.run("segmenter", cube[None]) for cube in cubes])}
    if hasattr(classifier.networks, "joint_segmenter"):
        own = [classifier.run(f"{phase}_segmenter", cube[None]) for phase, cube in zip(PHASES, cubes, strict=True)]
        logits |= {"phase-specific": torch.cat(own), "joint": classifier.run("joint_segmenter", cubes)}
    return {
        name: [float(2 * (found * mask).sum() / (found.sum() + mask.sum()).clamp(min=1)) for found in maps > 0]
        for name, maps in logits.items()
    }


def _features(report: EvaluationReport, graded: dict[str, GradedLesions]) -> dict[str, Estimate]:
    report.heading("Major features")
    rows, figures = [], {}
    figure, axes = panels(len(graded))
    for panel, (group, answers) in zip(axes, graded.items(), strict=True):
        patients = patients_of(answers.entries)
        draw_roc(panel, {feature.label: curve for feature, curve in answers.curves.items()}, f"{group} patients")
        for feature, (truth, chances) in answers.curves.items():
            area = bootstrap(auc, patients, truth, chances)
            rows.append([group, feature.label, area, *sections.rate_estimates(patients, truth, chances >= LIKELY)])
            if group == "validation":
                figures[f"auc_{NETWORK_OF[feature]}"] = area
    report.table(["Patients", "Feature", "AUC", *map(str.capitalize, sections.RATES)], rows, "At a threshold of 0.5")
    report.figure(figure, "ROC curves of the three feature networks")
    tests = [
        [f"{one.label} against {other.label}", p_value(delong_p(truth, first, second, other_truth))]
        for (one, (truth, first)), (other, (other_truth, second)) in combinations(
            graded["validation"].curves.items(), 2
        )
    ]
    report.table(["AUC of", "DeLong's P"], tests, "Validation patients")
    return figures


def _categories(report: EvaluationReport, classifier: LiradsClassifier, graded: GradedLesions) -> dict[str, Estimate]:
    report.heading("LI-RADS category of the validation patients")
    truth, cubes = graded.true_categories, (entry.sample.cube(classifier.voxels)[0] for entry in graded.entries)
    called = {
        "step by step": graded.categories(graded.diameters_mm),
        "step by step at the mask's long axis": graded.categories([entry.long_axis_mm for entry in graded.entries]),
        "end to end": np.array([int(classifier.run("end_to_end", cube).argmax()) for cube in cubes]),
    }
    right = {name: graded.mean(categories == truth) for name, categories in called.items()}
    report.table(["System", "Accuracy"], list(right.items()), "The pipeline reads the table at the mask's long axis")
    p = mcnemar_p(called["step by step"] == truth, called["end to end"] == truth)
    report.text(f"Step by step against end to end: McNemar's P {p_value(p)}.")
    report.text(f"Always giving the commonest category would be right in {np.bincount(truth).max() / len(truth):.2f}.")
    for name in ("step by step", "end to end"):
        sections.confusion_table(report, CATEGORIES, truth, called[name], name.capitalize())
    return {"category_accuracy": right["step by step"], "end_to_end_accuracy": right["end to end"]}


def _margins(
    report: EvaluationReport, classifier: LiradsClassifier, entries: Sequence[Observed], track: Tracker
) -> None:
    report.heading("Robustness to the margin")
    rows = []
    for scale in track.each(MARGIN_SCALES, "Varying the margin"):
        graded = GradedLesions.by(classifier, entries, scale * MARGIN_MM)
        right = np.equal(*graded.intervals), graded.categories(graded.diameters_mm) == graded.true_categories
        rows.append([scale, *(auc(*curve) for curve in graded.curves.values()), *np.mean(right, 1)])
    names = [*(f"AUC, {feature.label}" for feature in NETWORK_OF), "Interval accuracy", "Category accuracy"]
    report.table(["Scale of the 5 mm margin", *names], rows, "Validation patients")
    figure, (axes,) = panels()
    axes.plot(MARGIN_SCALES, np.array(rows)[:, 1:], "o-", label=names)
    axes.set(xlabel="Scale of the 5 mm margin", ylim=(0, 1.02))
    axes.legend(fontsize="small")
    report.figure(figure, "The figures as the cube's margin varies")
