"""Couinaud segments on CT that is redrawn as MR: python -m tests.benchmarks.mr_segments DATA [train]

Random points in the liver stand for lesions. As on CT, a point is placed right if its segment lies within 5 mm.
"""

import csv
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

from inference.anatomy.couinaud import divide
from inference.domain.protocol import Agent, Phase
from inference.domain.study import Modality
from inference.models.library import Library
from inference.training.nifti import read_labels, read_volume
from inference.training.simulation.real import body_from_scan
from inference.training.simulation.study import simulate
from inference.training.simulation.tissues import Moment, draw_exam

LOBES = np.array([0, 1, 2, 2, 2, 3, 3, 3, 3])
SEQUENCES = (Phase.PORTAL, Phase.HEPATOBILIARY, Phase.IN_PHASE, Phase.T2)


def shares_right(found, truth, grid, rng):
    points = rng.choice(np.argwhere((truth > 0) & (found > 0)), 500)
    steps = np.round(np.concatenate([np.eye(3) * mm for mm in (-5, 0, 5)]) / grid.spacing_mm).astype(int)
    near = truth[tuple((points[:, None] + steps).clip(0, np.array(truth.shape) - 1).T)]
    own = found[tuple(points.T)]
    return (near == own).any(0).mean(), (LOBES[near] == LOBES[own]).any(0).mean()


def main(data, split="validation"):
    model, rng, figures = Library().require("couinaud"), np.random.default_rng(0), defaultdict(list)
    rows = csv.DictReader((Path(data) / "ct/cases.csv").read_text().splitlines())
    folders = [Path(data, "ct", row["case"]) for row in rows if row["split"] == split]
    for folder in [folder for folder in folders if (folder / "segments.nii.gz").exists()][:5]:
        volume = read_volume(folder / "image.nii.gz", Modality.CT)[0]
        labels, truth = (read_labels(folder / f"{name}.nii.gz")[0] for name in ("label", "segments"))
        body = body_from_scan(volume.pixels, labels, volume.grid, Modality.CT)
        exam = draw_exam(Modality.MR, rng, Agent.GADOXETATE)
        redrawn = simulate(body, exam, [Moment(phase) for phase in SEQUENCES], [], rng).protocol.calls
        for name, scan in [("CT", volume), *((f"MR {call.phase}", call.volume) for call in redrawn)]:
            found = divide(scan.pixels, labels > 0, scan.grid, scan.modality, model)
            figures[name].append(shares_right(found, truth, scan.grid, rng))
    for name, shares in figures.items():
        segment, lobe = np.mean(shares, 0)
        print(f"{name}, {len(shares)} patients: segment right {segment:.2f}, lobe right {lobe:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
