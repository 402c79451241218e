"""A simulated cohort with its manifest, in phantoms or in a site's own livers."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from numpy.random import Generator

from inference.domain.lesion import LesionType
from inference.domain.protocol import Agent, Phase
from inference.domain.structures import Structure
from inference.domain.study import Modality
from inference.imaging.grid import Box, Grid
from inference.lesions.classifiers.lirads.classifier import NETWORK_OF
from inference.lesions.classifiers.loading import CT_LESION_TYPE, LIRADS_FEATURES, MR_LESION_TYPE
from inference.training.manifest import Split, fold
from inference.training.prepared import SIMULATION_NOTE
from inference.training.progress import Tracker
from inference.training.simulation.body import Body
from inference.training.simulation.kinds import SMALLEST_MM, Design, LesionKind, draw_design, draw_hcc
from inference.training.simulation.phantom.build import phantom_body
from inference.training.simulation.protocols import passes_at
from inference.training.simulation.study import Simulation, simulate
from inference.training.simulation.tissues import LIVER, Moment, draw_exam
from inference.training.system import CohortError

MANIFEST = "cohort.csv"
LESIONS_PER_STUDY = 8
MARGIN_MM = 25.0
HCCS = (LesionKind.HCC, LesionKind.HCC_WITH_CAPSULE, LesionKind.HCC_WITHOUT_WASHOUT, LesionKind.MOSAIC_HCC)
METASTASES = (LesionKind.HYPOVASCULAR_METASTASIS, LesionKind.HYPERVASCULAR_METASTASIS, LesionKind.RIM_METASTASIS)
CT_GROUPS = (
    HCCS,
    METASTASES,
    (LesionKind.HAEMANGIOMA, LesionKind.HAEMANGIOMA, LesionKind.FNH, LesionKind.ADENOMA),
    (LesionKind.ABSCESS,),
)
MR_GROUPS = (HCCS, METASTASES, (LesionKind.HAEMANGIOMA,), (LesionKind.CYST,), (LesionKind.ADENOMA,))
RISKS = {"steatosis": LesionType.ADENOMA, "cirrhosis": LesionType.HCC, "primary_tumour": LesionType.METASTASIS}
STATED_WITH, STATED_WITHOUT = 0.4, 0.1
"""How often a risk factor is stated, with and without its lesion. Made up, and weak, as most go unrecorded."""
SIXTEEN_PASSES_S = (0, 20, 25, 30, 35, 40, 55, 62, 70, 100, 110, 150, 160, 210, 220, 280)


@dataclass(frozen=True)
class Host:
    """A patient's or a phantom's body, into which lesions are simulated."""

    patient: str
    split: Split
    body: Body


@dataclass(frozen=True)
class ExampleRecipe:
    """How one classifier's example studies are scanned, and which lesions they hold."""

    modality: Modality
    agent: Agent
    spacing_mm: tuple[float, float, float]
    moments: Callable[[Generator], Sequence[Moment]]
    design: Callable[[Generator], Design]


def phantom_hosts(model: str, patients: int, seed: int, track: Tracker) -> Iterator[Host]:
    """Seeded phantoms, a fifth of them for validation."""
    names = [f"phantom-{seed}-{number:03}" for number in range(1, patients + 1)]
    held_out = fold(names, 0, seed)
    for number, name in enumerate(track.each(names, "Simulating")):
        body = phantom_body(np.random.default_rng([seed, number]), RECIPES[model].spacing_mm)
        yield Host(name, Split.VALIDATION if name in held_out else Split.TRAIN, body)


def write_example(model: str, hosts: Iterable[Host], studies_each: int, folder: Path, seed: int) -> Path:
    """Simulates studies in each host, writes them as NIfTI, and returns their manifest."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise CohortError(f"{folder} is not an empty folder.")
    recipe, rng, rows = RECIPES[model], np.random.default_rng(seed), []
    for number, host in enumerate(hosts, 1):
        box = _around_liver(host.body)
        body = host.body
        body = replace(body, grid=body.grid.crop(box), structures=body.structures[box], blend=body.blend[box])
        for study in range(1, studies_each + 1):
            case = f"{number:03}-{study:02}"
            simulation = _simulate(recipe, body, rng)
            shared = {"case": case, "patient": host.patient, "split": host.split.value, "simulated": "yes"}
            shared |= _write_study(simulation, folder, case)
            shared |= _risks(simulation, rng) if model == MR_LESION_TYPE else {}
            for lesion in simulation.lesions:
                signs = {name: _word(feature in lesion.truth.features) for feature, name in NETWORK_OF.items()}
                label = signs if model == LIRADS_FEATURES else {"type": lesion.truth.type.value}
                rows.append({"case": case, "lesion": str(lesion.number), **label, **shared})
    if not rows:
        raise CohortError("None of the livers could be used.")
    with (folder / MANIFEST).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(column for row in rows for column in row)))
        writer.writeheader()
        writer.writerows(rows)
    return folder / MANIFEST


def _simulate(recipe: ExampleRecipe, body: Body, rng: Generator) -> Simulation:
    exam = draw_exam(recipe.modality, rng, recipe.agent)
    if rng.random() < 0.15:  # a fatty liver
        exam = replace(exam, liver=replace(LIVER, hu=rng.uniform(30, 50), fat_fraction=rng.uniform(0.05, 0.15)))
    designs = [recipe.design(rng) for _ in range(LESIONS_PER_STUDY)]
    # What registration would leave. The CT network is given such shifts as it trains.
    breathing_mm = rng.uniform(0.5, 2) if recipe.modality is Modality.MR and rng.random() < 0.5 else 0.0
    return simulate(body, exam, recipe.moments(rng), designs, rng, breathing_mm=breathing_mm)


def _around_liver(body: Body) -> Box:
    liver = body.structures == Structure.LIVER
    beside = (body.structures == Structure.AORTA) & liver.any((1, 2), keepdims=True)
    return body.grid.box_around(liver | beside, MARGIN_MM)


def _write_study(simulation: Simulation, folder: Path, case: str) -> dict[str, str]:
    """Writes a study as NIfTI files, and returns its cells in the manifest."""
    (folder / case).mkdir(parents=True)
    anatomy, cells = simulation.anatomy, {"agent": simulation.protocol.agent.value, "registered": "yes"}

    def write(column: str, values: np.ndarray, grid: Grid, suffix: str) -> None:
        image = grid.image(values)
        image.SetMetaData("ITK_FileNotes", SIMULATION_NOTE)
        cells[column] = f"{case}/{column}{suffix}"
        sitk.WriteImage(image, folder / cells[column])

    write("mask", anatomy.lesions.astype(np.uint8), anatomy.grid, ".nii.gz")
    write("organs", anatomy.structures, anatomy.grid, ".nii.gz")
    phases = []
    for call in simulation.protocol.calls:
        phases.append(call.phase)
        column = f"{call.phase}_{phases.count(call.phase)}".removesuffix("_1")
        write(column, call.volume.pixels, call.volume.grid, ".nii")  # noise hardly compresses
        if call.seconds is not None:
            cells[f"{column}_seconds"] = f"{call.seconds:.0f}"
    return cells


def _risks(simulation: Simulation, rng: Generator) -> dict[str, str]:
    types = {lesion.truth.type for lesion in simulation.lesions}
    return {
        risk: _word(rng.random() < (STATED_WITH if kind in types else STATED_WITHOUT)) for risk, kind in RISKS.items()
    }


def _word(flag: bool) -> str:
    return "yes" if flag else "no"


def _four_passes(rng: Generator, agent: Agent) -> tuple[Moment, ...]:
    return passes_at([0, *rng.integers((28, 55, 130), (43, 86, 300)).tolist()], agent)


def _ct_moments(rng: Generator) -> Sequence[Moment]:
    return _four_passes(rng, Agent.IODINE)[: 4 if rng.random() < 0.75 else 3]


def _mr_moments(rng: Generator) -> Sequence[Moment]:
    agent = Agent.EXTRACELLULAR
    return *(passes_at(SIXTEEN_PASSES_S, agent) if rng.random() < 0.15 else _four_passes(rng, agent)), Moment(Phase.T2)


def _typed(groups: Sequence[Sequence[LesionKind]], rng: Generator) -> Design:
    group = groups[int(rng.integers(len(groups)))]
    diameter_mm = float(np.clip(rng.lognormal(np.log(24), 0.65), SMALLEST_MM + 2, 92))
    return draw_design(rng, group[int(rng.integers(len(group)))], diameter_mm)


def _observation(rng: Generator) -> Design:
    aphe, washout, capsule = (rng.random(3) < (0.6, 0.55, 0.45)).tolist()
    diameter_mm = float(np.clip(rng.lognormal(np.log(20), 0.45), SMALLEST_MM + 2, 60))
    return draw_hcc(rng, diameter_mm, aphe=aphe, washout=washout, capsule=capsule)


RECIPES = {
    CT_LESION_TYPE: ExampleRecipe(
        Modality.CT, Agent.IODINE, (5.0, 1.5, 1.5), _ct_moments, lambda rng: _typed(CT_GROUPS, rng)
    ),
    MR_LESION_TYPE: ExampleRecipe(
        Modality.MR, Agent.EXTRACELLULAR, (5.0, 1.5, 1.5), _mr_moments, lambda rng: _typed(MR_GROUPS, rng)
    ),
    LIRADS_FEATURES: ExampleRecipe(
        Modality.MR, Agent.GADOXETATE, (3.0, 1.5, 1.5), lambda rng: _four_passes(rng, Agent.GADOXETATE), _observation
    ),
}
