"""The body wall, the skeleton and the chest."""

from dataclasses import replace

import numpy as np

from inference.training.simulation.body import BONE, FAT, LUNG, MARROW, MUSCLE, VISCERA
from inference.training.simulation.fields import within
from inference.training.simulation.phantom.canvas import EVERYWHERE, TissueCanvas
from inference.training.simulation.tissues import AORTA, FLUID, Tissue

DISC = Tissue(85, t1=0.6, t2=2.0, dwi=0.7, adc=1600)
MYOCARDIUM = replace(VISCERA, t1=0.7, t2=0.9, dwi=0.3)
RIGHT_HEART = replace(AORTA, enhancement=(3.0, 2.0, 1.2))
VERTEBRA_Y_MM = 38.0
VERTEBRA_MM, RIB_MM = 31.0, 30.0


def paint_trunk(canvas: TissueCanvas) -> np.ndarray:
    """Paints the trunk, and returns the depth within the abdominal cavity, which is left full of fat."""
    _, y, x = canvas.axes
    y, x = y[:, None], x[None]
    power = canvas.rng.uniform(2.2, 2.6)
    half_width = 138 * (1 + 0.06 * y / 100)
    inside_wall = (1 - (np.abs(x / half_width) ** power + np.abs(y / 96) ** power) ** (1 / power)) * 115
    _paint_wall(canvas, inside_wall)
    beside_spine = np.hypot(x / 1.1, np.minimum(y - VERTEBRA_Y_MM, 0)) - 21 - 0.45 * np.maximum(y - 52, 0)
    cavity = np.minimum(inside_wall, beside_spine)
    canvas.paint(EVERYWHERE, cavity > 0, FAT)
    _paint_spine(canvas)
    return _paint_chest(canvas, cavity)


def _paint_wall(canvas: TissueCanvas, inside_wall: np.ndarray) -> None:
    z, y, x = np.ix_(*canvas.axes)
    rng = canvas.rng
    back = np.exp(-(((np.abs(x) - 32) / 34) ** 2)) * (y > 0)
    muscle_mm = rng.uniform(10, 14) + 12 * back + 6 * np.exp(-(((y - 55) / 35) ** 2))
    skin_mm = muscle_mm + rng.uniform(6, 18) - 4 * back
    canvas.paint(EVERYWHERE, inside_wall > -skin_mm - 1.8, MUSCLE)
    canvas.paint(EVERYWHERE, inside_wall > -skin_mm, FAT)
    ripple = canvas.waves(55)
    canvas.paint(EVERYWHERE, inside_wall + ripple > -muscle_mm, MUSCLE)
    canvas.paint(EVERYWHERE, (np.abs(inside_wall + 9) < 0.9) & (ripple > -0.3), FAT)

    level = z - 0.5 * y  # ribs slope down towards the front
    across = (level + rng.uniform(0, RIB_MM)) % RIB_MM - RIB_MM / 2
    ribbed = (level > -115) & (np.abs(x) > 24) & ((y > -35) | (np.abs(x) > 75 - 0.45 * z))
    section = ((inside_wall + 5) / 4.2) ** 2 + np.where(ribbed, (across / 6.5) ** 2, np.float32(1))
    canvas.paint(EVERYWHERE, section < 1, BONE)
    canvas.paint(EVERYWHERE, section < 0.25, MARROW)


def _paint_spine(canvas: TissueCanvas) -> None:
    box, axes = within(canvas.axes, (-np.inf, 10, -40), (np.inf, 105, 40))
    z, y, x = np.ix_(*axes)
    height = (z + canvas.rng.uniform(0, VERTEBRA_MM)) % VERTEBRA_MM / VERTEBRA_MM
    depth = 18.5 - 2 * np.sin(np.pi * height) - np.hypot(x / 1.12, y - VERTEBRA_Y_MM)
    canal = np.hypot(x / 1.2, y - 62)
    arch = ((canal < 14) | ((np.abs(y - 72) < 4) & (np.abs(x) < 30))) & (height > 0.45)
    canvas.paint(box, (depth > 0) | arch | ((np.abs(x) < 3.5) & (y > 70) & (y < 100) & (height < 0.7)), BONE)
    canvas.paint(box, depth > 1.6, MARROW)
    canvas.paint(box, (depth > 0) & (height < 0.18), DISC)
    canvas.paint(box, canal < 8, FLUID)
    canvas.paint(box, canal < 4, MUSCLE)


def _paint_chest(canvas: TissueCanvas, cavity: np.ndarray) -> np.ndarray:
    z, y, x = np.ix_(*canvas.axes)
    right, left = canvas.rng.uniform((72, 56), (84, 68)).tolist()
    domes = [
        (top + 25) * np.sqrt(np.maximum(1 - ((x - middle) / 108) ** 2 - ((y + 10) / 118) ** 2, 0)) - 25
        for top, middle in ((right, -45), (left, 48))
    ]
    below_diaphragm = (np.maximum(*domes) - z) * 0.6
    mediastinum = (np.abs(x - 4) < 24) & (y < VERTEBRA_Y_MM)
    canvas.paint(EVERYWHERE, (cavity > 0) & (below_diaphragm < 0) & ~mediastinum, LUNG)
    canvas.paint(EVERYWHERE, canvas.holds(LUNG) & (canvas.waves(13) > 2.3), VISCERA)
    canvas.paint(EVERYWHERE, (cavity > 0) & (np.abs(below_diaphragm - 1) < 1.2), MUSCLE)

    box, depth = canvas.blob(canvas.vary((98, -42, 22), (50, 44, 62), turn=-0.55))
    chest = (below_diaphragm[box] < 0) & (cavity[box[1:]] > 0)
    septum = (x[..., box[2]] - 22) * 0.55 + (y[:, box[1]] + 46) * 0.83
    canvas.paint(box, chest & (depth > -4), FAT)
    canvas.paint(box, chest & (depth > 0), MYOCARDIUM)
    canvas.paint(box, chest & (depth > 10) & (septum > 5), AORTA)
    canvas.paint(box, chest & (depth > 4) & (septum < -5), RIGHT_HEART)
    return np.asarray(np.minimum(cavity, below_diaphragm - 2))
