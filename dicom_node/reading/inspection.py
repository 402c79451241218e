"""The report of `liver-node inspect`: a folder's volumes and their phases, as text or JSON."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dicom_node.reading.files import find_files
from dicom_node.reading.studies import read
from inference.domain.organs import Organs
from inference.domain.protocol import PhaseCall, Protocol
from inference.domain.study import Study, UnreadablePixelsError, Volume
from inference.phases.identify import identify
from inference.phases.rules import load_rules
from inference.phases.scope import BodyRegion, stated_region


@dataclass(frozen=True)
class InspectedStudy:
    """A study, the body part that its headers name, and its phases."""

    study: Study
    region: BodyRegion
    protocol: Protocol


@dataclass(frozen=True)
class Inspection:
    """The studies in a folder, and sentences on what was left out."""

    studies: tuple[InspectedStudy, ...]
    problems: tuple[str, ...]


def inspect(folder: Path, organs_of: Callable[[Volume], Organs] | None, site_rules: Path | None) -> Inspection:
    """Reads a folder and identifies the phases. Without `organs_of`, only the headers are used."""
    load_rules(site_rules)  # a mistake in them is reported even if the folder holds no study
    reading = read(find_files(folder))
    problems, studies = list(reading.problems), []
    for source in reading.studies:
        problems += source.problems
        try:
            protocol = identify(source.study, organs_of, site_rules)
        except UnreadablePixelsError as error:
            problems.append(f"{error} The phases of its study are from the headers alone.")
            protocol = identify(source.study, None, site_rules)
        studies.append(InspectedStudy(source.study, stated_region(source.study, site_rules), protocol))
    return Inspection(tuple(studies), tuple(dict.fromkeys(problems)))


def as_json(inspection: Inspection) -> dict[str, Any]:
    """The inspection for a script."""
    return {
        "studies": [
            {
                "study_instance_uid": found.study.instance_uid,
                "region": found.region,
                "agent": found.protocol.agent,
                "agent_reason": found.protocol.agent_reason,
            }
            for found in inspection.studies
        ],
        "volumes": [_volume_json(call, found) for found in inspection.studies for call in found.protocol.calls],
        "problems": inspection.problems,
    }


def as_text(inspection: Inspection) -> str:
    """The inspection for a terminal."""
    lines = [line for found in inspection.studies for line in _study_lines(found)] or ["No DICOM study was found."]
    # Headers are others' text, and may hold control characters that a terminal would obey.
    return "\n".join("".join(filter(str.isprintable, line)) for line in (*lines, *inspection.problems)).rstrip()


def _volume_json(call: PhaseCall, found: InspectedStudy) -> dict[str, Any]:
    volume, stated = call.volume, call.volume.acquisition
    return {
        "study_instance_uid": found.study.instance_uid,
        "series_instance_uid": stated.series_instance_uid,
        "series_number": stated.series_number,
        "series_description": stated.series_description,
        "modality": volume.modality,
        "shape": volume.grid.shape,
        "spacing_mm": [round(step, 4) for step in volume.grid.spacing_mm],
        "axial": volume.is_axial,
        "echo_ms": stated.echo_ms,
        "b_value": stated.b_value,
        "phase": call.phase,
        "arterial_timing": call.arterial_timing,
        "seconds": call.seconds,
        "confidence": call.confidence,
        "reasons": call.reasons,
        "flaws": volume.flaws,
        "used": call.used,
        "reference": call is found.protocol.reference,
        "sop_instance_uids": list(dict.fromkeys(frame.sop_instance_uid for frame in volume.frames)),
        "frame_numbers": [frame.frame_number for frame in volume.frames if frame.frame_number],
    }


def _study_lines(found: InspectedStudy) -> Iterator[str]:
    protocol = found.protocol
    yield f"Study {found.study.instance_uid} {found.study.description}".rstrip()
    yield f"Body part by the headers: {found.region}. Contrast agent: {protocol.agent}. {protocol.agent_reason}"
    if protocol.reference is None:
        yield "No volume can be analysed."
    for call in protocol.calls:
        stated, grid = call.volume.acquisition, call.volume.grid
        phase = f"{call.arterial_timing or ''} {call.phase}".strip()
        role = "reference" if call is protocol.reference else "used" if call.used else "not used"
        which = f", pass {stated.pass_index + 1} of {stated.pass_count}" if stated.pass_count > 1 else ""
        size = f"{' x '.join(map(str, grid.shape))} voxels of {' x '.join(f'{mm:.3g}' for mm in grid.spacing_mm)} mm"
        yield ""
        yield f"  {phase} ({role}, confidence {call.confidence:.2f})"
        yield f'    Series {stated.series_number or "without a number"} "{stated.series_description}"{which}: {size}'
        yield from (f"    {sentence}" for sentence in (*call.reasons, *call.volume.flaws))
    yield ""
