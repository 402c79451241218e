"""Draws lesions into the registered phases of a real CT study.

Real lesions are mostly of one class. A network must therefore meet the other classes, and plain liver, with the same
noise, timing and misregistration, or it learns that whatever is real belongs to that class.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from inference.domain.anatomy import Anatomy
from inference.domain.protocol import Agent, ArterialTiming, Phase, PhaseCall, Protocol
from inference.domain.structures import Structure
from inference.domain.study import Modality, Study, Volume
from inference.imaging.grid import Grid
from inference.training.simulation.kinds import Design
from inference.training.simulation.parenchyma import LiverTexture, sample_parenchyma
from inference.training.simulation.placement import PlacedLesion, box_at, place, push_aside
from inference.training.simulation.study import SimulatedLesion, Simulation
from inference.training.simulation.tissues import LIVER, Moment, ScanConditions
from inference.training.simulation.truth import truth_of

PLACES_TRIED = 60
GAP_MM, NEARBY_MM = 4.0, 15.0
LEAST_LIVER_SHARE = 0.7
GAINS_HU = (35.0, 85.0)
MISREGISTRATION_MM = 1.3
"""The standard deviation, along each axis, of a lesion's place in the phases other than the portal one."""
MOST_TEXTURE_KEPT = 0.6
"""How much of the liver's own texture may show through a lesion, so that a smooth inside is no sign of simulation."""


@dataclass(frozen=True, eq=False)
class MultiphaseScan:
    """A real study's phases in HU on one grid. In `structures`, only liver that has room for a lesion is liver."""

    grid: Grid
    structures: np.ndarray
    images: dict[Phase, np.ndarray]
    arterial_timing: ArterialTiming | None


def draw_into(scan: MultiphaseScan, designs: Sequence[Design], decoys: Sequence[Design], rng: Generator) -> Simulation:
    """The study with those lesions that it has room for.

    `decoys` are outlined in plain liver and not drawn. Their numbers follow those of the lesions.
    """
    grid, structures = scan.grid, scan.structures.copy()
    images = {phase: image.copy() for phase, image in scan.images.items()}
    places, numbers = np.argwhere(structures == Structure.LIVER), np.zeros(grid.shape, np.uint16)
    earliest_s, latest_s = (20, 29) if scan.arterial_timing is ArterialTiming.EARLY else (29, 40)
    moments = {phase: Moment(phase) for phase in images}
    moments[Phase.ARTERIAL] = Moment(Phase.ARTERIAL, rng.uniform(earliest_s, latest_s))
    lesions, number = [], 0
    largest_first = sorted(designs, key=lambda design: -design.outline.diameter_mm)
    for index, design in enumerate([*largest_first, *decoys]):
        centre = _free_place(design, places, structures, numbers, grid, rng)
        if centre is None:
            continue
        nearby = box_at(grid, centre, design.outline.reach_mm + NEARBY_MM)
        liver = (structures[nearby] == Structure.LIVER) & (numbers[nearby] == 0)
        textures = {phase: found for phase in images if (found := sample_parenchyma(images[phase][nearby], liver, rng))}
        if len(textures) < len(images):
            continue
        if drawn := index < len(designs):
            push_aside(design, centre, grid, structures, numbers, *images.values())
        placed, number = place(design, centre, grid, structures == Structure.LIVER), number + 1
        numbers[placed.box][placed.cover > 0.5] = number
        if drawn:
            gain_hu = float(np.clip(textures[Phase.PORTAL].level - LIVER.hu + rng.uniform(0, 15), *GAINS_HU))
            exam = ScanConditions(Modality.CT, Agent.IODINE, gain_hu)
            replaced = 1 - rng.uniform(0, MOST_TEXTURE_KEPT) * min(design.body.enhancement[1] + 0.3, 1)
            for phase, image in images.items():
                _paint(image, placed, textures[phase], exam, moments[phase], replaced, grid, rng)
            lesions.append(SimulatedLesion(number, grid.point(centre), truth_of(design, exam)))
    calls = {phase: PhaseCall(Volume(Modality.CT, grid, _stored(image).copy), phase) for phase, image in images.items()}
    calls[Phase.ARTERIAL] = replace(calls[Phase.ARTERIAL], seconds=moments[Phase.ARTERIAL].seconds)
    protocol = Protocol(tuple(calls.values()), Agent.IODINE, calls[Phase.PORTAL])
    study = Study(tuple(call.volume for call in protocol.calls))
    return Simulation(study, protocol, Anatomy(grid, structures, numbers), tuple(lesions), (0.0,) * len(calls))


def _free_place(
    design: Design, places: np.ndarray, structures: np.ndarray, numbers: np.ndarray, grid: Grid, rng: Generator
) -> np.ndarray | None:
    """Clear of the other lesions and mostly in the liver, so that some lie at the capsule as real ones do."""
    radius_mm = design.outline.diameter_mm / 2
    for centre in rng.choice(places, PLACES_TRIED):
        inner, outer = (box_at(grid, centre, reach_mm) for reach_mm in (0.7 * radius_mm, radius_mm + GAP_MM))
        if not numbers[outer].any() and np.mean(structures[inner] == Structure.LIVER) >= LEAST_LIVER_SHARE:
            return np.asarray(centre + rng.uniform(-0.49, 0.49, 3))
    return None


def _paint(
    image: np.ndarray,
    placed: PlacedLesion,
    liver: LiverTexture,
    exam: ScanConditions,
    moment: Moment,
    replaced: float,
    grid: Grid,
    rng: Generator,
) -> None:
    # Where this liver differs from the usual one, so does tissue with a blood supply. Fluid stays as it is.
    excess_hu = liver.level - exam.value(LIVER, moment)
    values = [exam.value(each, moment) + excess_hu * min(each.enhancement[1], 1) for each in placed.design.tissues]
    cover, difference = placed.cover, placed.painted(np.subtract(values, liver.level))
    if moment.phase is not Phase.PORTAL:
        shift = rng.normal(0, MISREGISTRATION_MM, 3) / grid.spacing_mm
        cover, difference = (ndimage.shift(each, shift, order=1) for each in (cover, difference))
    liver.paint(image[placed.box], replaced * cover, difference, rng)


def _stored(image_hu: np.ndarray) -> np.ndarray:
    return np.asarray(np.rint(image_hu), np.int16)
