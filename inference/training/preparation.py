"""Turns a manifest's row, with a DICOM folder or a NIfTI file for each phase, into what the pipeline would see."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from inference.anatomy.organs import organ_finder
from inference.domain.aligned import AlignedStudy, AlignedVolume
from inference.domain.anatomy import Anatomy
from inference.domain.facts import ClinicalFacts
from inference.domain.findings import NotAnalysed
from inference.domain.protocol import Agent, ArterialTiming, Phase, PhaseCall, Protocol
from inference.domain.structures import Structure
from inference.domain.study import Modality, Patient, Study, UnreadablePixelsError, Volume
from inference.imaging.grid import Grid
from inference.imaging.resampling import resample, resample_labels
from inference.liver.fat import measure_fat
from inference.liver.parenchyma import Parenchyma
from inference.phases.identify import identify
from inference.phases.selection import REFERENCE_RANKS
from inference.phases.timing import LATE_ARTERIAL_FROM_SECONDS
from inference.pipeline import MARGIN_MM, Survey, outline
from inference.registration import align
from inference.training.manifest import Case
from inference.training.nifti import is_nifti, read_labels, read_volume
from inference.training.prepared import (
    IMAGE_COLUMN,
    IMAGE_PHASES,
    PHANTOM_MANUFACTURER,
    PreparedCase,
)
from inference.training.reader import CohortReader, UnreadableCaseError
from inference.training.tables import Row

ORGAN_SEGMENT = re.compile(r"liver( remnant)?|spleen|hepatic|portal|(\w+ )*(veins?|vessels?|aorta|cava)")
"""The names of a SEG's segments that are not lesions."""
MR_AGENTS = (Agent.EXTRACELLULAR, Agent.GADOXETATE)
LATE_PHASES = {Agent.EXTRACELLULAR: Phase.DELAYED, Agent.GADOXETATE: Phase.TRANSITIONAL}


def prepare(case: Case, modality: Modality, reader: CohortReader) -> PreparedCase:
    """Reads a case, then registers and outlines it as the pipeline does. `modality` is that of NIfTI files."""
    row, organs_of = case.row, organ_finder(reader.library)
    flags: dict[str, Any] = {
        name: flag for column, name in reader.fact_columns.items() if (flag := row.flag(column)) is not None
    }
    agent, simulated = _agent(row), bool(row.flag("simulated"))
    try:
        if row.text("dicom"):
            study = reader.study(case.path("dicom"))
            generated = any(volume.acquisition.manufacturer == PHANTOM_MANUFACTURER for volume in study.volumes)
            protocol = _under(agent, identify(study, organs_of, reader.phase_rules))
        else:
            study, protocol, generated = _nifti_study(case, modality)
        seen = Survey(study, replace(protocol, agent=agent or protocol.agent), organs_of)
        aligned, anatomy = _outlined(case, seen, reader)
    except UnreadablePixelsError as error:
        raise UnreadableCaseError(str(error)) from error
    facts = study.facts.overruled_by(ClinicalFacts(**flags))
    if facts.steatosis is None and aligned.passes(Phase.OPPOSED_PHASE):
        facts = replace(facts, steatosis=measure_fat(aligned, Parenchyma.of(anatomy)).steatosis)
    return PreparedCase(
        replace(study, facts=facts, patient=_patient(row, study.patient)), aligned, anatomy, simulated or generated
    )


def _outlined(case: Case, seen: Survey, reader: CohortReader) -> tuple[AlignedStudy, Anatomy]:
    """The aligned study and its anatomy. The row's own organs and lesions take the place of the networks'."""
    if seen.protocol.reference is None:
        raise UnreadableCaseError("it has no axial volume that can be analysed.")
    whole, mask = seen.protocol.reference.volume.grid, case.optional_path("mask")
    if organs := case.optional_path("organs"):
        anatomy = _given_anatomy(organs, whole)
        if case.row.flag("registered"):
            aligned = _as_they_lie(seen.protocol, anatomy.grid)
        else:
            aligned = align(seen.protocol, seen.organs_of, anatomy.grid)
    else:
        outlined = outline(seen, reader.library, lesions=mask is None)
        if isinstance(outlined, NotAnalysed):
            raise UnreadableCaseError(outlined.reason)
        aligned, anatomy = outlined[0], outlined[1].anatomy
    if mask:
        lesions = _given_lesions(mask, anatomy.grid, reader)
        structures = np.where(lesions > 0, np.uint8(Structure.LIVER), anatomy.structures)
        anatomy = replace(anatomy, structures=structures, lesions=lesions)
    return aligned, anatomy


def _agent(row: Row) -> Agent | None:
    text = row.text("agent").lower()
    if text and text not in (*MR_AGENTS, Agent.IODINE):
        raise row.error(f"agent is {row.text('agent')!r}. Write {', '.join(MR_AGENTS)} or {Agent.IODINE}.")
    return Agent(text) if text else None


def _under(agent: Agent | None, protocol: Protocol) -> Protocol:
    """The protocol with its late passes named for the manifest's agent, which headers often omit.

    The same late pass is transitional with gadoxetate and delayed without.
    """
    if agent is None or agent not in LATE_PHASES or agent is protocol.agent:
        return protocol
    late = LATE_PHASES[agent]
    calls = {call: replace(call, phase=late) if call.phase in LATE_PHASES.values() else call for call in protocol.calls}
    return replace(protocol, calls=tuple(calls.values()), reference=protocol.reference and calls[protocol.reference])


def _patient(row: Row, stated: Patient) -> Patient:
    age_years, sex = row.number("age"), row.text("sex").upper()[:1]
    return replace(stated, age_years=stated.age_years if age_years is None else age_years, sex=sex or stated.sex)


def _nifti_study(case: Case, modality: Modality) -> tuple[Study, Protocol, bool]:
    row, calls, files, generated = case.row, [], {}, False
    named = [match for column in row.cells if row.text(column) and (match := IMAGE_COLUMN.fullmatch(column))]
    if not named:
        raise row.error(f"it names no images. Give dicom, or files in the columns {', '.join(IMAGE_PHASES)}.")
    if modality is Modality.MR and not row.text("agent"):
        raise row.error(f"NIfTI files do not name their contrast agent. Give agent as {' or '.join(MR_AGENTS)}.")
    for match in sorted(named, key=lambda match: (IMAGE_PHASES.index(Phase(match[1])), int(match[2] or 1))):
        phase, seconds, timing = Phase(match[1]), row.number(f"{match[0]}_seconds"), None
        if phase is Phase.ARTERIAL and seconds is not None:
            timing = ArterialTiming.LATE if seconds >= LATE_ARTERIAL_FROM_SECONDS else ArterialTiming.EARLY
        volume, noted = read_volume(case.path(match[0]), modality)
        generated |= noted
        calls.append(PhaseCall(volume, phase, arterial_timing=timing, seconds=seconds))
        files[calls[-1]] = row.text(match[0])
    candidates = [call for call in calls if call.phase in REFERENCE_RANKS]
    masked = [call for call in candidates if files[call] == row.text("image")]
    reference = min(masked or candidates, key=lambda call: REFERENCE_RANKS[call.phase], default=None)
    study = Study(tuple(call.volume for call in calls))
    return study, Protocol(tuple(calls), Agent.IODINE, reference), generated


def _given_lesions(path: Path, grid: Grid, reader: CohortReader) -> np.ndarray:
    if is_nifti(path):
        return resample_labels(*read_labels(path), grid)
    numbers, names = reader.segmentation(path, grid)
    organs = [number for number, name in names.items() if ORGAN_SEGMENT.fullmatch(name.strip().lower())]
    return np.where(np.isin(numbers, organs), np.uint16(0), numbers)


def _given_anatomy(path: Path, grid: Grid) -> Anatomy:
    structures = resample_labels(*read_labels(path), grid).astype(np.uint8)
    lesions = structures == Structure.LESION
    structures[lesions] = Structure.LIVER
    if not (structures == Structure.LIVER).any():
        raise UnreadableCaseError(f"{path.name} has no liver, which is label 1, within the images.")
    box = grid.box_around((structures == Structure.LIVER) | (structures == Structure.SPLEEN), MARGIN_MM)
    return Anatomy(grid.crop(box), structures[box], ndimage.label(lesions[box], output=np.uint16)[0])


def _values_on(volume: Volume, grid: Grid) -> np.ndarray:
    """The volume's values on `grid`. It crops where that comes to the same, as resampling is much slower."""
    first = np.rint(volume.grid.to_index(grid.origin_mm)).astype(int)
    z, y, x = (slice(start, start + size) for start, size in zip(first, grid.shape, strict=True))
    if volume.grid.crop((z, y, x)) == grid:
        return volume.pixels[z, y, x].astype(np.float32)
    return resample(volume.pixels, volume.grid, grid)


def _as_they_lie(protocol: Protocol, grid: Grid) -> AlignedStudy:
    volumes = {call: AlignedVolume(call, _values_on(call.volume, grid)) for call in protocol.used}
    reference = next(volume for call, volume in volumes.items() if call is protocol.reference)
    return AlignedStudy(grid, reference.call.volume.modality, protocol.agent, reference, tuple(volumes.values()))
