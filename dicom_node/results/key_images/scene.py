"""What every key image of one study draws on: its volumes, their source images, and the outlines."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from dicom_node.results.key_images.canvas import Canvas, Spot, Style
from dicom_node.results.key_images.view import LIVER_WINDOW_HU, View, Window, coronal_slice, signal_window
from dicom_node.results.outlines import Outline
from dicom_node.results.stack import Stack
from dicom_node.results.text import wording as words
from inference.domain.aligned import DYNAMIC, AlignedVolume
from inference.domain.findings import Findings
from inference.domain.lesion import Lesion, PhaseValue
from inference.domain.protocol import Phase
from inference.domain.study import Modality
from inference.imaging.grid import Box, Grid, Point
from inference.registration.study import RegisteredVolume

POOR_FOR_OUTLINES = (Phase.PRECONTRAST, Phase.DWI, Phase.ADC)
"""Their contrast is often the highest, from lipiodol or by design, and they show the margin worst."""
GOOD_ENOUGH_CONTRAST = 2 / 3
"""Of the best phase's. With so much the reference volume is preferred, since it carries the SEG and the calipers."""
NUMBER_OFFSETS = [(reach * math.sin(turn), -reach * math.cos(turn)) for reach in (26, 52, 78) for turn in range(6)]


@dataclass(frozen=True, eq=False)
class Scene:
    """The findings, with the outlines and the label map that the SEG is made of."""

    findings: Findings
    stack: Stack
    outlines: list[Outline]
    labels: np.ndarray

    @property
    def grid(self) -> Grid:
        return self.findings.aligned.grid

    @property
    def is_ct(self) -> bool:
        return self.findings.aligned.modality is Modality.CT

    @cached_property
    def marked(self) -> list[Outline]:
        """The lesions and the thrombi."""
        return [outline for outline in self.outlines if outline.lesion or outline.thrombus]

    @cached_property
    def boxes(self) -> list[Box]:
        """Around each label, from 1."""
        return list(ndimage.find_objects(self.labels))

    def outline_of(self, lesion: Lesion) -> Outline:
        return next(outline for outline in self.marked if outline.lesion is lesion)

    def showing(self, outline: Outline) -> AlignedVolume:
        """The volume on which a lesion stands out from the liver. For anything else, the reference."""
        aligned, lesion = self.findings.aligned, outline.lesion
        if lesion is None:
            return aligned.reference
        seen = aligned.passes(*lesion.seen_in) or aligned.passes(*Phase)
        volumes = [volume for volume in seen if volume.call.phase not in POOR_FOR_OUTLINES] or seen
        contrasts = {volume: self._contrast(lesion, volume) for volume in volumes}
        best = max(volumes, key=contrasts.__getitem__)
        is_good_enough = contrasts.get(aligned.reference, -1) >= GOOD_ENOUGH_CONTRAST * contrasts[best]
        return aligned.reference if is_good_enough else best

    def value_in(self, lesion: Lesion, volume: AlignedVolume) -> PhaseValue | None:
        """None where a pass missed the lesion, since the values then cannot be told apart."""
        passes = self.findings.aligned.passes(volume.call.phase)
        values = [value for value in lesion.values if value.phase is volume.call.phase]
        return values[passes.index(volume)] if len(values) == len(passes) else None

    def axial(self, volume: AlignedVolume, point_mm: Point) -> tuple[np.ndarray, Grid]:
        """Values that hold a point's slice, and their grid. Only the reference reaches beyond the liver and spleen."""
        if volume is not self.findings.aligned.reference:
            return volume.values, self.grid
        whole = self.stack.volume
        index = round(whole.grid.to_index(point_mm)[0])
        return whole.slice_at(index)[None], whole.grid.crop((slice(index, index + 1), slice(None), slice(None)))

    def coronal(self, volume: AlignedVolume, point_mm: Point) -> tuple[np.ndarray, Grid]:
        """The coronal plane through a point. It too reaches beyond them, unless that takes decoding a long scan."""
        if volume is self.findings.aligned.reference and self.stack.volume.is_decoded:
            return coronal_slice(self.stack.volume.pixels, self.stack.volume.grid, point_mm)
        return coronal_slice(volume.values, self.grid, point_mm)

    def windows(self, volumes: list[AlignedVolume], view: View) -> dict[AlignedVolume, Window]:
        """The dynamic phases share a window, so that brighter on the page means more enhancement."""
        if self.is_ct:
            return dict.fromkeys(volumes, LIVER_WINDOW_HU)
        windows = {volume: signal_window(view.shown(volume.values, self.grid)) for volume in volumes}
        for phases in (DYNAMIC, (Phase.IN_PHASE, Phase.OPPOSED_PHASE)):
            if alike := [volume for volume in volumes if volume.call.phase in phases]:
                windows |= dict.fromkeys(alike, max((windows[each] for each in alike), key=lambda window: window[1]))
        return windows

    def image_name(self, volume: AlignedVolume, point_mm: Point) -> str:
        """The source image of a volume that shows this place of the reference, whatever the patient's breathing."""
        source = volume.call.volume
        acquired_mm = volume.transform.TransformPoint(point_mm) if isinstance(volume, RegisteredVolume) else point_mm
        if not -1 < source.depth_of(acquired_mm) < source.grid.shape[source.source_axes[0]]:
            return f"beyond {words.series_name(source)}"
        return words.image_name(source, Stack(source, self.stack.source).frame_at(acquired_mm))

    def draw_outlines(
        self, canvas: Canvas, view: View, labels: np.ndarray, grid: Grid, subject: Outline | None = None
    ) -> None:
        """Outlines every lesion and thrombus in view, and numbers all but the picture's subject."""
        plane, depth = view.plane(labels, grid), grid.to_index(view.centre_mm)[0]
        part, rows, columns = view.shown(labels, grid), *view.box(grid)
        in_view = set(np.unique(part).tolist())
        numbered = []
        for outline in sorted(self.marked, key=lambda each: each is subject):
            if outline.label in in_view:
                view.outline(canvas, plane == outline.label, grid, outline.colour)
                if outline is not subject:
                    row, column = _top_of(part == outline.label)
                    numbered.append(
                        (outline, view.spot(grid.point((depth, rows.start + row, columns.start + column)), grid))
                    )
        write_numbers(canvas, numbered)

    def _contrast(self, lesion: Lesion, volume: AlignedVolume) -> float:
        value = self.value_in(lesion, volume)
        if value is None:
            return 0
        return abs(value.lesion - value.liver) / (1 if self.is_ct else max(abs(value.liver), 1e-9))


def write_numbers(canvas: Canvas, targets: list[tuple[Outline, Spot]]) -> None:
    """Each number goes to the nearest free place in the picture, with a line to its outline."""
    width, height = canvas.image.size
    taken = [spot for _, spot in targets]
    for outline, (x, y) in targets:
        around = [(x + right, y + down) for right, down in NUMBER_OFFSETS]
        places = [(left, top) for left, top in around if 30 < left < width - 30 and 34 < top < height - 30] or around
        free = (place for place in places if all(math.dist(place, other) > 25 for other in taken))
        taken.append(next(free, places[0]))
        canvas.line([(x, y), taken[-1]], outline.colour, 1.4)
    for (outline, _), place in zip(targets, taken[len(targets) :], strict=True):
        canvas.text(place, outline.tag, Style(20, outline.colour, bold=True), "mm", halo=True)


def _top_of(mask: np.ndarray) -> tuple[float, float]:
    row = int(mask.any(1).argmax())
    columns = np.flatnonzero(mask[row])
    return row, float(columns[len(columns) // 2])
