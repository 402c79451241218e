"""Draws dilated bile ducts into real livers, and counts those that are taken for lesions. All of it is simulation.

python -m tests.benchmarks.ducts build/cohorts [MODELS_DIR]

"Trees" come from the simulator that trains the networks. "Spokes" are drawn by other rules, and train nothing.
"""

import sys
from pathlib import Path

import numpy as np
from scipy import ndimage

from dicom_node.reading.cohort import cohort_reader
from inference.domain.protocol import Phase
from inference.domain.structures import Structure
from inference.domain.study import Modality
from inference.models.library import Library
from inference.training.manifest import Split
from inference.training.segmentation.cohort import modality_of, read_case
from inference.training.segmentation.recipes import RECIPES
from inference.training.segmentation.scores import FOUND_SHARE, false_lesions
from inference.training.segmentation.train import usable_cases
from inference.training.segmentation.trials import predict
from inference.training.simulation.fields import step, tube
from inference.training.simulation.kinds import LesionKind, draw_design
from inference.training.simulation.patch import insert_lesion
from tests.support.ducts import with_ducts

WIDTHS_MM = (5, 10, 15)
BLOCKING_MM = 25
"""A lesion of this size sits at the confluence of ducts of 10 mm."""
SPOKES = 5


def trees(scan, width_mm, rng):
    volume = scan.volume
    return with_ducts(
        volume.pixels, scan.labels, volume.grid.spacing_mm, volume.modality, phase_of(scan), rng, width_mm
    )


def spokes(scan, width_mm, rng):
    """Five straight ducts from one point near the hilum, each forked once. They are water, in white noise."""
    image, spacing_mm, liver = scan.volume.pixels, scan.volume.grid.spacing_mm, scan.labels == Structure.LIVER
    deep = np.argwhere(ndimage.distance_transform_edt(liver, spacing_mm) > 12) * spacing_mm
    hilum = deep[np.linalg.norm(deep - deep.mean(0) - (-10, 0, 20), axis=1).argmin()]
    axes = [np.arange(size, dtype=np.float32) * mm for size, mm in zip(image.shape, spacing_mm, strict=True)]
    cover = np.zeros(image.shape, np.float32)
    for end in rng.choice(deep, SPOKES):
        fork = (hilum + end) / 2 + rng.normal(0, 5, 3)
        twigs = [(fork, end + rng.normal(0, 14, 3), (width_mm / 2.8, width_mm / 6)) for _ in range(2)]
        for stretch in [(hilum, fork, (width_mm / 2, width_mm / 2.8)), *twigs]:
            box, depth_mm = tube(axes, *stretch, 1)
            cover[box] = np.maximum(cover[box], step(depth_mm, 2) * liver[box])
    level = np.median(image[liver])
    on_mr = level * (3.5 if scan.phase is Phase.T2 else 0.4), level * 0.06
    bile = rng.normal(*((10, 10) if scan.volume.modality is Modality.CT else on_mr), image.shape)
    return (image + cover * (bile - image)).astype(np.float32), cover > 0.5


def phase_of(scan):
    return scan.phase or Phase.PORTAL


def marks(library, scan, image):
    return predict(scan.showing(image), library, lesions=True).lesions


def is_marked(library, scan, image, ducts):
    """Whether a lesion that touches no real one touches the ducts."""
    numbers = marks(library, scan, image)
    on_ducts = numbers * np.isin(numbers, np.unique(numbers[ducts]))
    return false_lesions(scan.labels == Structure.LESION, on_ducts) > 0


def finds_blocking(library, scan, kind, rng):
    (image, ducts), volume = trees(scan, 10, rng), scan.volume
    design = draw_design(rng, kind, BLOCKING_MM, 1.0)
    spacing_mm, phase = volume.grid.spacing_mm, phase_of(scan)
    made = insert_lesion(image, scan.labels, spacing_mm, volume.modality, phase, rng, design, ducts.confluence)
    beside_ducts = made.mask & ~ndimage.binary_dilation(ducts.mask)  # or marking the ducts alone would pass
    return (marks(library, scan, made.image)[beside_ducts] > 0).mean() >= FOUND_SHARE


def score(library, scans):
    rng = np.random.default_rng(0)
    for width_mm in WIDTHS_MM:
        drawn = ((scan, *trees(scan, width_mm, rng)) for scan in scans)
        in_trees = sum(is_marked(library, scan, image, ducts.mask) for scan, image, ducts in drawn)
        in_spokes = sum(is_marked(library, scan, *spokes(scan, width_mm, rng)) for scan in scans)
        print(
            f"  {width_mm} mm, of {len(scans)} volumes: trees marked in {in_trees}, spokes in {in_spokes}", flush=True
        )
    for kind in (LesionKind.HYPOVASCULAR_METASTASIS, LesionKind.CYST):
        found = sum(finds_blocking(library, scan, kind, rng) for scan in scans)
        print(f"  {kind} at the confluence: found in {found}", flush=True)


if __name__ == "__main__":
    for name in ("ct-lesions", "mr-lesions"):
        recipe = RECIPES[name]
        cases = usable_cases(recipe, next(Path(sys.argv[1], name).glob("*.csv")), 0)
        unseen = [case for case in cases if case.split is Split.VALIDATION and modality_of(case) is recipe.modality]
        print(name, flush=True)
        score(
            Library(*map(Path, sys.argv[2:3])),
            [read_case(case, "mask", recipe.modality, cohort_reader()) for case in unseen],
        )
