"""Measures the feature rules on simulated lesions in real livers. Every figure it prints is from simulation.

    python tests/benchmarks/lesion_features.py ../shared/data/ct/cases.csv --split validation

The phases are moved by breathing and then registered, as in an analysis. The lesions' outlines are the true ones.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator
from functools import cache, partial
from itertools import cycle, islice, product
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from inference.anatomy.organs import find_organs
from inference.detection.size import measure
from inference.domain.facts import ClinicalFacts
from inference.domain.lesion import Feature, Lesion, LesionType
from inference.domain.protocol import Agent
from inference.domain.structures import Structure
from inference.domain.study import Modality, Volume
from inference.imaging.grid import Grid
from inference.imaging.resampling import resample_labels
from inference.lesions.decision import decide
from inference.lesions.features import measure_features
from inference.models.library import Library
from inference.registration import align
from inference.training.simulation import protocols
from inference.training.simulation.body import Body
from inference.training.simulation.kinds import draw_design
from inference.training.simulation.real import body_from_scan
from inference.training.simulation.study import simulate
from inference.training.simulation.tissues import draw_exam
from inference.training.simulation.truth import Truth
from inference.training.tables import read_table

PROTOCOLS = {
    "ct": (Modality.CT, Agent.IODINE, protocols.FOUR_PHASE),
    "ct-three-phase": (Modality.CT, Agent.IODINE, protocols.THREE_PHASE),
    "ct-portal": (Modality.CT, Agent.IODINE, protocols.SINGLE_PHASE),
    "mr": (Modality.MR, Agent.EXTRACELLULAR, protocols.UNENHANCED_MR + protocols.FOUR_PHASE),
    "mr-gadoxetate": (Modality.MR, Agent.GADOXETATE, protocols.UNENHANCED_MR + protocols.GADOXETATE_FIVE_PHASE),
}
MALIGNANT = {LesionType.HCC, LesionType.METASTASIS}
MAJOR = (Feature.NONRIM_APHE, Feature.NONPERIPHERAL_WASHOUT)
LESIONS_IN_A_LIVER = 10
LEAST_RATE, MOST_CALLED_BENIGN = 0.9, 0.01


def read_body(folder: Path) -> Body:
    """The reference liver, with the network's other organs."""
    image = sitk.ReadImage(folder / "image.nii.gz")
    grid, pixels = Grid.of(image), sitk.GetArrayFromImage(image).astype(np.float32)
    reference = sitk.GetArrayFromImage(sitk.ReadImage(folder / "label.nii.gz"))
    organs = find_organs(Volume(Modality.CT, grid, lambda: pixels), Library())
    others = resample_labels(organs.labels, organs.grid, grid)
    labels = np.where(reference > 0, reference, np.where(others == Structure.LIVER, 0, others))
    return body_from_scan(pixels, labels, grid, Modality.CT).cropped()


def described(
    bodies: list[Body], protocol: str, seed: int, breathing_mm: float, registered: bool
) -> Iterator[tuple[Truth, Lesion]]:
    modality, agent, moments = PROTOCOLS[protocol]
    rng = np.random.default_rng(seed)
    for body in cycle(bodies):
        designs = [draw_design(rng) for _ in range(LESIONS_IN_A_LIVER)]
        made = simulate(body, draw_exam(modality, rng, agent), moments, designs, rng, breathing_mm=breathing_mm)
        anatomy, organs_of = made.anatomy, cache(partial(find_organs, library=Library()))
        aligned = align(made.protocol, organs_of, anatomy.grid) if registered else made.aligned
        for each in made.lesions:
            if (mask := anatomy.lesions == each.number).any():
                lesion = Lesion(each.number, measure(mask, anatomy.grid))
                yield (
                    each.truth,
                    decide(measure_features(lesion, aligned, anatomy, ClinicalFacts()), (), ClinicalFacts()),
                )


def rates(feature: Feature, results: list[tuple[Truth, Lesion]], name: str) -> float:
    """Prints sensitivity and specificity, and returns the lower. What was not assessable counts as not found."""
    calls = Counter(
        (feature in truth.features, any(each.feature is feature and each.present for each in lesion.observations))
        for truth, lesion in results
    )
    with_it, without = calls[True, True] + calls[True, False], calls[False, False] + calls[False, True]
    if not (with_it and without):
        return 0.0
    sensitivity, specificity = calls[True, True] / with_it, calls[False, False] / without
    print(
        f"{name:42} sensitivity {sensitivity:6.1%} ({calls[True, True]}/{with_it}), "
        f"specificity {specificity:6.1%} ({calls[False, False]}/{without})"
    )
    return min(sensitivity, specificity)


def report(results: list[tuple[Truth, Lesion]]) -> bool:
    lowest = {feature: rates(feature, results, feature.label) for feature in Feature}
    passed = all(lowest[feature] >= LEAST_RATE for feature in MAJOR)
    for feature, least_mm in product(MAJOR, (10, 20)):
        larger = [(truth, lesion) for truth, lesion in results if lesion.size.rounded_mm >= least_mm]
        rates(feature, larger, f"{feature.label}, from {least_mm} mm")
    for kind in sorted({truth.kind for truth, _ in results}):
        types = Counter(lesion.type.value for truth, lesion in results if truth.kind is kind)
        print(f"{kind:42} " + ", ".join(f"{count} {name}" for name, count in types.most_common()))
    malignant = [lesion for truth, lesion in results if truth.type in MALIGNANT]
    benign = sum(
        lesion.type not in {*MALIGNANT, LesionType.INDETERMINATE} or lesion.grade.category in ("LR-1", "LR-2")
        for lesion in malignant
    )
    print(f"Malignant lesions given a benign type, LR-1 or LR-2: {benign}/{len(malignant)}")
    return passed and benign < MOST_CALLED_BENIGN * len(malignant)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", type=Path, help="a table of case and split, beside a folder for each case")
    parser.add_argument("--split", default="validation")
    parser.add_argument("--protocol", choices=PROTOCOLS, default="ct")
    parser.add_argument("--lesions", type=int, default=300)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--breathing-mm", type=float, default=10.0)
    parser.add_argument("--unregistered", action="store_true", help="leave the breathing in, as a residual error")
    options = parser.parse_args()
    rows = read_table(options.cases, ["case", "split"])
    bodies = [read_body(options.cases.parent / row.text("case")) for row in rows if row.text("split") == options.split]
    results = described(bodies, options.protocol, options.seed, options.breathing_mm, not options.unregistered)
    sys.exit(not report(list(islice(results, options.lesions))))


if __name__ == "__main__":
    main()
