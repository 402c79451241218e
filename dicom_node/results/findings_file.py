"""findings.json: the whole analysis for other programs. Fields may be added; `FORMAT` rises if one ever changes."""

import json
from dataclasses import asdict
from datetime import date
from typing import Any

import numpy as np

from dicom_node.results.identity import PRODUCT
from dicom_node.results.kinds import Status
from dicom_node.results.result_set import VERSION
from dicom_node.results.rounding import fixed
from dicom_node.results.stack import Stack
from dicom_node.results.text import wording as words
from dicom_node.results.text.report import Report
from dicom_node.results.uids import tracking_uid
from inference.domain.board import Board
from inference.domain.findings import Findings, NotAnalysed
from inference.domain.lesion import Caliper, Confirmation, Lesion
from inference.domain.protocol import PhaseCall, Protocol
from inference.domain.review import RejectedFinding, ReviewOutcome
from inference.domain.veins import Veins
from inference.imaging.grid import Point

FORMAT = 2

Json = dict[str, Any]


def describe(findings: Findings, report: Report, stack: Stack, identity: str) -> Json:
    """The content of findings.json for an analysed study."""
    liver = asdict(findings.liver)
    spleen = {"volume_ml": liver.pop("spleen_volume_ml"), "volume_is_partial": liver.pop("spleen_volume_is_partial")}
    if stage := findings.liver.fibrosis:
        liver["fibrosis"] |= {"stage": stage.label, "probabilities": dict(stage.probabilities)}
    alignment = {
        volume.call: {"fit": fixed(volume.fit, 2), "measured": volume.fits} for volume in findings.aligned.volumes
    }
    return {
        "status": Status.ANALYSED,
        "modality": findings.aligned.modality,
        "impression": report.impression,
        "lesions": [_lesion(lesion, findings.veins, stack, identity) for lesion in findings.lesions],
        "review": findings.review and _review(findings.review),
        "rejected_earlier": [_rejected(each) for each in findings.rejected_earlier if each.is_detected],
        "lesion_search": findings.search and asdict(findings.search),
        "adequacy": {"for_hcc": findings.adequacy.for_hcc, "reasons": findings.adequacy.reasons},
        "veins": _veins(findings.veins),
        "board": _board(findings.board),
        "liver": liver,
        "spleen": spleen,
        "comparison": findings.comparison and asdict(findings.comparison),
        "limitations": report.limitations,
        "not_assessed": report.not_assessed,
        "facts": asdict(findings.facts),
        "protocol": _protocol(findings.protocol, alignment),
        "models": [
            {"name": card.name, "version": card.version, "validated_on_patients": card.validated_on_patients}
            | {"outside": card.runs is not None}
            for card in findings.models
        ],
    }


def describe_refusal(refusal: NotAnalysed, report: Report) -> Json:
    """The content of findings.json for a study that was not analysed."""
    return {
        "status": Status.NOT_ANALYSED,
        "reason": refusal.reason,
        "impression": report.impression,
        "lesions": [],
        "review": None,
        "lesion_search": None,
        "adequacy": {"for_hcc": False, "reasons": [refusal.reason]},
        "veins": _veins(Veins()),
        "board": _board(Board()),
        "liver": {"volume_ml": None, "fat_fraction_percent": None},
        "spleen": {"volume_ml": None},
        "protocol": refusal.protocol and _protocol(refusal.protocol, {}),
    }


def as_text(description: Json, study_uid: str, identity: str) -> str:
    """The whole file: the content under its format, software and identity."""
    head = {
        "format": FORMAT,
        "software": {"name": PRODUCT, "version": VERSION},
        "disclaimer": words.DISCLAIMER,
        "study_instance_uid": study_uid,
        "identity": identity,
    }
    return json.dumps(head | description, indent=2, allow_nan=False, default=_plain) + "\n"


def _plain(value: date | np.generic) -> object:
    return value.isoformat() if isinstance(value, date) else value.item()


def _lesion(lesion: Lesion, veins: Veins, stack: Stack, identity: str) -> Json:
    size, frame = lesion.size, stack.frame_at(lesion.size.long_axis.start_mm)
    viability, timeline = lesion.viability, lesion.timeline
    marks = {
        "baseline": timeline.baseline,
        "nadir": timeline.nadir,
        "before_treatment": lesion.treatment and timeline.before_treatment,
    }
    return {
        "number": lesion.number,
        "tracking_uid": tracking_uid(identity, lesion),
        "centre_mm": _point(size.centre_mm),
        "lobe": words.lobe(lesion),
        "segment": next(iter(lesion.segments), None),
        "segments": lesion.segments,
        "long_axis_mm": size.long_axis.length_mm,
        "short_axis_mm": size.short_axis.length_mm,
        "volume_ml": size.volume_ml,
        "type": lesion.type,
        "type_reasons": lesion.type_reasons,
        "lirads": words.assigned_category(lesion),
        "lirads_if_at_risk": words.conditional_category(lesion),
        "lirads_reasons": lesion.grade.reasons if lesion.grade else (),
        "treatment": lesion.treatment and asdict(lesion.treatment),
        "response": lesion.response,
        "response_reason": viability and viability.evidence,
        "enhancing_mm": lesion.enhancing_mm,
        "vein_distances_mm": {vein.name.lower(): mm for vein, mm in veins.distances_mm.get(lesion.number, {}).items()},
        "outline": lesion.outline,
        "size_is_measured": not lesion.is_unsized,
        "confirmation": lesion.confirmation and _confirmation(lesion.confirmation),
        "earlier_verdict": lesion.earlier_verdict and asdict(lesion.earlier_verdict),
        "confidence": lesion.confidence,
        "seen_in": lesion.seen_in,
        "image": {
            "series_number": stack.volume.acquisition.series_number,
            "instance_number": frame.instance_number,
            "frame_number": frame.frame_number,
            "sop_instance_uid": frame.sop_instance_uid,
        },
        "calipers_mm": {
            "long_axis": _ends(size.long_axis),
            "short_axis": _ends(size.short_axis),
            "enhancing": _ends(viability.enhancing) if viability and viability.enhancing else None,
        },
        "values": [asdict(value) for value in lesion.values],
        "features": {
            each.feature: {"presence": each.presence, "evidence": each.evidence} for each in lesion.observations
        },
        "opinions": [asdict(each) | {"probabilities": dict(each.probabilities)} for each in lesion.opinions],
        "change": lesion.change and asdict(lesion.change) | {"course": words.course(lesion)},
        "history": [asdict(point) for point in timeline.points],
        **{name: point and asdict(point) for name, point in marks.items()},
    }


def _review(review: ReviewOutcome) -> Json:
    return {
        "signed_by": review.by,
        "signed_at": review.at,
        "verified": review.is_verified,
        "analysed_again": not review.is_current,
        "rejected": [_rejected(each) for each in review.rejected if each.place.added_by is None],
        "lapsed": review.lapsed,
    }


def _rejected(finding: RejectedFinding) -> Json:
    place = finding.place
    return {
        "number": place.number,
        "centre_mm": _point(place.centre_mm),
        "long_axis_mm": fixed(place.long_axis_mm),
        "by": finding.verdict.by,
    }


def _confirmation(said: Confirmation) -> Json:
    return {name: value for name, value in asdict(said).items() if name != "verdict"}


def _veins(veins: Veins) -> Json:
    thrombi = [
        asdict(each) | {"veins": [vein.name.lower() for vein in each.veins], "centre_mm": _point(each.centre_mm)}
        for each in veins.thrombi
    ]
    return {
        "tumour_in_vein": veins.tumour_in_vein,
        "thrombi": thrombi,
        "patent": [vein.name.lower() for vein in veins.patent],
        "not_assessable": {vein.name.lower(): why for vein, why in veins.not_assessable.items()},
        "portal_trunk_mm": veins.portal_trunk_mm,
    }


def _board(board: Board) -> Json:
    return {name: value for name, value in asdict(board).items() if name != "baselines"}


def _point(point_mm: Point) -> list[float]:
    return [fixed(value, 2) for value in point_mm]


def _ends(caliper: Caliper) -> list[list[float]]:
    return [_point(caliper.start_mm), _point(caliper.end_mm)]


def _protocol(protocol: Protocol, alignment: dict[PhaseCall, Json]) -> Json:
    volumes = [
        {
            "series_instance_uid": call.volume.acquisition.series_instance_uid,
            "series_number": call.volume.acquisition.series_number,
            "phase": call.phase,
            "arterial_timing": call.arterial_timing,
            "seconds": None if call.seconds is None else fixed(call.seconds),
            "confidence": fixed(call.confidence, 2),
            "reasons": call.reasons,
            "corrected_by": call.corrected_by or None,
            "used": call.used,
            "reference": call is protocol.reference,
            "alignment": alignment.get(call),
        }
        for call in protocol.calls
    ]
    return {"agent": protocol.agent, "volumes": volumes}
