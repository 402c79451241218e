"""Sets the contrast of simulated metastases beside that of real tumours, and times the simulator.

python tests/benchmarks/simulated_contrast.py ../shared/data/ct
"""

import sys
import time
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from inference.domain.protocol import Phase
from inference.domain.structures import Structure
from inference.domain.study import Modality
from inference.imaging.grid import Grid
from inference.training.manifest import Split, read_manifest
from inference.training.simulation.kinds import LesionKind, draw_design
from inference.training.simulation.patch import insert_lesion

SMALLEST_MM = 10
HALF_PATCH = (12, 48, 48)
PATCHES_PER_SCAN = 8


def contrast_hu(image, lesion, labels):
    around = ndimage.maximum_filter(lesion, (3, 17, 17)) & (labels == Structure.LIVER) & ~lesion
    return np.median(image[lesion]) - np.median(image[around])


def main(folder):
    rng = np.random.default_rng(0)
    real, simulated, seconds = [], [], []
    for case in read_manifest(folder / "cases.csv"):
        if case.split is not Split.TRAIN:
            continue
        scan, mask = (sitk.ReadImage(folder / case.name / name) for name in ("image.nii.gz", "label.nii.gz"))
        image, labels, grid = sitk.GetArrayFromImage(scan), sitk.GetArrayFromImage(mask), Grid.of(scan)
        tumours, _ = ndimage.label(labels == Structure.LESION)
        for number, tight in enumerate(ndimage.find_objects(tumours), 1):
            if max(tumours[tight].shape[1:]) * grid.spacing_mm[1] >= SMALLEST_MM:
                box = grid.widen(tight, 12)
                real.append(contrast_hu(image[box], tumours[box] == number, labels[box]))
        for centre in rng.choice(np.argwhere(labels == Structure.LIVER), PATCHES_PER_SCAN):
            box = tuple(slice(max(at - half, 0), at + half) for at, half in zip(centre, HALF_PATCH, strict=True))
            design = draw_design(rng, LesionKind.HYPOVASCULAR_METASTASIS)
            start = time.process_time()
            made = insert_lesion(image[box], labels[box], grid.spacing_mm, Modality.CT, Phase.PORTAL, rng, design)
            seconds.append(time.process_time() - start)
            if made and made.truth.diameter_mm >= SMALLEST_MM:
                simulated.append(contrast_hu(made.image, made.mask, made.labels))
    for name, values in (("real", real), ("simulated", simulated)):
        print(f"{len(values)} {name}: percentiles 10, 50 and 90 are {np.percentile(values, [10, 50, 90]).round()} HU")
    print(f"Median CPU time of an insertion: {1000 * np.median(seconds):.1f} ms")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
