"""The LI-RADS CT/MRI v2018 category, from features alone. It sees no image, and says how it got there."""

from collections.abc import Set
from dataclasses import dataclass
from enum import StrEnum

from inference.domain.lesion import Category, Feature


class Benign(StrEnum):
    """The benign appearances that lead to LR-1 or LR-2."""

    DEFINITE_CYST = "a definite cyst"
    PROBABLE_CYST = "a probable cyst"
    HAEMANGIOMA = "a typical haemangioma"
    FLUID = "a cyst or a haemangioma"
    NAMED = "a benign lesion, as a reader typed it"


ADDITIONAL_MAJOR = (Feature.NONPERIPHERAL_WASHOUT, Feature.CAPSULE, Feature.THRESHOLD_GROWTH)
TARGETOID = (
    Feature.RIM_APHE,
    Feature.PERIPHERAL_WASHOUT,
    Feature.DELAYED_CENTRAL_ENHANCEMENT,
    Feature.TARGETOID_RESTRICTION,
    Feature.TARGETOID_HEPATOBILIARY,
)
FAVOUR_MALIGNANCY = (
    Feature.RESTRICTED_DIFFUSION,
    Feature.MILD_T2_HYPERINTENSITY,
    Feature.TRANSITIONAL_HYPOINTENSITY,
    Feature.HEPATOBILIARY_HYPOINTENSITY,
    Feature.FAT_IN_MASS,
    Feature.SUBTHRESHOLD_GROWTH,
)
FAVOUR_BENIGNITY = (
    Feature.MARKED_T2_HYPERINTENSITY,
    Feature.FOLLOWS_BLOOD_POOL,
    Feature.HEPATOBILIARY_ISOINTENSITY,
    Feature.SIZE_STABILITY,
    Feature.SIZE_REDUCTION,
)
_BY_SUSPICION = (Category.LR_1, Category.LR_2, Category.LR_3, Category.LR_4, Category.LR_5)


@dataclass(frozen=True)
class CategoryDecision:
    """A category, and the steps that led to it."""

    category: Category
    reasons: tuple[str, ...]


def categorise(
    size_mm: int, present: Set[Feature], *, benign: Benign | None = None, lacking: str = ""
) -> CategoryDecision:
    """The category of an untreated lesion in a patient at risk, by the steps of the LI-RADS algorithm.

    `present` holds only unequivocal features: one that is uncertain or not assessable counts as absent.
    `lacking` says why the arterial or the portal phase cannot be used, if so.
    """
    if lacking and benign is None:
        return CategoryDecision(Category.NC, (f"Not categorisable: {lacking}.",))
    if Feature.TUMOUR_IN_VEIN in present:
        return CategoryDecision(Category.TIV, ("Tumour in vein: LR-TIV.",))
    if benign:
        category = Category.LR_1 if benign is Benign.DEFINITE_CYST else Category.LR_2
        return CategoryDecision(category, (f"The appearance is of {benign}: {category}.",))
    if targetoid := _named(TARGETOID, present):
        return CategoryDecision(Category.M, (f"Targetoid ({targetoid}), which outweighs any feature of HCC: LR-M.",))

    category = table(size_mm, present)
    aphe = "nonrim APHE" if Feature.NONRIM_APHE in present else "no APHE"
    major = _named(ADDITIONAL_MAJOR, present) or "no additional major feature"
    reasons = [f"{size_mm} mm, {aphe}, {major}: {category} by the table."]
    if category is not Category.LR_5 and Feature.NECROSIS in present:
        return CategoryDecision(Category.M, (*reasons, "Necrosis in a mass that does not meet LR-5: LR-M."))
    return _with_ancillary_features(category, present, reasons)


def table(size_mm: int, present: Set[Feature]) -> Category:
    """The diagnostic table: LR-3, LR-4 or LR-5, by size and major features."""
    count = len(present & set(ADDITIONAL_MAJOR))
    if Feature.NONRIM_APHE not in present:
        return Category.LR_4 if count >= (1 if size_mm >= 20 else 2) else Category.LR_3
    if count == 0:
        return Category.LR_4 if size_mm >= 20 else Category.LR_3
    if size_mm < 10 or (size_mm < 20 and count == 1 and Feature.CAPSULE in present):
        return Category.LR_4
    return Category.LR_5


def _with_ancillary_features(category: Category, present: Set[Feature], reasons: list[str]) -> CategoryDecision:
    if Feature.NO_ENHANCEMENT in present:
        # What takes up no contrast at all is dark in the late phases for that reason alone.
        present = present - {Feature.TRANSITIONAL_HYPOINTENSITY, Feature.HEPATOBILIARY_HYPOINTENSITY}
    malignant, benign = _named(FAVOUR_MALIGNANCY, present), _named(FAVOUR_BENIGNITY, present)
    step = _BY_SUSPICION.index(category)
    if malignant and benign:
        reasons.append(f"Ancillary features point both ways ({malignant}; {benign}), so it stays {category}.")
    elif benign:
        category = _BY_SUSPICION[step - 1]
        reasons.append(f"Ancillary features favour benignity ({benign}): lowered to {category}.")
    elif malignant and category is Category.LR_3:
        category = Category.LR_4
        reasons.append(f"Ancillary features favour malignancy ({malignant}): raised to LR-4.")
    elif malignant:
        reasons.append(f"Ancillary features favour malignancy ({malignant}), but raise nothing beyond LR-4.")
    return CategoryDecision(category, tuple(reasons))


def _named(features: tuple[Feature, ...], present: Set[Feature]) -> str:
    return ", ".join(feature.label for feature in features if feature in present)
