"""Inserts one lesion into one phase of a real liver, and leaves all else untouched."""

from dataclasses import dataclass, replace

import numpy as np

from inference.domain.protocol import Agent, Phase
from inference.domain.structures import Structure
from inference.domain.study import Modality
from inference.imaging.grid import Grid
from inference.training.simulation.kinds import Design, draw_design
from inference.training.simulation.parenchyma import sample_parenchyma
from inference.training.simulation.placement import box_at, draw_centre, place, push_aside
from inference.training.simulation.tissues import Moment, ScanConditions, draw_exam
from inference.training.simulation.truth import Truth, truth_of

NEARBY_MM = 15.0
LEAST_GAIN_HU, MOST_GAIN_HU = 45.0, 95.0
VISIBLE_CONTRAST_TO_NOISE = 0.7
VISIBLE_ROSE = 8.0
"""Contrast times the diameter in pixels, over the noise. Rose's 5 holds for white noise on a flat background."""


@dataclass(frozen=True, eq=False)
class Insertion:
    """An image with one more lesion."""

    image: np.ndarray
    labels: np.ndarray
    """Those that were given, moved by the mass effect. The new lesion is not marked in them."""
    mask: np.ndarray
    truth: Truth
    contrast: float
    """The root mean square of its difference from the liver, without noise and in the image's units."""
    noise_sd: float
    liver_value: float

    @property
    def visible(self) -> bool:
        width = np.sqrt(self.mask.sum((1, 2)).max())
        return bool(self.contrast >= self.noise_sd * max(VISIBLE_CONTRAST_TO_NOISE, VISIBLE_ROSE / width))


def insert_lesion(
    image: np.ndarray,
    labels: np.ndarray,
    spacing_mm: tuple[float, float, float],
    modality: Modality,
    phase: Phase,
    rng: np.random.Generator,
    design: Design | None = None,
    centre: np.ndarray | None = None,
) -> Insertion | None:
    """`labels` is the liver's mask, or `Structure` values. CT is in HU; MR has any scale with air at 0.

    `centre` is an index. Returns copies, or None where the patch holds too little liver.
    """
    design = design or draw_design(rng)
    grid = Grid(image.shape, spacing_mm)
    liver = labels == Structure.LIVER
    if not liver.any():
        return None
    if centre is None:
        centre = draw_centre(liver, grid, design.outline.diameter_mm / 2, rng)
    nearby = box_at(grid, centre, design.outline.reach_mm + NEARBY_MM)
    parenchyma = sample_parenchyma(image[nearby], liver[nearby], rng)
    if parenchyma is None:
        return None

    image, labels = image.astype(np.float32), labels.copy()
    push_aside(design, centre, grid, labels, image)
    liver = labels == Structure.LIVER
    placed = place(design, centre, grid, liver)
    cover = placed.cover
    inside = (cover > 0.5) & liver[placed.box]
    if not inside.any():
        return None

    moment = Moment(phase)
    exam = exam_with(parenchyma.level, modality, moment, rng)
    values = [exam.beside_liver(tissue, moment, parenchyma.level) for tissue in design.tissues]
    difference = placed.painted(np.subtract(values, parenchyma.level))
    parenchyma.paint(image[placed.box], cover, difference, rng)

    mask = np.zeros(image.shape, bool)
    mask[placed.box] = inside
    contrast = float(np.sqrt(np.mean(difference[inside] ** 2)))
    return Insertion(image, labels, mask, truth_of(design, exam), contrast, parenchyma.noise_sd, parenchyma.level)


def exam_with(liver_value: float, modality: Modality, moment: Moment, rng: np.random.Generator) -> ScanConditions:
    """An exam that could have given this liver, so that on CT a cyst comes out as water."""
    hepatocytes = moment.phase in (Phase.TRANSITIONAL, Phase.HEPATOBILIARY)
    exam = draw_exam(modality, rng, Agent.GADOXETATE if hepatocytes else None)
    if modality is Modality.MR:
        return exam
    if moment.phase is Phase.PORTAL:
        exam = replace(exam, gain=float(np.clip(liver_value - exam.liver.hu, LEAST_GAIN_HU, MOST_GAIN_HU)))
    return exam
