"""The whole liver: one slice with every outline on it, and a map from the front."""

import math

import numpy as np
from scipy import ndimage

from dicom_node.results.key_images.canvas import FAINT, Canvas, Spot, Style
from dicom_node.results.key_images.view import ABDOMEN_WINDOW_HU, View, signal_window
from dicom_node.results.outlines import LIVER_COLOUR, SPLEEN_COLOUR, lesion_colour
from inference.domain.findings import Findings
from inference.domain.lesion import Lesion
from inference.domain.study import Modality
from inference.imaging.grid import Grid, Point

SLICE_MARGIN_MM = 35
MAP_MARGIN_MM = 14
MAP_BRIGHTNESS = 0.6
NUMBER_OFFSETS = [(reach * math.sin(turn), -reach * math.cos(turn)) for reach in (26, 52, 78) for turn in range(6)]


class LiverOverview:
    """Draws the pictures that show where in the liver the lesions lie."""

    def __init__(self, findings: Findings) -> None:
        self._findings, self._anatomy = findings, findings.anatomy
        self._volume = findings.aligned.reference.call.volume
        self._organs = ((self._anatomy.liver, LIVER_COLOUR), (self._anatomy.spleen, SPLEEN_COLOUR))
        corners = np.argwhere(self._anatomy.liver.any(0) | self._anatomy.spleen.any(0))
        on_volume = self._volume.grid.to_index(self._anatomy.grid.origin_mm).round().astype(int)[1:]
        self._footprint = np.zeros((1, *self._volume.grid.shape[1:]), bool)
        self._footprint[0, *(corners + on_volume).T] = True

    def slice_through(self, point_mm: Point, size: tuple[int, int], lesions: list[Lesion]) -> Canvas:
        """Outlines the organs and these lesions."""
        whole, grid = self._volume.grid, self._anatomy.grid
        view = View.around(self._footprint, whole, size, SLICE_MARGIN_MM).through(point_mm, whole)
        is_ct = self._volume.modality is Modality.CT
        window = ABDOMEN_WINDOW_HU if is_ct else signal_window(view.shown(self._volume.pixels, whole))
        canvas = view.picture(self._volume.pixels, whole, window)
        for mask, colour in self._organs:
            view.outline(canvas, view.plane(mask, grid), grid, colour)
        numbers = view.plane(self._anatomy.lesions, grid)
        visible = [(lesion, mask) for lesion in lesions if (mask := numbers == lesion.number).any()]
        for lesion, mask in visible:
            view.outline(canvas, mask, grid, lesion_colour(lesion))
        depth = grid.to_index(point_mm)[0]
        tops = [(lesion, view.spot(grid.point((depth, *_top_of(mask))), grid)) for lesion, mask in visible]
        _write_numbers(canvas, tops)
        view.mark_sides(canvas, whole)
        return canvas

    def liver_map(self, size: tuple[int, int], numbered: list[Lesion]) -> Canvas:
        """Thicker parts are brighter, and every lesion shines through."""
        anatomy = self._anatomy
        grid = _from_the_front(anatomy.grid)
        depths = [(_upright(mask.sum(1, dtype=np.uint16)), colour) for mask, colour in self._organs]
        view = View.around(np.any([depth for depth, _ in depths], axis=0), grid, size, 0)
        view = View(view.centre_mm, size, view.pixel_mm + 2 * MAP_MARGIN_MM / min(size))
        canvas = Canvas(*size)
        for depth, colour in depths[::-1]:
            shade = view.picture(np.sqrt(depth), grid, (0, max(np.sqrt(depth.max()), 1) / MAP_BRIGHTNESS))
            canvas.image.paste(colour, mask=shade.image.getchannel(0))
        boxes = ndimage.find_objects(anatomy.lesions)
        for lesion in sorted(self._findings.lesions, key=lambda each: (each in numbered, -each.size.volume_ml)):
            box = boxes[lesion.number - 1]
            shadow = np.zeros(grid.shape[1:], bool)
            shadow[box[0], box[2]] = (anatomy.lesions[box] == lesion.number).any(1)
            colour = lesion_colour(lesion) if lesion in numbered else FAINT
            view.outline(canvas, _upright(shadow)[0], grid, colour, fill=0.6)
        _write_numbers(canvas, [(lesion, view.spot(lesion.size.centre_mm, grid)) for lesion in numbered])
        view.mark_sides(canvas, grid)
        return canvas


def _from_the_front(grid: Grid) -> Grid:
    """A grid of one coronal slice, whose rows run from the head down."""
    (slices, _, columns), (slice_mm, row_mm, column_mm), (up, back, left) = grid.shape, grid.spacing_mm, grid.axes
    down = (-up[0], -up[1], -up[2])
    return Grid((1, slices, columns), (row_mm, slice_mm, column_mm), grid.point((slices - 1, 0, 0)), (back, down, left))


def _upright(projection: np.ndarray) -> np.ndarray:
    return projection[None, ::-1]


def _top_of(mask: np.ndarray) -> tuple[float, float]:
    row = int(mask.any(1).argmax())
    return row, float(np.median(np.flatnonzero(mask[row])))


def _write_numbers(canvas: Canvas, targets: list[tuple[Lesion, Spot]]) -> None:
    """Each number goes to the nearest free place, with a line to its lesion."""
    taken = [spot for _, spot in targets]
    for lesion, (x, y) in targets:
        places = [(x + right, y + down) for right, down in NUMBER_OFFSETS]
        free = (place for place in places if all(math.dist(place, other) > 25 for other in taken))
        taken.append(next(free, places[0]))
        canvas.line([(x, y), taken[-1]], lesion_colour(lesion), 1.4)
    for (lesion, _), place in zip(targets, taken[len(targets) :], strict=True):
        canvas.text(place, str(lesion.number), Style(20, lesion_colour(lesion), bold=True), "mm", halo=True)
