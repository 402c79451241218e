"""A whole study with lesions, in a real or a made-up body."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property, partial

import numpy as np

from inference.domain.aligned import AlignedStudy, AlignedVolume
from inference.domain.anatomy import Anatomy
from inference.domain.protocol import Agent, ArterialTiming, Phase, PhaseCall, Protocol
from inference.domain.structures import Structure
from inference.domain.study import Patient, Study, Volume
from inference.imaging.grid import Point
from inference.training.simulation.body import Body
from inference.training.simulation.fields import Waves, seed
from inference.training.simulation.kinds import Design
from inference.training.simulation.placement import PlacedLesion, place, push_aside
from inference.training.simulation.protocols import acquisition_of
from inference.training.simulation.scanner import USUAL_NOISE, breathe, record
from inference.training.simulation.tissues import USUAL_SECONDS, Moment, ScanConditions
from inference.training.simulation.truth import Truth, truth_of

INJECTION = datetime(2025, 3, 14, 10, 30)
GAP_MM = 8.0
LATE_ARTERIAL_FROM_S = 30.0
COIL_WAVELENGTH_MM = 500.0
REFERENCE_ORDER = (Phase.PORTAL, Phase.DELAYED, Phase.TRANSITIONAL, Phase.HEPATOBILIARY, Phase.ARTERIAL)


@dataclass(frozen=True)
class SimulatedLesion:
    """A lesion of a simulated study: where it lies, and what is true of it."""

    number: int
    """Its value in `Anatomy.lesions`."""
    centre_mm: Point
    truth: Truth


@dataclass(frozen=True, eq=False)
class Simulation:
    """A simulated study with its true phases, anatomy and lesions.

    Volumes are drawn when their pixels are first used. All lie on the body's grid.
    """

    study: Study
    protocol: Protocol
    anatomy: Anatomy
    """As it lies in the reference volume."""
    lesions: tuple[SimulatedLesion, ...]
    descents_mm: tuple[float, ...]
    """For each volume, how far breathing has moved the liver towards the feet."""

    @cached_property
    def aligned(self) -> AlignedStudy:
        """The volumes as they are, so that any breathing stands for what a registration would leave."""
        volumes = tuple(AlignedVolume(call, call.volume.pixels.astype(np.float32)) for call in self.protocol.calls)
        reference = next(volume for volume in volumes if volume.call is self.protocol.reference)
        return AlignedStudy(self.anatomy.grid, reference.call.volume.modality, self.protocol.agent, reference, volumes)


def simulate(
    body: Body,
    exam: ScanConditions,
    moments: Sequence[Moment],
    designs: Sequence[Design],
    rng: np.random.Generator,
    *,
    centres_mm: Sequence[Point] | None = None,
    breathing_mm: float = 0.0,
    noise_sd: float | None = None,
    injection: datetime = INJECTION,
) -> Simulation:
    """Simulates a study of `body`, with a volume for each moment and a lesion for each design.

    Lesions are numbered in the order of `designs`; one that the liver has no room for is left out.
    Each volume but the reference is moved by between half of `breathing_mm` and all of it, up or down.
    """
    centres = _draw_centres(body, designs, rng) if centres_mm is None else [_index_of(at, body) for at in centres_mm]
    sited = [(design, centre) for design, centre in zip(designs, centres, strict=True) if centre is not None]
    body, placed, anatomy = _grow(body, sited)
    if noise_sd is None:
        noise_sd = body.grain.noise_sd if body.modality is exam.modality else USUAL_NOISE[exam.modality]
    coil = Waves(COIL_WAVELENGTH_MM, seed(rng))

    def acquire(moment: Moment, descent_mm: float, noise_seed: int) -> np.ndarray:
        image = body.draw(exam, moment)
        for lesion in placed:
            values = [exam.value(tissue, moment) for tissue in lesion.design.tissues]
            image[lesion.box] = image[lesion.box] * (1 - lesion.cover) + lesion.painted(values)
        moved = breathe(image, body, descent_mm) if descent_mm else image
        return record(moved, body, exam.modality, moment.phase, noise_sd, coil, noise_seed)

    phases = [moment.phase for moment in moments]
    reference = next((phases.index(phase) for phase in REFERENCE_ORDER if phase in phases), 0)
    descents_mm = breathing_mm * rng.uniform(0.5, 1, len(moments)) * rng.choice([-1, 1], len(moments))
    descents_mm[reference] = 0
    study_uid = f"2.25.{rng.integers(1, 2**63)}{injection:%Y%m%d}"
    calls = []
    for number, (moment, descent_mm) in enumerate(zip(moments, descents_mm, strict=True), 1):
        acquisition = replace(
            acquisition_of(moment, exam, injection),
            series_instance_uid=f"{study_uid}.{number}",
            series_number=number,
            frame_of_reference_uid=f"{study_uid}.0",
            slice_thickness_mm=body.grid.spacing_mm[0],
        )
        load = partial(acquire, moment, descent_mm, seed(rng))
        calls.append(_call(Volume(exam.modality, body.grid, load, acquisition), moment))

    patient = Patient("PHANTOM", age_years=62, sex="M")
    volumes = tuple(call.volume for call in calls)
    study = Study(volumes, study_uid, patient, injection.date(), f"{exam.modality} liver, simulated")
    agent = exam.agent if USUAL_SECONDS.keys() & phases else Agent.NONE
    lesions = tuple(
        SimulatedLesion(number, body.grid.point(centre), truth_of(design, exam))
        for number, (design, centre) in enumerate(sited, 1)
    )
    return Simulation(study, Protocol(tuple(calls), agent, calls[reference]), anatomy, lesions, tuple(descents_mm))


def _draw_centres(body: Body, designs: Sequence[Design], rng: np.random.Generator) -> list[np.ndarray | None]:
    """Apart from each other and mostly within the liver. The largest choose first."""
    voxels, depth_mm = body.room
    free_mm = np.full(len(voxels), np.inf)
    centres: list[np.ndarray | None] = [None] * len(designs)
    for index in np.argsort([-design.outline.diameter_mm for design in designs]):
        radius_mm = designs[index].outline.diameter_mm / 2
        fitting = (depth_mm >= min(radius_mm, 0.8 * depth_mm.max())) & (free_mm >= radius_mm + GAP_MM)
        if fitting.any():
            centre = rng.choice(voxels[fitting]) + rng.uniform(-0.49, 0.49, 3)
            free_mm = np.minimum(free_mm, np.linalg.norm((voxels - centre) * body.grid.spacing_mm, axis=1) - radius_mm)
            centres[index] = centre
    return centres


def _index_of(centre_mm: Point, body: Body) -> np.ndarray:
    index = body.grid.to_index(centre_mm)
    voxel = np.round(index).astype(int)
    if (voxel < 0).any() or (voxel >= body.grid.shape).any() or body.structures[tuple(voxel)] != Structure.LIVER:
        raise ValueError(f"A lesion cannot be centred at {centre_mm} mm, which is outside the liver.")
    return index


def _grow(body: Body, sited: Sequence[tuple[Design, np.ndarray]]) -> tuple[Body, list[PlacedLesion], Anatomy]:
    structures, blend = body.structures.copy(), body.blend.copy()
    for design, centre in sited:
        push_aside(design, centre, body.grid, structures, blend)
    liver = structures == Structure.LIVER
    placed = [place(design, centre, body.grid, liver) for design, centre in sited]
    numbers = np.zeros(body.grid.shape, np.uint16)
    for number, lesion in enumerate(placed, 1):
        numbers[lesion.box][(lesion.cover > 0.5) & liver[lesion.box]] = number
    return replace(body, structures=structures, blend=blend), placed, Anatomy(body.grid, structures, numbers)


def _call(volume: Volume, moment: Moment) -> PhaseCall:
    timing = ArterialTiming.LATE if moment.time_s >= LATE_ARTERIAL_FROM_S else ArterialTiming.EARLY
    return PhaseCall(
        volume,
        moment.phase,
        arterial_timing=timing if moment.phase is Phase.ARTERIAL else None,
        seconds=moment.time_s if moment.phase in USUAL_SECONDS else None,
    )
