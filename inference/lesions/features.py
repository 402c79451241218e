"""Measures one lesion in every phase, and says which imaging features it has."""

from inference.domain.aligned import AlignedStudy
from inference.domain.anatomy import Anatomy
from inference.domain.evidence import LesionFeatures
from inference.domain.facts import ClinicalFacts
from inference.domain.lesion import Feature, Lesion, Observation, PhaseValue
from inference.domain.protocol import Agent, Phase
from inference.domain.veins import Veins
from inference.lesions.samples import Samples
from inference.lesions.signs import arterial, blood_pool, content, mr, small, venous, washout
from inference.lesions.signs.growth import growth
from inference.lesions.signs.lipiodol import has_specks
from inference.lesions.signs.vein import tumour_in_vein
from inference.lesions.zones import find_zones

# Unenhanced liver stays below this. So does a very fatty one after contrast, and its tumours can measure like water.
ENHANCED_LIVER_HU = 80


def measure_features(
    lesion: Lesion, aligned: AlignedStudy, anatomy: Anatomy, facts: ClinicalFacts, veins: Veins | None = None
) -> LesionFeatures:
    """The lesion's values in each phase, and each feature as present, absent or not assessable."""
    samples = Samples(find_zones(lesion, anatomy), aligned, anatomy)
    signs = (*_enhancement_signs(samples), *_signs_of_modality(samples))
    is_water = any(each.present and each.feature is Feature.WATER_ATTENUATION for each in signs)
    observations = (
        *signs,
        tumour_in_vein(lesion.number, veins or Veins(), is_water=is_water),
        *growth(lesion.size.rounded_mm, lesion.change, facts.any_treatment),
    )
    has_aphe = any(each.present and each.feature is Feature.NONRIM_APHE for each in observations)
    missing = [samples.missing(phase) for phase in (Phase.ARTERIAL, Phase.PORTAL) if not samples.of(phase)]
    return LesionFeatures(
        lesion,
        tuple(
            PhaseValue(each.phase, each.volume.call.seconds, each.lesion, each.liver, each.volume.call.arterial_timing)
            for each in samples.all
        ),
        observations,
        liver_enhances=_liver_enhances(samples),
        missing_phases="; ".join(missing),
        may_miss_aphe=not has_aphe and arterial.only_early(samples),
        agent_is_unknown=samples.agent_is_unknown,
        has_dense_specks=has_specks(samples),
    )


def _enhancement_signs(samples: Samples) -> list[Observation]:
    """A haemangioma's nodules and a small lesion's blur imitate other signs, so they are looked for first."""
    nodules = blood_pool.peripheral_nodular_enhancement(samples)
    bright = arterial.measure_hyperenhancement(samples)
    layered = None if bright is None or nodules.present else small.read_layers(samples, bright.nonrim, bright.rim)
    edge_enhances = nodules.present or (bright is not None and bright.rim)
    return [
        *arterial.aphe(samples, bright, layered, nodular=nodules.present),
        *washout.washout(samples, layered, edge_enhances=edge_enhances),
        venous.capsule(samples, nodular=nodules.present),
        venous.delayed_central_enhancement(samples),
        nodules,
        blood_pool.follows_blood_pool(samples),
        venous.portal_hypoenhancement(samples),
        content.no_enhancement(samples),
        content.necrosis(samples, nodular=nodules.present),
        content.sharp_and_uniform(samples),
    ]


def _signs_of_modality(samples: Samples) -> list[Observation]:
    if samples.is_ct:
        return [content.water_attenuation(samples), content.lipiodol(samples)]
    found = [*mr.t2_hyperintensity(samples), *mr.diffusion(samples), mr.fat_in_mass(samples)]
    if samples.agent is Agent.GADOXETATE or samples.of(Phase.HEPATOBILIARY):
        found += mr.uptake(samples)
    return found


def _liver_enhances(samples: Samples) -> bool:
    if not samples.is_ct:
        return bool(samples.late)
    return any(each.liver > ENHANCED_LIVER_HU for each in samples.late + samples.of(Phase.UNDETERMINED))
