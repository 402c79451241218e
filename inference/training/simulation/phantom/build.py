"""The phantom's body, and ready-made studies of it."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from inference.domain.protocol import Agent
from inference.domain.study import Modality
from inference.imaging.grid import Grid
from inference.training.simulation.body import STEPS, Body
from inference.training.simulation.kinds import LesionKind, draw_design
from inference.training.simulation.parenchyma import TILE, LiverTexture
from inference.training.simulation.phantom.abdomen import paint_abdomen
from inference.training.simulation.phantom.canvas import TissueCanvas
from inference.training.simulation.phantom.trunk import paint_trunk
from inference.training.simulation.protocols import FOUR_PHASE, GADOXETATE_FIVE_PHASE
from inference.training.simulation.study import Simulation, simulate
from inference.training.simulation.tissues import Moment, draw_exam

Spacing = tuple[float, float, float]

FINE_MM: Spacing = (2.5, 1.25, 1.25)
COARSE_MM: Spacing = (5.0, 2.5, 2.5)
EXTENT_MM = (240.0, 290.0, 380.0)
FIRST_SLICE_MM = -125.0
USUAL_LESIONS = ((LesionKind.HCC_WITH_CAPSULE, 38.0), (LesionKind.HAEMANGIOMA, 30.0), (LesionKind.CYST, 20.0))
NOISE_TILES = 2000


def phantom_body(rng: np.random.Generator, spacing_mm: Spacing = FINE_MM) -> Body:
    """A made-up abdomen without lesions, whose size and organs vary at random."""
    slices, rows, columns = (round(extent / step) for extent, step in zip(EXTENT_MM, spacing_mm, strict=True))
    grid = Grid((slices, rows, columns), spacing_mm, (-EXTENT_MM[2] / 2, 4 - EXTENT_MM[1] / 2, FIRST_SLICE_MM))
    canvas = TissueCanvas(grid, rng.uniform(0.92, 1.0) * rng.uniform(0.95, 1.04, 3), rng)
    paint_abdomen(canvas, paint_trunk(canvas))
    white = rng.standard_normal((NOISE_TILES, *TILE), dtype=np.float32)
    grain = LiverTexture(0.0, ndimage.gaussian_filter(white, (0, 0, 0.5, 0.5), mode="wrap"))
    return Body(grid, canvas.structures, tuple(canvas.tissues), canvas.index.astype(np.uint16) * STEPS, grain)


def phantom_study(
    seed: int = 0,
    modality: Modality = Modality.CT,
    *,
    moments: Sequence[Moment] | None = None,
    agent: Agent = Agent.GADOXETATE,
    lesions: Sequence[tuple[LesionKind, float]] = USUAL_LESIONS,
    spacing_mm: Spacing = FINE_MM,
    breathing_mm: float = 0.0,
) -> Simulation:
    """A study of the phantom with textbook lesions, each given by its kind and diameter.

    `agent` is that of an MR study.
    """
    rng = np.random.default_rng(seed)
    designs = [draw_design(rng, kind, diameter_mm, conspicuity=1.0) for kind, diameter_mm in lesions]
    exam = draw_exam(modality, rng, agent)
    moments = moments or (GADOXETATE_FIVE_PHASE if exam.agent is Agent.GADOXETATE else FOUR_PHASE)
    return simulate(phantom_body(rng, spacing_mm), exam, moments, designs, rng, breathing_mm=breathing_mm)
