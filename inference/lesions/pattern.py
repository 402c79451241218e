"""The type that a lesion's features point to. A benign type needs positive evidence, and nothing against it."""

from dataclasses import dataclass, replace

from inference.domain.evidence import LesionFeatures
from inference.domain.facts import ClinicalFacts
from inference.domain.lesion import Category, Feature, LesionType
from inference.domain.protocol import Phase
from inference.lesions.lirads.category import ADDITIONAL_MAJOR, TARGETOID, Benign, table

# Any one of these rules out every benign type.
WORRYING = frozenset(
    {
        *TARGETOID,
        Feature.NONPERIPHERAL_WASHOUT,
        Feature.THRESHOLD_GROWTH,
        Feature.RESTRICTED_DIFFUSION,
        Feature.TUMOUR_IN_VEIN,
    }
)


@dataclass(frozen=True)
class Pattern:
    """The type that a lesion's features point to, and why."""

    type: LesionType
    reason: str
    benign: Benign | None = None


def pattern(features: LesionFeatures, facts: ClinicalFacts) -> Pattern:
    """Tries the benign patterns, then the targetoid, hypervascular and hypovascular ones."""
    if features.lesion.treatment:
        return _undecided("A treated lesion cannot be typed by its enhancement.")
    if features.lesion.is_unsized:
        return _undecided("It has no outline within which its features could be measured.")
    if Feature.LIPIODOL in features.present:
        return _undecided("Calcification or lipiodol hides its enhancement.")
    if not features.present & WORRYING and (benign := _cyst(features) or _benign_mass(features, facts)):
        if features.is_new:
            return _undecided("It looks benign, but is new since the prior study.")
        if features.read_by:
            # That model knows LR-3 to LR-5 only, so a feature that it does not see is no evidence of a benign lesion.
            return _undecided("Its features show no typical pattern.")
        return benign
    found = _targetoid(features, facts) or _hypervascular(features, facts) or _hypovascular(features, facts)
    if facts.prone_to_hcc is None and found.type is LesionType.INDETERMINATE:
        without_risk = pattern(features, replace(facts, hcc_risk=False))
        if without_risk.benign:
            return _undecided(f"{found.reason} Without a risk of HCC, it would count as {without_risk.benign}.")
    return found


def type_name(kind: LesionType) -> str:
    """A type's name within a sentence."""
    return {LesionType.HCC: "HCC", LesionType.BENIGN: "a benign lesion"}.get(kind, kind.value)


def _undecided(reason: str) -> Pattern:
    return Pattern(LesionType.INDETERMINATE, reason)


def _cyst(features: LesionFeatures) -> Pattern | None:
    present = features.present
    if Feature.SHARP_AND_UNIFORM not in present or present & {Feature.NONRIM_APHE, Feature.CAPSULE}:
        return None
    fluid = "Water attenuation" if Feature.WATER_ATTENUATION in present else "Marked T2 hyperintensity"
    if Feature.NO_ENHANCEMENT in present and present & {Feature.WATER_ATTENUATION, Feature.MARKED_T2_HYPERINTENSITY}:
        reason = f"{fluid}, a sharp margin, uniform content and no enhancement."
        return Pattern(LesionType.CYST, reason, Benign.DEFINITE_CYST)
    if (
        Feature.WATER_ATTENUATION in present
        and features.liver_enhances
        and Feature.NO_ENHANCEMENT not in features.absent
    ):
        reason = "Water attenuation after contrast, a sharp margin and uniform content."
        return Pattern(LesionType.CYST, reason, Benign.PROBABLE_CYST)
    return None


def _benign_mass(features: LesionFeatures, facts: ClinicalFacts) -> Pattern | None:
    present = features.present
    fluid_bright = Feature.MARKED_T2_HYPERINTENSITY in present
    # In these patients a tumour is far likelier than in others, and mimics of a haemangioma are well known.
    # An unknown risk counts, so that the category "if at risk" is the one that a known risk would give.
    suspect = facts.prone_to_hcc is not False or facts.primary_tumour
    if Feature.PERIPHERAL_NODULAR_ENHANCEMENT in present and (
        fluid_bright or Phase.DELAYED in features.phases or not suspect
    ):
        reason = "Peripheral nodules that match the blood pool, spread and do not wash out."
        return Pattern(LesionType.HAEMANGIOMA, reason, Benign.HAEMANGIOMA)
    if Feature.FOLLOWS_BLOOD_POOL in present and Feature.CAPSULE not in present and (fluid_bright or not suspect):
        return Pattern(LesionType.HAEMANGIOMA, "It follows the blood pool in every phase.", Benign.HAEMANGIOMA)
    if (
        fluid_bright
        and Feature.SHARP_AND_UNIFORM in present
        and Feature.RESTRICTED_DIFFUSION in features.absent
        and not (suspect or features.liver_enhances)
    ):
        reason = "As bright as fluid on T2, sharp and uniform, with free diffusion: a cyst or a haemangioma."
        return Pattern(LesionType.BENIGN, reason, Benign.FLUID)
    if (
        {Feature.NONRIM_APHE, Feature.HEPATOBILIARY_ISOINTENSITY} <= present
        and {Feature.NONPERIPHERAL_WASHOUT, Feature.CAPSULE} <= features.absent
        and facts.prone_to_hcc is False
    ):
        reason = "APHE without washout, and uptake of gadoxetate like liver's, as in focal nodular hyperplasia."
        return Pattern(LesionType.BENIGN, reason)
    return None


def _targetoid(features: LesionFeatures, facts: ClinicalFacts) -> Pattern | None:
    signs = ", ".join(feature.label for feature in TARGETOID if feature in features.present)
    if not signs:
        return None
    if facts.prone_to_hcc and not facts.primary_tumour:
        return _undecided(f"Targetoid ({signs}): probably malignant; atypical HCC, cholangiocarcinoma or a metastasis.")
    reason = f"Targetoid ({signs}). Cholangiocarcinoma and an abscess can look the same."
    return Pattern(LesionType.METASTASIS, reason)


def _hypervascular(features: LesionFeatures, facts: ClinicalFacts) -> Pattern | None:
    present = features.present
    if Feature.NONRIM_APHE not in present:
        return None
    signs = [feature.label for feature in (*ADDITIONAL_MAJOR, Feature.TUMOUR_IN_VEIN) if feature in present]
    if not signs:
        return _undecided("Nonrim APHE alone: the pattern of HCC also needs washout, a capsule or threshold growth.")
    seen = "Nonrim APHE with " + " and ".join(signs)
    if table(features.size_mm, present) is not Category.LR_5 and Feature.TUMOUR_IN_VEIN not in present:
        return _undecided(f"{seen}: at {features.size_mm} mm, that is not enough for the pattern of HCC.")
    if facts.vascular_disorder:
        return _undecided(f"{seen}: in a vascular disorder of the liver, benign nodules can look like HCC.")
    if facts.at_risk:
        return Pattern(LesionType.HCC, f"{seen}, in a patient at risk.")
    if facts.at_risk is None and not facts.primary_tumour:
        return Pattern(LesionType.HCC, f"{seen}: the pattern of HCC, which is specific only in a patient at risk.")
    return _undecided(f"{seen}: without a risk of HCC, an adenoma or a hypervascular metastasis can look the same.")


def _hypovascular(features: LesionFeatures, facts: ClinicalFacts) -> Pattern:
    present = features.present
    if present & {Feature.WATER_ATTENUATION, Feature.NO_ENHANCEMENT, Feature.MARKED_T2_HYPERINTENSITY}:
        return _undecided("It may hold fluid, but not every sign of a simple cyst is shown.")
    if Feature.PORTAL_HYPOENHANCEMENT not in present or Feature.PERIPHERAL_NODULAR_ENHANCEMENT in present:
        return _undecided("The available phases show no typical pattern.")
    if features.size_mm < 10:
        return _undecided("Darker than liver in the portal phase, and too small to characterise.")
    if facts.primary_tumour and not facts.prone_to_hcc:
        reason = "Darker than liver in the portal phase and no cyst, in a patient with a known primary tumour."
        return Pattern(LesionType.METASTASIS, reason)
    return _undecided("Darker than liver in the portal phase and no simple cyst: a malignant lesion is possible.")
