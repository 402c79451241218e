"""What is true of a simulated lesion, from its tissues before noise and partial volume."""

from dataclasses import dataclass

from inference.domain.lesion import Feature, LesionType
from inference.domain.protocol import Agent, Phase
from inference.domain.study import Modality
from inference.training.simulation.kinds import Design, LesionKind
from inference.training.simulation.tissues import Moment, ScanConditions, Tissue

SEEN = 0.1
"""The least difference that counts, as a share of the liver's portal enhancement: about 5 HU."""
WATER_BELOW_HU = 20.0
MILD_T2, MARKED_T2 = 1.25, 3.0
RESTRICTED_DWI = 1.4
FATTY = 0.08
HYPOINTENSE = 0.9


@dataclass(frozen=True)
class Truth:
    """The right answers for a simulated lesion: its type, size and features."""

    kind: LesionKind
    type: LesionType
    diameter_mm: float
    """As designed. The mask is smaller where the liver's capsule cuts it."""
    features: frozenset[Feature]
    """The enhancement and signal features that a complete protocol of this modality and agent would show."""


def truth_of(design: Design, exam: ScanConditions) -> Truth:
    """The right answers for a lesion of this design, scanned under these conditions."""
    holds = _dynamic(design, exam)
    if exam.modality is Modality.CT:
        holds[Feature.WATER_ATTENUATION] = holds[Feature.NO_ENHANCEMENT] and design.body.hu < WATER_BELOW_HU
    else:
        holds |= _unenhanced_mr(design.body, exam.liver)
    if exam.agent is Agent.GADOXETATE:
        holds |= _gadoxetate(design.body, exam)
    features = design.structure | {feature for feature, present in holds.items() if present}
    if exam.agent is Agent.GADOXETATE:  # both need a delayed phase
        features -= {Feature.PERIPHERAL_WASHOUT, Feature.DELAYED_CENTRAL_ENHANCEMENT}
    return Truth(design.kind, design.type, design.outline.diameter_mm, features)


def _dynamic(design: Design, exam: ScanConditions) -> dict[Feature, bool]:
    later = (Phase.PORTAL,) if exam.agent is Agent.GADOXETATE else (Phase.PORTAL, Phase.DELAYED)
    arterial = exam.contrast(design.body, Moment(Phase.ARTERIAL))
    darkest = min(exam.contrast(design.body, Moment(phase)) for phase in later)
    enhances = any(design.body.enhancement)
    return {
        Feature.NONRIM_APHE: arterial > SEEN and design.body.enhancement[0] > exam.liver.enhancement[0],
        Feature.NONPERIPHERAL_WASHOUT: enhances and arterial > -SEEN and darkest < -SEEN,
        Feature.NO_ENHANCEMENT: not any(any(tissue.enhancement) for tissue in design.tissues),
    }


def _unenhanced_mr(body: Tissue, liver: Tissue) -> dict[Feature, bool]:
    return {
        Feature.MILD_T2_HYPERINTENSITY: MILD_T2 <= body.t2 / liver.t2 < MARKED_T2,
        Feature.MARKED_T2_HYPERINTENSITY: body.t2 / liver.t2 >= MARKED_T2,
        Feature.RESTRICTED_DIFFUSION: body.dwi / liver.dwi > RESTRICTED_DWI and body.adc < liver.adc,
        Feature.FAT_IN_MASS: body.fat_fraction > liver.fat_fraction + FATTY,
    }


def _gadoxetate(body: Tissue, exam: ScanConditions) -> dict[Feature, bool]:
    transitional, hepatobiliary = (
        exam.beside_liver(body, Moment(phase), 1.0) for phase in (Phase.TRANSITIONAL, Phase.HEPATOBILIARY)
    )
    return {
        Feature.TRANSITIONAL_HYPOINTENSITY: transitional < HYPOINTENSE,
        Feature.HEPATOBILIARY_HYPOINTENSITY: hepatobiliary < HYPOINTENSE,
        Feature.HEPATOBILIARY_ISOINTENSITY: HYPOINTENSE <= hepatobiliary <= 1 / HYPOINTENSE,
    }
