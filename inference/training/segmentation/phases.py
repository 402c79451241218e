"""Finds the volumes of a segmentation case: the one that its mask lies on, and the study's other phases."""

import re
from dataclasses import replace

from inference.anatomy.organs import organ_finder
from inference.domain.protocol import Agent, Phase, PhaseCall, Protocol
from inference.domain.study import Modality, Volume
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
    return [match for column in sorted(row.cells) if row.text(column) and (match := IMAGE_COLUMN.fullmatch(column))]


def read_phases(case: Case, mask_column: str, modality: Modality, reader: CohortReader) -> tuple[Protocol, bool]:
    """The case's volumes with the masked one as their reference, and whether this project simulated them.

    `modality` is that of NIfTI files.
    """
    stated = _stated_phase(case.row)
    if case.path("image").is_dir():
        calls, masked = _from_dicom(case, mask_column, reader)
        reference = replace(masked, phase=stated or masked.phase, used=True)
        calls = [reference if call is masked else call for call in calls]
        simulated = reference.volume.acquisition.manufacturer == PHANTOM_MANUFACTURER
    else:
        volume, simulated = read_volume(case.path("image"), modality)
        reference = PhaseCall(volume, stated or Phase.UNDETERMINED)
        further = further_columns(case.row)
        if further and not stated:
            raise case.row.error(f"it names {further[0][0]} as well, so phase must say which phase image is.")
        calls = [reference, *(PhaseCall(read_volume(case.path(m[0]), modality)[0], Phase(m[1])) for m in further)]
        for call in calls:
            _check_scale(call.volume)
    return Protocol(tuple(calls), Agent.UNKNOWN, reference), simulated


def _from_dicom(case: Case, mask_column: str, reader: CohortReader) -> tuple[list[PhaseCall], PhaseCall]:
    """A SEG says which volume it lies on. A NIfTI mask lies on the one that the node would take as its reference."""
    folder, mask = case.path("image"), case.path(mask_column)
    study = reader.study(folder)
    axial = [volume for volume in study.volumes if volume.is_axial]
    if len(axial) == 1:
        only = PhaseCall(axial[0], Phase.UNDETERMINED)
        return [only], only
    protocol = identify(study, organ_finder(reader.library), reader.phase_rules)
    if not is_nifti(mask):
        frames = reader.volume(folder, mask).frames
        return list(protocol.calls), next(call for call in protocol.calls if call.volume.frames == frames)
    if protocol.reference is None:
        raise UnreadableCaseError(f"{folder} has no axial CT or MR volume that can be analysed.")
    return list(protocol.calls), protocol.reference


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
