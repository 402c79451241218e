"""Measures one lesion in every phase, and says what its features, its pattern and its LI-RADS category are."""

from dataclasses import replace

from inference.domain.aligned import AlignedStudy
from inference.domain.anatomy import Anatomy
from inference.domain.facts import ClinicalFacts
from inference.domain.lesion import Change, Feature, Grade, Lesion, Observation, PhaseValue, Presence
from inference.domain.protocol import Agent, Phase
from inference.domain.study import ADULT_YEARS
from inference.lesions.lirads.category import Category
from inference.lesions.lirads.margin import categorise_with_margin
from inference.lesions.pattern import Pattern, PatternEvidence, pattern
from inference.lesions.samples import Samples
from inference.lesions.signs import arterial, blood_pool, content, mr, small, venous
from inference.lesions.signs.growth import growth
from inference.lesions.zones import find_site

# Unenhanced liver stays below this. So does a very fatty one after contrast, and its tumours can measure like water.
ENHANCED_LIVER_HU = 80


def describe(
    lesion: Lesion, aligned: AlignedStudy, anatomy: Anatomy, facts: ClinicalFacts, age_years: float | None = None
) -> Lesion:
    samples = Samples(find_site(lesion, anatomy), aligned, anatomy)
    size_mm = lesion.size.rounded_mm
    observations = (*_observe(samples), *growth(size_mm, lesion.change, facts.treated))
    evidence = PatternEvidence(
        size_mm,
        present={each.feature for each in observations if each.present},
        absent={each.feature for each in observations if each.presence is Presence.ABSENT},
        phases={each.phase for each in samples.all},
        enhanced=_is_enhanced(samples),
        is_new=lesion.change is not None and lesion.change.prior_long_axis_mm is None,
    )
    found = pattern(evidence, facts)
    return replace(
        lesion,
        values=tuple(PhaseValue(each.phase, each.volume.call.seconds, each.lesion, each.liver) for each in samples.all),
        observations=observations,
        type=found.type,
        type_reasons=(found.reason,),
        grade=_grade(evidence, found, samples, lesion.change, facts, age_years),
    )


def _is_enhanced(samples: Samples) -> bool:
    if not samples.is_ct:
        return bool(samples.late)
    return any(each.liver > ENHANCED_LIVER_HU for each in samples.late + samples.of(Phase.UNDETERMINED))


def _observe(samples: Samples) -> list[Observation]:
    nodular = blood_pool.peripheral_nodular_enhancement(samples)
    nonrim, rim = arterial.aphe(samples)
    found = [
        nonrim,
        rim,
        *venous.washout(samples, edge_enhances=rim.present or nodular.present),
        venous.capsule(samples),
        venous.delayed_central_enhancement(samples),
        nodular,
        blood_pool.follows_blood_pool(samples),
        venous.portal_hypoenhancement(samples),
        content.no_enhancement(samples),
        content.necrosis(samples),
        content.sharp_and_uniform(samples),
    ]
    found = small.reread(samples, found)
    if nodular.present:
        found = [_explained_by_nodules(each) for each in found]
    if samples.is_ct:
        found += [content.water_attenuation(samples), content.lipiodol(samples)]
    else:
        found += [*mr.t2_hyperintensity(samples), *mr.diffusion(samples), mr.fat_in_mass(samples)]
        if samples.agent is Agent.GADOXETATE or samples.of(Phase.HEPATOBILIARY):
            found += mr.uptake(samples)
    return [*found, Observation.unknown(Feature.TUMOUR_IN_VEIN, "the veins are not examined")]


def _explained_by_nodules(observation: Observation) -> Observation:
    """Spreading puddles are brighter than liver, come to line the edge, and leave a centre unfilled."""
    mimics = Feature.NONRIM_APHE, Feature.RIM_APHE, Feature.CAPSULE, Feature.NECROSIS
    if observation.present and observation.feature in mimics:
        return Observation.of(observation.feature, False, "explained by peripheral nodular enhancement")
    return observation


def _grade(
    evidence: PatternEvidence,
    found: Pattern,
    samples: Samples,
    change: Change | None,
    facts: ClinicalFacts,
    age_years: float | None,
) -> Grade:
    if Feature.LIPIODOL in evidence.present:
        return Grade(None, False, ("Lipiodol or calcification: a treated lesion takes no LI-RADS category.",))
    if facts.treated:
        return Grade(None, False, ("Treatment is recorded: a treated lesion takes no LI-RADS category.",))
    if age_years is not None and age_years < ADULT_YEARS:
        return Grade(None, False, (f"LI-RADS does not apply under the age of {ADULT_YEARS}.",))
    if facts.at_risk is False:
        return Grade(None, False, ("LI-RADS does not apply: the patient is not at risk of HCC.",))

    lacking = [samples.missing(phase) for phase in (Phase.ARTERIAL, Phase.PORTAL) if not samples.of(phase)]
    ruling = categorise_with_margin(
        evidence.size_mm, evidence.present, change, facts.treated, benign=found.benign, lacking="; ".join(lacking)
    )
    reasons = list(ruling.reasons)
    if ruling.category in (Category.LR_3, Category.LR_4):
        if not samples.of(Phase.DELAYED, Phase.TRANSITIONAL):
            reasons.append("Without a delayed phase, washout and capsule may be underestimated.")
        if Feature.NONRIM_APHE not in evidence.present and arterial.only_early(samples):
            reasons.append("The arterial phase is early, so APHE may be underestimated.")
    return Grade(ruling.category.value, facts.at_risk is None, tuple(reasons))
