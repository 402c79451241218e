"""A sheet with its edits applied. The rules that decide each lesion here are those of the analysis."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from inference.domain.edits import EditKind, Place, RecordedEdit, given_size, latest
from inference.domain.evidence import LesionFeatures
from inference.domain.lesion import Aspect, Caliper, Change, EarlierVerdict, Feature, Lesion, PhaseValue, Size
from inference.domain.places import pair
from inference.domain.review import Measured, Seen, Sheet, SheetLesion, SheetVolume, SignedLesion, Standing
from inference.domain.sizes import doubt_of_sizes
from inference.lesions import overruled
from inference.lesions.decision import decide
from inference.lesions.signs.growth import GROWTH_FEATURES, growth

NOT_MEASURED = "It is measured after the sign-off."


@dataclass(frozen=True)
class DraftLesion:
    """One finding as it stands in a review."""

    place: Place
    standing: Standing
    lesion: Lesion
    """With its size, features, type and category as the edits make them. A click has a size of 0."""
    edits: tuple[RecordedEdit, ...]
    measured: Measured | None
    """None until an analysis has measured it, as after it was added or its rejection was taken back."""
    into: int | None = None
    """The lesion that it is merged into."""
    parts: tuple[int, ...] = ()
    """The lesions that are merged into it."""
    rejected_earlier: EarlierVerdict | None = None
    own_features: tuple[Feature, ...] = ()
    """Those that the node found present."""

    @property
    def number(self) -> int:
        return self.place.number

    @property
    def is_added(self) -> bool:
        return latest(self.edits, EditKind.ADD) is not None

    @property
    def is_listed(self) -> bool:
        """Whether the report has it as a lesion of its own."""
        return self.standing in (Standing.UNDECIDED, Standing.ACCEPTED)

    @property
    def is_measured(self) -> bool:
        """False where the sign-off will measure it for the first time, or with other parts."""
        return self.measured is not None and self.measured.parts == self.parts

    @property
    def corrected(self) -> tuple[Aspect, ...]:
        return overruled.corrected_aspects(self.edits)

    def signed(self) -> SignedLesion:
        seen = Seen.of(self.lesion, is_measured=self.measured is not None)
        return SignedLesion(self.place, self.standing, self.edits, seen, self.into, self.own_features)


@dataclass(frozen=True)
class Draft:
    """A study as its review has it now."""

    lesions: tuple[DraftLesion, ...]
    volumes: tuple[SheetVolume, ...]
    phases: tuple[RecordedEdit, ...]
    """The edits of phases."""
    numbers: Mapping[int, tuple[int, ...]]
    """By edit, the numbers that its lesions have here. An edit that is missing no longer applies."""
    thrombi: tuple[RecordedEdit, ...] = ()
    """The edits of thrombi."""

    def lesion(self, number: int | None) -> DraftLesion | None:
        return next((each for each in self.lesions if each.number == number), None)


def apply(sheet: Sheet, edits: Sequence[RecordedEdit]) -> Draft:
    """The draft that the edits which are in force, signed or not, make of a sheet."""
    rows = _rows(sheet, edits)
    numbers = {each.id: found for each in edits if (found := _numbers(each, sheet, rows)) is not None}
    own: dict[int, list[RecordedEdit]] = defaultdict(list)
    for each in edits:
        for number in numbers.get(each.id, ()):
            own[number].append(each)
    roots = {number: _root(number, own, numbers) for number in rows}
    lesions = []
    for number, row in rows.items():
        root, its_edits = roots[number], tuple(own[number])
        standing = _standing(rows[root], own[root])
        into = root if root != number and standing is not Standing.REJECTED else None
        parts = tuple(other for other in rows if other != number == roots[other])
        present = tuple(each.feature for each in row.measured.observations if each.present) if row.measured else ()
        lesion = DraftLesion(
            row.place,
            Standing.MERGED if into else standing,
            decided(row, its_edits, [rows[other].place for other in parts], sheet),
            its_edits,
            row.measured,
            into,
            parts,
            row.rejected_earlier,
            present or row.features,
        )
        lesions.append(lesion)
    phases, thrombi = (
        tuple(each for each in edits if each.edit.kind is kind and each.id in numbers)
        for kind in (EditKind.PHASE, EditKind.THROMBUS)
    )
    volumes = tuple(_corrected(volume, phases) for volume in sheet.volumes)
    return Draft(tuple(lesions), volumes, phases, numbers, thrombi)


def _rows(sheet: Sheet, edits: Sequence[RecordedEdit]) -> dict[int, SheetLesion]:
    """The sheet's findings by number, with those that were added since, and without those whose adding was undone."""
    additions = {each.id: each.places[0] for each in edits if each.edit.kind is EditKind.ADD}
    rows = {row.place.number: row for row in sheet.lesions if row.place.added_by in (None, *additions)}
    for step, place in additions.items():
        if step > sheet.step and place.volume == sheet.reference:
            is_free = place.number >= sheet.next_number and place.number not in rows
            number = place.number if is_free else max([sheet.next_number - 1, *rows]) + 1
            rows[number] = SheetLesion(replace(place, number=number))
    return dict(sorted(rows.items()))


def _numbers(recorded: RecordedEdit, sheet: Sheet, rows: Mapping[int, SheetLesion]) -> tuple[int, ...] | None:
    if recorded.id <= sheet.step:
        landed = sheet.landed.get(recorded.id)
        return landed if landed is not None and rows.keys() >= set(landed) else None
    if recorded.edit.kind is EditKind.PHASE:
        return () if any(volume.key == recorded.edit.volume for volume in sheet.volumes) else None
    places = [row.place for row in rows.values()]
    found = tuple(each.number for place in recorded.places if (each := _find(place, places)))
    return found if len(set(found)) == len(recorded.places) else None


def _find(place: Place, among: Sequence[Place]) -> Place | None:
    if place.added_by is not None:
        return next((each for each in among if each.added_by == place.added_by), None)
    return next((among[index] for index in pair([place], among).values()), None)


def _root(number: int, own: Mapping[int, list[RecordedEdit]], numbers: Mapping[int, tuple[int, ...]]) -> int:
    """The lesion that this one has become part of, or itself. Undone edits can leave merges that run in a circle."""
    path = [number]
    while last := next((each for each in own[path[-1]][::-1] if numbers[each.id][0] == path[-1]), None):
        if last.edit.kind is not EditKind.MERGE:
            break
        if (into := numbers[last.id][1]) in path:
            return min(path[path.index(into) :])
        path.append(into)
    return path[-1]


def _standing(row: SheetLesion, edits: Sequence[RecordedEdit]) -> Standing:
    if not edits:
        return Standing.REJECTED if row.rejected_earlier else Standing.UNDECIDED
    return Standing.REJECTED if edits[-1].edit.kind is EditKind.REJECT else Standing.ACCEPTED


def decided(row: SheetLesion, edits: tuple[RecordedEdit, ...], parts: Sequence[Place], sheet: Sheet) -> Lesion:
    """One finding with these edits, and with these others merged into it."""
    measured = row.measured
    is_as_measured = measured is not None and measured.parts == tuple(part.number for part in parts)
    size = measured.size if measured and is_as_measured else _spanning([row.place, *parts])
    lesion = Lesion(row.place.number, overruled.size(size, edits))
    if measured:
        lesion = replace(
            lesion,
            segments=measured.segments,
            change=_change(measured, edits, sheet),
            treatment=measured.treatment,
            earlier_verdict=measured.earlier_verdict,
            outline=measured.outline,
        )
    if treated := latest(edits, EditKind.TREATMENT):
        lesion = replace(lesion, treatment=overruled.treatment(treated.edit))
    if measured is None:
        return _unmeasured(lesion, edits, sheet)
    grown = growth(lesion.size.rounded_mm, lesion.change, sheet.facts.any_treatment)
    observations = (*(each for each in measured.observations if each.feature not in GROWTH_FEATURES), *grown)
    features = LesionFeatures(
        replace(lesion, viability=measured.viability if lesion.treatment else None),
        tuple(PhaseValue(phase, None, math.nan, math.nan) for phase in measured.phases),
        observations,
        measured.liver_enhances,
        measured.missing_phases,
        measured.may_miss_aphe,
        measured.agent_is_unknown,
        edits=edits,
    )
    return replace(decide(features, measured.advice, sheet.facts, sheet.age_years), values=())


def _change(measured: Measured, edits: Sequence[RecordedEdit], sheet: Sheet) -> Change | None:
    """The images were compared before this size was given, so it shows no more change than the outline does."""
    change, sized = measured.change, given_size(edits)
    if not (change and change.prior_long_axis_mm and sized and sized.edit.length_mm) or sized.id <= sheet.step:
        return change
    doubt = doubt_of_sizes(change.prior_long_axis_mm, None, sized.edit.length_mm, measured.size.long_axis.length_mm)
    return replace(change, doubt=change.doubt or doubt)


def _unmeasured(lesion: Lesion, edits: tuple[RecordedEdit, ...], sheet: Sheet) -> Lesion:
    """It has only what its reader has said of it."""
    bare = decide(LesionFeatures(lesion, (), (), edits=edits), (), sheet.facts, sheet.age_years)
    corrected = overruled.corrected_aspects(edits)
    if Aspect.TYPE not in corrected:
        bare = replace(bare, type=lesion.type, type_reasons=(NOT_MEASURED,))
    if bare.grade is None or bare.category is None:
        return bare
    if Aspect.CATEGORY in corrected:
        return replace(bare, grade=replace(bare.grade, reasons=(f"Set to {bare.category} by a reader.",)))
    return replace(bare, grade=replace(bare.grade, category=None, reasons=(NOT_MEASURED,)))


def _spanning(places: Sequence[Place]) -> Size:
    """An estimate from the long axes alone, in the plane of the first."""
    first = places[0]
    ends = [(x, y, (first.ends_mm or [first.centre_mm])[0][2]) for each in places for x, y, _ in each.ends_mm]
    start, end = max(combinations(ends, 2), key=lambda two: math.dist(*two), default=(first.centre_mm,) * 2)
    volume_ml, point = sum(each.volume_ml for each in places), Caliper(first.centre_mm, first.centre_mm, 0.0)
    return Size(first.centre_mm, volume_ml, Caliper(start, end, math.dist(start, end)), point)


def _corrected(volume: SheetVolume, phases: Sequence[RecordedEdit]) -> SheetVolume:
    last = latest((each for each in phases if each.edit.volume == volume.key), EditKind.PHASE)
    if last is None or last.edit.phase is None:
        return replace(volume, corrected_by="")
    return replace(volume, phase=last.edit.phase, arterial_timing=last.edit.arterial_timing, corrected_by=last.by)
