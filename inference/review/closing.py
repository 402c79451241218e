"""Ends an analysis: says what a sign-off has confirmed of it, and makes the sheet from which a review starts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import product

import numpy as np

from inference.detection.drawing import Drawing
from inference.detection.reviewed import Judged
from inference.domain.edits import EditKind, Place, RecordedEdit, latest
from inference.domain.findings import Findings
from inference.domain.lesion import Aspect, Confirmation, EarlierVerdict, Lesion
from inference.domain.places import place_of
from inference.domain.protocol import PhaseCall
from inference.domain.review import (
    Measured,
    RejectedFinding,
    Review,
    ReviewOutcome,
    Seen,
    Sheet,
    SheetLesion,
    SheetVolume,
    VeinRead,
)
from inference.domain.study import Study
from inference.domain.veins import Veins
from inference.lesions.overruled import corrected_aspects
from inference.review.draft import decided
from inference.review.listing import Listing, rejected
from inference.review.veins import JudgedVeins, changed_since

HANDED_ON = (Aspect.TYPE, Aspect.CATEGORY, Aspect.TREATMENT)


@dataclass(frozen=True)
class Closing:
    """What the earlier stages know of the review."""

    study: Study
    drawing: Drawing
    listing: Listing
    measured: Mapping[int, Measured]
    """By lesion number."""
    last_number: int
    """The highest in the patient's earlier studies."""
    review: Review | None
    basis: str
    veins: JudgedVeins
    own_veins: Veins
    """Without the reader's word."""

    @property
    def judged(self) -> Mapping[int, Judged]:
        return self.drawing.reviewed.judged

    def place(self, judged: Judged) -> Place:
        return replace(judged.place, number=self.listing.numbers[judged.place.number])

    def parts(self, lesion: Lesion) -> tuple[int, ...]:
        parts = (each for each in self.judged.values() if lesion.signed_as and each.signed.into == lesion.signed_as)
        return tuple(sorted(self.place(each).number for each in parts))

    def edits(self, judged: Judged) -> tuple[RecordedEdit, ...]:
        """Without a merge whose other lesion is gone."""
        numbers = self.review.numbers if self.review else {}
        return tuple(each for each in judged.signed.edits if self.judged.keys() >= set(numbers[each.id]))


def close(findings: Findings, closing: Closing) -> Findings:
    """The findings with their confirmations, rejections and sheet."""
    sheet = _sheet(findings, closing)
    rows = {row.place.number: row for row in sheet.lesions}
    lesions = tuple(_confirmed(each, rows[each.number], sheet, closing) for each in findings.lesions)
    outcome = None
    if review := closing.review:
        lapsed = (
            *closing.drawing.reviewed.lapsed,
            *closing.veins.lapsed,
            *changed_since(review, VeinRead.of(closing.own_veins)),
            *_lapsed_phases(review, findings.protocol.calls),
        )
        is_open = bool(lapsed) or any(x.confirmation is None or x.confirmation.unconfirmed for x in lesions)
        found = tuple(_rejection(each, closing) for each in rejected(closing.drawing.reviewed))
        outcome = ReviewOutcome(review.by, review.at, review.basis == closing.basis, found, lapsed, is_open)
        sheet = replace(sheet, has_open_points=is_open, notes=lapsed)
    earlier = (
        RejectedFinding(row.place, row.rejected_earlier) for row in sheet.lesions if row.rejected_earlier is not None
    )
    return replace(
        findings,
        lesions=lesions,
        review=outcome,
        sheet=sheet,
        rejected_outlines=closing.listing.rejected_outlines,
        rejected_earlier=(*earlier, *findings.rejected_earlier),
    )


def _sheet(findings: Findings, closing: Closing) -> Sheet:
    anatomy, key = findings.anatomy, findings.aligned.reference.call.volume.key
    unlisted = (SheetLesion(closing.place(x), features=x.signed.measured_features) for x in closing.judged.values())
    rows = {row.place.number: row for row in unlisted}
    sizes = {each.signed_as: each.size for each in closing.drawing.lesions if each.signed_as}
    for each in findings.lesions:
        size = sizes[each.signed_as] if each.signed_as else each.size
        place = rows[each.number].place if each.signed_as else place_of(size, each.number, key)
        rows[each.number] = SheetLesion(
            place, replace(closing.measured[each.number], size=size, parts=closing.parts(each))
        )
    for each in closing.listing.hidden:
        rows[each.number] = SheetLesion(place_of(each.size, each.number, key), rejected_earlier=each.earlier_verdict)
    box = anatomy.grid.box_around(anatomy.liver)
    corners_mm = anatomy.grid.to_patient(list(product(*((side.start, side.stop - 1) for side in box))))
    return Sheet(
        closing.basis,
        key,
        findings.aligned.modality,
        tuple(tuple(extreme(corners_mm, axis=0).tolist()) for extreme in (np.min, np.max)),
        closing.study.date,
        closing.study.facts,
        closing.study.patient.age_years,
        tuple(map(_volume, findings.protocol.calls)),
        tuple(row for _, row in sorted(rows.items())),
        next_number=max([closing.last_number, *rows]) + 1,
        step=closing.review.step if closing.review else 0,
        landed=dict(_landed(findings, closing)),
        veins=VeinRead.of(closing.own_veins),
    )


def _volume(call: PhaseCall) -> SheetVolume:
    stated = call.volume.acquisition
    return SheetVolume(
        call.volume.key, stated.series_number, stated.series_description, call.phase, call.arterial_timing, call.used
    )


def _landed(findings: Findings, closing: Closing) -> Iterator[tuple[int, tuple[int, ...]]]:
    if review := closing.review:
        for judged in closing.judged.values():
            for each in closing.edits(judged):
                yield each.id, tuple(closing.listing.numbers[number] for number in review.numbers[each.id])
        yield from ((each.id, ()) for each in review.phases if _applies(each, findings.protocol.calls))
        yield from ((each.id, ()) for each in closing.veins.applied)


def _applies(edit: RecordedEdit, calls: Sequence[PhaseCall]) -> bool:
    return any(call.corrected_by and call.volume.has_key(edit.edit.volume or "") for call in calls)


def _lapsed_phases(review: Review, calls: Sequence[PhaseCall]) -> Iterator[str]:
    for each in {edit.edit.volume: edit for edit in review.phases}.values():
        if not _applies(each, calls):
            why = "that series is gone or cannot be measured, or nothing would be left to analyse"
            yield f"The phase that {each.by} set ({each.edit.phase}) was not used: {why}."


def _confirmed(lesion: Lesion, row: SheetLesion, sheet: Sheet, closing: Closing) -> Lesion:
    judged = closing.judged[lesion.signed_as] if lesion.signed_as else None
    if closing.review is None or judged is None or row.measured is None or not (edits := closing.edits(judged)):
        return lesion
    signer = closing.review.by
    own = decided(row, (), (), sheet) if judged.place.added_by is None else None
    confirmation = Confirmation(
        by=(*dict.fromkeys(each.by for each in edits if each.by != signer), signer),
        added=latest(edits, EditKind.ADD) is not None,
        merged=row.measured.parts,
        corrected=corrected_aspects(edits),
        unconfirmed=_differences(judged.signed.seen, Seen.of(lesion), corrected_aspects(edits)),
        own_category=own.category if own else None,
    )
    verdict = _verdict(lesion, own, row.measured, confirmation, sheet.study_date)
    return replace(lesion, confirmation=replace(confirmation, verdict=verdict))


def _differences(then: Seen, now: Seen, corrected: Sequence[Aspect]) -> tuple[Aspect, ...]:
    """Of a lesion that had not been measured, the reader has seen only what they gave it."""
    pairs = {
        Aspect.SIZE: (then.size_mm, now.size_mm),
        Aspect.FEATURES: (then.features, now.features),
        Aspect.TYPE: (then.type, now.type),
        Aspect.CATEGORY: (then.category, now.category),
        Aspect.TREATMENT: (then.treatment, now.treatment),
        Aspect.RESPONSE: (then.response, now.response),
    }
    unseen = () if then.is_measured else (Aspect.FEATURES, *{Aspect.TYPE}.difference(corrected))
    return tuple(aspect for aspect, (one, other) in pairs.items() if one != other or aspect in unseen)


def _verdict(
    lesion: Lesion, own: Lesion | None, measured: Measured, confirmation: Confirmation, day: date | None
) -> EarlierVerdict | None:
    """What later studies learn of the confirmation: what is confirmed, and where it overrules the node."""
    if day is None:
        return None
    kind = None if Aspect.TYPE in confirmation.unconfirmed else lesion.type
    category = None if Aspect.CATEGORY in confirmation.unconfirmed else lesion.category
    earlier = lesion.earlier_verdict
    overrules = {
        Aspect.TYPE: own is not None and own.type is not kind,
        Aspect.CATEGORY: own is not None and own.category is not category,
    }
    holds = {
        Aspect.TYPE: earlier is not None and earlier.type is kind,
        Aspect.CATEGORY: earlier is not None and earlier.category is category,
        Aspect.TREATMENT: earlier is not None and earlier.untreated is (lesion.treatment is None),
    }
    corrected = tuple(
        aspect
        for aspect in HANDED_ON
        if aspect in confirmation.corrected
        or overrules.get(aspect)
        or (earlier and aspect in earlier.corrected and holds[aspect])
    )
    features = tuple(each.feature for each in measured.observations if each.present)
    return EarlierVerdict(
        confirmation.by[-1],
        day,
        measured.size.rounded_mm,  # the outline's, since a later outline is compared with it
        features,
        type=kind,
        category=category,
        corrected=corrected,
        untreated=Aspect.TREATMENT in corrected and lesion.treatment is None,
    )


def _rejection(judged: Judged, closing: Closing) -> RejectedFinding:
    signed = judged.signed
    size_mm = round(signed.place.long_axis_mm)
    day = closing.study.date or date.min  # a study without a date is nobody's prior
    verdict = EarlierVerdict(signed.edits[-1].by, day, size_mm, signed.measured_features, rejected=True)
    return RejectedFinding(closing.place(judged), verdict, is_detected=judged.detection is not None)
