"""Gives a lesion its type and its LI-RADS category, from its features and the classifiers' advice."""

from collections.abc import Sequence
from dataclasses import replace

from inference.domain.evidence import Advice, LesionFeatures
from inference.domain.facts import ClinicalFacts
from inference.domain.lesion import Category, Feature, Grade, Lesion, LesionType, Observation, Verdict
from inference.domain.protocol import Phase
from inference.domain.study import ADULT_YEARS
from inference.domain.treatment import Basis
from inference.lesions import overruled
from inference.lesions.lirads.category import Benign
from inference.lesions.lirads.margin import categorise_with_margin
from inference.lesions.pattern import pattern, type_name

TYPE_CHANGED = "The category rests on the measured features alone, and a classifier changed the type."
AFTER_TREATMENT = (
    Feature.LIPIODOL,
    Feature.TUMOUR_IN_VEIN,
    Feature.RESTRICTED_DIFFUSION,
    Feature.MILD_T2_HYPERINTENSITY,
)
"""The features that keep their meaning in a treated lesion."""


def decide(
    measured: LesionFeatures, advice: Sequence[Advice], facts: ClinicalFacts, age_years: float | None = None
) -> Lesion:
    """The finished lesion. Nothing else sets a lesion's features, type or category."""
    measured = overruled.unsized(measured)
    if overruled.changes_evidence(measured.edits) or measured.lesion.is_unsized:
        # The classifiers judged the type of what was measured.
        advice = [each for each in advice if each.features is not None]
    features = overruled.features(accepted_features(measured, advice))
    found = pattern(features, facts)
    kind, changes = advised_type(found.type, advice)
    reasons = (found.reason, *changes)
    if named := overruled.pattern(features, kind):
        found, kind, reasons, changes = named, named.type, (named.reason,), []
    graded = grade(features, found.benign, facts, age_years, notes=[TYPE_CHANGED for _ in changes])
    return replace(
        overruled.response(features),
        values=features.values,
        observations=_reported(features),
        type=kind,
        type_reasons=reasons,
        grade=overruled.grade(features, graded),
        opinions=tuple(each.opinion for each in advice),
    )


def accepted_features(measured: LesionFeatures, advice: Sequence[Advice]) -> LesionFeatures:
    """The measured features, or those of a classifier that was validated on patients and reads others."""
    for each in advice:
        if each.features is not None:
            model = each.opinion.model
            observations = tuple(
                seen
                if seen.present == (seen.feature in each.features)
                else Observation.of(seen.feature, not seen.present, f"read by {model}; measured: {seen.evidence}")
                for seen in measured.observations
            )
            return replace(measured, observations=observations, read_by=model)
    return measured


def advised_type(kind: LesionType, advice: Sequence[Advice]) -> tuple[LesionType, list[str]]:
    """The type that the advice makes of the pattern's, and a sentence for each classifier that changes it."""
    changes = []
    for each in advice:
        if each.type is not None and each.type is not kind:
            changes.append(
                f"Typed by {each.opinion.model}, which was validated on patients."
                if each.opinion.verdict is Verdict.DECIDED
                else f"The pattern of {type_name(kind)} is withheld, as {each.opinion.model} disagrees."
            )
            kind = each.type
    return kind, changes


def grade(
    features: LesionFeatures,
    benign: Benign | None,
    facts: ClinicalFacts,
    age_years: float | None,
    notes: Sequence[str] = (),
) -> Grade:
    """The LI-RADS category with its reasons, or why there is none. `notes` end the reasons for a category."""
    if exclusion := _exclusion(facts, age_years):
        return Grade(None, False, (exclusion,), excluded=True)
    if features.lesion.treatment and (Feature.TUMOUR_IN_VEIN not in features.present or features.missing_phases):
        return Grade(None, facts.at_risk is None, _without_category(features, facts, age_years))
    change, lacking = features.lesion.change, features.missing_phases
    ruling = categorise_with_margin(
        features.size_mm, features.present, change, facts.any_treatment, benign=benign, lacking=lacking
    )
    source = [f"APHE, washout and capsule were read by {features.read_by}."] if features.read_by else []
    reasons = (*source, *ruling.reasons, *_warnings(features, ruling.category), *notes)
    return Grade(ruling.category, facts.at_risk is None, reasons)


def _without_category(features: LesionFeatures, facts: ClinicalFacts, age_years: float | None) -> tuple[str, ...]:
    """Why a treated lesion has none, and the one that it would have if its treatment is only presumed."""
    reason, treatment = "A treated lesion takes a response in place of a category.", features.lesion.treatment
    if treatment is None or treatment.basis is not Basis.PRESUMED:
        return (reason,)
    untreated = replace(features, lesion=replace(features.lesion, treatment=None))
    category = grade(untreated, pattern(untreated, facts).benign, facts, age_years).category
    return reason, f"If this lesion is not the one that was treated, it is {category}."


def _reported(features: LesionFeatures) -> tuple[Observation, ...]:
    """Lipiodol and the changes around a treated lesion imitate the features of an untreated one."""
    treatment = features.lesion.treatment
    if treatment is None or treatment.basis is Basis.PRESUMED:
        return features.observations
    return tuple(
        each if each.feature in AFTER_TREATMENT else Observation.unknown(each.feature, "the lesion was treated")
        for each in features.observations
    )


def _exclusion(facts: ClinicalFacts, age_years: float | None) -> str | None:
    if age_years is not None and age_years < ADULT_YEARS:
        return f"LI-RADS does not apply under the age of {ADULT_YEARS}."
    if facts.vascular_disorder:
        return "LI-RADS does not apply in a vascular disorder of the liver, or in congenital fibrosis."
    if facts.at_risk is False:
        return "LI-RADS does not apply: the patient is not at risk of HCC."
    return None


def _warnings(features: LesionFeatures, category: Category) -> list[str]:
    """Where a better protocol might have shown a higher category."""
    warnings = []
    could_be_higher = category in (Category.LR_3, Category.LR_4)
    if could_be_higher and not features.phases & {Phase.DELAYED, Phase.TRANSITIONAL}:
        warnings.append("Without a delayed phase, washout and capsule may be underestimated.")
    elif could_be_higher and features.agent_is_unknown:
        warnings.append(
            "The contrast agent is unknown, so washout counts in the portal phase only, as with gadoxetate."
        )
    if (could_be_higher or features.read_by) and features.may_miss_aphe and Feature.NONRIM_APHE not in features.present:
        warnings.append("The arterial phase is early, so APHE may be underestimated.")
    return warnings
