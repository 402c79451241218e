"""Whether a study is one for this node, and whether it is complete."""

from datetime import UTC, datetime, timedelta
from enum import StrEnum
from pathlib import Path

import numpy as np

from inference.domain.organs import Organs
from inference.domain.protocol import Agent, Phase, Protocol
from inference.domain.structures import Structure
from inference.domain.study import Modality, Study
from inference.phases.evidence import ENHANCED_PHASES, LATE_PHASES
from inference.phases.rules import Rules, load_rules

LONGEST_PART_MM = 400.0  # a chest, the longest single part, is scanned in less
NARROWEST_TRUNK_MM = 215.0  # from side to side: a head in its holder measures up to 200, and an adult trunk from 240
TISSUE_SHARE = 0.4  # of the way from air to the liver
THINNEST_TISSUE_MM = 10.0  # more than a table's shell

# How far a scanner's clock may be from UTC: the time zones of the world, and an hour for a clock that is set wrong.
MOST_BEHIND_UTC, MOST_AHEAD_OF_UTC = timedelta(hours=13), timedelta(hours=15)
# How long after the latest image came the next part of a protocol may still come.
NEXT_SERIES = timedelta(minutes=15)
DELAYED_PHASE = timedelta(minutes=8)
HEPATOBILIARY_PHASE = timedelta(minutes=35)


class BodyRegion(StrEnum):
    """The body part that a study's headers name, which decides what happens if it shows no liver."""

    ABDOMEN = "abdomen"
    """If no liver is found, a report says so."""
    ELSEWHERE = "elsewhere"
    """The study is skipped unseen."""
    UNSTATED = "unstated"
    """If no liver is found, the study is skipped."""


def stated_region(study: Study, site_rules: Path | None = None) -> BodyRegion:
    """The body part by the headers. Any mention of the abdomen counts, since long scans are named for one part."""
    rules = load_rules(site_rules)
    stated = [volume.acquisition for volume in study.volumes]
    texts = {study.description, study.body_part, *(text for a in stated for text in (a.body_part, a.protocol_name))}
    of_study = {key for text in texts for key in rules.find("regions", text)}
    of_series = [rules.find("regions", name) for name in {a.series_description for a in stated}]
    if any(BodyRegion.ABDOMEN in found for found in (of_study, *of_series)):
        return BodyRegion.ABDOMEN
    # One series named for the lungs or the spine says nothing of the others.
    is_named = of_study or (of_series and all(of_series))
    is_long = any(volume.is_axial and volume.height_mm > LONGEST_PART_MM for volume in study.volumes)
    return BodyRegion.ELSEWHERE if is_named and not is_long else BodyRegion.UNSTATED


def is_no_trunk(organs: Organs) -> bool:
    """Whether a liver was outlined in something as narrow as a head. The networks have seen nothing but trunks."""
    liver = organs.labels == Structure.LIVER
    if not liver.any():
        return False
    index = liver.sum((1, 2)).argmax()
    values, (_, row_mm, column_mm) = organs.values[index].astype(float), organs.grid.spacing_mm
    is_tissue = values > values.min() + TISSUE_SHARE * (np.median(values[liver[index]]) - values.min())
    in_body = is_tissue.sum(0) * row_mm >= THINNEST_TISSUE_MM
    is_cropped = in_body[0] or in_body[-1]
    return bool(not is_cropped and in_body.sum() * column_mm < NARROWEST_TRUNK_MM)


def still_on_scanner(
    study: Study, protocol: Protocol, received: datetime, now: datetime, site_rules: Path | None = None
) -> str | None:
    """A sentence on what a study that may be in progress still lacks, or None. `received` is when its last image came.

    Headers seldom give the scanner's time zone, so its clock only rules out studies that are old in every zone. The
    wait itself is counted on the node's clock.
    """
    if study.latest_time is None or not (awaited := _awaited(study, protocol, load_rules(site_rules))):
        return None
    what, patience = awaited
    ahead = study.latest_time.replace(tzinfo=UTC) - received
    is_recent = -MOST_BEHIND_UTC - patience <= ahead <= MOST_AHEAD_OF_UTC and now - received <= patience
    return f"The study may still be on the scanner, and has no {what} yet." if is_recent else None


def _awaited(study: Study, protocol: Protocol, rules: Rules) -> tuple[str, timedelta] | None:
    """The next part of the protocol that is missing, and how long it is worth waiting for."""
    phases = {call.phase for call in protocol.calls}
    if protocol.agent is Agent.GADOXETATE and Phase.HEPATOBILIARY not in phases:
        return "hepatobiliary phase", HEPATOBILIARY_PHASE
    if protocol.reference is None or protocol.reference.volume.is_recut:
        return "axial volume", NEXT_SERIES
    if not phases & ENHANCED_PHASES:
        is_plain = "precontrast" in rules.find("series", study.description)
        return None if is_plain or protocol.agent is Agent.IODINE else ("phase with contrast", NEXT_SERIES)
    if Phase.ARTERIAL not in phases or phases & LATE_PHASES:
        return None
    if Phase.PORTAL not in phases:
        return "portal phase", NEXT_SERIES
    # Dynamic MR always has a late pass. Many CT protocols end with the portal one.
    stated = [volume.acquisition for volume in study.volumes]
    texts = {study.description, *(a.protocol_name for a in stated), *(a.series_description for a in stated)}
    is_announced = any({"four_phases", "delayed"} & rules.find("series", text).keys() for text in texts)
    is_mr = protocol.reference.volume.modality is Modality.MR
    return ("delayed phase", DELAYED_PHASE) if is_mr or is_announced else None
