"""Finds the volumes of a segmentation case: the one that its mask lies on, and the study's other phases."""

import re
from dataclasses import replace

from inference.anatomy.organs import organ_finder
from inference.domain.protocol import Agent, Phase, PhaseCall, Protocol
from inference.domain.study import Modality, Study, Volume
from inference.phases.identify import identify
from inference.training.manifest import Case
from inference.training.nifti import is_nifti, read_volume
from inference.training.prepared import IMAGE_COLUMN, PHANTOM_MANUFACTURER
from inference.training.reader import CohortReader, UnreadableCaseError
from inference.training.tables import Row

MOST_MR_UNDERSHOOT = 0.15
"""How far below 0 an MR image may go, as a share of its brightest value. Interpolation rings a little."""


def further_columns(row: Row) -> list[re.Match[str]]:
    """The columns that name a NIfTI file of another phase, such as `arterial` or `arterial_2`."""
    matches = [match for column in row.cells if row.text(column) and (match := IMAGE_COLUMN.fullmatch(column))]
    return sorted(matches, key=lambda match: (match[1], int(match[2] or 0)))


def read_phases(case: Case, mask_column: str, modality: Modality, reader: CohortReader) -> tuple[Protocol, bool]:
    """The case's volumes with the masked one as their reference, and whether this project simulated them.

    `modality` is that of NIfTI files.
    """
    stated = _stated_phase(case.row)
    if case.path("image").is_dir():
        calls, masked = _from_dicom(case, mask_column, stated, reader)
        identified = Phase.UNDETERMINED if masked.phase is Phase.OTHER else masked.phase
        reference = replace(masked, phase=stated or identified, used=True)
        calls = [reference if call is masked else call for call in calls]
        simulated = reference.volume.acquisition.manufacturer == PHANTOM_MANUFACTURER
    else:
        calls, simulated = _from_nifti(case, stated, modality)
        reference = calls[0]
    return Protocol(tuple(calls), Agent.UNKNOWN, reference), simulated


def _from_nifti(case: Case, stated: Phase | None, modality: Modality) -> tuple[list[PhaseCall], bool]:
    """The masked volume comes first. A phase's column may name the same file as image, and so give its phase."""
    image, further = case.path("image"), {case.path(match[0]): Phase(match[1]) for match in further_columns(case.row)}
    named = further.pop(image, None)
    if further and not (stated or named):
        raise UnreadableCaseError("it names further phases, so phase must say which phase image is.")
    volume, simulated = read_volume(image, modality)
    calls = [PhaseCall(volume, stated or named or Phase.UNDETERMINED)]
    calls += [PhaseCall(read_volume(path, modality)[0], phase) for path, phase in further.items()]
    for call in calls:
        _check_scale(call.volume)
    return calls, simulated


def _from_dicom(
    case: Case, mask_column: str, stated: Phase | None, reader: CohortReader
) -> tuple[list[PhaseCall], PhaseCall]:
    """The study's volumes and the masked one, which a SEG names."""
    folder, mask = case.path("image"), case.path(mask_column)
    if further := further_columns(case.row):
        raise UnreadableCaseError(f"image is a DICOM folder, so put {further[0][0]} into it and empty that column.")
    try:
        study = reader.study(folder)
    except UnreadableCaseError:  # of several studies, only the masked volume is used
        study = Study((reader.volume(folder, mask),))
    axial = [volume for volume in study.volumes if volume.is_axial]
    if len(axial) == 1:
        only = PhaseCall(axial[0], Phase.UNDETERMINED)
        return [only], only
    protocol = identify(study, organ_finder(reader.library), reader.phase_rules)
    if is_nifti(mask):
        masked = _under_nifti_mask(protocol, stated)
    else:
        frames = reader.volume(folder, mask).frames
        masked = next(call for call in protocol.calls if call.volume.frames == frames)
    return [call for call in protocol.calls if call.volume.modality is masked.volume.modality], masked


def _under_nifti_mask(protocol: Protocol, stated: Phase | None) -> PhaseCall:
    """The pass of the stated phase, or else the one that the node would take as its reference."""
    if protocol.reference is None:
        raise UnreadableCaseError("its folder has no axial CT or MR volume that can be analysed.")
    if stated in (None, protocol.reference.phase):
        return protocol.reference
    passes = [call for call in protocol.used if call.phase is stated]
    if len(passes) != 1:
        raise UnreadableCaseError(
            f"phase is {stated}, and the study has {len(passes)} such passes, so the mask's own is unknown. "
            "Give the mask as a SEG, or the phases as NIfTI files."
        )
    return passes[0]


def _check_scale(volume: Volume) -> None:
    """NIfTI does not say what its values are, and cohorts are often stored normalised."""
    low, high = volume.pixels.min(), volume.pixels.max()
    if low >= 0 if volume.modality is Modality.CT else low < -MOST_MR_UNDERSHOOT * high:
        raise UnreadableCaseError(
            f"the image is taken for {volume.modality}, but its values run from {low:g} to {high:g}. "
            "Check its modality. CT must be in Hounsfield units, and MR must have air at 0."
        )


def _stated_phase(row: Row) -> Phase | None:
    text = re.sub(r"[\s-]+", "_", row.text("phase").lower())
    if text and text not in list(Phase):
        raise row.error(f"phase is {row.text('phase')!r}. Write one of: {', '.join(Phase)}.")
    return Phase(text) if text else None
