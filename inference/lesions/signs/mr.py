"""The signs that only MR has: T2, diffusion, fat, and uptake of gadoxetate."""

from inference.domain.lesion import Feature, Observation
from inference.domain.protocol import Phase
from inference.domain.structures import Structure
from inference.imaging.statistics import median
from inference.lesions.samples import Sample, Samples, share
from inference.lesions.signs.common import is_part
from inference.lesions.signs.venous import SMALLEST_LAYERED_RADIUS_MM, layers

# Tumours are up to about as bright as the spleen on T2, and fluid is far brighter. The ratio to liver guards
# against a spleen that iron has darkened.
MARKED_OVER_SPLEEN = 1.4
MARKED_OVER_LIVER = 2.5
MARKED_OVER_LIVER_ALONE = 3.5
# Restriction needs an ADC no higher than liver's; a tenth is the usual error of the map.
RESTRICTED_ADC_OF_LIVERS = 1.1
# Below this b-value, in s/mm², an image shows T2 and perfusion more than diffusion.
LEAST_HIGH_B = 400
# A loss of a fifth between the echoes is a fat fraction of about 10%.
FAT_SIGNAL_LOSS = 0.2
FATTY_PART = 0.25
SMALLEST_ISOINTENSE_MM = 10


def t2_hyperintensity(samples: Samples) -> list[Observation]:
    """Mild to moderate, and marked, T2 hyperintensity."""
    mild, marked = Feature.MILD_T2_HYPERINTENSITY, Feature.MARKED_T2_HYPERINTENSITY
    t2 = samples.best(Phase.T2)
    if t2 is None:
        return [Observation.unknown(feature, samples.missing(Phase.T2)) for feature in (mild, marked)]
    evidence = f"{t2.core / t2.liver:.1f} times the liver's signal"
    level = MARKED_OVER_LIVER_ALONE * t2.liver
    if spleen := samples.organ(Structure.SPLEEN, t2):
        evidence += f" and {t2.core / spleen:.1f} times the spleen's"
        level = max(MARKED_OVER_SPLEEN * spleen, MARKED_OVER_LIVER * t2.liver)
    # A necrotic centre is as bright as a cyst, so nearly all of the core has to be.
    is_marked = t2.core > level and share(t2.values > 0.75 * level, samples.zones.core) >= 0.9
    is_bright = t2.core - t2.liver > 2 * t2.limit_in(samples.zones.core)
    return [Observation.of(mild, is_bright and not is_marked, evidence), Observation.of(marked, is_marked, evidence)]


def diffusion(samples: Samples) -> list[Observation]:
    """Restricted diffusion, and whether it is targetoid."""
    features = Feature.RESTRICTED_DIFFUSION, Feature.TARGETOID_RESTRICTION
    series = sorted(samples.of(Phase.DWI), key=_b_value)
    if not series:
        return [Observation.unknown(feature, samples.missing(Phase.DWI)) for feature in features]
    low, high = series[0], series[-1]
    if high.volume.call.volume.acquisition.b_value is not None and _b_value(high) < LEAST_HIGH_B:
        return [Observation.unknown(feature, f"no b-value of {LEAST_HIGH_B} or more") for feature in features]

    zones, adc = samples.zones, samples.best(Phase.ADC)
    evidence = f"{high.lesion / high.liver:.1f} times the liver's signal at the highest b-value"
    bright = high.excess > 2 * high.limit
    if not (is_part(bright, zones.interior, zones, 0.3) or high.core - high.liver > 2 * high.limit_in(zones.core)):
        return [Observation.of(feature, False, evidence) for feature in features]
    zone = bright & zones.interior if (bright & zones.interior).any() else zones.core
    if adc:
        ratio = median(adc.values[zone]) / adc.liver
        restricted, evidence = ratio <= RESTRICTED_ADC_OF_LIVERS, f"{evidence}, and {ratio:.1f} times its ADC"
    elif _b_value(low) < _b_value(high):
        before, after = (median(each.values[zone]) / each.liver for each in (low, high))
        restricted, evidence = after >= before / RESTRICTED_ADC_OF_LIVERS, f"{evidence}, {before:.1f} at the lowest"
    else:
        why = f"{evidence}, but no ADC map or second b-value rules out T2 shine-through"
        return [Observation.unknown(feature, why) for feature in features]

    edge, centre = layers(high)
    target = (
        restricted and zones.radius_mm >= SMALLEST_LAYERED_RADIUS_MM and centre < edge / 2 and edge > 2 * high.limit
    )
    layered = f"periphery {high.contrast(edge)} and centre {high.contrast(centre)} against liver"
    return [Observation.of(features[0], restricted, evidence), Observation.of(features[1], target, layered)]


def _b_value(sample: Sample) -> float:
    return sample.volume.call.volume.acquisition.b_value or 0.0


def fat_in_mass(samples: Samples) -> Observation:
    """The lesion loses more signal than the liver in the opposed phase."""
    in_phase, opposed = samples.best(Phase.IN_PHASE), samples.best(Phase.OPPOSED_PHASE)
    if in_phase is None or opposed is None:
        missing = Phase.IN_PHASE if opposed else Phase.OPPOSED_PHASE
        return Observation.unknown(Feature.FAT_IN_MASS, samples.missing(missing))
    if conflict := samples.scale_conflict(in_phase, opposed):
        return Observation.unknown(Feature.FAT_IN_MASS, conflict)
    zones = samples.zones
    # Only fat in excess of the liver's counts. Iron makes the liver gain signal, which is no fat in the lesion.
    kept = min(opposed.liver / in_phase.liver, 1.0)
    lost = kept * in_phase.smooth - opposed.smooth
    fatty = (lost > FAT_SIGNAL_LOSS * in_phase.smooth) & (lost > opposed.limit)
    # The core alone: where a lesion borders on fat, the opposed phase draws a black line.
    present = is_part(fatty, zones.core & zones.interior, zones, FATTY_PART)
    evidence = (
        f"the opposed phase keeps {opposed.core / max(in_phase.core, 1e-6):.0%} of the lesion's signal and "
        f"{opposed.liver / in_phase.liver:.0%} of the liver's; {share(fatty, zones.core):.0%} of the core is fatty"
    )
    return Observation.of(Feature.FAT_IN_MASS, present, evidence)


def uptake(samples: Samples) -> list[Observation]:
    """The lesion against liver in the transitional and hepatobiliary phases of gadoxetate."""
    transitional, hepatobiliary = samples.best(Phase.TRANSITIONAL), samples.best(Phase.HEPATOBILIARY)
    dark, equal = Feature.HEPATOBILIARY_HYPOINTENSITY, Feature.HEPATOBILIARY_ISOINTENSITY
    if transitional:
        found = [Observation.of(Feature.TRANSITIONAL_HYPOINTENSITY, _is_dark(transitional), _against(transitional))]
    else:
        found = [Observation.unknown(Feature.TRANSITIONAL_HYPOINTENSITY, samples.missing(Phase.TRANSITIONAL))]

    if hepatobiliary is None:
        found += [Observation.unknown(feature, samples.missing(Phase.HEPATOBILIARY)) for feature in (dark, equal)]
    else:
        is_dark, evidence = _is_dark(hepatobiliary), _against(hepatobiliary)
        found.append(Observation.of(dark, is_dark, evidence))
        blood = samples.blood(hepatobiliary)
        # In a liver that takes up nothing, every lesion is isointense.
        if not is_dark and (blood is None or hepatobiliary.liver < blood + hepatobiliary.visible):
            found.append(Observation.unknown(equal, "the liver is not shown to be brighter than blood"))
        elif not is_dark and (samples.zones.long_axis_mm < SMALLEST_ISOINTENSE_MM or not hepatobiliary.resolves):
            found.append(Observation.unknown(equal, "so small a lesion looks like liver through partial volume"))
        else:
            alike = abs(hepatobiliary.core - hepatobiliary.liver) < hepatobiliary.visible
            found.append(Observation.of(equal, alike and not is_dark, evidence))
    return [*found, _targetoid_uptake(samples)]


def _is_dark(sample: Sample) -> bool:
    zones = sample.zones
    whole = sample.core < sample.liver - sample.limit_in(zones.core)
    return whole or is_part(sample.excess < -sample.limit, zones.core, zones, 0.3)


def _against(sample: Sample) -> str:
    return f"{sample.contrast(sample.core - sample.liver)} against liver in the {sample.phase} phase"


def _targetoid_uptake(samples: Samples) -> Observation:
    """A dark periphery around a centre that holds on to contrast, as fibrous stroma does."""
    feature = Feature.TARGETOID_HEPATOBILIARY
    passes = samples.of(Phase.TRANSITIONAL, Phase.HEPATOBILIARY)
    if not passes:
        return Observation.unknown(feature, samples.missing(Phase.TRANSITIONAL, Phase.HEPATOBILIARY))
    if samples.zones.radius_mm < SMALLEST_LAYERED_RADIUS_MM:
        return Observation.unknown(feature, "too small to tell the periphery from the centre")
    sample = max(passes, key=lambda each: (layers(each)[1] - layers(each)[0]) / each.liver)
    edge, centre = layers(sample)
    limit = sample.limit_in(samples.zones.centre)
    evidence = f"{sample.phase} phase: periphery {sample.contrast(edge)} and centre {sample.contrast(centre)}"
    return Observation.of(feature, edge < -2 * limit and centre - edge > limit, f"{evidence} against liver")
