"""A rectangle of one slice as a picture, with outlines, calipers and side markers in their true places."""

from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage

from dicom_node.results.key_images.canvas import BLACK, BRIGHT, OVERSAMPLING, Canvas, Size, Spot, Style
from dicom_node.results.outlines import Colour
from inference.domain.lesion import Caliper
from inference.imaging.grid import Grid, Point
from inference.imaging.masks import widened

Window = tuple[float, float]
"""The values that are shown as black and as white."""

ABDOMEN_WINDOW_HU: Window = (-150, 250)
LIVER_WINDOW_HU: Window = (-40, 210)
"""Narrow enough for washout, and wide enough to serve every phase, so that they can be compared."""
SEAM = (30, 30, 30)
STAIRS_SIGMA = 0.5
"""In voxels: enough to round the steps of an outline, and too little to lose a single voxel."""
MARKER = Style(18, BRIGHT, bold=True)
SCALE_BARS_MM = (5, 10, 20, 50, 100)
DIRECTIONS = (("R", "L"), ("A", "P"), ("F", "H"))
"""The letters for the negative and the positive end of each patient axis."""


def signal_window(picture: np.ndarray) -> Window:
    """MR has no scale: from zero to somewhat above all but the brightest hundredth of the picture."""
    values = picture[np.isfinite(picture)]
    low, high = np.percentile(values, (1, 99)).tolist() if values.size else (0.0, 0.0)
    low = min(low, 0.0)
    return low, 1.25 * high if high > max(low, 0.0) else low + 1


def coronal_slice(values: np.ndarray, grid: Grid, point_mm: Point) -> tuple[np.ndarray, Grid]:
    """The coronal plane through a point, as an array and a grid of one slice whose rows run from the head down."""
    row = round(grid.to_index(point_mm)[1])
    (slices, _, columns), (slice_mm, row_mm, column_mm), (up, back, left) = grid.shape, grid.spacing_mm, grid.axes
    corner_mm, down = grid.point((slices - 1, row, 0)), (-up[0], -up[1], -up[2])
    return values[None, ::-1, row], Grid(
        (1, slices, columns), (row_mm, slice_mm, column_mm), corner_mm, (back, down, left)
    )


@dataclass(frozen=True)
class View:
    """Arrays may be on any crop of one grid. Of three-dimensional ones, the slice through the centre is shown."""

    centre_mm: Point
    size: Size
    pixel_mm: float

    @classmethod
    def around(cls, mask: np.ndarray, grid: Grid, size: tuple[int, int], margin_mm: float) -> "View":
        box = grid.box_around(mask, margin_mm)
        height_mm, width_mm = np.multiply(grid.crop(box).shape, grid.spacing_mm)[1:]
        centre_mm = grid.point([(side.start + side.stop - 1) / 2 for side in box])
        return cls(centre_mm, size, max(width_mm / size[0], height_mm / size[1]))

    def through(self, point_mm: Point, grid: Grid) -> "View":
        """The same rectangle on the slice of another point."""
        index = grid.to_index(self.centre_mm)
        return View(grid.point((grid.to_index(point_mm)[0], *index[1:])), self.size, self.pixel_mm)

    def plane(self, values: np.ndarray, grid: Grid) -> np.ndarray:
        return np.asarray(values[round(grid.to_index(self.centre_mm)[0])])

    def shown(self, values: np.ndarray, grid: Grid) -> np.ndarray:
        return self.plane(values, grid)[self.box(grid)]

    def box(self, grid: Grid) -> tuple[slice, slice]:
        """The rows and columns that are in view."""
        left, top, right, bottom = (max(round(edge), 0) for edge in self._edges(grid))
        return slice(top, bottom), slice(left, right)

    def picture(self, values: np.ndarray, grid: Grid, window: Window) -> Canvas:
        black, white = window
        grey = np.fmax((self.plane(values, grid) - float(black)) * (255 / (white - black)), 0).clip(max=255)
        canvas = Canvas(*self.size)
        canvas.image.paste(_resampled(grey, self._edges(grid), self.size))
        return canvas

    def spot(self, point_mm: Point, grid: Grid) -> Spot:
        _, down, across = (grid.to_index(point_mm) - grid.to_index(self.centre_mm)) * grid.spacing_mm / self.pixel_mm
        return self.size[0] / 2 + across, self.size[1] / 2 + down

    def outline(self, canvas: Canvas, plane: np.ndarray, grid: Grid, colour: Colour, fill: float = 0.0) -> None:
        """`plane` is a mask of the slice that is shown. A dark seam keeps the line visible on bright tissue."""
        if not plane.any():
            return
        edges = np.reshape(self._edges(grid), (2, 2))
        scale = self.size / (edges[1] - edges[0])
        rows, columns = (np.flatnonzero(plane.any(axis))[[0, -1]] for axis in (1, 0))
        corners = (np.column_stack([columns, rows]) + np.array([[-1], [2]]) - edges[0]) * scale + [[-3], [3]]
        corners = corners.round().astype(int).clip(-3, np.add(self.size, 3))
        size = OVERSAMPLING * (corners[1] - corners[0])
        if not size.all():
            return
        soft = ndimage.gaussian_filter(plane * np.float32(255), STAIRS_SIGMA, mode="constant")
        inside = np.asarray(_resampled(soft, (edges[0] + corners / scale).ravel(), tuple(size.tolist()))) > 120
        for ink, reach in ((SEAM, 4), (colour, 2)):
            line = widened(inside, reach) & widened(~inside, reach - 1)
            opacity = np.where(line, np.uint8(255 if ink is colour else 110), inside * np.uint8(127 * fill))
            canvas.image.paste(ink, tuple(corners[0].tolist()), Image.fromarray(opacity).reduce(OVERSAMPLING))

    def caliper(self, canvas: Canvas, caliper: Caliper, grid: Grid) -> None:
        start, end = (np.array(self.spot(point, grid)) for point in (caliper.start_mm, caliper.end_mm))
        across = (end - start)[::-1] * (5, -5) / np.linalg.norm(end - start)
        for colour, width in ((SEAM, 3), (BRIGHT, 1.4)):
            for ends in ((start, end), (start - across, start + across), (end - across, end + across)):
                canvas.line([(x, y) for x, y in ends], colour, width)

    def annotate(self, canvas: Canvas, grid: Grid, source: str) -> None:
        """Adds the patient's sides, a scale bar, and the name of the image that the picture is from."""
        width, height = self.size
        (upper, _), (left, right) = (_letters(axis) for axis in grid.axes[1:])
        canvas.text((6, height / 2), left, MARKER, "lm", halo=True)
        canvas.text((width - 6, height / 2), right, MARKER, "rm", halo=True)
        canvas.text((width / 2, 4), upper, MARKER, "ma", halo=True)
        canvas.text((6, height - 5), source, Style(14 if width < 260 else 16), "ld", halo=True)
        bar_mm = max((mm for mm in SCALE_BARS_MM if mm / self.pixel_mm <= width / 4), default=SCALE_BARS_MM[0])
        canvas.draw.rectangle((width - 11 - bar_mm / self.pixel_mm, 9, width - 10, 13), BRIGHT, BLACK)
        canvas.text((width - 10, 16), f"{bar_mm} mm", Style(14), "ra", halo=True)

    def _edges(self, grid: Grid) -> np.ndarray:
        """Left, top, right and bottom in Pillow's coordinates, which count from the outer corner of the first voxel."""
        centre = grid.to_index(self.centre_mm)[:0:-1] + 0.5
        half = np.multiply(self.size, self.pixel_mm / 2) / grid.spacing_mm[:0:-1]
        return np.concatenate([centre - half, centre + half])


def _resampled(grey: np.ndarray, edges: np.ndarray, size: tuple[int, int]) -> Image.Image:
    """Beyond the array's edge is black."""
    left, top = np.floor(edges[:2]).astype(int).tolist()
    right, bottom = np.ceil(edges[2:]).astype(int).tolist()
    part = Image.fromarray(grey.astype(np.uint8)).crop((left, top, right, bottom))
    return part.resize(size, Image.Resampling.BICUBIC, tuple(edges - (left, top, left, top)))


def _letters(axis: Point) -> tuple[str, str]:
    """At the beginning and the end of an array axis."""
    main = int(np.abs(axis).argmax())
    negative, positive = DIRECTIONS[main]
    return (negative, positive) if axis[main] > 0 else (positive, negative)
