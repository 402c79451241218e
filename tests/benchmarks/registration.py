"""Measures registration on real scans.

OMP_NUM_THREADS=1 python -m tests.benchmarks.registration ../shared/data [known] [stock] [sequences] [phases]
"""

import csv
import sys
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from dicom_node.reading.files import find_files
from dicom_node.reading.studies import read_studies
from inference.anatomy.organs import find_organs
from inference.domain.structures import Structure
from inference.models.library import Library
from inference.registration import register
from inference.registration.warping import warp
from tests.benchmarks.stock_registration import stock_registration
from tests.support.breathing import (
    breath,
    ct_pair,
    deformed,
    errors_mm,
    liver_dice,
    liver_points,
    misdrawn,
    mr_organs,
)

LARGEST_MM = 20.0


def validation_cases(folder):
    with (folder / "cases.csv").open() as file:
        return [folder / row["case"] for row in csv.DictReader(file) if row["split"] == "validation"]


def known(data, method=lambda fixed, moving: register(fixed, moving).transform):
    print(f"Deformed by up to {LARGEST_MM:g} mm: mean error in the liver before and after, 95th percentile, CPU time")
    rng = np.random.default_rng(0)
    pairs = [(case, ct_pair(case, rng)) for case in validation_cases(data / "ct_organs")]
    pairs += [(c, (mr_organs(c, "in_phase"), mr_organs(c, "opposed_phase"))) for c in validation_cases(data / "mr")]
    for case, (first, second) in pairs:
        truth = breath(first, LARGEST_MM, rng)
        fixed = deformed(first, truth)
        seen, start = (misdrawn(fixed, rng), misdrawn(second, rng)), time.process_time()
        found, seconds = method(*seen), time.process_time() - start
        before, after = (errors_mm(liver_points(fixed), t, truth) for t in (sitk.Transform(), found))
        print(f"  {case.name} {before.mean():.1f} {after.mean():.2f} {np.quantile(after, 0.95):.1f} {seconds:.1f} s")


def stock(data):
    print("With SimpleITK's own optimisers")
    known(data, stock_registration)


def sequences(data):
    print("T2 to in-phase MR: Dice of the published outlines before and after. The registration sees spoilt ones.")
    rng = np.random.default_rng(0)
    cases = sorted(t2.parent for t2 in (data / "mr").glob("*/t2.nii.gz"))
    patients = [(case.name, mr_organs(case, "in_phase"), mr_organs(case, "t2")) for case in cases]
    for name, fixed, moving in patients:
        found = register(misdrawn(fixed, rng), misdrawn(moving, rng))
        print(f"  {name} {_dice(fixed, moving, found)} {_fit(found)}")
    for (_, fixed, _), (_, _, moving) in pairwise(patients):
        print(f"  two patients {_fit(register(fixed, moving))}")


def phases(data):
    print("CT phases: Dice of the network's outlines before and after, and CPU seconds with the final resampling")
    references = []
    for folder in sorted((data / "studies").glob("hcc_*")):
        volumes = read_studies(find_files(folder))[0].study.volumes
        *others, fixed = (find_organs(volume, Library()) for volume in volumes)
        organs = fixed.grid.crop(fixed.grid.box_around(np.isin(fixed.labels, (Structure.LIVER, Structure.SPLEEN)), 20))
        target, transforms = organs.with_spacing(volumes[-1].grid.spacing_mm), []
        for volume, moving in zip(volumes, others, strict=False):
            start = time.process_time()
            found = register(fixed, moving)
            warp(volume.pixels, volume.grid, target, found.transform)
            seconds = time.process_time() - start
            transforms.append(found.transform)
            print(f"  {folder.name} {_dice(fixed, moving, found)} {_fit(found)} {seconds:.1f} s onto {target.shape}")
        detour = sitk.CompositeTransform([register(others[1], others[0]).transform, transforms[1]])
        apart_mm = errors_mm(liver_points(fixed), transforms[0], detour).mean()
        print(f"    direct and by way of the middle phase: {apart_mm:.1f} mm apart")
        if not folder.name.endswith("treated"):
            references.append(fixed)
    for fixed, moving in pairwise([*references, references[0]]):
        found = register(fixed, moving)
        print(f"  two patients {_dice(fixed, moving, found)} {_fit(found)}")


def _dice(fixed, moving, found):
    return f"{liver_dice(fixed, moving, sitk.Transform()):.3f} {liver_dice(fixed, moving, found.transform):.3f}"


def _fit(found):
    return f"fit {found.fit:.2f}{'' if found.fits else ' (refused)'}"


if __name__ == "__main__":
    for part in (known, stock, sequences, phases):
        if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
            part(Path(sys.argv[1]))
