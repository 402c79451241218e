"""Counts the features that the rules find in balls of plain liver, as they would in a false detection.

python -m tests.benchmarks.plain_liver STUDY_FOLDER...
"""

import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from dicom_node.reading.files import find_files
from dicom_node.reading.studies import read_studies
from inference import pipeline
from inference.detection.size import measure
from inference.domain.facts import ClinicalFacts
from inference.domain.lesion import Feature, Lesion
from inference.domain.protocol import ArterialTiming
from inference.lesions.features import measure_features
from inference.models.library import Library

SIZES_MM, EACH, NUMBER = (10, 14, 20, 30), 15, 200
COUNTED = {Feature.NONRIM_APHE, Feature.RIM_APHE, Feature.NONPERIPHERAL_WASHOUT, Feature.CAPSULE}


def features_of_balls(aligned, anatomy):
    grid, rng = anatomy.grid, np.random.default_rng(0)
    plain = (anatomy.liver & (anatomy.lesions == 0))[:, ::2, ::2]
    depth_mm = ndimage.distance_transform_edt(plain, np.multiply(grid.spacing_mm, (1, 2, 2)))
    for size_mm in SIZES_MM:
        for centre in rng.choice(np.argwhere(depth_mm > size_mm / 2 + 3), EACH) * (1, 2, 2):
            axes = zip(np.indices(grid.shape, sparse=True), centre, grid.spacing_mm, strict=True)
            ball = sum(((axis - at) * mm).astype(np.float32) ** 2 for axis, at, mm in axes) <= (size_mm / 2) ** 2
            marked = replace(anatomy, lesions=np.where(ball, NUMBER, anatomy.lesions))
            yield measure_features(Lesion(NUMBER, measure(ball, grid)), aligned, marked, ClinicalFacts()).present


if __name__ == "__main__":
    library, counts = Library(), {}
    for folder in sys.argv[1:]:
        (source,) = read_studies(find_files(Path(folder)))
        aligned, drawing = pipeline.outline(pipeline.survey(source.study, library), library)
        is_late = any(volume.call.arterial_timing is ArterialTiming.LATE for volume in aligned.volumes)
        own = counts.setdefault("With a late arterial pass" if is_late else "Without", Counter())
        for present in features_of_balls(aligned, drawing.anatomy):
            own.update(["balls", *map(str, present & COUNTED)])
    print(*(f"{name}: {dict(own)}" for name, own in counts.items()), sep="\n")
