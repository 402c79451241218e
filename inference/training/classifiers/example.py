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
from inference.training.classifiers.cohort import OTHER
from inference.training.classifiers.multiphase import MultiphaseScan, draw_into
from inference.training.classifiers.variation import varied_design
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
MULTIPHASE_COPIES, DECOYS_PER_STUDY = 3, 2
"""A real multiphase study is scarce, so it is used this many times as often, and is drawn twice as full."""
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
    body: Body | MultiphaseScan
    real: bool = False
    rows: tuple[dict[str, str], ...] = ()
    """The manifest's rows for the patient's own lesions."""


@dataclass(frozen=True)
class ExampleRecipe:
    """How one classifier's example studies are scanned, and which lesions they hold."""

    modality: Modality
    agent: Agent
    spacing_mm: tuple[float, float, float]
    moments: Callable[[Generator], Sequence[Moment]]
    design: Callable[[Generator], Design]
    gains: tuple[float, float] | None = None
    """The range of the liver's portal enhancement, if it is not the usual one."""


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
    rng = np.random.default_rng(seed)
    rows: list[dict[str, str]] = []
    for number, host in enumerate(hosts, 1):
        recipe = CT_IN_REAL_LIVERS if host.real and model == CT_LESION_TYPE else RECIPES[model]
        rows += host.rows
        for study, simulation in enumerate(_studies(recipe, host.body, studies_each, rng), 1):
            case = f"{number:03}-{study:02}"
            shared = {"case": case, "patient": host.patient, "split": host.split.value, "simulated": "yes"}
            shared |= _write_study(simulation, folder, case)
            shared |= _risks(simulation, rng) if model == MR_LESION_TYPE else {}
            rows += ({"case": case, "lesion": str(at), **label, **shared} for at, label in _labels(model, simulation))
    if not rows:
        raise CohortError("None of the livers could be used.")
    write_rows(folder / MANIFEST, rows)
    return folder / MANIFEST


def write_rows(path: Path, rows: Sequence[dict[str, str]]) -> None:
    """Writes a manifest with every column that any of the rows has."""
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(column for row in rows for column in row)))
        writer.writeheader()
        writer.writerows(rows)


def _studies(recipe: ExampleRecipe, body: Body | MultiphaseScan, count: int, rng: Generator) -> Iterator[Simulation]:
    if isinstance(body, MultiphaseScan):
        for _ in range(MULTIPHASE_COPIES * count):
            designs = [recipe.design(rng) for _ in range(DECOYS_PER_STUDY + 2 * LESIONS_PER_STUDY)]
            yield draw_into(body, designs[DECOYS_PER_STUDY:], designs[:DECOYS_PER_STUDY], rng)
    else:
        box = _around_liver(body)
        body = replace(body, grid=body.grid.crop(box), structures=body.structures[box], blend=body.blend[box])
        yield from (_simulate(recipe, body, rng) for _ in range(count))


def _labels(model: str, simulation: Simulation) -> Iterator[tuple[int, dict[str, str]]]:
    """Each outline's number and label. Those without a lesion lie in plain liver."""
    for lesion in simulation.lesions:
        truth = lesion.truth
        if model == LIRADS_FEATURES:
            yield lesion.number, {name: _word(feature in truth.features) for feature, name in NETWORK_OF.items()}
        else:
            unknown = model == CT_LESION_TYPE and truth.type is LesionType.CYST
            yield lesion.number, {"type": OTHER if unknown else truth.type.value, "kind": truth.kind.value}
    for number in range(len(simulation.lesions) + 1, int(simulation.anatomy.lesions.max()) + 1):
        yield number, {"type": OTHER, "kind": "plain_liver"}


def _simulate(recipe: ExampleRecipe, body: Body, rng: Generator) -> Simulation:
    exam = draw_exam(recipe.modality, rng, recipe.agent)
    if recipe.gains:
        exam = replace(exam, gain=rng.uniform(*recipe.gains))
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


def _clinical_ct_moments(rng: Generator) -> Sequence[Moment]:
    """In practice the arterial pass is often early, and the delayed one is often left out."""
    seconds = rng.integers((21, 50, 130), (43, 86, 300)).tolist()
    return passes_at([0, *seconds], Agent.IODINE)[: 4 if rng.random() < 0.6 else 3]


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
CT_IN_REAL_LIVERS = replace(RECIPES[CT_LESION_TYPE], moments=_clinical_ct_moments, design=varied_design, gains=(30, 80))
