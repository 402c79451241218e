"""Shows that each lesion classifier learns a simulated cohort in unseen livers, and is at chance with shuffled labels.

    python tests/benchmarks/classifiers.py WORK [MODEL ...]           small models, true and shuffled labels
    python tests/benchmarks/classifiers.py WORK [MODEL ...] --shipped  rebuilds the shipped MR model, into WORK

The livers are those of ../shared/data, under its split. A run that is interrupted goes on where it stopped.
"""

import argparse
import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from dicom_node.reading.cohort import cohort_reader
from inference.domain.structures import Structure
from inference.models.card import read_card
from inference.models.library import Model
from inference.training import runs
from inference.training.classifiers.example import MANIFEST, write_example
from inference.training.classifiers.hosts import real_hosts
from inference.training.classifiers.systems import CT, LIRADS, MR, SYSTEMS
from inference.training.manifest import Split, read_manifest
from inference.training.progress import Tracker
from inference.training.settings import CtSettings, LiradsSettings, MrSettings

DATA = Path(__file__).parents[3] / "shared" / "data"
BTCV = {
    6: "LIVER",
    1: "SPLEEN",
    2: "KIDNEY",
    3: "KIDNEY",
    4: "GALLBLADDER",
    8: "AORTA",
    9: "VENA_CAVA",
    10: "PORTAL_VEIN",
}
UNENHANCED = {"btcv_023", "btcv_025"}
SOURCES = {
    "ct": (
        "Host livers: LiTS (Bilic et al. 2023) with 3D-IRCADb-01 (Soler et al. 2010); CC BY-SA 4.0 as Task03 of the "
        "Medical Segmentation Decathlon, and reported as CC BY-NC-ND 4.0 in the challenge's release"
    ),
    "ct_organs": "Host livers: BTCV (Landman et al. 2015), doi:10.7303/syn3193805; terms unconfirmed",
}
TRACK = Tracker()
TERMS = "For non-commercial research only."
# The MR features need an aorta, which only ct_organs has labelled.
FOLDERS = {CT.name: ("ct", "ct_organs"), MR.name: ("ct_organs",), LIRADS.name: ("ct",)}
STUDIES_EACH = {CT.name: 5, MR.name: 4, LIRADS.name: 2}
SHIPPED = {MR.name: MrSettings()}
# Simulated lesions form tight clusters, to which one shuffle may give the right label by luck. The mean is what counts.
SHUFFLES = {CT.name: 2, MR.name: 12, LIRADS.name: 10}
SMALL = {
    CT.name: CtSettings(epochs=6, batch=32, width=8, pixels=32),
    MR.name: MrSettings(trees=100),
    LIRADS.name: LiradsSettings(epochs=8, batch=12, width=4, voxels=16, learning_rate=3e-3),
}


def write_livers(work, folders):
    rows = [("case", "patient", "split", "portal", "organs", "registered")]
    for folder in folders:
        with (DATA / folder / "cases.csv").open() as file:
            cases = [case for case in csv.DictReader(file) if case["case"] not in UNENHANCED]
        for case in cases:
            name, labels = case["case"], DATA / folder / case["case"] / "label.nii.gz"
            image = labels.with_name("image.nii.gz")
            if folder == "ct_organs":
                numbers = dict.fromkeys(range(14), 0) | {key: Structure[value].value for key, value in BTCV.items()}
                renumbered, labels = sitk.ChangeLabel(sitk.ReadImage(labels), numbers), work / f"{name}.nii.gz"
                sitk.WriteImage(renumbered, labels)
            rows.append((name, case.get("patient", name), case["split"], image, labels, "yes"))
    with (work / "livers.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return work / "livers.csv"


def cohort_for(system, work):
    folder, name = work / f"{system.name}-cohort", system.name
    if not (folder / MANIFEST).exists():
        hosts = real_hosts(name, write_livers(work, FOLDERS[name]), cohort_reader(), 0, TRACK)
        write_example(name, hosts, STUDIES_EACH[name], folder, 0)
    return system.read(read_manifest(folder / MANIFEST), system.scope, cohort_reader(), TRACK)


def run(system, cohort, settings, folder, shuffle=None):
    """Returns the card's figures. `shuffle` seeds a shuffling of the training labels."""
    training = [entry for entry in cohort.entries if entry.case.split is Split.TRAIN]
    unseen = [entry for entry in cohort.entries if entry.case.split is Split.VALIDATION]
    if shuffle is not None:
        order = np.random.default_rng(shuffle).permutation(len(training))
        training = [replace(entry, label=training[at].label) for entry, at in zip(training, order, strict=True)]
        if system is LIRADS:  # so short a training keeps much of its first weights, which would tilt all shuffles alike
            settings = replace(settings, seed=shuffle)
    if not folder.exists():
        sources = [SOURCES[name] for name in FOLDERS[system.name]]
        runs.train_on(system, replace(cohort, entries=training), folder, settings, TRACK, sources, TERMS)
    model = Model(folder, read_card(folder))
    if not model.card.validation:
        page = folder.with_name(f"{folder.name}.html")
        result, _ = runs.evaluate_on(system, replace(cohort, entries=unseen), model, page, TRACK)
        print(f"{folder.name}: {len(training)} training and {len(unseen)} validation lesions")
        print("\n".join(f"  {name}: {figure}" for name, figure in result.figures.items()), flush=True)
    return read_card(folder).validation[0].figures


def compare(system, cohort, work):
    name = system.name
    true = run(system, cohort, SMALL[name], work / f"{name}-true")
    shuffled = [run(system, cohort, SMALL[name], work / f"{name}-shuffled-{n}", n) for n in range(SHUFFLES[name])]
    print(f"{name}: true labels; mean (range) of {len(shuffled)} shuffles")
    for figure, value in true.items():
        values = [figures[figure] for figures in shuffled]
        print(f"  {figure}: {value:.2f}; {np.mean(values):.2f} ({min(values):.2f} to {max(values):.2f})", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("models", nargs="*")
    parser.add_argument("--shipped", action="store_true")
    args = parser.parse_args()
    work = args.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    for name in args.models or (SHIPPED if args.shipped else SMALL):
        system = SYSTEMS[name]
        cohort = cohort_for(system, work)
        if args.shipped:
            run(system, cohort, SHIPPED[name], work / name)
        else:
            compare(system, cohort, work)


if __name__ == "__main__":
    main()
