"""The CT lesion paper's tables and plots, for a trained model."""

from collections.abc import Sequence

import numpy as np
import torch

from inference.domain.protocol import Phase
from inference.lesions.classifiers.ct.classifier import CtClassifier
from inference.lesions.classifiers.ct.crops import PHASES, Crops
from inference.lesions.classifiers.verdicts import LIKELY
from inference.models.library import Model
from inference.training.classifiers.cohort import OTHER, LesionEntry, patients_of
from inference.training.classifiers.sections import Answers, describe_abstentions, describe_answers
from inference.training.metrics import auc, bootstrap, brier, delong_p
from inference.training.progress import Tracker
from inference.training.report import EvaluationReport, draw_calibration, p_value, panels
from inference.training.system import CohortError, EvaluationResult

PRE, ARTERIAL, PORTAL, DELAYED = PHASES
CHEATS: dict[str, dict[Phase, Phase]] = {
    "arterial for unenhanced": {PRE: ARTERIAL},
    "unenhanced for arterial": {ARTERIAL: PRE},
    "portal for arterial": {ARTERIAL: PORTAL},
    "arterial for portal": {PORTAL: ARTERIAL},
    "unenhanced for portal": {PORTAL: PRE},
    "unenhanced for arterial and portal": {ARTERIAL: PRE, PORTAL: PRE},
    "arterial and portal swapped": {ARTERIAL: PORTAL, PORTAL: ARTERIAL},
    "portal for delayed": {DELAYED: PORTAL},
}
"""Which phase takes the place of which."""
OMISSIONS = {"no unenhanced": (PRE,), "no delayed": (DELAYED,), "arterial and portal only": (PRE, DELAYED)}


def evaluate_ct(
    model: Model,
    seen: Sequence[LesionEntry],
    unseen: Sequence[LesionEntry[Crops, str]],
    report: EvaluationReport,
    track: Tracker,
) -> EvaluationResult:
    """Reports accuracy and calibration, and how the answers change with wrong or absent phases."""
    classifier, classes = CtClassifier.load(model), model.card.scope.classes
    others = [entry.sample for entry in unseen if entry.label == OTHER]
    unseen = [entry for entry in unseen if entry.label != OTHER]
    if not unseen:
        raise CohortError(f"Every validation lesion has the type {OTHER}, so there is nothing to score.")
    lesions, truth = [entry.sample for entry in unseen], np.array([classes.index(entry.label) for entry in unseen])
    probabilities, distances = classifier.predict(lesions)
    answers = Answers(classes, truth, probabilities, patients_of(unseen))
    report.heading("Validation patients")
    result = describe_answers(report, answers)
    describe_abstentions(report, answers, distances)
    if others:
        chances, far = classifier.predict(others)
        answered = np.count_nonzero((chances.max(1) >= LIKELY) & (far <= 1))
        report.text(
            f"Of {len(others)} findings of the type {OTHER}, which are not counted, it gives {answered} a class."
        )

    report.heading("Calibration")
    briers = {name: bootstrap(brier, answers.patients, *curve) for name, curve in answers.curves.items()}
    report.table(["Class", "Brier score"], list(briers.items()))
    figure, (axes,) = panels()
    draw_calibration(axes, answers.curves)
    report.figure(figure, f"Calibration, at the temperature of {classifier.temperature:.2f} that training chose")

    track.say("Replacing and omitting phases")
    report.heading("Phase cheating")
    report.text("Wrong phases take the place of right ones. A model that reads enhancement over time gets worse.")
    cheated = {name: _predict(classifier, [cheat(one, swaps) for one in lesions]) for name, swaps in CHEATS.items()}
    _compare(report, answers, cheated)
    _heat_maps(report, answers, {"normal": probabilities} | cheated)
    report.heading("Absent phases")
    report.text("Here the network is told that the phases are absent, as it is in the pipeline.")
    _compare(
        report,
        answers,
        {name: _predict(classifier, [omit(x, gone) for x in lesions]) for name, gone in OMISSIONS.items()},
    )
    return EvaluationResult(
        result.figures | {f"brier_{name}": score for name, score in briers.items()}, result.at_chance
    )


def cheat(lesion: Crops, swaps: dict[Phase, Phase]) -> Crops | None:
    """The crops with phases replaced as `swaps` says, or None if the lesion lacks one of them."""
    if not all(lesion.present[PHASES.index(phase)] for phase in (*swaps, *swaps.values())):
        return None
    return Crops(lesion.images[[PHASES.index(swaps.get(phase, phase)) for phase in PHASES]], lesion.present)


def omit(lesion: Crops, phases: Sequence[Phase]) -> Crops | None:
    """The crops with these phases marked absent, or None if the lesion has none of them anyway."""
    gone = torch.tensor([phase in phases for phase in PHASES])
    return Crops(lesion.images, lesion.present & ~gone) if (lesion.present & gone).any() else None


def _predict(classifier: CtClassifier, lesions: Sequence[Crops | None]) -> np.ndarray | None:
    """The probabilities of each lesion, with NaN for one that is None. None if all are."""
    if not any(lesions):
        return None
    found = classifier.predict([lesion for lesion in lesions if lesion])[0]
    probabilities = np.full((len(lesions), found.shape[1]), np.nan)
    probabilities[[lesion is not None for lesion in lesions]] = found
    return probabilities


def _compare(report: EvaluationReport, normal: Answers, others: dict[str, np.ndarray | None]) -> None:
    rows = []
    for name, probabilities in others.items():
        if probabilities is not None:
            used = ~np.isnan(probabilities[:, 0])
            truth, before, after = normal.truth[used], normal.probabilities[used], probabilities[used]
            cells = [f"{normal.right[used].mean():.2f} → {np.mean(after.argmax(1) == truth):.2f}"]
            cells += [_change(truth == at, before[:, at], after[:, at]) for at in range(len(normal.classes))]
            rows.append([name, len(truth), *cells])
    header = ["Input", "Lesions", "Accuracy", *(f"AUC, {name}" for name in normal.classes)]
    report.table(header, rows, "Normal → changed input on the same lesions, with DeLong's P")


def _change(truth: np.ndarray, before: np.ndarray, after: np.ndarray) -> str:
    if truth.all() or not truth.any():
        return "–"
    return f"{auc(truth, before):.2f} → {auc(truth, after):.2f} ({p_value(delong_p(truth, before, after)) or '–'})"


def _heat_maps(report: EvaluationReport, answers: Answers, sets: dict[str, np.ndarray | None]) -> None:
    shown = {name: probabilities for name, probabilities in sets.items() if probabilities is not None}
    figure, axes = panels(1, len(shown), (9.5, 1.15))
    order, edges = np.argsort(answers.truth, kind="stable"), np.cumsum(np.bincount(answers.truth))[:-1]
    for panel, (name, probabilities) in zip(axes, shown.items(), strict=True):
        picture = panel.imshow(probabilities[order].T, vmin=0, vmax=1, aspect="auto", interpolation="nearest")
        panel.set_title(name, fontsize="small", loc="left")
        panel.set_yticks(range(len(answers.classes)), answers.classes, fontsize="small")
        panel.set_xticks([])
        for edge in edges:
            panel.axvline(edge - 0.5, color="red")
    figure.colorbar(picture, ax=axes, shrink=0.4, label="Probability")
    report.figure(
        figure, "Each column is a lesion, grouped by true class in the rows' order. White: a phase is lacking"
    )
