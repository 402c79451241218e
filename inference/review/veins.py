"""The read of the main veins, where a reader has said that a lesion does or does not grow into one."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from inference.domain.edits import RecordedEdit
from inference.domain.lesion import Feature, Lesion, Presence
from inference.domain.veins import Thrombus, TumourInVein, Veins
from inference.lesions.overruled import given_features
from inference.veins.read import overall

AS_READ = {
    Presence.PRESENT: (TumourInVein.PRESENT, "tumour"),
    Presence.NOT_ASSESSABLE: (TumourInVein.NOT_ASSESSABLE, "uncertain"),
    Presence.ABSENT: (TumourInVein.NOT_SEEN, "no tumour"),
}


def as_read(veins: Veins, lesions: Sequence[Lesion], edits: Mapping[int, Sequence[RecordedEdit]]) -> Veins:
    """`edits` are by lesion number."""
    given = {number: read for number, own in edits.items() if (read := given_features(own).get(Feature.TUMOUR_IN_VEIN))}
    if not given:
        return veins
    invading = {each.number for each in lesions if each.has(Feature.TUMOUR_IN_VEIN)}
    thrombi = [_thrombus(each, given, invading) for each in veins.thrombi]
    verdict = TumourInVein.PRESENT if invading else overall(thrombi, dict(veins.not_assessable))
    return replace(veins, tumour_in_vein=verdict, thrombi=tuple(thrombi))


def _thrombus(thrombus: Thrombus, given: Mapping[int, tuple[Presence, str]], invading: set[int]) -> Thrombus:
    """It stays tumour while any lesion that it touches grows into it."""
    reads = [given[number] for number in thrombus.lesions if number in given]
    presence, by = min(reads, key=lambda read: list(AS_READ).index(read[0]), default=(None, ""))
    if presence is None or (presence is not Presence.PRESENT and not invading.isdisjoint(thrombus.lesions)):
        return thrombus
    tumour, words = AS_READ[presence]
    if tumour is thrombus.tumour:
        return thrombus
    return replace(thrombus, tumour=tumour, evidence=f"read as {words} by {by}; measured: {thrombus.evidence}")
