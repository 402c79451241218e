"""What a classifier's answer may change.

One that was validated on patients speaks alone, with its probabilities. Any other can only agree with the measured
pattern or withhold it. An abstention changes nothing.
"""

from collections.abc import Mapping
from dataclasses import replace

from inference.domain.card import Card
from inference.domain.facts import ClinicalFacts
from inference.domain.lesion import Feature, Lesion, LesionType, Observation, Opinion, Presence, Verdict
from inference.lesions.lirads.category import table
from inference.lesions.lirads.margin import categorise_with_margin
from inference.lesions.pattern import WORRYING, PatternEvidence, pattern
from inference.models.scope import OutOfScopeError

LIKELY = 0.5
SURE, RULED_OUT = 0.8, 0.05
"""A model that has met no patient withholds a type only if it is sure of another and all but excludes this one."""
MOST_MALIGNANT = 0.1
"""Calling a malignant lesion benign is the worst error, so being the likeliest class is not enough."""
MALIGNANT = (LesionType.HCC, LesionType.METASTASIS)
BENIGN_MASSES = (LesionType.HAEMANGIOMA, LesionType.ADENOMA)
CYSTIC = {Feature.WATER_ATTENUATION, Feature.NO_ENHANCEMENT}
UNVALIDATED = "it is a second reader, not validated on patients"
WORDS = {LesionType.HCC: "HCC", LesionType.BENIGN: "a benign lesion"}


def class_of(kind: LesionType, classes: tuple[str, ...]) -> LesionType | None:
    """The class under which a model knows this type."""
    if kind in classes:
        return kind
    return LesionType.BENIGN if kind in BENIGN_MASSES and LesionType.BENIGN in classes else None


def check_type(lesion: Lesion, card: Card) -> None:
    """Raises OutOfScopeError where no answer could count, so that the model need not be loaded."""
    present = _present(lesion)
    if Feature.LIPIODOL in present:
        raise OutOfScopeError("it knows only untreated lesions")
    if lesion.type is not LesionType.INDETERMINATE:
        if class_of(lesion.type, card.scope.classes) is None:
            raise OutOfScopeError(f"the measured type, {_words(lesion.type)}, is not among its classes")
    elif not card.validated_on_patients:
        raise OutOfScopeError(f"there is no measured type to confirm, and {UNVALIDATED}")
    elif present & CYSTIC and LesionType.CYST not in card.scope.classes:
        raise OutOfScopeError("the lesion may be a cyst, which is not among its classes")


def weigh_type(lesion: Lesion, card: Card, probabilities: Mapping[str, float]) -> Lesion:
    ranked = tuple(sorted(probabilities.items(), key=lambda pair: -pair[1]))
    answer, chance = LesionType(ranked[0][0]), ranked[0][1]
    measured, validated = class_of(lesion.type, card.scope.classes), card.validated_on_patients

    def said(verdict: Verdict, detail: str) -> Lesion:
        return _with_opinion(lesion, card, verdict, detail, ranked)

    reading = f"it reads {_words(answer)}"
    if chance < LIKELY:
        return said(Verdict.ABSTAINED, "no class is likely enough")
    if answer is measured:
        return said(Verdict.AGREED, reading)
    if not validated:
        if measured is None or chance < SURE or probabilities[measured] > RULED_OUT:
            return said(Verdict.ABSTAINED, "it is not sure enough to confirm or to doubt the pattern")
        return _withheld(said(Verdict.DISAGREED, reading), card)
    if answer not in MALIGNANT:
        if sum(probabilities.get(kind, 0) for kind in MALIGNANT) > MOST_MALIGNANT:
            return said(Verdict.ABSTAINED, "it cannot exclude a malignant lesion")
        # A rim and restricted diffusion are what an abscess looks like, so they do not speak against one.
        if lesion.type in MALIGNANT or (answer is not LesionType.ABSCESS and _present(lesion) & WORRYING):
            return _withheld(said(Verdict.DISAGREED, f"{reading}, against measured signs of malignancy"), card)
    return _retyped(said(Verdict.DECIDED, reading), answer, f"Typed by {card.name}, which was validated on patients.")


def check_grade(lesion: Lesion, card: Card) -> None:
    if lesion.grade is None or lesion.grade.category is None:
        raise OutOfScopeError("LI-RADS does not apply")
    if lesion.grade.category not in card.scope.classes:
        raise OutOfScopeError(f"it tells only {', '.join(card.scope.classes)} apart")


def weigh_features(
    lesion: Lesion, card: Card, probabilities: Mapping[Feature, float], diameter_mm: float, facts: ClinicalFacts
) -> Lesion:
    """The table is read at the size that the report prints, so that the two always agree."""
    size_mm, measured = lesion.size.rounded_mm, _present(lesion)

    def overruled(certainty: float) -> set[Feature]:
        absent = {feature for feature, chance in probabilities.items() if 1 - chance >= certainty}
        return (measured - absent) | {feature for feature, chance in probabilities.items() if chance >= certainty}

    present = overruled(LIKELY)
    category = table(size_mm, present)
    signs = ", ".join(feature.label for feature in probabilities if feature in present) or "no major feature"
    reading = f"it reads {signs} and {diameter_mm:.0f} mm on the principal axis; at {size_mm} mm that is {category}"

    def said(verdict: Verdict, detail: str) -> Lesion:
        chances = tuple((feature.label, chance) for feature, chance in probabilities.items())
        return _with_opinion(lesion, card, verdict, detail, chances)

    if card.validated_on_patients and present != measured:
        return _regraded(said(Verdict.DECIDED, reading), card, present, facts)
    if category is table(size_mm, measured):
        return said(Verdict.AGREED, reading)
    if table(size_mm, overruled(1 - RULED_OUT)) is table(size_mm, measured):
        return said(Verdict.ABSTAINED, "it is not sure enough to confirm or to doubt the pattern")
    return _withheld(said(Verdict.DISAGREED, reading), card)


def _regraded(lesion: Lesion, card: Card, present: set[Feature], facts: ClinicalFacts) -> Lesion:
    """The model's features take the place of the measured ones, in the category and the pattern alike."""
    observations = tuple(
        each
        if each.present == (each.feature in present)
        else Observation.of(each.feature, not each.present, f"read by {card.name}; measured: {each.evidence}")
        for each in lesion.observations
    )
    absent = {each.feature for each in observations if each.presence is Presence.ABSENT}
    size_mm, phases = lesion.size.rounded_mm, {value.phase for value in lesion.values}
    is_new = lesion.change is not None and lesion.change.prior_long_axis_mm is None
    found = pattern(PatternEvidence(size_mm, present, absent, phases, enhanced=True, is_new=is_new), facts)
    ruling = categorise_with_margin(size_mm, present, lesion.change, facts.treated)
    reasons: tuple[str, ...] = (f"APHE, washout and capsule were read by {card.name}.", *ruling.reasons)
    if lesion.grade and Feature.NONRIM_APHE not in present:  # a warning of an early arterial phase still holds
        overruled = categorise_with_margin(size_mm, _present(lesion), lesion.change, facts.treated).reasons
        reasons += tuple(reason for reason in lesion.grade.reasons if reason not in overruled)
    grade = lesion.grade and replace(lesion.grade, category=ruling.category.value, reasons=reasons)
    lesion = replace(lesion, observations=observations, grade=grade)
    if found.type in (*MALIGNANT, LesionType.INDETERMINATE):
        return replace(lesion, type=found.type, type_reasons=(found.reason,))
    # The model knows LR-3 to 5 only, so a feature that it does not see is no evidence of a benign lesion.
    return replace(lesion, type=LesionType.INDETERMINATE, type_reasons=("Its features show no typical pattern.",))


def _with_opinion(
    lesion: Lesion, card: Card, verdict: Verdict, detail: str, probabilities: tuple[tuple[str, float], ...]
) -> Lesion:
    if not card.validated_on_patients:
        detail, probabilities = f"{detail}; {UNVALIDATED}", ()
    return replace(lesion, opinions=(*lesion.opinions, Opinion(card.name, verdict, detail, probabilities)))


def _withheld(lesion: Lesion, card: Card) -> Lesion:
    reason = f"The pattern of {_words(lesion.type)} is withheld, as {card.name} disagrees."
    return _retyped(lesion, LesionType.INDETERMINATE, reason)


def _retyped(lesion: Lesion, kind: LesionType, reason: str) -> Lesion:
    if kind is lesion.type:
        return lesion
    grade = lesion.grade
    if grade and grade.category:
        note = "The category rests on the measured features alone, and a classifier changed the type."
        grade = replace(grade, reasons=(*grade.reasons, note))
    return replace(lesion, type=kind, type_reasons=(*lesion.type_reasons, reason), grade=grade)


def _present(lesion: Lesion) -> set[Feature]:
    return {each.feature for each in lesion.observations if each.present}


def _words(kind: LesionType) -> str:
    return WORDS.get(kind, kind.value)
