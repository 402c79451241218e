"""The abdominal organs and their vessels."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from inference.domain.structures import Structure
from inference.training.simulation import body
from inference.training.simulation.body import AIR, FAT, VISCERA
from inference.training.simulation.fields import tube, within
from inference.training.simulation.phantom.canvas import TissueCanvas
from inference.training.simulation.tissues import AORTA, FLUID, LIVER, PORTAL_VEIN, Tissue

Course = Sequence[tuple[float, ...]]
"""The z, y, x and radius of each bend, in mm."""

SLOW_SPLEEN = replace(body.SPLEEN, enhancement=(0.95, 1.35, 0.75))  # the mottle of the arterial phase
MEDULLA = replace(body.KIDNEY, enhancement=(0.8, 1.7, 1.7), t1=0.55, t2=3.4)
PANCREAS = replace(VISCERA, enhancement=(1.3, 0.95, 0.6), t1=1.05, t2=1.2)
CHYME = replace(FLUID, hu=18, t1=0.5, t2=3.8)

AORTA_COURSE = ((140, 26, 26, 12.5), (50, 14, 19, 12), (-20, 6, 10, 11), (-150, 5, 6, 9.5))
CAVA_COURSE = ((85, -14, -26, 13), (45, -4, -29, 12), (-20, 0, -30, 11), (-150, 4, -23, 11))
PORTAL_TRUNK = ((-120, -34, -6, 4.5), (-52, -32, -4, 6), (-25, -24, -24, 6.5), (-6, -20, -46, 6.5))
SPLENIC_VEIN = ((-52, -32, -4, 4.5), (-42, -20, 35, 4), (-28, 12, 66, 4), (-12, 34, 84, 3.5))
PORTAL_BRANCHES = (
    ((-6, -20, -46, 6), (0, -10, -70, 5), (16, -28, -92, 3.6), (38, -30, -98, 2.4)),
    ((0, -10, -70, 4.5), (-2, 22, -86, 3.6), (-12, 48, -98, 2.4)),
    ((-6, -20, -46, 5), (12, -34, -28, 4.6), (14, -58, -18, 4.2), (28, -58, 22, 2.4)),
)
HEPATIC_VEINS = (
    ((54, -5, -30, 6), (44, 10, -66, 5), (14, 16, -100, 3.6), (-40, 12, -114, 2)),
    ((54, -5, -30, 5.5), (44, -32, -48, 4.5), (10, -54, -68, 3.2), (-18, -58, -80, 2)),
    ((54, -5, -30, 5), (48, -34, -8, 4), (38, -50, 30, 2.2)),
)
TWIGS = 55
BOWEL_LOOPS = 26


def paint_abdomen(canvas: TissueCanvas, cavity: np.ndarray) -> None:
    """Paints the organs and their vessels. `cavity` is the depth within the abdomen."""
    _paint_liver(canvas, cavity)
    _paint_stomach(canvas, cavity)
    _paint_spleen(canvas, cavity)
    for side, height in ((-1, -88), (1, -72)):
        _paint_kidney(canvas, side, height)
    box, depth = canvas.blob(canvas.vary((-44, -52, -62), (28, 21, 14), turn=0.4, lean=(0.35, 0.25)))
    canvas.paint(box, depth > 0, VISCERA, Structure.GALLBLADDER)
    canvas.paint(box, depth > 1.3, FLUID, Structure.GALLBLADDER)
    _paint_in_fat(canvas, ((-78, -26, -24, 14), (-50, -44, 2, 10), (-38, -32, 42, 11), (-22, 4, 74, 9)), PANCREAS)
    _paint_vessel(canvas, AORTA_COURSE, AORTA, Structure.AORTA)
    _paint_vessel(canvas, CAVA_COURSE, body.VENA_CAVA, Structure.VENA_CAVA)
    _paint_vessel(canvas, PORTAL_TRUNK, PORTAL_VEIN, Structure.PORTAL_VEIN)
    _paint_vessel(canvas, SPLENIC_VEIN, PORTAL_VEIN, Structure.PORTAL_VEIN)
    _paint_in_fat(canvas, ((-36, 2, 9, 3.5), (-48, -18, 10, 3.5), (-135, -26, 10, 2.5)), AORTA)
    for branch in PORTAL_BRANCHES:  # where they cross the porta hepatis
        _paint_in_fat(canvas, branch, PORTAL_VEIN)
    _paint_tree(canvas, PORTAL_BRANCHES, PORTAL_VEIN)
    _paint_tree(canvas, HEPATIC_VEINS, body.HEPATIC_VEIN)
    _paint_bowel(canvas, cavity)


def _paint_liver(canvas: TissueCanvas, cavity: np.ndarray) -> None:
    """Three merged lobes, moulded by the diaphragm and the wall, less the porta hepatis and the fissure."""
    box, axes = within(canvas.axes, (-125, -100, -145), (95, 100, 105))
    lobes = (
        canvas.vary((20, 2, -92), (108, 92, 58), turn=0.05, lean=(0.0, 0.3)),
        canvas.vary((28, -58, -8), (54, 33, 76), turn=0.08, lean=(0.22, 0.22)),
        canvas.vary((18, -16, -16), (30, 14, 20)),
    )
    depth = 7 * np.log(sum(np.exp(lobe.depth_mm(axes) / 7) for lobe in lobes)) + 1.3 * canvas.waves(70, box)
    depth = -4 * np.log(np.exp(-depth / 4) + np.exp(-(cavity[box] + 0.5) / 4))
    canvas.paint(box, depth > 0, LIVER, Structure.LIVER)
    for cleft in (
        canvas.vary((-22, -24, -32), (22, 13, 30), turn=-0.1),
        canvas.vary((-12, -68, -14), (30, 30, 2.6), turn=0.1),
    ):
        box, depth = canvas.blob(cleft, 0.5)
        canvas.paint(box, (depth > 0) & canvas.holds(LIVER, box), FAT)


def _paint_stomach(canvas: TissueCanvas, cavity: np.ndarray) -> None:
    box, depth = canvas.blob(canvas.vary((4, -14, 62), (56, 36, 34), lean=(0.5, 0.1)), 2)
    free = canvas.holds(FAT, box) & (cavity[box] > 2)
    canvas.paint(box, free & (depth > 0), VISCERA)
    canvas.paint(box, free & (depth > 5), CHYME)
    canvas.paint(box, free & (depth > 4) & (canvas.axes[1][box[1], None] < canvas.rng.uniform(-52, -34)), AIR)


def _paint_spleen(canvas: TissueCanvas, cavity: np.ndarray) -> None:
    box, depth = canvas.blob(canvas.vary((2, 52, 100), (54, 27, 54), turn=-0.85, lean=(0.0, -0.18)), 1.5)
    inside = (depth > 0) & (cavity[box] > 1) & canvas.holds(FAT, box)
    canvas.paint(box, inside, body.SPLEEN, Structure.SPLEEN)
    canvas.paint(box, inside & (canvas.waves(15, box) > 0.3), SLOW_SPLEEN, Structure.SPLEEN)


def _paint_kidney(canvas: TissueCanvas, side: int, height_mm: float) -> None:
    shape = canvas.vary((height_mm, 44, 64 * side), (54, 23, 29), turn=0.7 * side, lean=(0.2, -0.14 * side))
    box, depth = canvas.blob(shape, 0.7)
    canvas.paint(box, (depth > -4) & (canvas.structures[box] > 0), FAT)
    canvas.paint(box, depth > 0, body.KIDNEY, Structure.KIDNEY)
    canvas.paint(box, (depth > 7) & (canvas.waves(20, box) > -0.5), MEDULLA, Structure.KIDNEY)
    hilum = np.add(shape.centre_mm, (0, -8, -9 * side))
    box, depth = canvas.blob(replace(shape, centre_mm=tuple(hilum), radii_mm=(25, 8, 19)))
    canvas.paint(box, (depth > 0) & (canvas.structures[box] == Structure.KIDNEY), FAT)
    _paint_in_fat(canvas, ((*hilum, 3.5), (height_mm + 4, -8, 24 * side, 4), (height_mm + 8, -6, -20, 4)), body.KIDNEY)


def _paint_vessel(canvas: TissueCanvas, course: Course, tissue: Tissue, structure: Structure) -> None:
    for start, end in pairwise(course):
        box, depth = tube(canvas.axes, start[:3], end[:3], (start[3], end[3]))
        canvas.paint(box, depth > 0, tissue, structure)


def _paint_in_fat(canvas: TissueCanvas, course: Course, tissue: Tissue) -> None:
    for start, end in pairwise(course):
        box, depth = tube(canvas.axes, start[:3], end[:3], (start[3], end[3]))
        canvas.paint(box, (depth > 0) & canvas.holds(FAT, box), tissue)


def _paint_tree(canvas: TissueCanvas, branches: Sequence[Course], tissue: Tissue) -> None:
    """The named branches, and twigs that grow from the nearest vessel towards random points of the liver."""
    rng = canvas.rng
    segments = [(np.array(start), np.array(end)) for branch in branches for start, end in pairwise(branch)]
    voxels = np.unravel_index(rng.choice(np.flatnonzero(canvas.holds(LIVER)), TWIGS), canvas.index.shape)
    for target in np.transpose([axis[index] for axis, index in zip(canvas.axes, voxels, strict=True)]):
        nodes = np.array([node for start, end in segments for node in (end, (start + end) / 2)])
        fork = nodes[np.linalg.norm(nodes[:, :3] - target, axis=1).argmin()] * (1, 1, 1, 0.7)
        tip = np.array([*(0.8 * target + 0.2 * fork[:3]), 0.9])
        bend = (fork + tip) / 2 + (*rng.normal(0, 2.5, 3), 0)
        segments += [(fork, bend), (bend, tip)]
    for start, end in segments:
        box, depth = tube(canvas.axes, start[:3], end[:3], (start[3], end[3]))
        canvas.paint(box, (depth > 0) & (canvas.structures[box] == Structure.LIVER), tissue, Structure.LIVER)


def _paint_bowel(canvas: TissueCanvas, cavity: np.ndarray) -> None:
    rng = canvas.rng
    for _ in range(BOWEL_LOOPS):
        start = rng.uniform((-135, -78, -85), (-55, -15, 115))
        start[0] += 30 * (start[2] > 40)
        radius_mm = rng.uniform(8, 16)
        box, depth = tube(canvas.axes, start, start + rng.normal(0, 16, 3), (radius_mm, radius_mm))
        depth = np.minimum(depth + canvas.waves(22, box), cavity[box] - 3)
        free = canvas.holds(FAT, box)
        if (depth > -2)[canvas.structures[box] > 0].any():
            continue
        canvas.paint(box, free & (depth > 0), VISCERA)
        canvas.paint(box, free & (depth > 3), AIR if rng.random() < 0.3 else CHYME)
