"""Trains one segmentation model on a cohort, and writes its bundle."""

import zlib
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch

from inference.domain.card import Scope
from inference.models.bundle import load_bundle, save_bundle
from inference.models.bundle_configs import segmentation_interface
from inference.models.card import ModelError
from inference.models.library import Model
from inference.models.loading import PREPROCESSING_KEY
from inference.models.names import DESCRIPTIONS
from inference.training import cards
from inference.training.manifest import Case, Split, fold
from inference.training.progress import Tracker
from inference.training.reader import CohortReader
from inference.training.sampling.scans import Scan
from inference.training.segmentation.cohort import list_cases, modality_of, read_case
from inference.training.segmentation.job import Job, new_network
from inference.training.segmentation.job_folder import JobError, JobFolder
from inference.training.segmentation.preparing import scan_of
from inference.training.segmentation.recipes import RECIPES, Recipe, Task
from inference.training.tables import TableError

ANY_ENDS = {"in_channels": None, "out_channels": None}
UNLIKELY_LOGIT = -3.0


@dataclass(frozen=True)
class Run:
    """What `liver-node train` is asked to do for one segmentation model."""

    name: str
    cohort: Path
    out: Path
    steps: int | None = None
    seed: int = 0
    start_from: Model | None = None
    held_out_fold: int | None = None
    sources: tuple[str, ...] = ()
    terms: str = ""


def train(run: Run, reader: CohortReader, track: Tracker) -> Model:
    """Reads the training patients, trains the network that `run` names, and writes its bundle and card."""
    network, cases = _begin(run)
    scans: list[Scan] = []
    job = _read(run, cases, reader, track, lambda _, scan: scans.append(scan))
    checkpoint = run.out.with_name(f".{run.out.name}-{job.digest}.checkpoint")
    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    with track.counting("Training", job.steps) as report:
        job.fit(network, scans, checkpoint, lambda step, loss: report(step, f"loss {loss:.3f}"))
    model = _write_model(run, job, network, cases)
    checkpoint.unlink()
    return model


def prepare(run: Run, folder: JobFolder, reader: CohortReader, track: Tracker) -> None:
    """The first part of `train`, which leaves in `folder` all that another machine needs for the second."""
    network, cases = _begin(run)
    folder.create()
    folder.write_job(_read(run, cases, reader, track, folder.write_scan), network)


def finish(run: Run, folder: JobFolder) -> Model:
    """The last part of `train`, from the weights that another machine has left in `folder`."""
    network, cases = _begin(run)
    job = folder.read_job()
    if job.request != _request(run, cases):
        raise JobError(f"{folder.path} was prepared with other options or another cohort. Give those, or a new folder.")
    folder.read_trained(job, network)
    return _write_model(run, job, network, cases)


def _begin(run: Run) -> tuple[torch.nn.Module, list[Case]]:
    """The network with its starting weights, and the training cases."""
    recipe = RECIPES[run.name]
    cards.require_empty(run.out)
    torch.manual_seed(run.seed)
    network = new_network(run.name)
    if run.start_from:
        _take_weights(network, run.start_from, run.name)
    cases = [case for case in usable_cases(recipe, run.cohort, run.seed) if case.split is Split.TRAIN]
    if run.held_out_fold is not None:
        held_out = fold((case.patient for case in cases), run.held_out_fold, run.seed)
        cases = [case for case in cases if case.patient not in held_out]
    if not cases:
        raise TableError(f"{run.cohort} has no training case for {run.name} with a file in {recipe.task.column}.")
    return network, cases


def _read(run: Run, cases: list[Case], reader: CohortReader, track: Tracker, keep: Callable[[int, Scan], None]) -> Job:
    """Hands each scan to `keep` with its number, and returns the job that trains on them."""
    recipe, fingerprints, simulated, masks = RECIPES[run.name], [], [], []
    for number, case in enumerate(track.each(cases, "Reading the cohort")):
        labelled = read_case(case, recipe.task.column, recipe.modality, reader)
        if labelled.volume.modality not in recipe.learns_from:
            raise case.row.error(f"it is {labelled.volume.modality}, and {run.name} is for {recipe.modality}.")
        keep(number, scan_of(labelled, recipe, reader.library))
        fingerprints.append(labelled.fingerprint)
        simulated.append(labelled.simulated)
        masks += [zlib.crc32(mask.tobytes()) for mask in (labelled.labels, labelled.marks)]
    return Job(
        run.name,
        run.steps or recipe.steps,
        seed=run.seed + 1 if run.start_from else run.seed,  # or it would be shown the same patches again
        fine_tuning=run.start_from is not None and run.start_from.card.name == run.name,
        fingerprints=fingerprints,
        simulated=simulated,
        request=_request(run, cases),
        digest=_digest([_request(run, cases), fingerprints, masks]),
    )


def _request(run: Run, cases: list[Case]) -> str:
    parent = run.start_from and run.start_from.card.sha256
    rows = [sorted(cell for cell in case.row.cells.items() if cell[1]) for case in cases]
    return _digest([run.name, run.steps or RECIPES[run.name].steps, run.seed, parent, rows])


def usable_cases(recipe: Recipe, cohort: Path, seed: int) -> list[Case]:
    """The cohort's cases that have the recipe's kind of mask, in a modality that it learns from."""
    cases = list_cases(cohort, recipe.task.column, seed)
    return [case for case in cases if modality_of(case) in (None, *recipe.learns_from)]


def _write_model(run: Run, job: Job, trained: torch.nn.Module, cases: list[Case]) -> Model:
    network = new_network(run.name)  # in the usual memory layout, on which the version and the checksum depend
    network.load_state_dict(trained.state_dict())
    traces = [cards.Trace(*each) for each in zip(cases, job.simulated, job.fingerprints, strict=True)]
    recipe, parent = RECIPES[run.name], run.start_from.card if run.start_from else None
    only_simulated = all(trace.simulated for trace in traces)
    patients = cards.counted(cards.patient_count(traces), f"{'simulated ' * only_simulated}patient")
    steps = cards.counted(job.steps, f"{'more ' * bool(parent)}step")
    card = cards.new_card(
        traces,
        (f"{cards.counted(len(traces), 'scan')} of {patients}, for {steps}", *run.sources),
        {"seed": run.seed},
        parent,
        name=run.name,
        version=_digest([float(weight.detach().sum()) for weight in network.parameters()]),
        description=DESCRIPTIONS[run.name],
        trained_on="simulation" if only_simulated and not parent else recipe.trained_on,
        terms=run.terms,
        scope=Scope(modality=None if recipe.task is Task.SEGMENTS else recipe.modality.value),
        limits=recipe.limits,
    )
    config = {"network_def": recipe.network, PREPROCESSING_KEY: asdict(recipe.inputs)}
    interface = segmentation_interface(run.name, recipe.inputs, recipe.network["out_channels"])
    return save_bundle(run.out, network, config, card, interface)


def _take_weights(network: torch.nn.Module, model: Model, name: str) -> None:
    """Channels that the model lacks start silent, and classes that it lacks start unlikely."""
    if model.card.runs:
        raise ModelError(f"{model.folder} is an outside model, which only its own tools can train further.")
    source, config = load_bundle(model)
    if config["network_def"] | ANY_ENDS != RECIPES[name].network | ANY_ENDS:
        raise ModelError(f"The network in {model.folder} is not shaped like that of {name}, so it is no start for it.")
    for ours, theirs in zip(network.state_dict().values(), source.state_dict().values(), strict=True):
        shared = tuple(map(slice, np.minimum(ours.shape, theirs.shape).astype(int)))
        ours.fill_(UNLIKELY_LOGIT if ours.ndim == 1 else 0)[shared] = theirs[shared]


def _digest(value: object) -> str:
    return cards.digest(repr(value))[:10]
