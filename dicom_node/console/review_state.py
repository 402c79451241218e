"""A review as the page's script gets it, with every finding already in the report's words."""

import json
from dataclasses import asdict
from typing import Any

from dicom_node.admin.display import clock
from dicom_node.results.folder import FINDINGS_FILE
from dicom_node.results.text import wording as words
from dicom_node.results.text.veins import HEADINGS
from dicom_node.service.reviews import OpenReview
from inference.domain.edits import EditKind
from inference.domain.lesion import Aspect, EarlierVerdict, Feature, Lesion
from inference.domain.protocol import Phase
from inference.domain.ranking import concern
from inference.domain.review import SheetVolume
from inference.domain.veins import TumourInVein, Vein
from inference.domain.words import listed
from inference.lesions import overruled
from inference.review.draft import Draft, DraftLesion

Json = dict[str, Any]


def describe(review: OpenReview) -> Json:
    """Everything that the page shows beside the slices."""
    findings = json.loads((review.folder / FINDINGS_FILE).read_bytes())
    volumes = zip(review.draft.volumes, review.sheet.volumes, strict=True)
    said = {each["number"]: each["confirmation"] for each in findings["lesions"] if not review.is_revising}
    unconfirmed = {number: each["unconfirmed"] for number, each in said.items() if each}
    return {
        "version": asdict(review.version),
        "lesions": [_lesion(each, unconfirmed.get(each.number, [])) for each in review.draft.lesions],
        "thrombi": [_thrombus(each, review.draft) for each in findings["veins"]["thrombi"]],
        "volumes": [_volume(*each) for each in volumes],
        "edits": [asdict(each) | {"at": clock(each.at)} for each in review.edits],
        "impression": findings["impression"],
        "limitations": findings["limitations"],
        "notes": review.sheet.notes,
        "state": review.state,
        "signed": review.signed_at and f"Signed off by {review.signed_by}, {clock(review.signed_at)[:-3]}",
        "is_revising": review.is_revising,
        "can_sign": review.can_sign,
    }


def _lesion(found: DraftLesion, unconfirmed: list[str]) -> Json:
    """`unconfirmed` is what the results say of it that its signer has not seen."""
    lesion, axis = found.lesion, found.lesion.size.long_axis
    treatment, grade = lesion.treatment, lesion.grade
    is_known = found.measured is not None or not {Aspect.SIZE, Aspect.FEATURES}.issuperset(found.corrected)
    return {
        "number": found.number,
        "standing": found.standing,
        "is_listed": found.is_listed,
        "into": found.into,
        "is_added": found.is_added,
        "is_measured": found.is_measured,
        "to_confirm": listed(unconfirmed) if unconfirmed and found.is_listed else None,
        "concern": concern(lesion),
        "ends_mm": [axis.start_mm, axis.end_mm]
        if axis.length_mm and not lesion.is_unsized
        else [lesion.size.centre_mm],
        "size_mm": None if lesion.is_unsized else lesion.size.rounded_mm or None,
        "site": words.site(lesion),
        "grade": _grade(lesion),
        "diagnosis": words.diagnosis(lesion) if is_known and found.is_listed else None,
        "type": words.lesion_type(lesion) if found.measured or overruled.given(found.edits, EditKind.TYPE) else None,
        "reasons": _reasons(found) if found.is_listed else [],
        "past": _past(found),
        "features": {
            each.feature: {"presence": each.presence, "evidence": each.evidence} for each in lesion.observations
        },
        "treated": treatment and {"words": words.treatment(lesion), "kind": treatment.kind, "day": treatment.day},
        "takes_category": not (grade and grade.excluded) and bool(lesion.category or not treatment),
        "corrected": found.corrected,
        "given_features": list(overruled.given_features(found.edits)),
        "given": {
            kind: getattr(edit.edit, kind.value)
            for kind in (EditKind.TYPE, EditKind.CATEGORY, EditKind.RESPONSE)
            if (edit := overruled.given(found.edits, kind))
        },
    }


def _thrombus(found: Json, draft: Draft) -> Json:
    given = [each.edit for each in draft.thrombi if list(each.edit.points_mm[0]) == found["centre_mm"]]
    touching = [each for each in draft.lesions if each.number in found["lesions"] and each.is_listed]
    judged = [each.number for each in touching if Feature.TUMOUR_IN_VEIN in overruled.given_features(each.edits)]
    invading = [each.number for each in touching if each.lesion.has(Feature.TUMOUR_IN_VEIN)]
    return {
        "number": found["number"],
        "centre_mm": found["centre_mm"],
        "vein": Vein[found["veins"][0].upper()].label,
        "read": f"as lesion {judged[0]} says" if judged else HEADINGS[TumourInVein(found["tumour"])].lower(),
        "given": (given[-1].presence or "none") if given else "",
        "invaded_by": next(iter(invading), None),
    }


def _grade(lesion: Lesion) -> str | None:
    """The category or response in short. A category that holds only for a patient at risk stands in brackets."""
    conditional = words.category(lesion) and words.conditional_category(lesion)
    return f"({conditional})" if conditional else words.category(lesion)


def _reasons(found: DraftLesion) -> list[str]:
    lesion = found.lesion
    response = [lesion.viability.evidence] if lesion.viability else []
    graded = lesion.grade.reasons if lesion.grade else ()
    estimate = ["The size is an estimate until the sign-off."] if found.measured and not found.is_measured else []
    typed = () if lesion.treatment else lesion.type_reasons
    return list(dict.fromkeys(words.sentence(each) for each in (*estimate, *response, *graded, *typed) if each))


def _past(found: DraftLesion) -> list[str]:
    lesion = found.lesion
    verdict = found.rejected_earlier or lesion.earlier_verdict
    return [words.sentence(each) for each in (words.change(lesion), verdict and _verdict(verdict)) if each]


def _verdict(verdict: EarlierVerdict) -> str:
    return f"In the study of {verdict.day}, {verdict.by} {'rejected' if verdict.rejected else 'confirmed'} it"


def _volume(volume: SheetVolume, analysed: SheetVolume) -> Json:
    is_changed = (volume.phase, volume.arterial_timing) != (analysed.phase, analysed.arterial_timing)
    return asdict(volume) | {
        "name": words.joined([volume.arterial_timing, words.PHASES[volume.phase]], " "),
        "is_changed": is_changed,
        "is_left_out": not volume.used and not is_changed and volume.phase is not Phase.OTHER,
    }
