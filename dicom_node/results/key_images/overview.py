"""The whole liver: one slice with every outline on it, and a map from the front."""

import numpy as np

from dicom_node.results.key_images.canvas import FAINT, Canvas, Size
from dicom_node.results.key_images.scene import Scene, write_numbers
from dicom_node.results.key_images.view import ABDOMEN_WINDOW_HU, View, coronal_slice, signal_window
from dicom_node.results.outlines import LIVER_COLOUR, SPLEEN_COLOUR, Outline
from dicom_node.results.text import wording as words
from inference.domain.aligned import AlignedVolume
from inference.domain.structures import Structure
from inference.imaging.grid import Point

SLICE_MARGIN_MM = 35
MAP_MARGIN_PIXELS = 28
MAP_BRIGHTNESS = 0.6
ORGANS = ((Structure.LIVER, LIVER_COLOUR), (Structure.SPLEEN, SPLEEN_COLOUR))


class LiverOverview:
    """Draws the pictures that show where in the liver the lesions and thrombi lie."""

    def __init__(self, scene: Scene) -> None:
        self._scene, self._structures = scene, scene.findings.anatomy.structures
        self._footprint_mm = scene.grid.to_patient(np.argwhere(scene.labels.any(0, keepdims=True)))

    def slice_through(self, point_mm: Point, size: Size, volume: AlignedVolume | None = None) -> Canvas:
        """A slice of the reference or of another volume, with all its outlines."""
        scene, volume = self._scene, volume or self._scene.findings.aligned.reference
        pixels, whole = scene.axial(volume, point_mm)
        footprint = np.zeros((1, *whole.shape[1:]), bool)
        footprint[0, *whole.to_index(self._footprint_mm).round().astype(int).T[1:]] = True
        view = View.around(footprint, whole, size, SLICE_MARGIN_MM).through(point_mm, whole)
        canvas = view.picture(
            pixels, whole, ABDOMEN_WINDOW_HU if scene.is_ct else signal_window(view.shown(pixels, whole))
        )
        for organ, colour in ORGANS:
            view.outline(canvas, view.plane(self._structures, scene.grid) == organ, scene.grid, colour)
        scene.draw_outlines(canvas, view, scene.labels, scene.grid)
        view.annotate(canvas, whole, f"{words.phase_name(volume.call)}, {scene.image_name(volume, point_mm)}")
        return canvas

    def liver_map(self, size: Size, numbered: list[Outline]) -> Canvas:
        """Thicker parts are brighter, and every lesion and thrombus shines through."""
        scene = self._scene
        _, grid = coronal_slice(scene.labels, scene.grid, scene.grid.origin_mm)
        view = View.around(_upright(scene.labels.max(1)), grid, size, 0)
        view = View(view.centre_mm, size, view.pixel_mm * min(size) / (min(size) - 2 * MAP_MARGIN_PIXELS))
        canvas = Canvas(*size)
        for organ, colour in ORGANS[::-1]:
            depth = np.sqrt(
                _upright(np.array([(plane == organ).sum(0, dtype=np.uint16) for plane in self._structures]))
            )
            shade = view.picture(depth, grid, (0, max(depth.max(), 1) / MAP_BRIGHTNESS))
            canvas.image.paste(colour, mask=shade.image.getchannel(0))
        for outline in sorted(scene.marked, key=lambda each: (each in numbered, -(each.volume_ml or 0))):
            box = scene.boxes[outline.label - 1]
            shadow = np.zeros(grid.shape[1:], bool)
            shadow[box[0], box[2]] = (scene.labels[box] == outline.label).any(1)
            view.outline(canvas, _upright(shadow)[0], grid, outline.colour if outline in numbered else FAINT, fill=0.6)
        write_numbers(canvas, [(outline, view.spot(_centre_mm(outline), grid)) for outline in numbered])
        view.annotate(canvas, grid, "liver and spleen from the front")
        return canvas


def _centre_mm(outline: Outline) -> Point:
    x, y, z = np.mean([outline.long_axis.start_mm, outline.long_axis.end_mm], axis=0).tolist()
    return x, y, z


def _upright(projection: np.ndarray) -> np.ndarray:
    return projection[None, ::-1]
