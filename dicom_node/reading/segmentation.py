"""Reads a DICOM Segmentation, ours or another tool's, as labels on a volume's grid."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pydicom

from dicom_node.reading.attributes import Attributes
from dicom_node.reading.errors import DAMAGED_FILE_ERRORS
from dicom_node.reading.files import UnusableError, refuse_excessive_inflation
from dicom_node.reading.images import MAX_SIDE_PIXELS, geometry_of
from inference.domain.study import Volume
from inference.imaging.grid import Grid

MAX_ASKEW_SLICES = 0.5  # how far a frame's corners may lie from one another across the grid's slices


class SegmentationError(Exception):
    """A file is not a segmentation, or does not belong to this volume. The message is a clause about "it"."""


@dataclass(frozen=True, eq=False)
class Segmentation:
    """A SEG as one array of segment numbers, with each segment's label."""

    labels: np.ndarray
    """Segment numbers. Where segments overlap the smaller one wins, so that a lesion shows inside its organ."""
    names: Mapping[int, str]


def outlined_volumes(path: Path, volumes: list[Volume]) -> list[Volume]:
    """Of several volumes, those whose images a SEG's frames name; failing that, those that it names at all."""
    if len(volumes) < 2:
        return volumes
    try:
        header = pydicom.dcmread(path, stop_before_pixels=True)
        references = [_references(header.get("PerFrameFunctionalGroupsSequence", [])), _references([header])]
    except DAMAGED_FILE_ERRORS:
        return []
    choices = (
        [
            volume
            for volume in volumes
            if any(
                {(frame.sop_instance_uid, 0), (frame.sop_instance_uid, frame.frame_number)} & named
                for frame in volume.frames
            )
        ]
        for named in references
    )
    return next(filter(None, choices), [])


def _references(items: Iterable[pydicom.Dataset]) -> set[tuple[str, int]]:
    """Each referenced instance, with each of its frames that is named, or else with 0."""
    sequences = (element.value for item in items for element in item.iterall() if element.VR == "SQ")
    found = (Attributes.of(each) for sequence in sequences for each in sequence if "ReferencedSOPInstanceUID" in each)
    return {
        (each.text("ReferencedSOPInstanceUID"), number)
        for each in found
        for number in map(int, each.numbers("ReferencedFrameNumber") or (0,))
    }


def read_segmentation(path: Path, grid: Grid, only: Collection[int] | None = None) -> Segmentation:
    """Reads a SEG onto a grid. Frames may be cropped, turned or of another pixel size, but must lie in its slices.

    With `only`, the segments of other numbers are left out.
    """
    try:
        with path.open("rb") as file:
            refuse_excessive_inflation(file)
            return _read(pydicom.dcmread(file), grid, only)
    except UnusableError as reason:
        raise SegmentationError(str(reason)) from reason
    except DAMAGED_FILE_ERRORS as error:
        raise SegmentationError("it is missing, not DICOM, or damaged") from error


def _read(dataset: pydicom.Dataset, grid: Grid, only: Collection[int] | None) -> Segmentation:
    stated = Attributes.of(dataset)
    names = {s.integer("SegmentNumber") or 0: s.text("SegmentLabel") for s in stated.items("SegmentSequence")}
    if not names:
        raise UnusableError("it is no DICOM Segmentation")
    if max(dataset.Rows, dataset.Columns) > MAX_SIDE_PIXELS:
        raise UnusableError(f"a side has more than {MAX_SIDE_PIXELS} pixels")
    kind = stated.text("SegmentationType")
    half = (stated.number("MaximumFractionalValue") or 0) / 2 if kind == "FRACTIONAL" else 0
    voxels: dict[int, list[np.ndarray]] = {}
    # All at once: frame by frame, pydicom misreads bits whose frames do not end on a byte.
    planes = dataset.pixel_array.reshape(-1, dataset.Rows, dataset.Columns)
    for frame, plane in zip(stated.frames(), planes, strict=True):
        if not (plane > half).any():
            continue
        index, values = _on_slice(plane, frame, grid)
        numbered = values if kind == "LABELMAP" else (values > half) * (frame.integer("ReferencedSegmentNumber") or 0)
        for number in np.unique(numbered[numbered > 0]).tolist():
            voxels.setdefault(number, []).append(index * values.size + np.flatnonzero(numbered == number))
    labels = np.zeros(grid.shape, np.uint16)
    for number in sorted(
        voxels.keys() & (voxels if only is None else only), key=lambda number: -sum(map(len, voxels[number]))
    ):
        labels.flat[np.concatenate(voxels[number])] = number
    return Segmentation(labels, {number: name for number, name in names.items() if number})


def _on_slice(plane: np.ndarray, frame: Attributes, grid: Grid) -> tuple[int, np.ndarray]:
    """The index of the slice in which a frame lies, and the frame's pixels in that slice's rows and columns."""
    spacing_mm, orientation, position_mm = geometry_of(frame)
    steps_mm = np.reshape(orientation, (2, 3))[::-1] * np.array(spacing_mm)[:, None]
    corners = grid.to_index(position_mm + np.array([(0, 0), (1, 0), (0, 1)]) * plane.shape @ steps_mm)
    index = round(corners[:, 0].mean())
    if np.ptp(corners[:, 0]) > MAX_ASKEW_SLICES or not 0 <= index < grid.shape[0]:
        raise UnusableError("its frames do not lie in the slices of the images")
    to_frame = np.linalg.pinv(steps_mm)
    start, steps = (grid.to_patient((index, 0, 0)) - position_mm) @ to_frame, grid.steps_mm[1:] @ to_frame
    down, across = np.ogrid[: grid.shape[1], : grid.shape[2]]
    rows, columns = (np.rint(start[i] + down * steps[0, i] + across * steps[1, i]).astype(int) for i in (0, 1))
    return index, np.pad(plane, 1)[rows.clip(-1, plane.shape[0]) + 1, columns.clip(-1, plane.shape[1]) + 1]
