"""Compares a study's lesions with those of the patient's latest earlier study."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from inference.domain.aligned import AlignedStudy
from inference.domain.anatomy import Anatomy
from inference.domain.findings import Comparison, LesionSearch, VanishedLesion
from inference.domain.lesion import Change, Lesion
from inference.domain.study import Study
from inference.imaging.grid import Grid, Point
from inference.priors.matching import Ball, match
from inference.priors.record import PriorLesion, Record, RecordError, Subject, coarse_organs, read_organs, read_record
from inference.registration import register

MOST_PRIORS_TRIED = 3
UNREADABLE = "The record of an earlier study could not be read, so that study was not compared."


@dataclass(frozen=True)
class ComparedLesions:
    """A study's lesions after the comparison, numbered as in the prior study."""

    lesions: tuple[Lesion, ...]
    """In order of their numbers, which are also those in `anatomy`."""
    anatomy: Anatomy
    comparison: Comparison | None = None
    limitations: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Prior:
    path: Path
    record: Record
    date: date
    days: int
    lesions: tuple[PriorLesion, ...]


def compare(
    lesions: tuple[Lesion, ...],
    aligned: AlignedStudy,
    anatomy: Anatomy,
    study: Study,
    search: LesionSearch,
    records: Iterable[Path],
) -> ComparedLesions:
    """Gives known lesions their old numbers, tracking UIDs and sizes, and new ones numbers that were never used."""
    priors, limitations = _earlier(records, study)
    for prior in priors[:MOST_PRIORS_TRIED]:
        try:
            registration = register(coarse_organs(aligned, anatomy), read_organs(prior.path, prior.record))
        except RecordError:
            limitations.append(UNREADABLE)
            continue
        if not registration.fits:
            limitations.append(f"The study of {prior.date} could not be registered, and was not compared.")
            continue
        last_number = max((lesion.number for each in priors for lesion in each.lesions), default=0)
        found = _follow(lesions, anatomy, search, prior, registration.transform, last_number)
        return replace(found, limitations=(*limitations, *found.limitations))
    return ComparedLesions(lesions, anatomy, limitations=tuple(limitations))


def _earlier(paths: Iterable[Path], study: Study) -> tuple[list[_Prior], list[str]]:
    """This patient's earlier studies, the latest first, and what is to be said of those left out."""
    subject, priors, limitations = Subject.of(study), [], []
    for path in paths:
        try:
            record = read_record(path)
        except RecordError:
            limitations.append(UNREADABLE)
            continue
        if not subject.has_id_of(record.subject) or record.study_uid == study.instance_uid or record.lesions is None:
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
    search: LesionSearch,
    prior: _Prior,
    to_prior: sitk.Transform,
    last_number: int,
) -> ComparedLesions:
    now = [Ball(lesion.size.centre_mm, lesion.size.volume_ml) for lesion in lesions]
    then = [Ball(_from_prior(old.centre_mm, to_prior, anatomy.grid), old.volume_ml) for old in prior.lesions]
    pairs = match(now, then)
    left_over = [index for index in range(len(then)) if index not in pairs.values()]
    numbers = np.zeros(max((lesion.number for lesion in lesions), default=0) + 1, np.uint16)
    followed, limitations, merged = [], [], set()

    for index, lesion in enumerate(lesions):
        if index in pairs:
            old = prior.lesions[pairs[index]]
            joined = [other for other in left_over if other not in merged and now[index].holds(then[other])]
            merged.update(joined)
            # Lesions that are now outlined as one have not grown by the distance between them.
            parts = [(then[part], prior.lesions[part].long_axis_mm) for part in (pairs[index], *joined)]
            span_mm = max(one.distance_mm(other) + (a_mm + b_mm) / 2 for one, a_mm in parts for other, b_mm in parts)
            before = () if joined else tuple((prior.days + days, mm) for days, mm in old.before)
            known = replace(lesion, number=old.number, tracking_uid=old.tracking_uid)
            followed.append(replace(known, change=Change(span_mm, prior.days, before)))
            if joined:
                others = ", ".join(str(prior.lesions[other].number) for other in joined)
                limitations.append(
                    f"Lesion {old.number} now takes in the earlier lesion {others}; their span is compared."
                )
        else:
            last_number += 1
            is_new = (
                prior.record.search_validated
                and _covers(prior.record.grid, to_prior.TransformPoint(lesion.size.centre_mm))
                and not any(ball.holds(now[index]) for ball in then)
            )
            followed.append(replace(lesion, number=last_number, change=Change(None, prior.days) if is_new else None))
        numbers[lesion.number] = followed[-1].number

    vanished = []
    for index in sorted(set(left_over) - merged):
        old = prior.lesions[index]
        if search.validated_on_patients and _covers(anatomy.grid, then[index].centre_mm):
            vanished.append(VanishedLesion(old.number, old.long_axis_mm))
        else:
            limitations.append(f"Lesion {old.number} of {prior.date} could not be reliably looked for in this study.")
    return ComparedLesions(
        tuple(sorted(followed, key=lambda lesion: lesion.number)),
        replace(anatomy, lesions=numbers[anatomy.lesions]),
        Comparison(prior.record.study_uid, prior.date, tuple(vanished)),
        tuple(limitations),
    )


def _from_prior(point_mm: Point, to_prior: sitk.Transform, grid: Grid) -> Point:
    """Inverts the transform at one point. It is near a shift, so this converges quickly."""
    guess = grid.to_patient(np.array(grid.shape) / 2)
    for _ in range(20):
        guess += np.subtract(point_mm, to_prior.TransformPoint(guess.tolist()))
    x, y, z = guess.tolist()
    return x, y, z


def _covers(grid: Grid, point_mm: Point) -> bool:
    index = grid.to_index(point_mm)
    return bool(((index >= -0.5) & (index <= np.array(grid.shape) - 0.5)).all())
