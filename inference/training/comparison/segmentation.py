"""Two segmentation models on the same scans."""

import math
from collections.abc import Sequence
from dataclasses import replace

from inference.training import cards
from inference.training.comparison.paired import Difference, difference
from inference.training.comparison.patients import Pair
from inference.training.manifest import Case
from inference.training.progress import Tracker
from inference.training.reader import CohortReader
from inference.training.report import EvaluationReport
from inference.training.segmentation.cohort import read_case
from inference.training.segmentation.evaluate import SIZE_BANDS_MM
from inference.training.segmentation.page import in_words, overlays
from inference.training.segmentation.recipes import Recipe
from inference.training.segmentation.trials import FALSE_LESIONS, Trial, run_trial, why_unscorable

PICTURES = 3
Trials = Sequence[tuple[Trial, Trial]]
"""For each scan the installed model's trial, and the candidate's."""


def run_trials(
    pair: Pair, recipe: Recipe, cases: Sequence[Case], reader: CohortReader, track: Tracker
) -> tuple[list[cards.Trace], Trials]:
    """Sends each scan through the pipeline with either model, and returns the scans that count with their trials."""
    done = []
    for case in track.each(cases, "Comparing"):
        scan = read_case(case, recipe.task.column, recipe.modality, reader)
        pair.recognise(scan)
        if scan.volume.modality is not recipe.modality:
            track.say(f"{case.name} is left out, as it is {scan.volume.modality}.")
        elif lack := why_unscorable(recipe.task, scan, pair.installed.card, pair.candidate.card):
            track.say(f"{case.name} is left out, as {lack}.")
        elif pair.is_unseen(case.patient):
            old, new = (run_trial(recipe.task, scan, replace(reader.library, on_trial=m)) for m in pair.models.values())
            done.append((cards.Trace(case, scan.simulated, scan.fingerprint), (old, new)))
    done = [each for each in done if pair.is_unseen(each[0].case.patient)]
    return [trace for trace, _ in done], [trials for _, trials in done]


def differences(trials: Trials) -> list[Difference]:
    """Sensitivities over lesions, and then the means over scans."""
    found = []
    lesions = [(old.patient, *both) for old, new in trials for both in zip(old.detections, new.detections, strict=True)]
    for band, (least_mm, most_mm) in SIZE_BANDS_MM.items():
        if rows := [(who, old.found, new.found) for who, old, new in lesions if least_mm <= old.long_axis_mm < most_mm]:
            found += difference(in_words(f"sensitivity_{band}"), *zip(*rows, strict=True))
    for name in _figures(trials):
        rows_of_name = ((old.patient, *(one.figures.get(name, math.nan) for one in (old, new))) for old, new in trials)
        found += difference(in_words(name), *zip(*rows_of_name, strict=True), lower_is_better="dice" not in name)
    return found


def describe(report: EvaluationReport, trials: Trials) -> None:
    """Adds pictures of the scans on which the candidate does worst against the installed model, and a table of all."""
    names = _figures(trials)

    def gain(both: tuple[Trial, Trial]) -> tuple[float, float]:
        old, new = (sum(d.found for d in one.detections) - one.figures.get(FALSE_LESIONS, 0) for one in both)
        change = both[1].figures.get(names[0], math.nan) - both[0].figures.get(names[0], math.nan)
        return new - old, 0.0 if math.isnan(change) else change

    ranked = sorted(trials, key=gain)
    report.heading("Where the candidate compares worst")
    for at, role in enumerate(("installed", "candidate")):
        caption = f"The {role} model in red and the reference in green, where they differ most."
        report.figure(overlays([both[at] for both in ranked[:PICTURES]]), caption)
    report.heading("Each case")
    rows = [
        (old.case, *(" → ".join(_shown(one.figures.get(name, math.nan)) for one in (old, new)) for name in names))
        for old, new in ranked
    ]
    report.table(("Case", *map(in_words, names)), rows, "Installed → candidate")


def _figures(trials: Trials) -> list[str]:
    return list(dict.fromkeys(name for both in trials for trial in both for name in trial.figures))


def _shown(value: float) -> str:
    return "–" if math.isnan(value) else f"{round(value, 2):g}"
