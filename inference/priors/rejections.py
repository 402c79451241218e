"""Follows what a reader has rejected into later studies."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import date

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


def is_marked_anew(place: Place, lesions: Iterable[Lesion]) -> bool:
    """Whether a lesion is listed where a finding was rejected. Only its outline was then wrong."""
    rejected, listed = ball_of(place), (Ball(each.size.centre_mm, each.size.volume_ml) for each in lesions)
    return any(rejected.holds(each) or each.holds(rejected) for each in listed)


def to_remember(findings: Findings, day: date | None) -> tuple[RejectedFinding, ...]:
    """All that is no lesion: by the word of this study's reader, of an earlier study's, or of a person's SEG."""
    read = [*(findings.review.rejected if findings.review else ()), *findings.rejected_earlier]
    left_out = (x for x in _left_out(findings, day) if not any(_lies_at(x.place.centre_mm, each) for each in read))
    return tuple(each for each in (*read, *left_out) if not is_marked_anew(each.place, findings.lesions))


def _left_out(findings: Findings, day: date | None) -> Iterator[RejectedFinding]:
    """A SEG says nothing of features, so its rejection never hides a later lesion that has a worrying one."""
    if findings.sheet and day:
        for number, found in enumerate(findings.left_out, start=findings.sheet.next_number):
            size = measure(found.mask, findings.anatomy.grid.crop(found.box))
            verdict = EarlierVerdict(BY_SEG, day, size.rounded_mm, rejected=True)
            yield RejectedFinding(place_of(size, number, findings.sheet.reference), verdict)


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
