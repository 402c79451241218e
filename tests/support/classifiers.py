"""Small scenes and cards for the lesion classifiers' tests."""

from dataclasses import replace

import numpy as np

from inference.detection.size import measure
from inference.domain.aligned import AlignedStudy, AlignedVolume
from inference.domain.anatomy import Anatomy
from inference.domain.card import Validation
from inference.domain.facts import ClinicalFacts
from inference.domain.lesion import Feature, Lesion, Observation
from inference.domain.protocol import Agent, PhaseCall
from inference.domain.structures import Structure
from inference.domain.study import Modality, Volume
from inference.lesions.classifiers.target import StudyContext, Target
from inference.lesions.features import measure_features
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


MAJOR = APHE, WASHOUT, CAPSULE = Feature.NONRIM_APHE, Feature.NONPERIPHERAL_WASHOUT, Feature.CAPSULE
TYPICAL = {
    "hcc": (APHE, WASHOUT),
    "metastasis": (Feature.RIM_APHE,),
    "haemangioma": (Feature.PERIPHERAL_NODULAR_ENHANCEMENT,),
    "cyst": (Feature.SHARP_AND_UNIFORM, Feature.NO_ENHANCEMENT, Feature.WATER_ATTENUATION),
    "indeterminate": (),
}


def features_of(simulation):
    """A simulation's lesions as the pipeline hands them to the classifiers."""
    anatomy = simulation.anatomy
    found = (Lesion(one.number, measure(anatomy.lesions == one.number, anatomy.grid)) for one in simulation.lesions)
    return [measure_features(lesion, simulation.aligned, anatomy, AT_RISK) for lesion in found]


def with_pattern(features, kind, *others):
    """The same lesion with the features that are typical of a type, and some others."""
    present = (*TYPICAL[kind], *others)
    seen = tuple(Observation.of(each, each in present, "20 HU") for each in dict.fromkeys((*MAJOR, *present)))
    return replace(features, observations=seen)
