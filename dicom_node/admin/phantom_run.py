"""Runs an outside model on the phantom. `liver-node check` gives this module to an analysis process."""

import time
from pathlib import Path

import numpy as np

from dicom_node.analysis.job import Job, Outcome
from dicom_node.results.kinds import Status
from inference import pipeline
from inference.anatomy.organs import organ_finder
from inference.domain.anatomy import Anatomy
from inference.domain.findings import NotAnalysed
from inference.domain.protocol import Agent, Phase
from inference.domain.study import Modality
from inference.imaging.resampling import resample_labels
from inference.models.card import NothingFoundError, read_card
from inference.models.library import Library, Model
from inference.models.names import STAGES, Stage
from inference.models.outside.serving import runs_of
from inference.training.segmentation.scores import dice
from inference.training.simulation.phantom.build import phantom_study
from inference.training.simulation.tissues import Moment

PHANTOM_SEED = 2
LEAST_LIVER_DICE = 0.8


def warm_up(models_dir: Path | None) -> None:
    """Each model is loaded by its own run."""


def run(job: Job) -> Outcome:
    """Runs the model whose folder is the job's one file. It counts as analysed if the phantom's anatomy was found."""
    model = Model(job.files[0], read_card(job.files[0]))
    (stage, modality), library = STAGES[model.card.name], Library(on_trial=model)
    phases = [phase for phase in Phase if phase in (Phase.PORTAL, *runs_of(model).phases)]
    agent = Agent.EXTRACELLULAR if Phase.DELAYED in phases else Agent.GADOXETATE
    phantom = phantom_study(PHANTOM_SEED, Modality(modality), moments=list(map(Moment, phases)), agent=agent)
    started = time.monotonic()
    try:
        outlined = pipeline.outline(pipeline.Survey(phantom.study, phantom.protocol, organ_finder(library)), library)
    except NothingFoundError as error:
        return Outcome(Status.NOT_ANALYSED, str(error))
    if isinstance(outlined, NotAnalysed):
        return Outcome(Status.NOT_ANALYSED, outlined.reason)
    is_found, words = _judged(stage, outlined[1].anatomy, phantom.anatomy)
    reason = f"{model.card.version} ran on the phantom in {time.monotonic() - started:.0f} s: {words}"
    return Outcome(Status.ANALYSED if is_found else Status.NOT_ANALYSED, reason)


def _judged(stage: Stage, found: Anatomy, truth: Anatomy) -> tuple[bool, str]:
    if stage is Stage.ORGANS:
        agreement = dice(truth.liver, resample_labels(found.liver, found.grid, truth.grid))
        return agreement >= LEAST_LIVER_DICE, f"liver Dice {agreement:.2f}"
    if stage is Stage.LESIONS:
        hit = truth.lesions[resample_labels(found.lesions, found.grid, truth.grid) > 0]
        count = len(np.unique(hit[hit > 0]))
        return count > 0, f"{count} of {truth.lesions.max()} lesions found, {found.lesions.max()} marked"
    if stage is Stage.SEGMENTS:
        count = 0 if found.segments is None else len(np.unique(found.segments[found.liver]))
        return count == 8, f"{count} of 8 segments"
    volume_ml = int(np.count_nonzero(found.veins.kinds)) * found.veins.grid.voxel_ml if found.veins else 0
    return volume_ml > 0, f"{volume_ml:.0f} mL of veins"
