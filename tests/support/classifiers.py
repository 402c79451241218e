"""Small scenes and cards for the lesion classifiers' tests."""

from dataclasses import replace

import numpy as np

from inference.detection.size import measure
from inference.domain.aligned import AlignedStudy, AlignedVolume
from inference.domain.anatomy import Anatomy
from inference.domain.card import Validation
from inference.domain.facts import ClinicalFacts
from inference.domain.lesion import Lesion
from inference.domain.protocol import Agent, PhaseCall
from inference.domain.structures import Structure
from inference.domain.study import Modality, Volume
from inference.lesions.classifiers.target import StudyContext, Target
from inference.lesions.describe import describe
from inference.training.progress import Tracker

UNKNOWN, AT_RISK = ClinicalFacts(), ClinicalFacts(hcc_risk=True)
QUIET = Tracker(quiet=True)
ON_PATIENTS = (Validation(on="patients", cohort="site", patients=60, figures={"accuracy": 0.8}),)


def ball(grid, centre_mm, radii_mm):
    points_mm = grid.to_patient(np.moveaxis(np.indices(grid.shape), 0, -1))
    return (((points_mm - centre_mm) / radii_mm) ** 2).sum(-1) <= 1


def target_in(grid, mask, passes, structures=None, facts=UNKNOWN):
    """`passes` holds a phase, its time and its values for each volume. Without `structures`, all is liver."""
    volumes = tuple(
        AlignedVolume(PhaseCall(Volume(Modality.MR, grid, None), phase, seconds=seconds), values.astype(np.float32))
        for phase, seconds, values in passes
    )
    structures = np.full(grid.shape, Structure.LIVER, np.uint8) if structures is None else structures
    aligned = AlignedStudy(grid, Modality.MR, Agent.EXTRACELLULAR, volumes[0], volumes)
    return Target(StudyContext(aligned, Anatomy(grid, structures, mask.astype(np.uint16)), facts), 1)


def described(simulation, **changes):
    """A simulation's lesions as the pipeline hands them to the classifiers."""
    anatomy = simulation.anatomy
    found = (Lesion(one.number, measure(anatomy.lesions == one.number, anatomy.grid)) for one in simulation.lesions)
    return [replace(describe(lesion, simulation.aligned, anatomy, AT_RISK), **changes) for lesion in found]
