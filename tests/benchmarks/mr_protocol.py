"""Simulated lesions in a full MR protocol: python -m tests.benchmarks.mr_protocol DATA [validation|train] [MODELS]

The bodies are real, from the in-phase scans of CHAOS. Every sequence is drawn, with breathing between them, and goes
through the organ network, registration and detection. Lesions are of every kind, whether they can be seen or not.
"""

import csv
import sys
from pathlib import Path

import numpy as np

from inference import pipeline
from inference.anatomy.organs import organ_finder
from inference.domain.protocol import Agent, Phase
from inference.domain.structures import Structure
from inference.domain.study import Modality
from inference.imaging.resampling import resample_labels
from inference.imaging.resizing import resize
from inference.models.library import Library
from inference.training.nifti import read_labels, read_volume
from inference.training.simulation.kinds import draw_design
from inference.training.simulation.protocols import FOUR_PHASE, GADOXETATE_FIVE_PHASE
from inference.training.simulation.real import body_from_scan
from inference.training.simulation.study import simulate
from inference.training.simulation.tissues import Moment, draw_exam

STRUCTURES = np.array([0, Structure.LIVER, Structure.KIDNEY, Structure.KIDNEY, Structure.SPLEEN], np.uint8)
DYNAMIC = {Agent.EXTRACELLULAR: FOUR_PHASE, Agent.GADOXETATE: GADOXETATE_FIVE_PHASE}
SIZES_MM, LESIONS_PER_STUDY, SLICE_MM, BREATHING_MM = (10, 45), 8, 4.0, 8.0


def studies(data, split):
    rng = np.random.default_rng(0)
    rows = csv.DictReader((Path(data) / "mr/cases.csv").read_text().splitlines())
    for folder in [Path(data, "mr", row["case"]) for row in rows if row["split"] == split][:3]:
        volume = read_volume(folder / "in_phase.nii.gz", Modality.MR)[0]
        grid = volume.grid.with_spacing((SLICE_MM, *volume.grid.spacing_mm[1:]))
        labels = STRUCTURES[resample_labels(*read_labels(folder / "t1_label.nii.gz"), grid)]
        body = body_from_scan(resize(volume.pixels, grid.shape), labels, grid, Modality.MR)
        for agent, dynamic in DYNAMIC.items():
            designs = [draw_design(rng, None, mm) for mm in np.exp(rng.uniform(*np.log(SIZES_MM), LESIONS_PER_STUDY))]
            moments, exam = (*dynamic, Moment(Phase.T2), Moment(Phase.DWI)), draw_exam(Modality.MR, rng, agent)
            yield f"{folder.name}, {agent}", simulate(body, exam, moments, designs, rng, breathing_mm=BREATHING_MM)


def main(data, split="validation", models=None):
    library, hits, false = Library(models and Path(models)), [], []
    for name, made in studies(data, split):
        _, drawing = pipeline.outline(pipeline.Survey(made.study, made.protocol, organ_finder(library)), library)
        found = drawing.anatomy.lesions
        truth = resample_labels(made.anatomy.lesions, made.anatomy.grid, drawing.anatomy.grid)
        seen = {lesion.truth: (found[truth == lesion.number] > 0).mean() >= 0.1 for lesion in made.lesions}
        others = [lesion for lesion in drawing.lesions if not truth[found == lesion.number].any()]
        hits, false = hits + list(seen.values()), [*false, len(others)]
        missed = [f"{lesion.kind} of {lesion.diameter_mm:.0f} mm" for lesion, hit in seen.items() if not hit]
        print(
            f"{name}: missed {missed}, false {[(o.size.rounded_mm, round(o.confidence, 2)) for o in others]}",
            flush=True,
        )
    print(f"In simulation: found {sum(hits)} of {len(hits)}, {np.mean(false):.1f} false a study")


if __name__ == "__main__":
    main(*sys.argv[1:])
