"""What a received message says: laboratory values, diagnoses and patient merges."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from dicom_node.config import Hl7, Peer
from dicom_node.facts.diagnoses import from_codes
from dicom_node.facts.kinds import TESTS, lab_value
from dicom_node.facts.table import unit_factor
from dicom_node.network.hl7.messages import Cause, MessageError, Segment
from inference.domain.facts import ClinicalFacts, FactError
from inference.domain.patient_id import is_stand_in

LOINC = {
    "ast": ("1920-8", "30239-8", "88112-8"),
    "alt": ("1742-6", "1743-4", "1744-2"),
    "platelets": ("777-3", "26515-7"),
}
MERGES = ("A18", "A30", "A34", "A36", "A40", "A47")
_TYPES = ("ORU", "ADT", "BAR", "ORM", "OMG", "OMI")
_PATIENT_ID_TYPES = ("MR", "PI", "PT", "")
"""The likeliest to be in the images first. PID-3 also lists numbers of insurances, accounts and passports."""
_VALID, _WITHDRAWN = ("F", "C"), ("D", "W", "X")
_NUMBER = re.compile(r"\+?([0-9]+([.,][0-9]*)?|[.,][0-9]+)")
_LONGEST_ID = 200
_MOST_CHANGES = 5000
"""Of one message. They are stored in one transaction, for which images may have to wait."""


class PatientId(NamedTuple):
    """A patient as the DICOM headers name them."""

    patient_id: str
    issuer: str


@dataclass(frozen=True)
class Statement:
    """One result or diagnosis. It takes the place of whatever an earlier one with the same `source` said."""

    source: str
    facts: ClinicalFacts = ClinicalFacts()
    """Empty for a withdrawal."""


@dataclass
class Update:
    """What a message says of one patient."""

    ids: list[PatientId]
    birth_date: str
    sex: str
    statements: list[Statement] = field(default_factory=list)
    merges: list[tuple[PatientId, PatientId]] = field(default_factory=list)
    """Each retired ID with the one that survives."""
    remarks: list[str] = field(default_factory=list)


def read(segments: list[Segment], settings: Hl7, peer: Peer) -> list[Update]:
    """The updates in a message, or `MessageError` at its first fault. Whatever the node has no use for is left out."""
    msh = segments[0]
    _check_header(msh)
    starts = [position for position, segment in enumerate(segments) if segment.name == "PID"]
    is_merge = msh.text(9) == "ADT" and msh.text(9, 2) in MERGES
    if not starts and (is_merge or msh.text(9) == "ORU"):
        raise MessageError(Cause.SEGMENTS, "the message has no PID segment")
    updates = []
    for start, end in zip(starts, [*starts[1:], None], strict=False):
        pid, *group = segments[start:end]
        ids = _ids(pid, 3, peer)
        update = Update(list(ids), *_birth_date_and_sex(pid))
        if msh.text(9) == "ORU":
            update.statements += _results(group, settings, update.remarks)
        update.statements += _diagnoses(group, is_order=msh.text(9) not in ("ADT", "BAR"))
        if (update.statements or is_merge) and not update.ids:
            raise MessageError(Cause.MISSING, _no_id("PID-3", peer))
        if is_merge:
            update.merges = _merges(group, ids, peer)
        if update.statements or update.merges:
            updates.append(update)
    if sum(len(each.ids) * len(each.statements) + len(each.merges) for each in updates) > _MOST_CHANGES:
        raise MessageError(Cause.SEGMENTS, f"the message has more than {_MOST_CHANGES} results, diagnoses or merges")
    return updates


def _birth_date_and_sex(pid: Segment) -> tuple[str, str]:
    """Only what can be compared with the images: not a year alone, nor a sex in a site's own codes."""
    birth_date, sex = pid.text(7)[:8], pid.text(8).upper()
    return birth_date if re.fullmatch(r"[0-9]{8}", birth_date) else "", sex if sex in ("F", "M") else ""


def _check_header(msh: Segment) -> None:
    if msh.text(9) not in _TYPES:
        raise MessageError(Cause.MESSAGE_TYPE, f"MSH-9 must be one of {', '.join(_TYPES)}")
    if not msh.text(10):
        raise MessageError(Cause.MISSING, "MSH-10, the control ID, is empty")
    if msh.text(11) != "P":
        raise MessageError(Cause.PROCESSING_ID, "MSH-11 must be P: test messages change no patient's facts")


def _ids(segment: Segment, number: int, peer: Peer) -> dict[PatientId, str]:
    """Each ID with its type. A number of a second kind under one issuer may be another patient's ID in the images."""
    if segment.has_open_escape(number):
        raise MessageError(Cause.WRONG_VALUE, f"{segment.name}-{number} has an escape character that is not escaped")
    found = []
    for repeat in segment.repeats(number):
        patient_id, kind = (segment.text(number, component, repeat=repeat) for component in (1, 5))
        authority = segment.text(number, 4, repeat=repeat) or segment.text(number, 4, repeat=repeat, part=2)
        issuer = peer.issuers.get(authority) if peer.issuers else authority
        if issuer is not None and kind in _PATIENT_ID_TYPES and not is_stand_in(patient_id):
            found.append((PatientId(patient_id, issuer), kind))
    if any(len(text) > _LONGEST_ID for each, _ in found for text in each):
        raise MessageError(Cause.WRONG_VALUE, f"{segment.name}-{number} has over {_LONGEST_ID} characters")
    first_kind: dict[str, str] = {}
    ids = {}
    for each, kind in sorted(found, key=lambda pair: _PATIENT_ID_TYPES.index(pair[1])):
        if each.issuer not in first_kind or (kind and kind == first_kind[each.issuer]):
            ids[each] = first_kind[each.issuer] = kind
    return ids


def _no_id(place: str, peer: Peer) -> str:
    return f"{place} has no patient ID" + (" of an assigning authority in the peer's issuers" if peer.issuers else "")


def _merges(group: list[Segment], survivors: dict[PatientId, str], peer: Peer) -> list[tuple[PatientId, PatientId]]:
    """Each retired ID goes to the survivor of the same issuer, or to the only one."""
    retired = [each for segment in group if segment.name == "MRG" for each in _ids(segment, 1, peer).items()]
    if not retired:
        raise MessageError(Cause.MISSING, _no_id("MRG-1", peer))
    merges = []
    for old, kind in (each for each in retired if each[0] not in survivors):
        heirs = [each for each in survivors if each.issuer == old.issuer] or list(survivors)
        if heirs[0].issuer == old.issuer and kind and survivors[heirs[0]] not in ("", kind):
            raise MessageError(Cause.UNKNOWN_KEY, "the ID in MRG-1 is of another type than the patient's ID in PID-3")
        if len(heirs) > 1:
            raise MessageError(Cause.UNKNOWN_KEY, "PID-3 has several IDs that could take the place of that in MRG-1")
        merges.append((old, heirs[0]))
    return merges


def _diagnoses(group: list[Segment], *, is_order: bool) -> Iterator[Statement]:
    """A working diagnosis, or that of an order, is often a suspicion, and counts as the reason for a scan does."""
    for dg1 in (segment for segment in group if segment.name == "DG1"):
        codes = [(dg1.text(3, 3) or dg1.text(2), dg1.text(3)), (dg1.text(3, 6), dg1.text(3, 4))]
        if not from_codes(codes, []).known():
            continue
        is_suspicion = is_order or dg1.text(6) in ("A", "W")
        facts = from_codes([], codes) if is_suspicion else from_codes(codes, [])
        if dg1.text(21) == "D":
            yield Statement(f"diagnosis {dg1.text(3)}")
        elif facts.known():
            yield Statement(f"diagnosis {dg1.text(3)}", facts)


def _results(group: list[Segment], settings: Hl7, remarks: list[str]) -> Iterator[Statement]:
    obr = None
    for segment in group:
        if segment.name == "OBR":
            obr = segment
        elif segment.name == "OBX" and (test := _test(segment, settings)):
            status = segment.text(11) or (obr.text(25) if obr else "")
            if not status:
                raise MessageError(Cause.MISSING, f"{test}: OBX-11, the status, is empty")
            if status in _VALID + _WITHDRAWN:
                facts = _value(test, segment, obr, settings) if status in _VALID else ClinicalFacts()
                if status in _VALID and not facts.known():
                    remarks.append(f"{test} is no exact number, and is not used")
                yield Statement(f"{test} {_result_key(segment, obr)}", facts)


def _test(obx: Segment, settings: Hl7) -> str | None:
    """OBX-3 may give a code in each of two systems."""
    for code, system in ((obx.text(3), obx.text(3, 3)), (obx.text(3, 4), obx.text(3, 6))):
        for test in TESTS:
            is_loinc = code in LOINC.get(test, ()) and system.upper() in ("", "LN", "LOINC")
            if is_loinc or code in settings.codes.get(test, ()):
                return test
    return None


def _result_key(obx: Segment, obr: Segment | None) -> str:
    """What a correction has in common with the result that it corrects: the order, or else the time."""
    order = obr and (obr.text(3) or obr.text(2))
    return f"{order or obx.text(14) or (obr and obr.text(7))} {obx.text(4)}"


def _value(test: str, obx: Segment, obr: Segment | None, settings: Hl7) -> ClinicalFacts:
    """Empty for a bound such as "<5", and for words such as "haemolysed"."""
    text = "".join(obx.text(5, part) for part in (1, 2, 3, 4)).removeprefix("=") if obx.text(2) == "SN" else obx.text(5)
    if not _NUMBER.fullmatch(text):
        return ClinicalFacts()
    if re.fullmatch(r"[1-9][0-9]{0,2},[0-9]{3}", text):
        raise MessageError(Cause.WRONG_VALUE, f"{test}: the comma in OBX-5 may mark decimals or thousands")
    unit = obx.text(6) or obx.text(6, 2)
    own = {name.casefold(): factor for name, factor in settings.units.get(test, {}).items()}
    # Senders often leave the caret of "10^9/L" unescaped, which makes two components of it.
    # UCUM writes "[IU]/L".
    spellings = (unit, f"{unit}^{obx.text(6, 2)}", unit.replace("[", "").replace("]", ""))
    factor = next(
        filter(None, (own.get(each.casefold()) or (each and unit_factor(test, each)) for each in spellings)), 0
    )
    if not factor:
        raise MessageError(Cause.UNKNOWN_VALUE, f"{test}: the unit {unit[:20]!r} in OBX-6 is not known (hl7.units)")
    if (taken := obx.day(14) or (obr.day(7) if obr else None)) is None:
        raise MessageError(Cause.MISSING, f"{test}: neither OBX-14 nor OBR-7 gives the time")
    try:
        known: dict[str, Any] = {TESTS[test]: lab_value(round(float(text.replace(",", ".")) * factor, 3), taken)}
        return ClinicalFacts(**known)
    except FactError as error:
        raise MessageError(Cause.WRONG_VALUE, str(error)) from None
