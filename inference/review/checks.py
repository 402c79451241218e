"""Whether an edit makes sense, and how it is put into words."""

import math
from dataclasses import fields

from inference.domain.edits import Edit, EditKind
from inference.domain.lesion import Category, Feature, Presence
from inference.domain.protocol import Phase
from inference.domain.review import Sheet
from inference.domain.study import Modality
from inference.review.draft import Draft, DraftLesion

SMALLEST_MM, LARGEST_MM = 2.0, 400.0
BEYOND_LIVER_MM = 20.0
"""A mass can bulge this far beyond the outline that the node gave the liver, and still lie in the analysed images."""
MERGE_GAP_MM, MERGE_REACH = 20.0, 0.75
"""Two parts of one lesion lie no further apart than this gap and this share of their long axes."""
MOST_FINDINGS = 199
FIELDS = {
    EditKind.ACCEPT: ("lesion",),
    EditKind.REJECT: ("lesion",),
    EditKind.MERGE: ("lesion", "into"),
    EditKind.ADD: ("points_mm", "volume"),
    EditKind.SIZE: ("lesion", "points_mm", "size_mm"),
    EditKind.FEATURE: ("lesion", "feature", "presence"),
    EditKind.TYPE: ("lesion", "type"),
    EditKind.CATEGORY: ("lesion", "category"),
    EditKind.RESPONSE: ("lesion", "response"),
    EditKind.TREATMENT: ("lesion", "treatment", "treated_on"),
    EditKind.PHASE: ("volume", "phase", "arterial_timing"),
    EditKind.THROMBUS: ("points_mm", "presence"),
}
PHASES = {
    Modality.CT: (Phase.PRECONTRAST, Phase.ARTERIAL, Phase.PORTAL, Phase.DELAYED, Phase.OTHER),
    Modality.MR: tuple(phase for phase in Phase if phase is not Phase.UNDETERMINED),
}
VERDICTS = (EditKind.ACCEPT, EditKind.REJECT, EditKind.MERGE)
THROMBUS_READS = {
    Presence.PRESENT: "tumour",
    Presence.NOT_ASSESSABLE: "uncertain",
    Presence.ABSENT: "no tumour",
    None: "no thrombus",
}


class EditError(ValueError):
    """An edit cannot be made. The text says why, to the reader."""


def check(edit: Edit, draft: Draft, sheet: Sheet) -> None:
    """Raises EditError unless the edit can be made to this draft."""
    for field in fields(edit)[1:]:
        if field.name not in FIELDS[edit.kind] and getattr(edit, field.name) != field.default:
            raise EditError(f'An edit of the kind "{edit.kind}" takes no {field.name}.')
    if edit.volume is not None and all(volume.key != edit.volume for volume in draft.volumes):
        raise EditError("The study has no such series.")
    if edit.kind is EditKind.THROMBUS:
        if len(edit.points_mm) != 1:
            raise EditError("Name the thrombus by its centre.")
        return
    _check_geometry(edit, sheet)
    if edit.kind is EditKind.PHASE:
        _check_phase(edit, draft, sheet)
    elif edit.kind is not EditKind.ADD:
        _check_lesion(edit, _named(edit.lesion, draft), draft, sheet)
    elif not edit.points_mm:
        raise EditError("Mark the lesion with a click, or draw its diameter.")
    elif len(draft.lesions) >= MOST_FINDINGS:
        raise EditError(f"A study can have {MOST_FINDINGS} findings at most.")


def _named(number: int | None, draft: Draft) -> DraftLesion:
    if (found := draft.lesion(number)) is None:
        raise EditError(f"There is no lesion {number}." if number else "The edit names no lesion.")
    return found


def _check_geometry(edit: Edit, sheet: Sheet) -> None:
    if len(edit.points_mm) > 2 or (edit.kind is EditKind.SIZE and len(edit.points_mm) == 1):
        raise EditError("A diameter has two ends.")
    if edit.points_mm and edit.size_mm is not None:
        raise EditError("Draw the size or type it, and not both.")
    if edit.length_mm is not None and not SMALLEST_MM <= edit.length_mm <= LARGEST_MM:
        raise EditError(f"A lesion's size must be from {SMALLEST_MM:g} to {LARGEST_MM:g} mm.")
    if edit.points_mm:
        middle = (math.fsum(values) / len(values) for values in zip(*edit.points_mm, strict=True))
        limits = zip(middle, *sheet.corners_mm, strict=True)
        if not all(least - BEYOND_LIVER_MM <= value <= most + BEYOND_LIVER_MM for value, least, most in limits):
            raise EditError("That mark lies outside the liver.")


def _check_phase(edit: Edit, draft: Draft, sheet: Sheet) -> None:
    if edit.volume is None or edit.phase is None:
        raise EditError("Name the series and its phase.")
    if edit.phase not in PHASES[sheet.modality]:
        raise EditError(f"A series of {sheet.modality} cannot be set to {edit.phase}.")
    if edit.arterial_timing and edit.phase is not Phase.ARTERIAL:
        raise EditError("Only an arterial phase is early or late.")
    others = (each for each in draft.volumes if each.key != edit.volume and each.used and each.phase is not Phase.OTHER)
    if edit.phase is Phase.OTHER and not any(others):
        raise EditError("That would leave no series to analyse.")


def _check_lesion(edit: Edit, found: DraftLesion, draft: Draft, sheet: Sheet) -> None:
    lesion = found.lesion
    if edit.kind not in VERDICTS and not found.is_listed:
        raise EditError(f"Lesion {found.number} is {found.standing}. Accept it first.")
    if edit.kind is EditKind.MERGE:
        other = _named(edit.into, draft)
        if other is found or not other.is_listed:
            raise EditError(f"Lesion {found.number} can be merged only into another lesion that is listed.")
        reach_mm = MERGE_GAP_MM + MERGE_REACH * (found.lesion.size.rounded_mm + other.lesion.size.rounded_mm)
        if math.dist(found.place.centre_mm, other.place.centre_mm) > reach_mm:
            raise EditError(f"Lesions {found.number} and {other.number} lie too far apart to be one.")
    if edit.kind is EditKind.FEATURE and edit.feature is None:
        raise EditError("The edit names no feature.")
    if edit.category and lesion.grade and (lesion.grade.excluded or (lesion.treatment and not lesion.category)):
        raise EditError(lesion.grade.reasons[0])
    if edit.category and (edit.category is Category.TIV) != lesion.has(Feature.TUMOUR_IN_VEIN):
        raise EditError("LR-TIV follows from the feature tumour in vein, which also decides the rest. Correct that.")
    if edit.response and not lesion.treatment:
        raise EditError("Only a treated lesion has a response. Give its treatment first.")
    if edit.treated_on and not edit.treatment:
        raise EditError("A date needs the kind of treatment.")
    if edit.treated_on and (edit.treated_on.year < 1900 or (sheet.study_date and edit.treated_on >= sheet.study_date)):
        raise EditError("The treatment's date must lie before the study's, and after 1900.")


def in_words(edit: Edit, numbers: tuple[int, ...], draft: Draft) -> str:
    """As in "rejected lesion 2". `numbers` are those that its lesions have now, if it still applies."""
    lesion = f"lesion {numbers[0]}" if numbers else "a lesion"
    match edit.kind:
        case EditKind.ACCEPT | EditKind.REJECT | EditKind.ADD:
            return f"{edit.kind}ed {lesion}"
        case EditKind.MERGE:
            return f"merged {lesion} into {f'lesion {numbers[1]}' if numbers else 'another'}"
        case EditKind.THROMBUS:
            return f"read a filling defect as {THROMBUS_READS[edit.presence]}"
        case EditKind.PHASE:
            series = next((each.series_number for each in draft.volumes if each.key == edit.volume), None)
            name, value = (
                f"the phase of series {series or 'without a number'}",
                _phrase(edit.arterial_timing, edit.phase),
            )
        case EditKind.SIZE:
            name, value = f"the size of {lesion}", f"{round(edit.length_mm)} mm" if edit.length_mm else ""
        case EditKind.FEATURE:
            name, value = f"{edit.feature.label if edit.feature else ''} of {lesion}", _phrase(edit.presence)
        case EditKind.TREATMENT:
            kind = edit.treatment.label if edit.treatment else "none"
            name, value = (
                f"the treatment of {lesion}",
                _phrase(kind, f"on {edit.treated_on}" if edit.treated_on else ""),
            )
        case _:
            name, value = f"the {edit.kind} of {lesion}", _phrase(getattr(edit, edit.kind.value))
    return f"set {name} to {value}" if value else f"left {name} to the node"


def _phrase(*words: str | None) -> str:
    return " ".join(filter(None, words))
