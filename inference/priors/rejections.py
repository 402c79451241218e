"""Follows what a reader has rejected into later studies."""

import math
from dataclasses import replace

import numpy as np
import SimpleITK as sitk

from inference.domain.edits import Place
from inference.domain.lesion import Change, Lesion
from inference.domain.review import RejectedFinding
from inference.domain.timeline import Timeline
from inference.priors.matching import Ball

SAME_PLACE_MM = 6.0
"""A usual error of the registration. What lies further off, and outside the rejected outline, may be a new lesion."""
SMALLEST_ML = 0.05
"""Stands in for the volume of a mark that was never outlined."""


def ball_of(place: Place) -> Ball:
    return Ball(place.centre_mm, place.volume_ml or max(math.pi / 6000 * place.long_axis_mm**3, SMALLEST_ML))


def carried(finding: RejectedFinding, transform: sitk.Transform) -> RejectedFinding:
    """A prior study's rejected finding at its place in this one, where it is not detected unless a lesion matches."""
    place = finding.place
    centre_mm = transform.TransformPoint(place.centre_mm)
    ends_mm = tuple(tuple(np.add(end, np.subtract(centre_mm, place.centre_mm)).tolist()) for end in place.ends_mm)
    return RejectedFinding(replace(place, centre_mm=centre_mm, ends_mm=ends_mm), finding.verdict, is_detected=False)


def once_rejected(lesion: Lesion, finding: RejectedFinding, days: int) -> Lesion:
    """A lesion where a reader rejected a finding. It is not new, and has the verdict only if it lies just there."""
    verdict = finding.verdict
    is_there = math.dist(lesion.size.centre_mm, finding.place.centre_mm) <= max(SAME_PLACE_MM, verdict.long_axis_mm / 2)
    where = "at" if is_there else "near"
    doubt = f"{verdict.by} rejected a finding of {verdict.long_axis_mm} mm {where} its place in an earlier study"
    return replace(
        lesion,
        number=finding.place.number,
        change=Change(None, days, doubt=doubt),
        timeline=Timeline(appeared=True),
        earlier_verdict=verdict if is_there else None,
    )
