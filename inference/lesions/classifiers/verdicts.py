"""How much a classifier's answer counts.

A classifier that was validated on patients decides, and its probabilities are shown. Any other can only agree with the
measured pattern or withhold it. An abstention changes nothing.
"""

from collections.abc import Mapping, Set

from inference.domain.card import Card
from inference.domain.evidence import Advice
from inference.domain.lesion import Category, Feature, LesionType, Opinion, Verdict
from inference.lesions.lirads.category import table
from inference.lesions.pattern import WORRYING, type_name
from inference.models.scope import OutOfScopeError

LIKELY = 0.5
SURE, RULED_OUT = 0.8, 0.05
"""An unvalidated model withholds a type only if it is sure of another and all but excludes this one."""
MOST_MALIGNANT = 0.1
"""Calling a malignant lesion benign is the worst error, so being the likeliest class is not enough."""
MALIGNANT = (LesionType.HCC, LesionType.METASTASIS)
BENIGN_MASSES = (LesionType.HAEMANGIOMA, LesionType.ADENOMA)
CYSTIC = {Feature.WATER_ATTENUATION, Feature.NO_ENHANCEMENT}
UNVALIDATED = "it is a second reader, not validated on patients"
UNSURE = "it is not sure enough to confirm or to doubt the pattern"


def class_of(kind: LesionType, classes: tuple[str, ...]) -> LesionType | None:
    """The class under which a model knows this type."""
    if kind in classes:
        return kind
    return LesionType.BENIGN if kind in BENIGN_MASSES and LesionType.BENIGN in classes else None


def check_type(kind: LesionType, present: Set[Feature], card: Card) -> None:
    """Raises OutOfScopeError where no answer could count, so that the model need not be loaded."""
    if Feature.LIPIODOL in present:
        raise OutOfScopeError("it knows only untreated lesions")
    if kind is not LesionType.INDETERMINATE:
        if class_of(kind, card.scope.classes) is None:
            raise OutOfScopeError(f"the measured type, {type_name(kind)}, is not among its classes")
    elif not card.validated_on_patients:
        raise OutOfScopeError(f"there is no measured type to confirm, and {UNVALIDATED}")
    elif present & CYSTIC and LesionType.CYST not in card.scope.classes:
        raise OutOfScopeError("the lesion may be a cyst, which is not among its classes")


def weigh_type(kind: LesionType, present: Set[Feature], card: Card, probabilities: Mapping[str, float]) -> Advice:
    """Compares a classifier's probability for each type with the pattern's type, `kind`."""
    ranked = tuple(sorted(probabilities.items(), key=lambda pair: -pair[1]))
    answer, chance = LesionType(ranked[0][0]), ranked[0][1]
    measured, reading = class_of(kind, card.scope.classes), f"it reads {type_name(answer)}"

    def advice(verdict: Verdict, detail: str, advised: LesionType | None = None) -> Advice:
        return Advice(_opinion(card, verdict, detail, ranked), type=advised)

    if chance < LIKELY:
        return advice(Verdict.ABSTAINED, "no class is likely enough")
    if answer is measured:
        return advice(Verdict.AGREED, reading)
    if not card.validated_on_patients:
        if measured is None or chance < SURE or probabilities[measured] > RULED_OUT:
            return advice(Verdict.ABSTAINED, UNSURE)
        return advice(Verdict.DISAGREED, reading, LesionType.INDETERMINATE)
    if answer not in MALIGNANT:
        if sum(probabilities.get(each, 0) for each in MALIGNANT) > MOST_MALIGNANT:
            return advice(Verdict.ABSTAINED, "it cannot exclude a malignant lesion")
        if answer is LesionType.CYST and Feature.SHARP_AND_UNIFORM not in present:
            return advice(Verdict.ABSTAINED, f"{reading}, but the lesion is not shown to be fluid throughout")
        # A rim and restricted diffusion are what an abscess looks like, so they do not speak against one.
        if kind in MALIGNANT or (answer is not LesionType.ABSCESS and present & WORRYING):
            detail = f"{reading}, against measured signs of malignancy"
            return advice(Verdict.DISAGREED, detail, LesionType.INDETERMINATE)
    return advice(Verdict.DECIDED, reading, answer)


def check_category(category: Category | None, card: Card) -> None:
    """Raises OutOfScopeError unless the measured features lead to one of the categories that the model knows."""
    if category is None:
        raise OutOfScopeError("LI-RADS does not apply")
    if category not in card.scope.classes:
        raise OutOfScopeError(f"it tells only {', '.join(card.scope.classes)} apart")


def weigh_features(
    size_mm: int, measured: Set[Feature], card: Card, probabilities: Mapping[Feature, float], diameter_mm: float
) -> Advice:
    """Compares a classifier's major features with the measured ones, by where each leads in the diagnostic table.

    The table is read at the size that the report prints. The classifier's own diameter is only quoted.
    """

    def read_with(certainty: float) -> Set[Feature]:
        absent = {feature for feature, chance in probabilities.items() if 1 - chance >= certainty}
        return (measured - absent) | {feature for feature, chance in probabilities.items() if chance >= certainty}

    present = read_with(LIKELY)
    category = table(size_mm, present)
    signs = ", ".join(feature.label for feature in probabilities if feature in present) or "no major feature"
    reading = f"it reads {signs} and {diameter_mm:.0f} mm on the principal axis; at {size_mm} mm that is {category}"
    chances = tuple((feature.label, chance) for feature, chance in probabilities.items())

    if card.validated_on_patients and present != measured:
        return Advice(_opinion(card, Verdict.DECIDED, reading, chances), features=present)
    if category is table(size_mm, measured):
        return Advice(_opinion(card, Verdict.AGREED, reading, chances))
    if table(size_mm, read_with(1 - RULED_OUT)) is table(size_mm, measured):
        return Advice(_opinion(card, Verdict.ABSTAINED, UNSURE, chances))
    return Advice(_opinion(card, Verdict.DISAGREED, reading, chances), type=LesionType.INDETERMINATE)


def _opinion(card: Card, verdict: Verdict, detail: str, probabilities: tuple[tuple[str, float], ...]) -> Opinion:
    if card.validated_on_patients:
        return Opinion(card.name, verdict, detail, probabilities)
    return Opinion(card.name, verdict, f"{detail}; {UNVALIDATED}")
