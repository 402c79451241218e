"""The HTML report on a segmentation model."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from inference.domain.card import Card, Validation
from inference.training.cards import counted
from inference.training.metrics import Estimate
from inference.training.report import EvaluationReport, panels
from inference.training.segmentation.trials import Trial

WORST_SHOWN = 6


def write_page(
    path: Path,
    card: Card,
    validation: Validation,
    estimates: dict[str, Estimate],
    trials: list[Trial],
    caveats: list[str],
) -> None:
    """Writes the figures, pictures of the worst cases, and a table of all cases."""
    report = EvaluationReport(f"{card.name}, version {card.version}")
    scans, patients = counted(len(trials), "scan"), counted(validation.patients, "patient")
    report.text(f"{scans} of {patients} from {validation.cohort}.")
    if validation.on == "simulation":
        report.notice("These figures come from simulation. They do not tell how the model does on real disease.")
    for caveat in caveats:
        report.notice(caveat)
    report.heading("Figures")
    lesions = {name: validation.figures.get(name.replace("sensitivity", "lesions", 1)) for name in estimates}
    rows = [
        (in_words(name), value, int(lesions[name] or 0) if "sensitivity" in name else None)
        for name, value in estimates.items()
    ]
    report.table(("Measure", "Mean (95% interval)", "Lesions"), rows, "Intervals are bootstrapped by patient.")
    report.heading("The worst cases")
    worst = sorted(trials, key=lambda trial: np.nan_to_num(next(iter(trial.figures.values())), nan=1.0))
    report.figure(overlays(worst[:WORST_SHOWN]), "Reference in green and result in red, where they differ most.")
    report.heading("Each case")
    names = list(dict.fromkeys(name for trial in trials for name in trial.figures))
    report.table(("Case", *map(in_words, names)), [(t.case, *(t.figures.get(name) for name in names)) for t in worst])
    report.write(path)


def overlays(trials: list[Trial]) -> Figure:
    """Each trial's slice, with the reference in green and the result in red."""
    figure, axes = panels(min(len(trials), 3), -(-len(trials) // 3), (3.6, 3.6))
    for panel in axes:
        panel.axis("off")
    for panel, trial in zip(axes, trials, strict=False):
        picture = trial.picture
        low, high = np.percentile(picture.values[picture.values > -200], (1, 99.5)).tolist()
        panel.imshow(picture.values, cmap="gray", vmin=low, vmax=high)
        for labels, colour in ((picture.truth, "lime"), (picture.found, "red")):
            for label in np.unique(labels[labels > 0]):
                panel.contour(labels == label, [0.5], colors=colour, linewidths=0.7)
        panel.set_title(trial.case, parse_math=False)
    return figure


def in_words(name: str) -> str:
    """A figure's name as a heading."""
    return name.replace("_", " ").capitalize().replace("dice", "Dice")
