"""Follows what a reader has rejected into later studies."""

import math
from dataclasses import replace
from datetime import date
from itertools import count

import numpy as np
import SimpleITK as sitk

from inference.detection.size import measure
from inference.domain.edits import Place
from inference.domain.findings import Findings
from inference.domain.lesion import Change, EarlierVerdict, Lesion
from inference.domain.places import place_of
from inference.domain.review import RejectedFinding
from inference.domain.timeline import Timeline
from inference.imaging.grid import Point
from inference.priors.matching import Ball

SAME_PLACE_MM = 6.0
"""A usual error of the registration. What lies further off, and outside the rejected outline, may be a new lesion."""
SMALLEST_ML = 0.05
"""Stands in for the volume of a mark that was never outlined."""
BY_SEG = "a corrected SEG"


def ball_of(place: Place) -> Ball:
    return Ball(place.centre_mm, place.volume_ml or max(math.pi / 6000 * place.long_axis_mm**3, SMALLEST_ML))


def to_remember(findings: Findings, day: date | None) -> tuple[RejectedFinding, ...]:
    """All that is rejected in a study: by its reader, by an earlier study's, or by being left out of a person's SEG.

    A SEG says nothing of features, so its rejection never hides a later lesion that has a worrying one.
    """
    known = [*(findings.review.rejected if findings.review else ()), *findings.rejected_earlier]
    if findings.sheet is None or day is None:
        return tuple(known)
    numbers = count(findings.sheet.next_number)
    for found in findings.left_out:
        size = measure(found.mask, findings.anatomy.grid.crop(found.box))
        if not any(_lies_at(size.centre_mm, each) for each in known):
            verdict = EarlierVerdict(BY_SEG, day, size.rounded_mm, rejected=True)
            known.append(RejectedFinding(place_of(size, next(numbers), findings.sheet.reference), verdict))
    return tuple(known)


def _lies_at(centre_mm: Point, finding: RejectedFinding) -> bool:
    return math.dist(centre_mm, finding.place.centre_mm) <= max(SAME_PLACE_MM, finding.verdict.long_axis_mm / 2)


def carried(finding: RejectedFinding, transform: sitk.Transform) -> RejectedFinding:
    """A prior study's rejected finding at its place in this one, where it is not detected unless a lesion matches."""
    place = finding.place
    centre_mm = transform.TransformPoint(place.centre_mm)
    ends_mm = tuple(tuple(np.add(end, np.subtract(centre_mm, place.centre_mm)).tolist()) for end in place.ends_mm)
    return RejectedFinding(replace(place, centre_mm=centre_mm, ends_mm=ends_mm), finding.verdict, is_detected=False)


def once_rejected(lesion: Lesion, finding: RejectedFinding, days: int) -> Lesion:
    """A lesion where a reader rejected a finding. It is not new, and has the verdict only if it lies just there."""
    verdict = finding.verdict
    is_there = _lies_at(lesion.size.centre_mm, finding)
    where = "at" if is_there else "near"
    doubt = f"{verdict.by} rejected a finding of {verdict.long_axis_mm} mm {where} its place in an earlier study"
    return replace(
        lesion,
        number=finding.place.number,
        change=Change(None, days, doubt=doubt),
        timeline=Timeline(appeared=True),
        earlier_verdict=verdict if is_there else None,
    )
