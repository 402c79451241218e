"""How bright a tissue is, in any phase of CT or MR."""

from dataclasses import dataclass

import numpy as np

from inference.domain.protocol import Agent, Phase
from inference.domain.study import Modality

LIVER_HU = 56.0
LIVER_ADC = 1150.0
LATE_ARTERIAL_S, PORTAL_S, DELAYED_S, HEPATOBILIARY_S = 35.0, 70.0, 180.0, 1200.0
USUAL_SECONDS = {
    Phase.ARTERIAL: LATE_ARTERIAL_S,
    Phase.PORTAL: PORTAL_S,
    Phase.DELAYED: DELAYED_S,
    Phase.TRANSITIONAL: DELAYED_S,
    Phase.HEPATOBILIARY: HEPATOBILIARY_S,
}
KNOTS_S = (15.0, 25.0, LATE_ARTERIAL_S, PORTAL_S, DELAYED_S, 600.0, HEPATOBILIARY_S)
"""Seconds since the injection. Nothing has arrived at the first; the second is the early arterial phase."""
GADOXETATE_LEFT = (1.0, 1.0, 1.0, 0.88, 0.72, 0.6, 0.5)
"""Gadoxetate leaves the blood faster than an extracellular agent does, as the hepatocytes take it up."""
GADOXETATE_TAKEN_UP = (0.0, 0.0, 0.0, 0.12, 0.55, 0.95, 1.1)


@dataclass(frozen=True)
class Moment:
    """One volume of a protocol."""

    phase: Phase
    seconds: float | None = None
    """Since the injection; None for the usual time of an enhanced phase."""

    @property
    def time_s(self) -> float:
        return USUAL_SECONDS.get(self.phase, 0.0) if self.seconds is None else self.seconds


@dataclass(frozen=True)
class Tissue:
    """How a tissue looks on CT and MR. MR signals and the uptake of gadoxetate are relative to normal liver."""

    hu: float
    enhancement: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """In the late arterial, portal and delayed phase, where 1 is the liver's in the portal phase."""
    t1: float = 1.0
    t2: float = 1.0
    dwi: float = 1.0
    adc: float = LIVER_ADC
    fat_fraction: float = 0.0
    uptake: float = 0.0
    early_share: float = 0.45
    """How much of its late arterial enhancement it has in the early arterial phase."""

    def enhancement_at(self, seconds: float, agent: Agent) -> float:
        arterial, portal, delayed = self.enhancement
        curve = np.array([0, self.early_share * arterial, arterial, portal, delayed, 0.7 * delayed, 0.5 * delayed])
        if agent is Agent.GADOXETATE:
            curve = curve * GADOXETATE_LEFT + self.uptake * np.array(GADOXETATE_TAKEN_UP)
        return float(np.interp(seconds, KNOTS_S, curve))


LIVER = Tissue(LIVER_HU, (0.28, 1.0, 0.68), uptake=1.0, early_share=0.25)
AORTA = Tissue(42, (4.6, 2.1, 1.2), t1=0.6, t2=0.3, dwi=0.1, adc=600, early_share=1.1)
PORTAL_VEIN = Tissue(42, (1.5, 2.35, 1.2), t1=0.55, t2=0.6, dwi=0.2, adc=900, early_share=0.12)
FLUID = Tissue(9, t1=0.38, t2=5.5, dwi=0.7, adc=3000)


@dataclass(frozen=True)
class ScanConditions:
    """The scanner, the injection and the liver that tissues are seen against."""

    modality: Modality
    agent: Agent
    gain: float
    """The liver's portal enhancement: in HU on CT, and as a share of its unenhanced signal on MR."""
    liver: Tissue = LIVER

    def value(self, tissue: Tissue, moment: Moment) -> float:
        """Hounsfield units on CT. On MR 1 is unenhanced normal liver, except on the ADC map (10⁻⁶ mm²/s)."""
        added = self.gain * tissue.enhancement_at(moment.time_s, self.agent)
        if self.modality is Modality.CT:
            return tissue.hu + added
        match moment.phase:
            case Phase.T2:
                return tissue.t2
            case Phase.DWI:
                return tissue.dwi
            case Phase.ADC:
                return tissue.adc
            case Phase.IN_PHASE:
                return tissue.t1
            case Phase.OPPOSED_PHASE:
                # Negative in fat, so that fat and water cancel where they meet, until the magnitude is taken.
                return tissue.t1 * (1 - 2 * tissue.fat_fraction)
            case _:
                return tissue.t1 * (1 - 0.85 * tissue.fat_fraction) + added  # dynamic series suppress fat

    def beside_liver(self, tissue: Tissue, moment: Moment, liver_value: float) -> float:
        """The tissue's value in an image where nearby liver has `liver_value`."""
        own, liver = self.value(tissue, moment), self.value(self.liver, moment)
        return liver_value + own - liver if self.modality is Modality.CT else liver_value * own / liver

    def contrast(self, tissue: Tissue, moment: Moment) -> float:
        """Against the liver in a dynamic phase, where 1 is the liver's portal enhancement."""
        return (self.value(tissue, moment) - self.value(self.liver, moment)) / self.gain


def draw_exam(modality: Modality, rng: np.random.Generator, agent: Agent | None = None) -> ScanConditions:
    """Scan conditions with a random strength of enhancement. `agent` counts only on MR."""
    if modality is Modality.CT:
        return ScanConditions(modality, Agent.IODINE, rng.uniform(42, 72))
    return ScanConditions(modality, agent or Agent.EXTRACELLULAR, rng.uniform(0.6, 1.0))
