"""Puts a signed review's verdicts on the lesions that this analysis has found, and outlines those that it has not.

A verdict goes to a lesion of about the same place and size, or to none.
"""

import math
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import ndimage

from inference.detection.growing import Mark, grow
from inference.detection.size import measure
from inference.domain.aligned import AlignedStudy
from inference.domain.detection import Detection
from inference.domain.edits import EditKind, Place, given_size, latest
from inference.domain.lesion import OutlineSource
from inference.domain.places import MOST_SIZE_RATIO, pair, place_of
from inference.domain.review import SignedLesion, Standing
from inference.imaging.grid import Box, Grid, Point


@dataclass(frozen=True, eq=False)
class Judged:
    """A finding of the signed review, as this analysis has it."""

    signed: SignedLesion
    place: Place
    """That of its own outline here, before any merge. Its number is the signed one."""
    detection: Detection | None
    """None for a rejected finding that was not detected again, and for a part that is outlined with its lesion."""


@dataclass(frozen=True, eq=False)
class Reviewed:
    """A study's lesions after a review."""

    lesions: tuple[Detection, ...]
    judged: Mapping[int, Judged] = field(default_factory=dict)
    """By signed number."""
    lapsed: tuple[str, ...] = ()
    last_number: int = 0
    """The highest that the reader saw."""


@dataclass
class _Placing:
    """The detections, and the findings that have been put on them so far."""

    aligned: AlignedStudy
    liver: np.ndarray
    found: list[Detection]
    places: list[Place] = field(default_factory=list)
    claims: dict[int, int] = field(default_factory=dict)
    """From signed numbers to indices of `found`."""

    def __post_init__(self) -> None:
        self.places = [self.place_of(each) for each in self.found]

    def place_of(self, found: Detection) -> Place:
        size = measure(found.mask, self.aligned.grid.crop(found.box))
        return place_of(size, 0, self.aligned.reference.call.volume.key)

    def at(self, point_mm: Point) -> int | None:
        """The detection in which a point lies."""
        index = np.rint(self.aligned.grid.to_index(point_mm)).astype(int)
        for number, each in enumerate(self.found):
            within = index - [side.start for side in each.box]
            if ((within >= 0) & (within < each.mask.shape)).all() and each.mask[tuple(within)]:
                return number
        return None

    def taken(self, but: Set[int | None]) -> np.ndarray:
        """The voxels of all other detections."""
        mask = np.zeros(self.aligned.grid.shape, bool)
        for index, each in enumerate(self.found):
            if index not in but:
                mask[each.box] |= each.mask
        return mask

    def is_free(self, index: int | None) -> bool:
        return index not in self.claims.values()


def with_verdicts(
    found: Sequence[Detection], signed: Sequence[SignedLesion], aligned: AlignedStudy, liver: np.ndarray, is_drawn: bool
) -> Reviewed:
    """`signed` are in the reference volume's coordinates. `is_drawn` says that `found` come from a person's SEG."""
    placing = _Placing(aligned, liver, list(found))
    detected = [each for each in signed if each.place.added_by is None]
    paired = pair([each.place for each in detected], placing.places)
    placing.claims = {detected[one].place.number: other for one, other in paired.items()}
    inside = _claim_fused(signed, placing)
    judged, lapsed = {}, []
    for each in signed:
        number = each.place.number
        if number in inside or (number not in placing.claims and _stays_away(each, placing)):
            judged[number] = Judged(each, each.place, None)
        elif number not in placing.claims and each.edits and (why := _outline(each, signed, placing, is_drawn)):
            lapsed.append(lapse(each, why))
    for each in signed:
        if (index := placing.claims.get(number := each.place.number)) is not None:
            added_by = each.place.added_by if index >= len(found) else None
            place = replace(placing.places[index], number=number, added_by=added_by)
            judged[number] = Judged(each, place, placing.found[index])
    for number, one in list(judged.items()):
        if one.signed.into is not None and one.signed.into not in judged:
            lapsed.append(lapse(one.signed, "the lesion that it was merged into is not found again"))
            del judged[number], placing.claims[number]
    unjudged = [each for index, each in enumerate(placing.found) if placing.is_free(index)]
    lesions = [*unjudged, *(whole for number in judged if (whole := _whole(number, judged, aligned.grid)))]
    last_number = max(each.place.number for each in signed)
    return Reviewed(_apart(lesions, aligned.grid), dict(sorted(judged.items())), tuple(lapsed), last_number)


def lapse(signed: SignedLesion, why: str) -> str:
    """The sentence on a verdict that applies to no lesion."""
    size = f"{signed.seen.size_mm} mm, " if signed.seen.size_mm else ""
    what = f"the former lesion {signed.place.number} ({size}{signed.standing})"
    return f"The verdict of {signed.edits[-1].by} on {what} no longer applies: {why}."


def _claim_fused(signed: Sequence[SignedLesion], placing: _Placing) -> set[int]:
    """Where merged lesions are now outlined as one, gives that to the whole. Returns the parts that lie within it."""
    inside = set()
    for whole in signed:
        parts = [each for each in signed if each.into == whole.place.number and each.place.number not in placing.claims]
        index = placing.claims.get(whole.place.number, placing.at(whole.place.centre_mm))
        parts = [each for each in parts if index is not None and placing.at(each.place.centre_mm) == index]
        if not parts or index is None:
            continue
        span_mm = whole.place.long_axis_mm + sum(each.place.long_axis_mm for each in parts)
        if placing.is_free(index) and placing.places[index].long_axis_mm <= MOST_SIZE_RATIO * span_mm:
            placing.claims[whole.place.number] = index
        if placing.claims.get(whole.place.number) == index:
            inside |= {each.place.number for each in parts}
    return inside


def _stays_away(signed: SignedLesion, placing: _Placing) -> bool:
    """A rejection is kept while nothing is detected at its place, since a later model or study may find it again."""
    index = placing.at(signed.place.centre_mm)
    return signed.is_rejected and (index is None or not placing.is_free(index))


def _outline(signed: SignedLesion, others: Sequence[SignedLesion], placing: _Placing, is_drawn: bool) -> str | None:
    """Outlines a finding that has no detection of its own, or says why that cannot be done."""
    host = placing.at(signed.place.centre_mm)
    if signed.is_rejected or (signed.place.added_by is None and host is not None):
        return "another outline now lies at its place"
    if signed.place.added_by is None and is_drawn:
        return "the outlines that a person drew since do not include it"
    for each in others:  # to mark what an earlier study's reader rejected is to take it back
        if each.standing is Standing.REJECTED and not each.edits and placing.claims.get(each.place.number) == host:
            placing.claims.pop(each.place.number, None)
    rejected = {placing.claims.get(each.place.number) for each in others if each.is_rejected}
    mark, is_free = _mark(signed), placing.is_free(host)
    grown = grow(mark, placing.aligned, placing.liver, placing.taken(but={*rejected, host} if is_free else rejected))
    if grown is None:
        return "it lies outside the images that are now analysed"
    own = placing.place_of(grown)
    if host is not None and host not in rejected:
        if is_free and pair([own], [placing.places[host]]):
            placing.claims[signed.place.number] = host
            return None
        is_blind = grown.source is OutlineSource.BALL and mark.diameter_mm is None
        if is_blind or 2 * own.volume_ml > placing.places[host].volume_ml:
            return "a lesion is already outlined at its place"
    placing.claims[signed.place.number] = len(placing.found)
    placing.found.append(grown)
    placing.places.append(own)
    return None


def _mark(signed: SignedLesion) -> Mark:
    added, sized = latest(signed.edits, EditKind.ADD), given_size(signed.edits)
    if added is None or signed.place.added_by is None:
        return Mark(signed.place.centre_mm, signed.place.long_axis_mm)
    points_mm = (sized and sized.edit.points_mm) or added.edit.points_mm
    x, y, z = np.mean(points_mm, axis=0).tolist()
    return Mark((x, y, z), sized.edit.length_mm if sized else None, added.edit.volume)


def _whole(number: int, judged: Mapping[int, Judged], grid: Grid) -> Detection | None:
    """A listed lesion with its parts. None for any other finding."""
    one = judged[number]
    if one.detection is None or one.signed.is_rejected or one.signed.into is not None:
        return None
    whole = replace(one.detection, signed_as=number)
    parts = [each for each in judged.values() if each.signed.into == number]
    for part in sorted(parts, key=lambda part: math.dist(part.place.centre_mm, one.place.centre_mm)):
        whole = _joined(whole, part.detection, grid) if part.detection else whole
    return whole


def _joined(one: Detection, other: Detection, grid: Grid) -> Detection:
    """With the gap between them closed, since a caliper spans only what is outlined."""
    z, y, x = (slice(min(a.start, b.start), max(a.stop, b.stop)) for a, b in zip(one.box, other.box, strict=True))
    first, second = (_within(each, (z, y, x)) for each in (one, other))
    way_mm = sum(ndimage.distance_transform_edt(~each, grid.spacing_mm) for each in (first, second))
    bridge = way_mm <= np.min(way_mm) + min(grid.spacing_mm) / 2
    phases = tuple(dict.fromkeys((*one.phases, *other.phases)))
    return replace(one, box=(z, y, x), mask=first | second | bridge, phases=phases)


def _within(found: Detection, box: Box) -> np.ndarray:
    padding = [(own.start - side.start, side.stop - own.stop) for own, side in zip(found.box, box, strict=True)]
    return np.pad(found.mask, padding)


def _apart(lesions: Sequence[Detection], grid: Grid) -> tuple[Detection, ...]:
    """Without overlaps: the smaller lesion keeps what two share, as a nodule that a reader marks within a mass."""
    taken, parted = np.zeros(grid.shape, bool), []
    for each in sorted(lesions, key=lambda each: (np.count_nonzero(each.mask), each.source is OutlineSource.DETECTOR)):
        if (mask := each.mask & ~taken[each.box]).any():
            taken[each.box] |= mask
            parted.append(replace(each, mask=mask))
    return tuple(parted)
