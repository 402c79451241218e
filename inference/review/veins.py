"""The read of the main veins, where a reader has judged a thrombus, or whether a lesion grows into one."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from inference.domain.edits import RecordedEdit
from inference.domain.lesion import Feature, Lesion, Presence
from inference.domain.review import Review, VeinRead
from inference.domain.veins import Thrombus, TumourInVein, Veins
from inference.lesions.overruled import given_features
from inference.review.checks import THROMBUS_READS
from inference.veins.read import overall

AS_READ = {
    Presence.PRESENT: TumourInVein.PRESENT,
    Presence.NOT_ASSESSABLE: TumourInVein.NOT_ASSESSABLE,
    Presence.ABSENT: TumourInVein.NOT_SEEN,
}
SAME_CENTRE_MM = 6.0


@dataclass(frozen=True, eq=False)
class JudgedVeins:
    """The veins after a reader's verdicts on thrombi."""

    veins: Veins
    applied: tuple[RecordedEdit, ...] = ()
    lapsed: tuple[str, ...] = ()
    """A sentence on each verdict that is not applied."""
    removed: tuple[str, ...] = ()
    """A sentence on each filling defect that is no thrombus."""


def with_thrombus_verdicts(veins: Veins, lesions: Sequence[Lesion], edits: Sequence[RecordedEdit]) -> JudgedVeins:
    """A verdict goes to the thrombus with about the same centre, unless a lesion is read as growing into that."""
    invading = {each.number for each in lesions if each.has(Feature.TUMOUR_IN_VEIN)}
    verdicts, applied, lapsed = {}, [], []
    for each in edits:
        near = [x for x in veins.thrombi if math.dist(x.centre_mm, each.edit.points_mm[0]) <= SAME_CENTRE_MM]
        if len(near) == 1 and (each.edit.presence is Presence.PRESENT or invading.isdisjoint(near[0].lesions)):
            verdicts[near[0].number] = each
            applied.append(each)
        else:
            why = "a lesion is read as growing into it" if len(near) == 1 else "it is not found there again"
            lapsed.append(f"The verdict of {each.by} on a thrombus no longer applies: {why}.")
    if not verdicts:
        return JudgedVeins(veins, lapsed=tuple(lapsed))
    thrombi, removed, numbers = [], [], veins.thrombus_numbers
    for thrombus in veins.thrombi:
        if (verdict := verdicts.get(thrombus.number)) is None:
            thrombi.append(thrombus)
        elif presence := verdict.edit.presence:
            thrombi.append(_read_as(thrombus, presence, verdict.by))
        else:
            numbers = None if numbers is None else np.where(numbers == thrombus.number, 0, numbers)
            where = thrombus.veins[0].label
            removed.append(f"A filling defect in the {where} is not listed: {verdict.by} read it as no thrombus.")
    judged = _with_thrombi(replace(veins, thrombus_numbers=numbers), thrombi, invading)
    return JudgedVeins(judged, tuple(applied), tuple(lapsed), tuple(removed))


def changed_since(review: Review, now: VeinRead) -> tuple[str, ...]:
    """A sentence if the node now reads the veins otherwise than when they were signed off."""
    if (then := review.veins) is None:
        return ()
    if then.tumour_in_vein is not now.tumour_in_vein:
        what = f"the node's read of tumour in vein has changed from {then.tumour_in_vein} to {now.tumour_in_vein}"
    elif not (_has_thrombi_of(then, now) and _has_thrombi_of(now, then)):
        what = "a thrombus is new, is no longer found, or is read differently"
    else:
        return ()
    return (f"The sign-off of {review.by} no longer covers the veins: {what}.",)


def _has_thrombi_of(one: VeinRead, other: VeinRead) -> bool:
    return all(
        any(read is own and math.dist(centre_mm, own_mm) <= SAME_CENTRE_MM for own_mm, own in one.thrombi)
        for centre_mm, read in other.thrombi
    )


def as_read(veins: Veins, lesions: Sequence[Lesion], edits: Mapping[int, Sequence[RecordedEdit]]) -> Veins:
    """`edits` are by lesion number."""
    given = {number: read for number, own in edits.items() if (read := given_features(own).get(Feature.TUMOUR_IN_VEIN))}
    if not given:
        return veins
    invading = {each.number for each in lesions if each.has(Feature.TUMOUR_IN_VEIN)}
    return _with_thrombi(veins, [_thrombus(each, given, invading) for each in veins.thrombi], invading)


def _with_thrombi(veins: Veins, thrombi: list[Thrombus], invading: set[int]) -> Veins:
    verdict = TumourInVein.PRESENT if invading else overall(thrombi, dict(veins.not_assessable))
    return replace(veins, tumour_in_vein=verdict, thrombi=tuple(thrombi))


def _thrombus(thrombus: Thrombus, given: Mapping[int, tuple[Presence, str]], invading: set[int]) -> Thrombus:
    """It stays tumour while any lesion that it touches grows into it."""
    reads = [given[number] for number in thrombus.lesions if number in given]
    presence, by = min(reads, key=lambda read: list(AS_READ).index(read[0]), default=(None, ""))
    if presence is None or (presence is not Presence.PRESENT and not invading.isdisjoint(thrombus.lesions)):
        return thrombus
    return _read_as(thrombus, presence, by)


def _read_as(thrombus: Thrombus, presence: Presence, by: str) -> Thrombus:
    if AS_READ[presence] is thrombus.tumour:
        return thrombus
    evidence = f"read as {THROMBUS_READS[presence]} by {by}; measured: {thrombus.evidence}"
    return replace(thrombus, tumour=AS_READ[presence], evidence=evidence)
