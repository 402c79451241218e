"""Marks each labelled tumour of real CT scans with a click and with its diameter, and scores the outline that grows.

python tests/benchmarks/grown_outlines.py ../shared/data/ct/cases.csv
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from inference.detection.growing import Mark, grow
from inference.detection.size import measure
from inference.domain.aligned import AlignedStudy, AlignedVolume
from inference.domain.lesion import OutlineSource
from inference.domain.protocol import Agent, Phase, PhaseCall
from inference.domain.structures import Structure
from inference.domain.study import Modality, Volume
from inference.imaging.grid import Grid
from inference.imaging.masks import voxels_of
from inference.training.tables import read_table

SIZES_MM = (8, 50)
MOST_IN_A_SCAN, CLICKS_IN_LIVER = 6, 3


def trials(folder: Path, rng: np.random.Generator):
    """For each mark its kind, whether an outline grew, its Dice, and the error of its long axis in mm."""
    image = sitk.ReadImage(folder / "image.nii.gz")
    grid, pixels = Grid.of(image), sitk.GetArrayFromImage(image).astype(np.float32)
    labels = sitk.GetArrayFromImage(sitk.ReadImage(folder / "label.nii.gz"))
    portal = AlignedVolume(PhaseCall(Volume(Modality.CT, grid, lambda: pixels), Phase.PORTAL), pixels)
    aligned, liver = AlignedStudy(grid, Modality.CT, Agent.IODINE, portal, (portal,)), labels > 0
    numbers, _ = ndimage.label(labels == Structure.LESION)
    sizes = {n: measure(numbers[box] == n, grid.crop(box)) for n, box in enumerate(ndimage.find_objects(numbers), 1)}
    wanted = [number for number, size in sizes.items() if SIZES_MM[0] <= size.rounded_mm <= SIZES_MM[1]]
    for number in rng.permutation(wanted)[:MOST_IN_A_SCAN]:
        size, truth = sizes[number], numbers == number
        middle = tuple(np.mean([size.long_axis.start_mm, size.long_axis.end_mm], axis=0))
        for kind, mark in (("click", Mark(size.centre_mm)), ("diameter", Mark(middle, size.long_axis.length_mm))):
            found = grow(mark, aligned, liver, (numbers > 0) & ~truth)
            dice = 2 * (truth[found.box] & found.mask).sum() / (truth.sum() + found.mask.sum())
            error_mm = measure(found.mask, grid.crop(found.box)).long_axis.length_mm - size.long_axis.length_mm
            yield kind, found.source is OutlineSource.GROWN, dice, error_mm
    for voxel in rng.choice(voxels_of(labels == Structure.LIVER), CLICKS_IN_LIVER):
        found = grow(Mark(grid.point(voxel)), aligned, liver, numbers > 0)
        yield "click in plain liver", found.source is OutlineSource.GROWN, 0.0, 0.0


cases, results, rng = Path(sys.argv[1]), defaultdict(list), np.random.default_rng(0)
for row in read_table(cases, ["case", "split"]):
    if row.text("split") in (sys.argv[2:] or [row.text("split")]):
        for kind, *scores in trials(cases.parent / row.text("case"), rng):
            results[row.text("split"), kind].append(scores)
for key, scores in sorted(results.items()):
    grown, dice, error_mm = np.array(scores).T
    print(", ".join(key), f"grew for {grown.sum():.0f} of {len(grown)}")
    for name, chosen in (("grown", grown == 1), ("ball", grown == 0)):
        if dice[chosen].any():
            low, middle, high = np.percentile(error_mm[chosen], (10, 50, 90))
            print(
                f"  {name}: median Dice {np.median(dice[chosen]):.2f}, {(dice[chosen] < 0.5).sum()} under 0.5;", end=" "
            )
            print(f"long axis off by {middle:+.1f} mm ({low:+.1f} to {high:+.1f} in 80%)")
