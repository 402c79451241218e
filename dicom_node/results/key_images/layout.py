"""Where things go on the page of a lesion or a thrombus: close views, then wider ones, then the text."""

from collections.abc import Callable, Sequence

from dicom_node.results.key_images.canvas import (
    BOTTOM,
    FULL_WIDTH,
    GAP,
    MARGIN,
    RULE,
    TOP,
    Area,
    Canvas,
    Column,
    Sheet,
    Size,
)
from dicom_node.results.key_images.tiles import CAPTION_HEIGHT, MOST_PHASE_TILES, CloseUp

LARGEST_SIDE = 364
MOST_IN_A_ROW = 6

Drawing = Callable[[Size], Canvas]


def lay_out(page: Sheet, close_up: CloseUp, panels: Sequence[Drawing]) -> tuple[Column, Column]:
    """Draws the outlined tile, a plain one for each phase, and the panels. Returns the two columns left for text."""
    has_one_phase = len(close_up.volumes) == 1
    count = 1 + len(close_up.volumes) + 2 * has_one_phase
    is_crowded = count > MOST_IN_A_ROW
    # On a crowded page the outlined tile keeps its width, and the others stand beside it in two rows.
    left = MARGIN + (LARGEST_SIDE + GAP) * is_crowded
    columns = MOST_PHASE_TILES // 2 if is_crowded else count
    width = (MARGIN + FULL_WIDTH - left + GAP) // columns - GAP
    size = width, min(width, LARGEST_SIDE)
    step = size[1] + CAPTION_HEIGHT + GAP
    tiles = [close_up.plain(volume, size) for volume in close_up.volumes]
    if has_one_phase:
        tiles += close_up.neighbouring_slices(size)
    if is_crowded:
        page.place(close_up.measured((LARGEST_SIDE, size[1] + step)), MARGIN, TOP)
    else:
        tiles.insert(0, close_up.measured(size))
    for index, tile in enumerate(tiles):
        row, column = divmod(index, columns)
        page.place(tile, left + column * (width + GAP), TOP + row * step)

    top, height = TOP + (1 + is_crowded) * step, 210 if is_crowded else 320
    width = (FULL_WIDTH + GAP) // len(panels) - GAP
    for index, draw in enumerate(panels):
        panel = draw((width, height))
        panel.draw.rectangle((0, 0, width - 1, height - 1), outline=RULE)
        page.place(panel, MARGIN + index * (width + GAP), top)
    page.pictures = Area(MARGIN, TOP, FULL_WIDTH, top + height - TOP)

    top, width = page.pictures.bottom + 14, FULL_WIDTH // 2 - 16
    first, second = (Area(x, top, width, BOTTOM - top) for x in (MARGIN, MARGIN + FULL_WIDTH - width))
    return Column(page, first), Column(page, second)
