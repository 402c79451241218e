"""Where a reader's word takes the place of a measurement or a rule: in this study, or handed on from an earlier one."""

from collections.abc import Iterable, Sequence, Set
from dataclasses import replace

import numpy as np

from inference.domain.edits import Edit, EditKind, RecordedEdit, given_size, latest
from inference.domain.evidence import LesionFeatures
from inference.domain.lesion import (
    Aspect,
    Caliper,
    Category,
    EarlierVerdict,
    Feature,
    Grade,
    Lesion,
    LesionType,
    Observation,
    OutlineSource,
    Presence,
    Size,
    Viability,
    has_changed,
)
from inference.domain.ranking import BENIGN_CONCERN, CATEGORY_CONCERN, TYPE_CONCERN
from inference.domain.treatment import Basis, Response, Treatment
from inference.lesions.lirads.category import ADDITIONAL_MAJOR, Benign
from inference.lesions.pattern import WORRYING, Pattern, type_name
from inference.lesions.signs.growth import GROWTH_FEATURES

RIVALS = (
    (Feature.NONRIM_APHE, Feature.RIM_APHE),
    (Feature.NONPERIPHERAL_WASHOUT, Feature.PERIPHERAL_WASHOUT),
    (Feature.THRESHOLD_GROWTH, Feature.SUBTHRESHOLD_GROWTH),
    (Feature.MILD_T2_HYPERINTENSITY, Feature.MARKED_T2_HYPERINTENSITY),
    (Feature.HEPATOBILIARY_HYPOINTENSITY, Feature.HEPATOBILIARY_ISOINTENSITY),
    (Feature.NONRIM_APHE, Feature.NO_ENHANCEMENT),
    (Feature.RIM_APHE, Feature.NO_ENHANCEMENT),
)
"""Pairs of features that no lesion has together."""
GRAVE = WORRYING | {Feature.NONRIM_APHE, *ADDITIONAL_MAJOR}
"""A lesion that gains one of these is no longer the one that a reader judged."""
BENIGN_TYPES = {
    LesionType.CYST: Benign.DEFINITE_CYST,
    LesionType.HAEMANGIOMA: Benign.HAEMANGIOMA,
    LesionType.BENIGN: Benign.NAMED,
}


def given(edits: Iterable[RecordedEdit], kind: EditKind) -> RecordedEdit | None:
    """The last edit of the type, category or response, unless it hands the decision back to the rules."""
    last = latest(edits, kind)
    return last if last and getattr(last.edit, kind.value) is not None else None


def given_features(edits: Iterable[RecordedEdit]) -> dict[Feature, tuple[Presence, str]]:
    """Each feature that a reader has set, with the reader's name. To set one present is to set its rivals absent."""
    last = {each.edit.feature: each for each in edits if each.edit.kind is EditKind.FEATURE}
    found: dict[Feature, tuple[Presence, str]] = {}
    for each in sorted(last.values(), key=lambda each: each.id):
        feature, presence = each.edit.feature, each.edit.presence
        if feature and presence is Presence.PRESENT:
            found |= {rival: (Presence.ABSENT, each.by) for pair in RIVALS if feature in pair for rival in pair}
        if feature and presence:
            found[feature] = presence, each.by
    return found


def corrected_aspects(edits: Sequence[RecordedEdit]) -> tuple[Aspect, ...]:
    """What the edits set."""
    found = {
        Aspect.SIZE: given_size(edits),
        Aspect.FEATURES: given_features(edits),
        Aspect.TYPE: given(edits, EditKind.TYPE),
        Aspect.CATEGORY: given(edits, EditKind.CATEGORY),
        Aspect.TREATMENT: latest(edits, EditKind.TREATMENT),
        Aspect.RESPONSE: given(edits, EditKind.RESPONSE),
    }
    return tuple(aspect for aspect, edit in found.items() if edit)


def changes_evidence(edits: Sequence[RecordedEdit]) -> bool:
    """Whether the size, a feature or the treatment is a reader's."""
    return not {Aspect.SIZE, Aspect.FEATURES, Aspect.TREATMENT}.isdisjoint(corrected_aspects(edits))


def size(measured: Size, edits: Sequence[RecordedEdit]) -> Size:
    """With the reader's long axis. A typed one lies along the measured one, and the volume stays the outline's."""
    if (sized := given_size(edits)) is None or (length_mm := sized.edit.length_mm) is None:
        return measured
    ends = sized.edit.points_mm
    long_axis = Caliper(ends[0], ends[1], length_mm) if ends else _stretched(measured.long_axis, length_mm)
    short_axis = measured.short_axis
    if short_axis.length_mm > length_mm:
        short_axis = _stretched(short_axis, length_mm)
    return replace(measured, long_axis=long_axis, short_axis=short_axis)


def _stretched(caliper: Caliper, length_mm: float) -> Caliper:
    ends = np.array([caliper.start_mm, caliper.end_mm])
    middle = ends.mean(0)
    along = (ends[1] - ends[0]) / caliper.length_mm if caliper.length_mm else np.array([1.0, 0, 0])
    start, end = (tuple((middle + side * along * length_mm / 2).tolist()) for side in (-1, 1))
    return Caliper(start, end, length_mm)


def is_unsized(lesion: Lesion, edits: Sequence[RecordedEdit]) -> bool:
    """Whether it is a click that found no edge, and was given no size."""
    is_marker = lesion.outline is OutlineSource.BALL or not lesion.size.rounded_mm
    return is_marker and latest(edits, EditKind.ADD) is not None and not given_size(edits)


def unsized(measured: LesionFeatures) -> LesionFeatures:
    """Such a click can have neither growth, type nor category by the rules."""
    if not is_unsized(measured.lesion, measured.edits):
        return measured
    why = "its size is not known, since the images show no edge around the reader's click"
    return replace(
        measured,
        lesion=replace(measured.lesion, is_unsized=True),
        observations=tuple(each for each in measured.observations if each.feature not in GROWTH_FEATURES),
        missing_phases=measured.missing_phases or why,
    )


def treatment(edit: Edit) -> Treatment | None:
    """What an edit of the treatment says."""
    return Treatment(Basis.RECORDED, edit.treatment, edit.treated_on) if edit.treatment else None


def own_treatment(found: LesionFeatures, own: Treatment | None) -> Treatment | None:
    """The lesion's treatment, given the one that the rules find. Nothing that a reader has seen implies one again."""
    if edit := latest(found.edits, EditKind.TREATMENT):
        return treatment(edit.edit)
    verdict = found.lesion.earlier_verdict
    if own is None or verdict is None or not verdict.untreated:
        return own
    is_newly_dense = Feature.LIPIODOL in found.present and Feature.LIPIODOL not in verdict.features
    return own if is_newly_dense or (own.day and own.day >= verdict.day) else None


def features(measured: LesionFeatures) -> LesionFeatures:
    """With the reader's features in place of the measured ones."""
    observations = {each.feature: each for each in measured.observations}
    for feature, (presence, by) in given_features(measured.edits).items():
        own = observations.get(feature)
        if (own is None and presence is not Presence.ABSENT) or (own and own.presence is not presence):
            evidence = f"read by {by}" + (f"; measured: {own.evidence}" if own else "")
            observations[feature] = Observation(feature, presence, evidence)
    return replace(measured, observations=tuple(observations.values()))


def is_as_judged(verdict: EarlierVerdict, size_mm: int, present: Set[Feature]) -> bool:
    """Whether a lesion has neither grown nor gained a grave feature since a reader judged it."""
    has_grown = size_mm > verdict.long_axis_mm and has_changed(verdict.long_axis_mm, size_mm)
    return not has_grown and present & GRAVE <= set(verdict.features)


def pattern(found: LesionFeatures, own: LesionType) -> Pattern | None:
    """The type that a reader gave, if one did. `own` is the rules' type."""
    if (edit := given(found.edits, EditKind.TYPE)) and (kind := edit.edit.type):
        reason = f"Typed by {edit.by}." + f" The rules alone give {type_name(own)}." * (kind is not own)
        return Pattern(kind, reason, BENIGN_TYPES.get(kind))
    verdict = found.lesion.earlier_verdict
    if verdict is None or verdict.type is None or verdict.type in (own, LesionType.INDETERMINATE):
        return None
    if own is not LesionType.INDETERMINATE and Aspect.TYPE not in verdict.corrected:
        return None
    is_graver = TYPE_CONCERN[verdict.type] >= max(TYPE_CONCERN[own], TYPE_CONCERN[LesionType.HCC])
    if changes_evidence(found.edits) or not (is_graver or _is_unchanged(found, verdict)):
        return None
    reason = f"As {verdict.by} confirmed it in an earlier study. The rules alone give {type_name(own)}."
    is_benign = TYPE_CONCERN[verdict.type] <= BENIGN_CONCERN
    return Pattern(verdict.type, reason, BENIGN_TYPES[verdict.type] if is_benign else None)


def grade(found: LesionFeatures, own: Grade) -> Grade:
    """With the reader's category, where the lesion takes one at all. `own` is the rules' grade."""
    if own.category is None or own.category is Category.TIV:
        return own
    category, source = _category(found, own.category)
    if category is own.category:
        return own
    return replace(own, category=category, reasons=(f"{source} The rules alone give {own.category}.",))


def _category(found: LesionFeatures, own: Category) -> tuple[Category, str]:
    """An earlier reader's graver category holds until the lesion shrinks, and a milder one while it is unchanged."""
    if (edit := given(found.edits, EditKind.CATEGORY)) and edit.edit.category:
        return edit.edit.category, f"Set to {edit.edit.category} by {edit.by}."
    verdict = found.lesion.earlier_verdict
    if verdict is None or verdict.category is None or Aspect.CATEGORY not in verdict.corrected:
        return own, ""
    if verdict.category is Category.TIV or Category.NC in (own, verdict.category):
        return own, ""
    if CATEGORY_CONCERN[verdict.category] > CATEGORY_CONCERN[own]:
        holds = found.size_mm >= verdict.long_axis_mm or not has_changed(verdict.long_axis_mm, found.size_mm)
    else:
        holds = _is_unchanged(found, verdict)
    if not holds or corrected_aspects(found.edits):
        return own, ""
    return verdict.category, f"{verdict.by} gave it {verdict.category} in an earlier study."


def _is_unchanged(found: LesionFeatures, verdict: EarlierVerdict) -> bool:
    return is_as_judged(verdict, found.size_mm, found.present)


def response(found: LesionFeatures) -> Lesion:
    """The lesion with the reader's response, if it was treated."""
    lesion, edit = found.lesion, given(found.edits, EditKind.RESPONSE)
    if not (lesion.treatment and edit and edit.edit.response) or edit.edit.response is lesion.response:
        return lesion
    own = lesion.viability
    viability = Viability(edit.edit.response, f"read by {edit.by}" + (f"; measured: {own.evidence}" if own else ""))
    if own and viability.response in (Response.VIABLE, Response.EQUIVOCAL):
        viability = replace(viability, enhancing=own.enhancing, phase=own.phase)
    return replace(lesion, viability=viability, enhancing_mm=viability.enhancing_mm)
