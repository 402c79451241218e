"""Compares a study's lesions with those of the patient's latest earlier study."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from inference.domain.aligned import AlignedStudy
from inference.domain.anatomy import Anatomy
from inference.domain.board import LiverResponse
from inference.domain.edits import Place
from inference.domain.findings import Comparison, UndetectedLesion, VanishedLesion
from inference.domain.lesion import Change, Lesion, has_changed
from inference.domain.review import RejectedFinding
from inference.domain.sizes import doubt_of_sizes
from inference.domain.study import Study
from inference.domain.timeline import Timeline
from inference.domain.veins import TumourInVein, Vein
from inference.imaging.masks import relabelled
from inference.priors.evidence import doubt_of_absence, doubt_of_likeness, doubt_of_resizing
from inference.priors.matching import Ball, match
from inference.priors.pictures import earlier_images
from inference.priors.record import (
    PriorLesion,
    Record,
    RecordError,
    Subject,
    coarse_organs,
    id_key,
    read_organs,
    read_record,
    read_snapshot,
)
from inference.priors.rejections import ball_of, carried, is_marked_anew, once_rejected
from inference.priors.snapshot import Snapshot, take_snapshot
from inference.registration import register
from inference.registration.warping import inverse

MOST_PRIORS_TRIED = 3
UNSIZED = "a reader marked it in the earlier study, without a size"
UNSIZED_NOW = "a reader has marked it in this study, without a size"
UNREADABLE = "The record of an earlier study could not be read, so that study was not compared."


@dataclass(frozen=True)
class Past:
    """What the prior study hands on about the liver as a whole."""

    responses: tuple[LiverResponse, ...] | None
    """None where its record is too old to have any."""
    baselines: tuple[LiverResponse, ...]
    tumour_in_vein: TumourInVein
    living: frozenset[int]
    """The numbers of its tumours that were not shown to be dead."""
    merged: Mapping[int, int]
    """Its lesions that are now part of another, each with that one's number."""
    patent: tuple[Vein, ...] = ()


@dataclass(frozen=True)
class ComparedLesions:
    """A study's lesions after the comparison, numbered as in the prior study."""

    lesions: tuple[Lesion, ...]
    """In order of their numbers, which are also those in `anatomy`."""
    anatomy: Anatomy
    comparison: Comparison | None = None
    limitations: tuple[str, ...] = ()
    past: Past | None = None
    numbers_restart: bool = False
    """The patient has other studies, and none was compared: their lesions' numbers mean nothing here."""
    last_number: int = 0
    """The highest in the earlier studies. A lesion whose number is no higher has it from there."""
    rejected: tuple[RejectedFinding, ...] = ()
    """What readers rejected earlier, and is not detected now, at its place in this study."""


@dataclass(frozen=True)
class _Prior:
    path: Path
    record: Record
    date: date
    days: int
    lesions: tuple[PriorLesion, ...]

    @property
    def last_number(self) -> int:
        """A rejected lesion's number is not used again either."""
        return max([0, *(each.number for each in self.lesions), *(each.place.number for each in self.record.rejected)])


@dataclass(frozen=True)
class _Pair:
    """Today's study and the prior, each on its own grid and on the other's."""

    now: Snapshot
    then: Snapshot
    to_prior: sitk.Transform
    from_prior: sitk.Transform

    @cached_property
    def then_as_now(self) -> Snapshot:
        return self.then.onto(self.now.grid, self.to_prior)

    @cached_property
    def now_as_then(self) -> Snapshot:
        return self.now.onto(self.then.grid, self.from_prior)


def compare(
    lesions: tuple[Lesion, ...],
    aligned: AlignedStudy,
    anatomy: Anatomy,
    study: Study,
    records: Iterable[Path],
    rejected: Sequence[Place] = (),
) -> ComparedLesions:
    """Gives known lesions their old numbers, tracking UIDs and sizes, and the others numbers that were never used.

    An earlier lesion at one of the places that a reader has `rejected` in this study is reported no further.
    """
    rejected = [place for place in rejected if not is_marked_anew(place, lesions)]
    priors, limitations = _earlier(records, study)
    last_number = max((each.last_number for each in priors), default=0)
    for prior in priors[:MOST_PRIORS_TRIED]:
        try:
            organs, then = read_organs(prior.path, prior.record), read_snapshot(prior.path, prior.record)
        except RecordError:
            limitations.append(UNREADABLE)
            continue
        today = coarse_organs(aligned, anatomy)
        registration = register(today, organs)
        if not registration.fits:
            limitations.append(f"The study of {prior.date} could not be registered, and was not compared.")
            continue
        from_prior = inverse(registration.transform, today.grid, organs.grid)
        pair = _Pair(take_snapshot(aligned, anatomy), then, registration.transform, from_prior)
        found = _follow(lesions, anatomy, prior, pair, last_number, rejected)
        return replace(found, limitations=(*limitations, *found.limitations), last_number=last_number)
    if last_number:
        # A recorded treatment names a number, which must not come to mean another lesion in the studies after this.
        lesions = tuple(replace(each, number=last_number + each.number) for each in lesions)
        anatomy = replace(anatomy, lesions=(anatomy.lesions.astype(np.uint16) + last_number) * (anatomy.lesions > 0))
    return ComparedLesions(lesions, anatomy, None, tuple(limitations), None, bool(limitations), last_number)


def fingerprints(records: Iterable[Path], study: Study) -> list[str]:
    """Identifies the records that a comparison would draw on. Those of later studies are not among them."""
    return [hashlib.sha256(prior.path.read_bytes()).hexdigest() for prior in _earlier(records, study)[0]]


def _earlier(paths: Iterable[Path], study: Study) -> tuple[list[_Prior], list[str]]:
    """This patient's earlier studies, the latest first, and what is to be said of those left out."""
    subject, priors, limitations = Subject.of(study), [], []
    keys = {subject.key, *(id_key(*each) for each in study.patient.merged_ids)} - {""}
    for path in paths:
        try:
            record = read_record(path)
        except RecordError:
            limitations.append(UNREADABLE)
            continue
        if record.subject.key not in keys or record.study_uid == study.instance_uid or record.lesions is None:
            continue
        if record.date is None or study.date is None:
            limitations.append("Another study of this patient was not compared, because a study date is missing.")
        elif subject.contradicts(record.subject):
            limitations.append("A study with this patient ID but another sex or age was not compared.")
        elif record.date < study.date:
            priors.append(_Prior(path, record, record.date, (study.date - record.date).days, record.lesions))
    return sorted(priors, key=lambda prior: (prior.days, prior.record.study_uid)), list(dict.fromkeys(limitations))


def _follow(
    lesions: tuple[Lesion, ...],
    anatomy: Anatomy,
    prior: _Prior,
    pair: _Pair,
    last_number: int,
    rejected: Sequence[Place],
) -> ComparedLesions:
    now = [Ball(lesion.size.centre_mm, lesion.size.volume_ml) for lesion in lesions]
    then = [Ball(pair.from_prior.TransformPoint(old.centre_mm), old.volume_ml) for old in prior.lesions]
    doubted = [carried(each, pair.from_prior) for each in prior.record.rejected]
    # What is rejected, here or earlier, takes part, so that it keeps its counterpart from a neighbour.
    paired = match([*now, *map(ball_of, rejected)], [*then, *(ball_of(each.place) for each in doubted)])
    matches = {one: other for one, other in paired.items() if one < len(now) and other < len(then)}
    left_over = [index for index in range(len(then)) if index not in paired.values()]
    numbers = np.zeros(max((lesion.number for lesion in lesions), default=0) + 1, np.uint16)
    followed, limitations = [], []
    merged: dict[int, int] = {}

    for index, lesion in enumerate(lesions):
        if index in matches:
            joined = [other for other in left_over if now[index].holds(then[other])]
            left_over = [other for other in left_over if other not in joined]
            old = prior.lesions[matches[index]]
            change = _change(lesion, [(prior.lesions[i], then[i]) for i in (matches[index], *joined)], prior.days, pair)
            parts = [old, *(prior.lesions[other] for other in joined)]
            followed.append(_continued(replace(lesion, change=change), parts, prior.date, pair.then))
            merged |= {part.number: old.number for part in parts[1:]}
            if joined:
                others = ", ".join(str(prior.lesions[other].number) for other in joined)
                limitations.append(
                    f"Lesion {old.number} now takes in the earlier lesion {others}; their span is compared."
                )
        elif index in paired:
            followed.append(once_rejected(lesion, doubted[paired[index] - len(then)], prior.days))
        else:
            last_number += 1
            doubt = doubt_of_absence(lesion.number, lesion.size.long_axis.length_mm, pair.now, pair.then_as_now)
            change = Change(None, prior.days, doubt=doubt)
            followed.append(replace(lesion, number=last_number, change=change, timeline=Timeline(appeared=True)))
        numbers[lesion.number] = followed[-1].number

    unmatched = (prior.lesions[index] for index in left_over)
    doubts = {
        old: UNSIZED if old.is_unsized else doubt_of_absence(old.number, old.long_axis_mm, pair.then, pair.now_as_then)
        for old in unmatched
    }
    comparison = Comparison(
        prior.record.study_uid,
        prior.date,
        tuple(VanishedLesion(old.number, old.long_axis_mm) for old, doubt in doubts.items() if not doubt),
        tuple(UndetectedLesion(x.number, x.long_axis_mm, doubt, x.is_unsized) for x, doubt in doubts.items() if doubt),
    )
    renumbered = replace(anatomy, lesions=relabelled(anatomy.lesions, numbers))
    record, living = prior.record, frozenset(old.number for old in prior.lesions if old.may_live)
    past = Past(record.responses, record.baselines, record.tumour_in_vein, living, merged, record.patent)
    listed = tuple(sorted(followed, key=lambda each: each.number))
    unseen = tuple(each for index, each in enumerate(doubted, start=len(then)) if index not in paired.values())
    return ComparedLesions(listed, renumbered, comparison, tuple(limitations), past, rejected=unseen)


def _continued(lesion: Lesion, parts: list[PriorLesion], prior_date: date, then: Snapshot) -> Lesion:
    """A lesion with the name and the past of the first of the earlier lesions that it takes in."""
    old = parts[0]
    return replace(
        lesion,
        number=old.number,
        tracking_uid=old.tracking_uid,
        timeline=Timeline() if old.is_unsized else old.timeline_until(prior_date),
        treatment=next((part.treatment for part in parts if part.treatment), None),
        earlier_verdict=old.verdict if len(parts) == 1 else None,
        earlier_images=earlier_images(then, [part.number for part in parts]),
    )


def _change(lesion: Lesion, parts: list[tuple[PriorLesion, Ball]], days: int, pair: _Pair) -> Change:
    """A known lesion's past. `parts` are the earlier lesions that it takes in, the one that it continues first."""
    if parts[0][0].is_unsized:
        return Change(None, days, doubt=UNSIZED)
    then_mm = _span_mm([(old.long_axis_mm, ball) for old, ball in parts])
    outlined_mm = _span_mm([(old.outline_mm or old.long_axis_mm, ball) for old, ball in parts])
    then_outline_mm = outlined_mm if any(old.outline_mm for old, _ in parts) else None
    now_mm, old = lesion.size.long_axis.length_mm, parts[0][0]
    outline, earlier = (
        pair.now.lesions == lesion.number,
        np.isin(pair.then_as_now.lesions, [a.number for a, _ in parts]),
    )
    if lesion.is_unsized:
        doubt = UNSIZED_NOW
    elif unlike := doubt_of_sizes(then_mm, then_outline_mm, now_mm, lesion.outline_mm):
        doubt = unlike
    elif not has_changed(then_mm, now_mm):
        doubt = doubt_of_likeness(pair.now, pair.then)
    elif now_mm > then_mm:
        doubt = doubt_of_resizing(outline, earlier, pair.now, pair.then_as_now)
    else:
        doubt = doubt_of_resizing(earlier, outline, pair.then_as_now, pair.now)
    before = tuple((days + ago, mm) for ago, mm in old.before) if len(parts) == 1 else ()
    return Change(then_mm, days, before, doubt, 0 if doubt else days + old.comparable_days)


def _span_mm(parts: Sequence[tuple[float, Ball]]) -> float:
    """Lesions that are now outlined as one have not grown by the distance between them."""
    return max(one.distance_mm(other) + (a_mm + b_mm) / 2 for a_mm, one in parts for b_mm, other in parts)
