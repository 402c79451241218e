"""Writes the registered phases and the outlines for the review page, in the form that `slices_file` reads.

They are for looking only: every measurement comes from the images themselves.
"""

import json
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np

from dicom_node.reading.studies import SourceStudy
from dicom_node.results.key_images.view import LIVER_WINDOW_HU, Window, signal_window
from dicom_node.results.outlines import LIVER_COLOUR, THROMBUS_COLOUR, lesion_colour
from dicom_node.results.slices_file import DESCRIPTION_FILE, FORMAT, PLANES_FILE
from dicom_node.results.stack import Stack
from dicom_node.results.text import wording as words
from inference.domain.aligned import DYNAMIC, AlignedStudy, AlignedVolume
from inference.domain.findings import Findings
from inference.domain.protocol import Phase
from inference.domain.structures import Structure
from inference.domain.study import Modality
from inference.imaging.grid import Grid

THICKEST_SLAB_MM = 2.55
"""Thinner slices are averaged up to this, as they are for reading. That also bounds the file's size."""
CT_RANGE_HU: Window = (-160, 350)
"""A byte then steps by 2 HU, far below the noise."""
MR_HEADROOM = 1.5
"""How far above its window a signal is kept, so that the window can be widened."""
REJECTED_COLOUR = (225, 225, 225)
_BYTE = 255
_SHOWN_AXES = np.array([(0, 0, -1), (0, 1, 0), (1, 0, 0)])
"""Slices run towards the feet, rows towards the back, and columns towards the patient's left."""


@dataclass(frozen=True)
class Layout:
    """How arrays on a grid are turned, flipped and grouped into the slices that are shown. Nothing is interpolated."""

    source: Grid

    @cached_property
    def _cosines(self) -> np.ndarray:
        return _SHOWN_AXES @ np.transpose(self.source.axes)

    @cached_property
    def _order(self) -> list[int]:
        return list(max(permutations(range(3)), key=lambda order: np.abs(self._cosines[range(3), order]).sum()))

    @cached_property
    def _signs(self) -> np.ndarray:
        return np.where(self._cosines[range(3), self._order] < 0, -1, 1)

    @cached_property
    def _depth(self) -> int:
        return max(int(THICKEST_SLAB_MM / self.source.spacing_mm[self._order[0]]), 1)

    @cached_property
    def grid(self) -> Grid:
        """Of the shown slices."""
        slices, rows, columns = shape = np.array(self.source.shape)[self._order]
        first = np.zeros(3)
        first[self._order] = np.where(self._signs < 0, shape - 1, 0) + self._signs * ((self._depth - 1) / 2, 0, 0)
        spacing_mm = np.array(self.source.spacing_mm)[self._order] * (self._depth, 1, 1)
        z, y, x = map(tuple, (np.array(self.source.axes)[self._order] * self._signs[:, None]).tolist())
        count = -(-int(slices) // self._depth)
        return Grid((count, int(rows), int(columns)), tuple(spacing_mm.tolist()), self.source.point(first), (z, y, x))

    def slab(self, values: np.ndarray, number: int) -> np.ndarray:
        """The planes of an array that make one shown slice."""
        turned = values.transpose(self._order)[tuple(slice(None, None, sign) for sign in self._signs)]
        return turned[number * self._depth : (number + 1) * self._depth]


def write_slices(findings: Findings, source: SourceStudy, out: Path) -> None:
    """One pass over the voxels, a slice at a time."""
    aligned, layout = findings.aligned, Layout(findings.aligned.grid)
    windows = _windows(aligned)
    ranges = {volume: _range(aligned, window) for volume, (window, _) in windows.items()}
    outlines, masks = _outlines(findings)
    with (out / PLANES_FILE).open("wb") as file:
        for number in range(layout.grid.shape[0]):
            for volume in aligned.volumes:
                file.write(_as_bytes(layout.slab(volume.values, number), ranges[volume]).data)
            plane = (layout.slab(findings.anatomy.structures, number) == Structure.LIVER).any(0).astype(np.uint8, "C")
            for mask, marks in masks:
                numbers = layout.slab(mask, number).max(0)
                found = numbers > 0
                plane[found] = marks[numbers[found].astype(np.intp)]
            file.write(plane.data)
    grid, stack = layout.grid, Stack(aligned.reference.call.volume, source)
    middles = ((number, grid.shape[1] / 2, grid.shape[2] / 2) for number in range(grid.shape[0]))
    described = {
        "format": FORMAT,
        "modality": aligned.modality,
        "shape": grid.shape,
        "spacing_mm": grid.spacing_mm,
        "origin_mm": grid.origin_mm,
        "steps_mm": grid.steps_mm.tolist(),
        "inverse_steps": np.linalg.inv(grid.steps_mm).tolist(),
        "images": [words.image_name(stack.volume, stack.frame_at(grid.point(middle))) for middle in middles],
        "volumes": [_volume(findings, volume, ranges[volume], *windows[volume]) for volume in aligned.volumes],
        "outlines": outlines,
    }
    (out / DESCRIPTION_FILE).write_text(json.dumps(described, allow_nan=False), encoding="utf-8")


def _as_bytes(slab: np.ndarray, kept: Window) -> np.ndarray:
    """The mean of the planes. Where the volume does not reach is 0."""
    step = (kept[1] - kept[0]) / _BYTE
    plane = slab.sum(0, dtype=np.float32)
    plane *= 1 / (step * len(slab))
    plane += 0.5 - kept[0] / step
    plane[np.isnan(plane)] = 0
    return plane.clip(0, _BYTE, out=plane).astype(np.uint8, order="C")


def _windows(aligned: AlignedStudy) -> dict[AlignedVolume, tuple[Window, int]]:
    """Each volume's window and group. The phases of a group share a window, so that brighter means more enhancement."""
    if aligned.modality is Modality.CT:
        return dict.fromkeys(aligned.volumes, (LIVER_WINDOW_HU, 0))
    windows = {each: (signal_window(each.values[::2, ::8, ::8]), group) for group, each in enumerate(aligned.volumes)}
    for phases in (DYNAMIC, (Phase.IN_PHASE, Phase.OPPOSED_PHASE)):
        if alike := [volume for volume in aligned.volumes if volume.call.phase in phases]:
            windows |= dict.fromkeys(alike, max((windows[each] for each in alike), key=lambda each: each[0][1]))
    return windows


def _range(aligned: AlignedStudy, window: Window) -> Window:
    low, high = window
    return CT_RANGE_HU if aligned.modality is Modality.CT else (low, low + MR_HEADROOM * (high - low))


def _volume(findings: Findings, volume: AlignedVolume, kept: Window, window: Window, group: int) -> dict[str, Any]:
    return {
        "position": findings.protocol.calls.index(volume.call),  # among the volumes of findings.json
        "phase": volume.call.phase,
        "name": words.phase_name(volume.call),
        "series": words.series_name(volume.call.volume),
        "reference": volume is findings.aligned.reference,
        "fits": bool(volume.fits),
        "range": kept,
        "window": window,
        "group": group,
    }


def _outlines(findings: Findings) -> tuple[list[dict[str, Any]], list[tuple[np.ndarray, np.ndarray]]]:
    """The outlines in the order of their marks, from 1. And each label map but the liver, with its values' marks."""
    anatomy, veins = findings.anatomy, findings.veins
    rejected = [each.place.number for each in findings.sheet.lesions if not each.measured] if findings.sheet else []
    kinds = [
        ("thrombus", veins.thrombus_numbers, {each.number: THROMBUS_COLOUR for each in veins.thrombi}),
        ("lesion", findings.rejected_outlines, dict.fromkeys(rejected, REJECTED_COLOUR)),
        ("lesion", anatomy.lesions, {each.number: lesion_colour(each) for each in findings.lesions}),
    ]
    outlines: list[dict[str, Any]] = [{"kind": "liver", "number": 1, "colour": LIVER_COLOUR}]
    masks = []
    for kind, mask, colours in kinds:
        if mask is not None and colours:
            marks = np.ones(max(int(mask.max()), *colours) + 1, np.uint8)
            for number, colour in list(colours.items())[: _BYTE - len(outlines)]:
                outlines.append({"kind": kind, "number": number, "colour": colour})
                marks[number] = len(outlines)
            masks.append((mask, marks))
    return outlines, masks
