"""Takes a study's lesions from their outlines to their types, categories and responses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from inference.domain.aligned import AlignedStudy
from inference.domain.anatomy import Anatomy
from inference.domain.card import Card
from inference.domain.edits import EditKind, RecordedEdit, latest
from inference.domain.evidence import Advice, LesionFeatures
from inference.domain.lesion import Lesion
from inference.domain.ranking import worst_first
from inference.domain.review import Measured
from inference.domain.study import Study
from inference.domain.timeline import TimePoint
from inference.domain.veins import Veins
from inference.imaging.cores import side_by_side
from inference.imaging.masks import relabelled
from inference.lesions import overruled
from inference.lesions.classifiers import consult
from inference.lesions.decision import decide
from inference.lesions.features import measure_features
from inference.lesions.treated.attribution import with_treatments
from inference.models.library import Library


@dataclass(frozen=True)
class Lesions:
    """A study's lesions, with everything else that holds their numbers."""

    listed: tuple[Lesion, ...]
    anatomy: Anatomy
    veins: Veins
    classifiers: tuple[Card, ...] = ()
    edits: Mapping[int, tuple[RecordedEdit, ...]] = field(default_factory=dict)
    """A reader's. Lesions that have any are never numbered anew."""
    measured: Mapping[int, Measured] = field(default_factory=dict)


def characterise(found: Lesions, aligned: AlignedStudy, study: Study, library: Library, *, renumber: bool) -> Lesions:
    """Features, treatments, the classifiers' opinions, then type and category.

    With `renumber`, the lesions are numbered worst first. A treatment that names a lesion uses the number of a report
    that did not know of it, and so must not change the numbers.
    """
    if not renumber:
        return _decided(found, aligned, study, library)
    unnamed = tuple(each for each in study.facts.treatments or () if each.lesion is None) or None
    unaware = replace(study.facts, treatments=unnamed)
    decided = _decided(found, aligned, replace(study, facts=unaware), library)
    free = sorted(lesion.number for lesion in found.listed)
    numbers = {lesion.number: number for number, lesion in zip(free, worst_first(decided.listed), strict=True)}
    if unaware == study.facts:
        return _renumbered(decided, numbers)
    return _decided(_renumbered(found, numbers), aligned, study, library)


def _decided(found: Lesions, aligned: AlignedStudy, study: Study, library: Library) -> Lesions:
    facts, anatomy, age_years = study.facts, found.anatomy, study.patient.age_years
    measured = side_by_side(lambda each: measure_features(each, aligned, anatomy, facts, found.veins), found.listed)
    own = with_treatments(measured, aligned, anatomy, facts, found.veins)
    advice, classifiers = consult(own, aligned, anatomy, facts, library, age_years)
    edited = [replace(each, edits=found.edits.get(each.lesion.number, ())) for each in measured]
    treated = own
    if any(overruled.changes_evidence(each.edits) for each in edited):
        treated = with_treatments([overruled.features(each) for each in edited], aligned, anatomy, facts, found.veins)
    listed, kept = [], {}
    for features, given, edits, other in zip(own, advice, (each.edits for each in edited), treated, strict=True):
        read = replace(features, lesion=other.lesion, edits=edits)
        listed.append(_dated(decide(read, given, facts, age_years), study))
        kept[other.lesion.number] = _for_review(features, given, read)
    return replace(found, listed=tuple(listed), classifiers=classifiers, measured=kept)


def _for_review(own: LesionFeatures, advice: Sequence[Advice], read: LesionFeatures) -> Measured:
    """`own` is the lesion without the reader's edits, and `read` with them."""
    lesion = own.lesion if latest(read.edits, EditKind.TREATMENT) else read.lesion
    return Measured(
        lesion.size,
        lesion.segments,
        tuple(value.phase for value in own.values),
        own.observations,
        tuple(advice),
        own.liver_enhances,
        own.missing_phases,
        own.may_miss_aphe,
        own.agent_is_unknown,
        lesion.change,
        lesion.treatment,
        read.lesion.viability or own.lesion.viability,
        lesion.earlier_verdict,
        lesion.outline,
    )


def _dated(lesion: Lesion, study: Study) -> Lesion:
    """With this study at the end of its timeline. A mark without a size has none."""
    if study.date is None or lesion.is_unsized:
        return replace(lesion, timeline=replace(lesion.timeline, points=()))
    now = TimePoint(study.date, lesion.size.rounded_mm, lesion.category, lesion.response, lesion.enhancing_mm)
    return replace(lesion, timeline=replace(lesion.timeline, points=(*lesion.timeline.points, now)))


def _renumbered(found: Lesions, numbers: dict[int, int]) -> Lesions:
    table = np.zeros(max(numbers, default=0) + 1, np.uint16)
    table[list(numbers)] = list(numbers.values())
    listed = sorted((replace(each, number=numbers[each.number]) for each in found.listed), key=lambda each: each.number)
    veins = replace(
        found.veins,
        thrombi=tuple(replace(t, lesions=tuple(sorted(numbers[n] for n in t.lesions))) for t in found.veins.thrombi),
        distances_mm={numbers[number]: mm for number, mm in found.veins.distances_mm.items()},
    )
    anatomy = replace(found.anatomy, lesions=relabelled(found.anatomy.lesions, table))
    measured = {numbers[number]: each for number, each in found.measured.items()}
    return Lesions(tuple(listed), anatomy, veins, found.classifiers, measured=measured)
