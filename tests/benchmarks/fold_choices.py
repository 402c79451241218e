"""Tries the recipes' choices against their alternatives, on folds of the training patients.

python -m tests.benchmarks.fold_choices build/cohorts build/choices [masses] [echoes] [length] [ducts]

Networks that the second folder lacks are trained first, which takes hours. A choice stays if:
masses: less of a mass beside the liver is taken for liver, and liver Dice falls by under 0.005;
echoes, length: Dice is higher;
ducts: they are marked half as often or less, and of the lesions elsewhere no more than a twentieth are lost.
"""

import sys
from pathlib import Path
from unittest import mock

import numpy as np
import torch

from dicom_node.reading.cohort import cohort_reader
from inference.anatomy.organs import organ_finder, reference_organs
from inference.domain.protocol import Agent, Phase, PhaseCall, Protocol
from inference.domain.structures import Structure
from inference.imaging.masks import largest_part
from inference.models.library import Library
from inference.training.manifest import Split, fold
from inference.training.progress import Tracker
from inference.training.sampling import lesions, organs
from inference.training.sampling.masses import grow_mass
from inference.training.segmentation.cohort import modality_of, read_case
from inference.training.segmentation.recipes import RECIPES, Task
from inference.training.segmentation.scores import dice
from inference.training.segmentation.train import Run, train, usable_cases
from inference.training.segmentation.trials import FALSE_LESIONS, run_trial, with_simulated_lesions
from tests.benchmarks.ducts import score

FOLDS = {"ct-organs": 3, "ct-lesions": 3, "mr-organs": 0, "mr-lesions": 0}
MASS_STEPS = 1500
SHORT_STEPS = {"ct-lesions": 2400, "mr-lesions": 2800}
DRAWS_PER_SCAN = 3


def cohort(name):
    return next((COHORTS / name).glob("*.csv"))


def trained(name, arm, steps, first_stage="ducts"):
    models = OUT / arm
    if not (models / name).exists():
        start = None
        if name == "mr-lesions":
            start = trained("ct-lesions", first_stage, SHORT_STEPS["ct-lesions"]).require("ct-lesions")
        run = Run(name, cohort(name), models / name, steps, start_from=start, held_out_fold=FOLDS[name])
        train(run, cohort_reader(), Tracker())
    return Library(models)


def held_out(name):
    modality = RECIPES[name].modality
    cases = [case for case in usable_cases(RECIPES[name], cohort(name), 0) if case.split is Split.TRAIN]
    patients = fold((case.patient for case in cases), FOLDS[name])
    return [
        read_case(case, "mask", modality, cohort_reader())
        for case in cases
        if case.patient in patients and modality_of(case) is modality
    ]


def liver_in(library, scan, *echoes):
    """By the organ network alone, as the shipped lesion networks have seen these patients."""
    calls = tuple(PhaseCall(each.volume, each.phase or Phase.PORTAL) for each in (scan, *echoes))
    found = reference_organs(calls[0], Protocol(calls, Agent.UNKNOWN, calls[0]), organ_finder(library))
    return largest_part(found.odds_on(found.liver_odds, scan.volume.grid) > 0)


def liver_dice(library, scan, *echoes):
    return dice(np.isin(scan.labels, (Structure.LIVER, Structure.LESION)), liver_in(library, scan, *echoes))


def show(what, values):
    print(f"{what}: {np.mean(values):.3f} of {len(values)}", np.round(values, 3).tolist(), flush=True)


def share_taken_for_liver(library, scans):
    rng = np.random.default_rng(0)
    for scan in scans * DRAWS_PER_SCAN:
        labels = torch.from_numpy(scan.labels)
        image, _, _, mass = grow_mass(torch.tensor(scan.volume.pixels), labels, scan.volume.grid.spacing_mm, False, rng)
        if mass.any():
            yield liver_in(library, scan.showing(image.numpy()))[mass.numpy()].mean()


def masses():
    def within_only(image, labels, spacing_mm, in_liver, rng):
        return grow_mass(image, labels, spacing_mm, in_liver, rng) if in_liver else (image, labels, (), labels < 0)

    libraries, scans = {"with": trained("ct-organs", "with", MASS_STEPS)}, held_out("ct-organs")
    with mock.patch.object(organs, "grow_mass", within_only):
        libraries["without"] = trained("ct-organs", "without", MASS_STEPS)
    for arm, library in libraries.items():
        show(f"{arm} masses beside the liver, liver Dice", [liver_dice(library, scan) for scan in scans])
        inside = [
            liver_in(library, scan)[mask].mean() for scan in scans if (mask := scan.labels == Structure.LESION).any()
        ]
        show("  share of the real tumours that lies in the liver", inside)
        show("  share of a simulated mass that is taken for liver", list(share_taken_for_liver(library, scans)))


def echoes():
    steps, scans = RECIPES["mr-organs"].steps, held_out("mr-organs")
    library = trained("mr-organs", f"mr-organs-{steps}", steps)
    opposed = {scan.case.patient: scan for scan in scans if scan.phase is Phase.OPPOSED_PHASE}
    in_phase = [scan for scan in scans if scan.phase is Phase.IN_PHASE]
    show("in phase alone, liver Dice", [liver_dice(library, scan) for scan in in_phase])
    show("with its echo", [liver_dice(library, scan, opposed[scan.case.patient]) for scan in in_phase])


def length():
    for steps in (RECIPES["mr-organs"].steps, RECIPES["mr-organs"].steps // 2):
        library = trained("mr-organs", f"mr-organs-{steps}", steps)
        show(f"mr-organs, {steps} steps, liver Dice", [liver_dice(library, scan) for scan in held_out("mr-organs")])
    for steps in (SHORT_STEPS["mr-lesions"], SHORT_STEPS["mr-lesions"] // 2):
        detect_on_mr(steps)


def ducts():
    for name, steps in SHORT_STEPS.items():
        for arm, add_ducts in (("plain", lambda scene, rng: None), ("ducts", lesions.add_ducts)):
            with mock.patch.object(lesions, "add_ducts", add_ducts):
                library = trained(name, arm, steps, arm)
            detect(f"{name}, {arm}", name, library)
            score(library, held_out(name))


def detect_on_mr(steps):
    library = trained("mr-lesions", f"mr-lesions-{steps}", steps)
    detect(f"mr-lesions, {steps} steps", "mr-lesions", library)


def detect(what, name, library):
    """For comparisons only: the shipped organ network, which helps, has seen these patients."""
    scans, rng = held_out(name), np.random.default_rng(0)
    if name == "mr-lesions":
        scans, what = [with_simulated_lesions(scan, rng) for scan in scans * DRAWS_PER_SCAN], f"{what}, simulated"
    trials = [run_trial(Task.LESIONS, scan, library) for scan in scans]
    found = [lesion.found for trial in trials for lesion in trial.detections if lesion.long_axis_mm >= 10]
    print(
        f"{what}, {len(trials)} volumes:",
        f"liver Dice {np.mean([trial.figures['liver_dice'] for trial in trials]):.3f},",
        f"lesion Dice {np.nanmean([trial.figures['lesion_dice'] for trial in trials]):.3f},",
        f"found {sum(found)}/{len(found)} from 10 mm, {sum(trial.figures[FALSE_LESIONS] for trial in trials)} false",
        flush=True,
    )


if __name__ == "__main__":
    COHORTS, OUT = map(Path, sys.argv[1:3])
    choices = {choice.__name__: choice for choice in (masses, echoes, length, ducts)}
    for word in sys.argv[3:] or choices:
        choices[word]()
