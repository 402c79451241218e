"""Paints thrombi into the main veins of real livers, and counts those that are flagged. The thrombi are simulated.

python -m tests.benchmarks.thrombi COHORT.csv [--models DIR] [--split train] [--each 6] [--seed 0]

Each liver is also read as it is, with a mass beside an open vein, and twice with unopacified inflow.
"""

import argparse
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from dicom_node.reading.cohort import cohort_reader
from inference import pipeline
from inference.anatomy.organs import organ_finder
from inference.domain.protocol import Agent, Phase, PhaseCall, Protocol
from inference.domain.structures import Structure
from inference.domain.study import Modality, Study, Volume
from inference.domain.veins import Vein
from inference.imaging.grid import Grid
from inference.imaging.resampling import resample_labels
from inference.models.library import Library
from inference.training.sampling.scene import Scene
from inference.training.sampling.thrombi import add_inflow, add_mass_beside_vein, add_thrombus
from inference.training.segmentation.cohort import read_case
from inference.training.segmentation.preparing import scan_of
from inference.training.segmentation.recipes import RECIPES
from inference.training.segmentation.train import usable_cases
from inference.training.simulation.tissues import draw_exam
from inference.veins import read_veins

RECIPE = RECIPES["ct-lesions"]
MOST_TRIES = 10


def scene_of(scan, rng):
    grid = Grid(scan.image.shape, scan.spacing_mm)
    box = grid.box_around(scan.labels == Structure.LIVER, 40)
    images = {Phase.PORTAL: scan.image} | {phase: image for phase, image in scan.passes if phase is not Phase.PORTAL}
    images = {
        phase: np.where(np.isnan(each), scan.image, each)[box].astype(np.float32) for phase, each in images.items()
    }
    labels, marks = scan.labels[box].copy(), scan.marks[box].copy()
    return Scene(Modality.CT, grid.crop(box), images, labels, marks, draw_exam(Modality.CT, rng), 35)


def with_thrombus(scan, tumour, rng):
    """None where none can be made to show: by 20 HU against the blood, or by widening the vein."""
    for _ in range(MOST_TRIES):
        scene = scene_of(scan, rng)
        if tumour and rng.random() < 0.5:
            add_mass_beside_vein(scene, rng)
        if (painted := add_thrombus(scene, rng, tumour=tumour)) and painted.shows:
            return scene
    return None


def with_inflow(scan, rng):
    add_inflow(scene := scene_of(scan, rng), rng)
    return scene


def read(scene, library):
    calls = [PhaseCall(Volume(Modality.CT, scene.grid, image.copy), phase) for phase, image in scene.images.items()]
    study, protocol = Study(tuple(call.volume for call in calls)), Protocol(tuple(calls), Agent.IODINE, calls[0])
    aligned, drawing = pipeline.outline(pipeline.Survey(study, protocol, organ_finder(library)), library)
    veins = read_veins(aligned, drawing.anatomy)
    if veins.thrombi:
        veins = replace(veins, labels=resample_labels(veins.labels, drawing.anatomy.veins.grid, aligned.grid))
    return veins, resample_labels(scene.thrombus, scene.grid, aligned.grid)


def count(kind, scene, library, counts):
    veins, truth = read(scene, library)
    true = [thrombus for thrombus in veins.thrombi if (veins.thrombus_numbers[truth] == thrombus.number).any()]
    filled = set(veins.labels[truth].tolist()) if veins.thrombi else set()
    false = {vein for thrombus in veins.thrombi if thrombus not in true for vein in thrombus.veins} - filled
    verdict = true[0].tumour if true else "missed" if truth.any() else veins.tumour_in_vein
    counts.update({f"{kind}: {verdict}": 1, "thrombi": int(truth.any()), "thrombi flagged": int(bool(true))})
    counts.update({"clear veins read": len(set(veins.patent) - filled) + len(false), "clear veins flagged": len(false)})
    counts.update({"veins": len(Vein), "veins not assessable": len(veins.not_assessable)})
    return f"{kind} {verdict}{' and a false one' * bool(false)}"


def score(scans, library, each, seed):
    rng, inflow_rng, counts = np.random.default_rng(seed), np.random.default_rng([seed, 1]), Counter()
    for name, scan in scans:
        beside = scene_of(scan, rng)
        add_mass_beside_vein(beside, rng)
        scenes = [("as it is", scene_of(scan, rng)), ("mass beside", beside)]
        scenes += [(("bland", "tumour")[n % 2], with_thrombus(scan, n % 2 == 1, rng)) for n in range(each)]
        scenes += [("inflow", with_inflow(scan, inflow_rng)) for _ in range(2)]
        print(
            f"{name}: {', '.join(count(kind, scene, library, counts) for kind, scene in scenes if scene)}", flush=True
        )
    print(*(f"{name}: {number}" for name, number in sorted(counts.items())), sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohort", type=Path)
    parser.add_argument("--models", type=Path)
    parser.add_argument("--split", default="validation")
    parser.add_argument("--each", type=int, default=6, help="thrombi for each liver")
    parser.add_argument("--seed", type=int, default=0)
    args, reader = parser.parse_args(), cohort_reader()
    cases = [case for case in usable_cases(RECIPE, args.cohort, 0) if case.split == args.split]
    scans = (
        (case.name, scan_of(read_case(case, "mask", Modality.CT, reader), RECIPE, reader.library)) for case in cases
    )
    score(scans, Library(args.models), args.each, args.seed)
