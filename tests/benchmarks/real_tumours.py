"""Describes every labelled tumour of real single-phase CT scans, and fails if one is called benign.

python tests/benchmarks/real_tumours.py ../shared/data/ct/cases.csv
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from inference.detection.size import measure
from inference.domain.aligned import AlignedStudy, AlignedVolume
from inference.domain.anatomy import Anatomy
from inference.domain.facts import ClinicalFacts
from inference.domain.lesion import Lesion, LesionType
from inference.domain.protocol import Agent, Phase, PhaseCall
from inference.domain.structures import Structure
from inference.domain.study import Modality, Volume
from inference.imaging.grid import Grid
from inference.lesions.decision import decide
from inference.lesions.features import measure_features
from inference.training.tables import read_table

NECROSIS_HU = 35
SMALLEST_NECROSIS_ML = 0.2


def types_in(folder: Path) -> Counter:
    image = sitk.ReadImage(folder / "image.nii.gz")
    grid, pixels = Grid.of(image), sitk.GetArrayFromImage(image).astype(np.float32)
    labels = sitk.GetArrayFromImage(sitk.ReadImage(folder / "label.nii.gz"))
    portal = AlignedVolume(PhaseCall(Volume(Modality.CT, grid, lambda: pixels), Phase.PORTAL), pixels)
    aligned = AlignedStudy(grid, Modality.CT, Agent.IODINE, portal, (portal,))
    tumours = labels == Structure.LESION
    # The worst outline that a network could draw: around the dead centre alone.
    necrosis = tumours & (ndimage.uniform_filter(pixels, (1, 3, 3)) < NECROSIS_HU)
    found = Counter()
    for outline, mask, least_ml in (("whole", tumours, 0), ("darkest part", necrosis, SMALLEST_NECROSIS_ML)):
        numbers, _ = ndimage.label(mask)
        anatomy = Anatomy(grid, (labels > 0).astype(np.uint8), numbers)
        for number, box in enumerate(ndimage.find_objects(numbers), 1):
            if np.count_nonzero(part := numbers[box] == number) * grid.voxel_ml >= least_ml:
                outlined, facts = Lesion(number, measure(part, grid.crop(box))), ClinicalFacts()
                lesion = decide(measure_features(outlined, aligned, anatomy, facts), (), facts)
                found[outline, lesion.type] += 1
    return found


cases, totals = Path(sys.argv[1]), Counter()
for row in read_table(cases, ["case", "split"]):
    totals.update({(row.text("split"), *key): n for key, n in types_in(cases.parent / row.text("case")).items()})
for key, count in sorted(totals.items()):
    print(", ".join(key), count)
sys.exit(any(kind not in (LesionType.INDETERMINATE, LesionType.METASTASIS, LesionType.HCC) for *_, kind in totals))
