"""The type that a lesion's features point to. A benign type needs positive evidence, and nothing against it."""

from collections.abc import Set
from dataclasses import dataclass

from inference.domain.facts import ClinicalFacts
from inference.domain.lesion import Feature, LesionType
from inference.domain.protocol import Phase
from inference.lesions.lirads.category import TARGETOID, Benign, Category, table

# Any one of these rules out every benign type.
WORRYING = frozenset(
    {*TARGETOID, Feature.NONPERIPHERAL_WASHOUT, Feature.THRESHOLD_GROWTH, Feature.RESTRICTED_DIFFUSION}
)


@dataclass(frozen=True)
class PatternEvidence:
    size_mm: int
    present: Set[Feature]
    absent: Set[Feature]
    phases: Set[Phase]
    enhanced: bool
    """The liver was seen with contrast in it, in the portal phase or later."""
    is_new: bool = False


@dataclass(frozen=True)
class Pattern:
    type: LesionType
    reason: str
    benign: Benign | None = None


def pattern(evidence: PatternEvidence, facts: ClinicalFacts) -> Pattern:
    if Feature.LIPIODOL in evidence.present:
        return _undecided("Lipiodol or calcification: a treated lesion cannot be typed by its enhancement.")
    if facts.treated:
        return _undecided("Treatment is recorded: a treated lesion cannot be typed by its enhancement.")
    if not evidence.present & WORRYING and (benign := _cyst(evidence) or _benign_mass(evidence, facts)):
        if evidence.is_new:
            return _undecided("It looks benign, but was not detected in the prior study.")
        return benign
    return _targetoid(evidence, facts) or _hypervascular(evidence, facts) or _hypovascular(evidence, facts)


def _undecided(reason: str) -> Pattern:
    return Pattern(LesionType.INDETERMINATE, reason)


def _cyst(evidence: PatternEvidence) -> Pattern | None:
    present = evidence.present
    if Feature.SHARP_AND_UNIFORM not in present or present & {Feature.NONRIM_APHE, Feature.CAPSULE}:
        return None
    fluid = "Water attenuation" if Feature.WATER_ATTENUATION in present else "Marked T2 hyperintensity"
    if Feature.NO_ENHANCEMENT in present and present & {Feature.WATER_ATTENUATION, Feature.MARKED_T2_HYPERINTENSITY}:
        reason = f"{fluid}, a sharp margin, uniform content and no enhancement."
        return Pattern(LesionType.CYST, reason, Benign.DEFINITE_CYST)
    if Feature.WATER_ATTENUATION in present and evidence.enhanced and Feature.NO_ENHANCEMENT not in evidence.absent:
        reason = "Water attenuation after contrast, a sharp margin and uniform content."
        return Pattern(LesionType.CYST, reason, Benign.PROBABLE_CYST)
    return None


def _benign_mass(evidence: PatternEvidence, facts: ClinicalFacts) -> Pattern | None:
    present = evidence.present
    fluid_bright = Feature.MARKED_T2_HYPERINTENSITY in present
    # In these patients a tumour is far likelier than in others, and mimics of a haemangioma are well known.
    suspect = facts.at_risk or facts.primary_tumour
    if Feature.PERIPHERAL_NODULAR_ENHANCEMENT in present and (
        fluid_bright or Phase.DELAYED in evidence.phases or not suspect
    ):
        reason = "Peripheral nodules that match the blood pool, spread and do not wash out."
        return Pattern(LesionType.HAEMANGIOMA, reason, Benign.HAEMANGIOMA)
    if Feature.FOLLOWS_BLOOD_POOL in present and Feature.CAPSULE not in present and (fluid_bright or not suspect):
        return Pattern(LesionType.HAEMANGIOMA, "It follows the blood pool in every phase.", Benign.HAEMANGIOMA)
    if (
        fluid_bright
        and Feature.SHARP_AND_UNIFORM in present
        and Feature.RESTRICTED_DIFFUSION in evidence.absent
        and not (suspect or evidence.enhanced)
    ):
        reason = "As bright as fluid on T2, sharp and uniform, with free diffusion: a cyst or a haemangioma."
        return Pattern(LesionType.BENIGN, reason, Benign.FLUID)
    if (
        {Feature.NONRIM_APHE, Feature.HEPATOBILIARY_ISOINTENSITY} <= present
        and {Feature.NONPERIPHERAL_WASHOUT, Feature.CAPSULE} <= evidence.absent
        and facts.at_risk is False
    ):
        reason = "APHE without washout, and uptake of gadoxetate like liver's, as in focal nodular hyperplasia."
        return Pattern(LesionType.BENIGN, reason)
    return None


def _targetoid(evidence: PatternEvidence, facts: ClinicalFacts) -> Pattern | None:
    signs = ", ".join(feature.label for feature in TARGETOID if feature in evidence.present)
    if not signs:
        return None
    if facts.at_risk and not facts.primary_tumour:
        return _undecided(f"Targetoid ({signs}): probably malignant; atypical HCC, cholangiocarcinoma or a metastasis.")
    reason = f"Targetoid ({signs}). Cholangiocarcinoma and an abscess can look the same."
    return Pattern(LesionType.METASTASIS, reason)


def _hypervascular(evidence: PatternEvidence, facts: ClinicalFacts) -> Pattern | None:
    present = evidence.present
    if Feature.NONRIM_APHE not in present:
        return None
    if table(evidence.size_mm, present) is not Category.LR_5:
        return _undecided("Nonrim APHE, without the size and further features that make the pattern of HCC.")
    signs = (Feature.NONPERIPHERAL_WASHOUT, Feature.CAPSULE, Feature.THRESHOLD_GROWTH)
    seen = "Nonrim APHE with " + " and ".join(feature.label for feature in signs if feature in present)
    if facts.at_risk:
        return Pattern(LesionType.HCC, f"{seen}, in a patient at risk.")
    if facts.at_risk is None and not facts.primary_tumour:
        return Pattern(LesionType.HCC, f"{seen}: the pattern of HCC, which is specific only in a patient at risk.")
    return _undecided(f"{seen}: without a risk of HCC, an adenoma or a hypervascular metastasis can look the same.")


def _hypovascular(evidence: PatternEvidence, facts: ClinicalFacts) -> Pattern:
    present = evidence.present
    if present & {Feature.WATER_ATTENUATION, Feature.NO_ENHANCEMENT, Feature.MARKED_T2_HYPERINTENSITY}:
        return _undecided("It may hold fluid, but not every sign of a simple cyst is shown.")
    if Feature.PORTAL_HYPOENHANCEMENT not in present or Feature.PERIPHERAL_NODULAR_ENHANCEMENT in present:
        return _undecided("The available phases show no typical pattern.")
    if evidence.size_mm < 10:
        return _undecided("Darker than liver in the portal phase, and too small to characterise.")
    if facts.primary_tumour and not facts.at_risk:
        reason = "Darker than liver in the portal phase and no cyst, in a patient with a known primary tumour."
        return Pattern(LesionType.METASTASIS, reason)
    return _undecided("Darker than liver in the portal phase and no simple cyst: a malignant lesion is possible.")
