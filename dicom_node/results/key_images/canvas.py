"""A dark page, and text and lines on it. Drawn with Pillow, which loads and draws far faster than a plot library."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import distribution
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont

from dicom_node.results.outlines import Colour
from dicom_node.results.text.wording import DISCLAIMER

WIDTH, HEIGHT, MARGIN, GAP = 1536, 1152, 24, 10
TOP, BOTTOM = 104, HEIGHT - 48
FULL_WIDTH = WIDTH - 2 * MARGIN
OVERSAMPLING = 3
"""Pillow does not smooth lines, so they are drawn larger and reduced."""

# No white: beside a CT image in a dark room it dazzles.
BLACK, PANEL, RULE = (0, 0, 0), (18, 20, 24), (58, 63, 72)
BRIGHT, PLAIN, FAINT = (232, 234, 237), (200, 204, 210), (148, 154, 164)
RED, AMBER, GREEN = (255, 122, 110), (240, 190, 90), (130, 205, 160)

Spot = tuple[float, float]
Size = tuple[int, int]
"""Width and height, in pixels."""


class Area(NamedTuple):
    """A rectangle on a page, in pixels."""

    left: int
    top: int
    width: int
    height: int

    @property
    def right(self) -> int:
        return self.left + self.width

    @property
    def bottom(self) -> int:
        return self.top + self.height


@dataclass(frozen=True)
class Style:
    """The size, colour and weight of text."""

    size: int = 20
    colour: Colour = PLAIN
    bold: bool = False

    @property
    def font(self) -> ImageFont.FreeTypeFont:
        return _font(self.size, self.bold)

    @property
    def line_height(self) -> int:
        return round(self.size * 1.35)


BODY, NOTE, HEADING, TITLE = Style(), Style(18, FAINT), Style(16, FAINT, bold=True), Style(32, BRIGHT, bold=True)
SMALL = Style(17)


@cache
def _font(size: int, bold: bool) -> ImageFont.FreeTypeFont:
    """A server may have no fonts, and Pillow's own lacks signs such as ≥. Matplotlib brings DejaVu along."""
    name = f"matplotlib/mpl-data/fonts/ttf/DejaVuSans{'-Bold' if bold else ''}.ttf"
    path = distribution("matplotlib").locate_file(name)
    return ImageFont.truetype(str(path), size, layout_engine=ImageFont.Layout.BASIC)


class Canvas:
    """A picture to draw on."""

    def __init__(self, width: int, height: int, colour: Colour = BLACK) -> None:
        self.image = Image.new("RGB", (width, height), colour)
        self.draw = ImageDraw.Draw(self.image)

    def text(self, spot: Spot, text: str, style: Style = BODY, anchor: str = "la", *, halo: bool = False) -> None:
        """A halo keeps text legible on top of an image."""
        self.draw.text(spot, text, style.colour, style.font, anchor, stroke_width=2 * halo, stroke_fill=BLACK)

    def line(self, spots: Sequence[Spot], colour: Colour, width: float = 2, dot_radius: float = 0) -> None:
        xs, ys = zip(*spots, strict=True)
        pad = width + dot_radius + 1
        left, top = int(min(xs) - pad), int(min(ys) - pad)
        ink = Image.new("L", (OVERSAMPLING * int(max(xs) + pad - left), OVERSAMPLING * int(max(ys) + pad - top)))
        draw = ImageDraw.Draw(ink)
        large = [(OVERSAMPLING * (x - left), OVERSAMPLING * (y - top)) for x, y in spots]
        draw.line(large, 255, round(OVERSAMPLING * width), joint="curve")
        for spot in large if dot_radius else ():
            draw.circle(spot, OVERSAMPLING * dot_radius, 255)
        self.image.paste(colour, (left, top), ink.reduce(OVERSAMPLING))

    def rule(self, left: int, right: int, y: float) -> None:
        self.draw.line([(left, y), (right, y)], RULE)

    def place(self, part: "Canvas", left: int, top: int) -> None:
        self.image.paste(part.image, (left, top))


class Sheet(Canvas):
    """A whole page, with its title and the disclaimer."""

    def __init__(self, caption: str, title: str, subtitle: str, colour: Colour = BRIGHT) -> None:
        super().__init__(WIDTH, HEIGHT)
        self.caption = caption
        self.pictures: Area | None = None
        """The part that holds the pictures. The rest repeats the report, for viewers that show no SR."""
        self._title_end = MARGIN + TITLE.font.getlength(title)
        self.text((MARGIN, 16), title, replace(TITLE, colour=colour))
        self.text((MARGIN, 60), subtitle, Style(22))
        self.rule(MARGIN, WIDTH - MARGIN, BOTTOM + 10)
        self.text((MARGIN, BOTTOM + 18), DISCLAIMER, NOTE)

    def verdict(self, text: str, colour: Colour) -> None:
        """Writes the page's answer opposite its title, as large as fits."""
        room = WIDTH - 2 * MARGIN - self._title_end
        size = min(TITLE.size, int(TITLE.size * room / TITLE.font.getlength(text)))
        self.text((WIDTH - MARGIN, 46), text, Style(size, colour, bold=True), "rs")


def wrapped(text: str, style: Style, width: int) -> list[str]:
    """The text in lines of at most `width` pixels."""
    lines, used = [""], 0.0
    for word in re.split(r"\s+(?!(?:mm|mL|HU)\b)", text):  # a number stays with its unit
        length = style.font.getlength(f"{word} ")
        if used and used + length > width:
            lines.append("")
            used = 0
        lines[-1] += f"{word} "
        used += length
    return lines


class Column:
    """Text that flows down an area. What does not fit is left out, and the last line says so."""

    def __init__(self, canvas: Canvas, area: Area) -> None:
        self._canvas, self._area = canvas, area
        self._y = area.top
        self._is_full = False

    def heading(self, text: str) -> None:
        self._y += 14 * (self._y > self._area.top)
        if self._has_room(HEADING.line_height + 8 + BODY.line_height):
            self._canvas.text((self._area.left, self._y), text.upper(), HEADING)
            self._y += HEADING.line_height + 8
            self._canvas.rule(self._area.left, self._area.right, self._y - 6)

    def paragraph(self, text: str, style: Style = BODY) -> None:
        self.row([(0, text, style)])

    def section(self, heading: str, paragraphs: Sequence[str], style: Style = BODY) -> None:
        """Nothing, if there are no paragraphs."""
        if paragraphs:
            self.heading(heading)
        for text in paragraphs:
            self.paragraph(text, style)

    def row(self, cells: Sequence[tuple[int, str, Style]]) -> None:
        """Each cell begins at its own indent, and ends where the next begins."""
        ends = [*(indent for indent, _, _ in cells[1:]), self._area.width]
        blocks = [(x, wrapped(text, style, end - x), style) for (x, text, style), end in zip(cells, ends, strict=True)]
        height = max(len(lines) * style.line_height for _, lines, style in blocks)
        if self._has_room(height):
            for x, lines, style in blocks:
                for index, line in enumerate(lines):
                    baseline = self._y + max(style.size for _, _, style in cells) + index * style.line_height
                    self._canvas.text((self._area.left + x, baseline), line, style, "ls")
            self._y += height + 4

    def _has_room(self, height: int) -> bool:
        if not self._is_full and self._y + height > self._area.bottom - NOTE.line_height:
            self._canvas.text((self._area.left, self._y), "More in the text report.", Style(NOTE.size, AMBER))
            self._is_full = True
        return not self._is_full
