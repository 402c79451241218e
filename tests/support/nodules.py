"""One round lesion in a block of liver, with whatever values a test gives its layers."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from inference.detection.size import measure
from inference.domain.aligned import AlignedStudy, AlignedVolume
from inference.domain.anatomy import Anatomy
from inference.domain.facts import ClinicalFacts
from inference.domain.lesion import Lesion
from inference.domain.protocol import Agent, Phase, PhaseCall
from inference.domain.structures import Structure
from inference.domain.study import Acquisition, Modality, Volume
from inference.domain.veins import Veins
from inference.imaging.grid import Grid
from inference.lesions.decision import decide
from inference.lesions.features import measure_features
from inference.lesions.treated.attribution import with_treatments

GRID = Grid((28, 64, 64), (2.5, 1.1, 1.1), (-30.0, 10.0, 200.0))
Z, Y, X = (np.indices(GRID.shape) - np.reshape((14, 32, 32), (3, 1, 1, 1))) * np.reshape(GRID.spacing_mm, (3, 1, 1, 1))
DISTANCE_MM = np.sqrt(Z**2 + Y**2 + X**2)
AORTA, SPLEEN = (Y < -27) & (X < -27), (Y > 27) & (X > 27)
AT_RISK = ClinicalFacts(hcc_risk=True)

# Liver, aorta and spleen.
CT = {
    Phase.PRECONTRAST: (55, 42, 48),
    Phase.ARTERIAL: (75, 300, 130),
    Phase.PORTAL: (115, 165, 120),
    Phase.DELAYED: (95, 115, 90),
    Phase.UNDETERMINED: (115, 165, 120),
}
MR = {
    Phase.PRECONTRAST: (200, 120, 150),
    Phase.ARTERIAL: (250, 800, 400),
    Phase.PORTAL: (380, 550, 400),
    Phase.DELAYED: (330, 420, 330),
    Phase.TRANSITIONAL: (400, 380, 300),
    Phase.HEPATOBILIARY: (450, 250, 220),
    Phase.T2: (100, 20, 220),
    Phase.DWI: (100, 20, 300),
    Phase.ADC: (1150, 0, 800),
    Phase.IN_PHASE: (200, 120, 150),
    Phase.OPPOSED_PHASE: (200, 120, 150),
}


@dataclass(frozen=True)
class Nodule:
    """`phases` gives the lesion a value, or an array of them, in each phase."""

    phases: dict
    diameter_mm: float = 30
    modality: Modality = Modality.CT
    agent: Agent = Agent.IODINE
    noise: float = 10

    def build(self):
        rng = np.random.default_rng(0)
        mask = self.diameter_mm / 2 >= DISTANCE_MM
        volumes = []
        for phase, value in self.phases.items():
            liver, aorta, spleen = (CT if self.modality is Modality.CT else MR)[phase]
            clean = np.select([mask, AORTA, SPLEEN], [value, aorta, spleen], liver).astype(np.float32)
            values = ndimage.gaussian_filter(clean, (0.3, 0.5, 0.5)) + rng.normal(0, self.noise, GRID.shape)
            volume = Volume(self.modality, GRID, None, Acquisition(b_value=800 if phase is Phase.DWI else None))
            volumes.append(AlignedVolume(PhaseCall(volume, phase), values.astype(np.float32)))
        structures = np.select([AORTA, SPLEEN], [Structure.AORTA, Structure.SPLEEN], Structure.LIVER).astype(np.uint8)
        aligned = AlignedStudy(GRID, self.modality, self.agent, volumes[-1], tuple(volumes))
        return Lesion(3, measure(mask, GRID)), aligned, Anatomy(GRID, structures, 3 * mask.astype(np.uint8))

    def described(self, facts=AT_RISK, change=None, **options):
        lesion, aligned, anatomy = self.build()
        return describe(replace(lesion, change=change), aligned, anatomy, facts, **options)


def describe(lesion, aligned, anatomy, facts, age_years=None, veins=None):
    """The lesion as the rules decide it, without classifiers."""
    measured = measure_features(lesion, aligned, anatomy, facts, veins)
    (features,) = with_treatments([measured], aligned, anatomy, facts, veins or Veins())
    return decide(features, (), facts, age_years)


def ct(*values, **options):
    """Precontrast, arterial, portal and delayed; None leaves a phase out."""
    return Nodule({phase: value for phase, value in zip(CT, values, strict=False) if value is not None}, **options)


def mr(agent=Agent.EXTRACELLULAR, **values):
    return Nodule({Phase(name): value for name, value in values.items()}, modality=Modality.MR, agent=agent)


def layered(outer, inner, from_mm=12):
    return np.where(from_mm < DISTANCE_MM, outer, inner)


def seen(lesion):
    return {each.feature for each in lesion.observations if each.present}


def observed(lesion, feature):
    return next(each for each in lesion.observations if each.feature is feature)
