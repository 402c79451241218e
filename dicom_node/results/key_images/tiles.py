"""Close views of one lesion or thrombus, each a picture with a caption."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dicom_node.results.key_images import canvas as look
from dicom_node.results.key_images.canvas import Canvas, Size, Style
from dicom_node.results.key_images.scene import Scene
from dicom_node.results.key_images.view import View, Window, coronal_slice
from dicom_node.results.outlines import Outline
from dicom_node.results.rounding import fixed
from dicom_node.results.text import wording as words
from dicom_node.results.text.wording import joined, number
from inference.domain.aligned import AlignedVolume
from inference.domain.lesion import Caliper, Viability
from inference.domain.protocol import Phase
from inference.domain.treatment import Response
from inference.imaging.grid import Point

MOST_PHASE_TILES = 10
NEARBY_MM = 22
"""How much is shown on each side of the subject."""
SMALLEST_FIELD_MM = 84
"""Enlarged further, noise looks like a lesion and the anatomy is lost."""
SMALLEST_CORONAL_FIELD_MM = 130
SMALL_LESION_MM = 30
"""Calipers would hide too much of a smaller one, so its long axis is drawn beside it."""
CAPTION = Style(18, look.BRIGHT, bold=True)
CAPTION_HEIGHT = 50


def captioned(picture: Canvas, title: str, note: str = "") -> Canvas:
    """The picture with two lines below it."""
    width, height = picture.image.size
    tile = Canvas(width, height + CAPTION_HEIGHT, look.PANEL)
    tile.place(picture, 0, 0)
    tile.text((8, height + 3), title, CAPTION)
    tile.text((8, height + 26), note, Style(17))
    return tile


def field_mm(long_axis_mm: float) -> float:
    """How much of the patient the shorter side of a tile shows."""
    return max(long_axis_mm + 2 * NEARBY_MM, SMALLEST_FIELD_MM)


@dataclass(frozen=True, eq=False)
class CloseUp:
    """Draws the tiles of one subject. The axial ones lie on the slice of its long axis."""

    scene: Scene
    subject: Outline

    @cached_property
    def volumes(self) -> list[AlignedVolume]:
        """Every volume if there is room, else the best of each phase. One that is not aligned shows another place."""
        aligned = self.scene.findings.aligned
        volumes = aligned.passes(*Phase)
        if len(volumes) > MOST_PHASE_TILES:
            volumes = [volume for volume in volumes if volume is aligned.best(volume.call.phase)]
        return sorted(volumes, key=lambda volume: list(Phase).index(volume.call.phase))[:MOST_PHASE_TILES]

    @cached_property
    def showing(self) -> AlignedVolume:
        return self.scene.showing(self.subject)

    @cached_property
    def centre_mm(self) -> Point:
        """The middle of its outline on the slice of the long axis."""
        grid = self.scene.grid
        depth = round(grid.to_index(self.subject.long_axis.start_mm)[0])
        voxels = np.argwhere(self.scene.labels[depth] == self.subject.label)
        return grid.point((depth, *(voxels.min(0) + voxels.max(0)) / 2))

    def view(self, size: Size) -> View:
        return View(self.centre_mm, size, field_mm(self.subject.long_axis.length_mm) / min(size))

    def outlined(self, volume: AlignedVolume, view: View) -> Canvas:
        """A picture of the subject and its neighbours in their outlines."""
        picture = self._picture(volume, view)
        self.scene.draw_outlines(picture, view, self.scene.labels, self.scene.grid, self.subject)
        return picture

    def measured(self, size: Size) -> Canvas:
        """The outlines and calipers, on the phase that shows the subject."""
        view, lesion = self.view(size), self.subject.lesion
        picture = self.outlined(self.showing, view)
        if lesion and not lesion.is_unsized:
            self._draw_calipers(picture, view, lesion.size.long_axis, lesion.size.short_axis)
        title = words.diameters(lesion) if lesion else self.subject.name
        return captioned(picture, title, f"outlined on {words.phase_name(self.showing.call)}")

    def enhancing_part(self, caliper: Caliper, viability: Viability, size: Size) -> Canvas:
        """A treated lesion on the slice and in the phase of its largest enhancing part. `size` has the caption."""
        volume = (self.scene.findings.aligned.best(viability.phase) if viability.phase else None) or self.showing
        view = self.view((size[0], size[1] - CAPTION_HEIGHT)).through(caliper.start_mm, self.scene.grid)
        picture = self.outlined(volume, view)
        self._draw_calipers(picture, view, caliper)
        part = "Uncertain" if viability.response is Response.EQUIVOCAL else "Enhancing"
        return captioned(picture, f"{part}: {number(caliper.length_mm, 'mm')}", words.phase_name(volume.call))

    def plain(self, volume: AlignedVolume, size: Size) -> Canvas:
        """An outline would hide a capsule or a rim, so four ticks point at the subject from outside."""
        view = self.view(size)
        picture = self._picture(volume, view)
        reach = (self.subject.long_axis.length_mm / 2 + 5) / view.pixel_mm
        for x, y in np.array([(1, 1), (1, -1), (-1, 1), (-1, -1)]) / np.sqrt(2):
            picture.line([(size[0] / 2 + x * r, size[1] / 2 + y * r) for r in (reach, reach + 14)], self.subject.colour)
        b_value = volume.call.volume.acquisition.b_value if volume.call.phase is Phase.DWI else None
        name = joined([words.phase_name(volume.call), None if b_value is None else f"b {number(b_value)}"], " ")
        value = self.scene.value_in(self.subject.lesion, volume) if self.subject.lesion else None
        unit = "HU" if self.scene.is_ct else ""
        levels = f"{number(value.lesion, unit)}, liver {number(value.liver)}" if value else ""
        return captioned(picture, words.capitalised(name), levels)

    def neighbouring_slices(self, size: Size) -> Iterator[Canvas]:
        """The slices above and below, which tell a lesion from a vessel or a fissure."""
        grid, reference = self.scene.stack.volume.grid, self.scene.findings.aligned.reference
        depth = round(grid.to_index(self.centre_mm)[0])
        step = max(round(self.subject.long_axis.length_mm / 4 / grid.spacing_mm[0]), 1)
        for other, direction in ((depth + step, "above"), (depth - step, "below")):
            if 0 <= other < grid.shape[0]:
                picture = self._picture(reference, self.view(size).through(grid.point((other, 0, 0)), grid))
                yield captioned(picture, f"{number(fixed(step * grid.spacing_mm[0], 1), 'mm')} {direction}")

    def coronal(self, size: Size) -> Canvas:
        """The coronal plane in which the subject is largest, with every outline in it."""
        scene = self.scene
        box = scene.boxes[self.subject.label - 1]
        mask = scene.labels[box] == self.subject.label
        row = box[1].start + int(mask.sum((0, 2)).argmax())
        depth, _, column = ((side.start + side.stop - 1) / 2 for side in box)
        height_mm, _, width_mm = np.multiply(mask.shape, scene.grid.spacing_mm) + 2 * NEARBY_MM
        pixel_mm = max(max(height_mm, SMALLEST_CORONAL_FIELD_MM) / size[1], width_mm / size[0])
        view = View(scene.grid.point((depth, row, column)), size, pixel_mm)
        values, grid = scene.coronal(self.showing, view.centre_mm)
        picture = view.picture(values, grid, self._windows[self.showing])
        scene.draw_outlines(picture, view, *coronal_slice(scene.labels, scene.grid, view.centre_mm), self.subject)
        view.annotate(
            picture,
            grid,
            f"coronal, {words.phase_name(self.showing.call)}, {words.series_name(self.showing.call.volume)}",
        )
        return picture

    @cached_property
    def _windows(self) -> dict[AlignedVolume, Window]:
        return self.scene.windows(self.scene.findings.aligned.passes(*Phase), self.view((1, 1)))

    def _picture(self, volume: AlignedVolume, view: View) -> Canvas:
        picture = view.picture(*self.scene.axial(volume, view.centre_mm), self._windows[volume])
        view.annotate(picture, self.scene.grid, self.scene.image_name(volume, view.centre_mm))
        return picture

    def _draw_calipers(self, picture: Canvas, view: View, *calipers: Caliper) -> None:
        is_small = self.subject.long_axis.length_mm < SMALL_LESION_MM
        for caliper in [self._beside(calipers[0])] if is_small else calipers:
            view.caliper(picture, caliper, self.scene.grid)

    def _beside(self, caliper: Caliper) -> Caliper:
        """The caliper, moved sideways until it clears the outline."""
        grid = self.scene.grid
        start, end = grid.to_index([caliper.start_mm, caliper.end_mm])
        along = (end - start)[1:] * grid.spacing_mm[1:]
        across = np.array([along[1], -along[0]]) / np.linalg.norm(along)
        voxels = np.argwhere(self.scene.labels[round(start[0])] == self.subject.label)
        reach_mm = ((voxels - start[1:]) * grid.spacing_mm[1:] @ across).max(initial=0) + max(grid.spacing_mm[1:]) + 3
        shift = np.array([0, *(reach_mm * across / grid.spacing_mm[1:])])
        return replace(caliper, start_mm=grid.point(start + shift), end_mm=grid.point(end + shift))
