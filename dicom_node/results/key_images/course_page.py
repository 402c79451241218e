"""Lesions over time: a row for each, with its earlier and present images side by side and a chart of its size."""

from collections.abc import Iterator, Sequence

import numpy as np

from dicom_node.results.key_images.canvas import AMBER, BOTTOM, FULL_WIDTH, GAP, MARGIN, TOP, Area, Canvas, Sheet, Style
from dicom_node.results.key_images.charts import draw_sizes
from dicom_node.results.key_images.scene import Scene
from dicom_node.results.key_images.tiles import CAPTION_HEIGHT, CloseUp, captioned, field_mm
from dicom_node.results.key_images.view import LIVER_WINDOW_HU, View, signal_window
from dicom_node.results.outlines import Colour, lesion_colour
from dicom_node.results.text import wording as words
from dicom_node.results.text.wording import joined, number, sentence
from inference.domain.aligned import AlignedVolume
from inference.domain.lesion import EarlierImage, Lesion
from inference.domain.protocol import Phase
from inference.imaging.grid import Grid

TITLE = "Lesions over time"
LESIONS_ON_A_PAGE = 3
MOST_PAIRS = 2
HEADING_HEIGHT = 32
TILE_WIDTH, LARGEST_TILE_HEIGHT = 268, 300


def has_past(lesion: Lesion) -> bool:
    """Whether there is anything to put beside the present lesion."""
    return not lesion.is_unsized and (bool(lesion.earlier_images) or len(lesion.timeline.points) > 1)


def draw_course_page(lesions: Sequence[Lesion], scene: Scene) -> Sheet:
    """The key image of up to three lesions that have a past."""
    caption = f"{TITLE}: {joined(str(lesion.number) for lesion in lesions)}"
    page = Sheet(
        caption, TITLE, "Each pair has one scale. Of an earlier study only a coarse copy of the liver is kept."
    )
    height = min((BOTTOM - TOP + GAP) // len(lesions) - GAP - HEADING_HEIGHT - CAPTION_HEIGHT, LARGEST_TILE_HEIGHT)
    top = TOP
    for lesion in lesions:
        page.text((MARGIN, top + 2), words.lesion_name(lesion), Style(22, lesion_colour(lesion), bold=True))
        if lesion.change and lesion.change.doubt:
            page.text((MARGIN + 150, top + 6), sentence(f"uncertain: {lesion.change.doubt}"), Style(18, AMBER))
        top, left = top + HEADING_HEIGHT, MARGIN
        for tile in _pairs(lesion, scene, height):
            page.place(tile, left, top)
            left += TILE_WIDTH + GAP
        if len(lesion.timeline.points) > 1:
            page.place(draw_sizes(lesion, (MARGIN + FULL_WIDTH - left, height + CAPTION_HEIGHT)), left, top)
        top += height + CAPTION_HEIGHT + GAP
    page.pictures = Area(MARGIN, TOP, FULL_WIDTH, top - GAP - TOP)
    return page


def _pairs(lesion: Lesion, scene: Scene, height: int) -> Iterator[Canvas]:
    """Earlier and present tiles in turn."""
    if not (change := lesion.change) or change.prior_long_axis_mm is None:
        return
    close_up, size = CloseUp(scene, scene.outline_of(lesion)), (TILE_WIDTH, height)
    long_axis_mm = lesion.size.long_axis.length_mm
    view = View(close_up.centre_mm, size, field_mm(max(change.prior_long_axis_mm, long_axis_mm)) / min(size))
    for earlier, volume in _matched(lesion.earlier_images, close_up):
        title = f"{words.counted(change.days, 'day')} earlier: {number(change.prior_long_axis_mm, 'mm')}"
        phase = words.joined([earlier.arterial_timing, words.PHASES[earlier.phase]], " ")
        yield captioned(_earlier(earlier, view, lesion_colour(lesion)), title, phase)
        yield captioned(
            close_up.outlined(volume, view), f"Now: {number(long_axis_mm, 'mm')}", words.phase_name(volume.call)
        )


def _matched(images: Sequence[EarlierImage], close_up: CloseUp) -> list[tuple[EarlierImage, AlignedVolume]]:
    """Like phase with like, led by the one that shows the lesion. Without a phase in common, any two."""
    aligned, showing = close_up.scene.findings.aligned, close_up.showing
    pairs = []
    for phase in dict.fromkeys([showing.call.phase, Phase.ARTERIAL, Phase.PORTAL, *(x.phase for x in images)]):
        best = showing if phase is showing.call.phase else aligned.best(phase)
        volumes = sorted(aligned.passes(phase), key=lambda volume: volume is not best)
        options = [(image, volume) for volume in volumes for image in images[::-1] if image.phase is phase]
        # A late arterial pass beside an early one makes any tumour look as if it had begun to enhance.
        alike = [(image, volume) for image, volume in options if image.arterial_timing is volume.call.arterial_timing]
        pairs += (alike or options)[:1]
    return pairs[:MOST_PAIRS] or [(image, showing) for image in images[:1]]


def _earlier(image: EarlierImage, like: View, colour: Colour) -> Canvas:
    rows, columns = image.values.shape
    grid = Grid((1, rows, columns), (1.0, *image.pixel_mm))
    view = View(grid.point((0, *(np.array([rows, columns]) - 1) / 2)), like.size, like.pixel_mm)
    window = LIVER_WINDOW_HU if image.is_ct else signal_window(image.values)
    picture = view.picture(image.values[None], grid, window)
    view.outline(picture, image.outline, grid, colour)
    view.annotate(picture, grid, "prior study")
    return picture
