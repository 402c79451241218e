"""Two small charts of a lesion: its enhancement against the liver's, and its size over time."""

import numpy as np

from dicom_node.results.key_images.canvas import BRIGHT, FAINT, HEADING, PANEL, Canvas, Size, Style
from dicom_node.results.outlines import LIVER_COLOUR, Colour, lesion_colour
from dicom_node.results.text import wording as words
from inference.domain.lesion import Lesion, PhaseValue
from inference.domain.protocol import Phase

DYNAMIC_PHASES = {
    Phase.PRECONTRAST: "Pre",
    Phase.ARTERIAL: "Art",
    Phase.PORTAL: "Portal",
    Phase.DELAYED: "Delay",
    Phase.TRANSITIONAL: "Trans",
    Phase.HEPATOBILIARY: "HBP",
}
INSET = 50
LABEL_WIDTH = 70

Curves = dict[tuple[str, Colour], list[float | None]]
"""By name and colour, a value for each place on the horizontal axis."""


def dynamic_values(lesion: Lesion) -> list[PhaseValue]:
    """The points of a lesion's enhancement curve."""
    return [value for value in lesion.values if value.phase in DYNAMIC_PHASES]


def draw_enhancement(lesion: Lesion, unit: str, size: Size) -> Canvas:
    """Passes are evenly spaced: on a true time axis, the hepatobiliary phase would crowd the others into a corner."""
    values = dynamic_values(lesion)
    curves: Curves = {
        ("liver", LIVER_COLOUR): [value.liver for value in values],
        ("lesion", lesion_colour(lesion)): [value.lesion for value in values],
    }
    xs = np.linspace(INSET, size[0] - INSET, len(values)).tolist()
    lowest = min(min(value.liver, value.lesion) for value in values)
    return _chart(size, unit, xs, [DYNAMIC_PHASES[value.phase] for value in values], curves, lowest)


def draw_sizes(lesion: Lesion, size: Size) -> Canvas:
    """The axis starts at 0 mm, so that a small change looks small. It counts days, since a date identifies."""
    points = lesion.timeline.points
    days = [(point.day - points[-1].day).days for point in points]
    span = (min(days[0], -1), 0), (INSET, size[0] - INSET)
    curves: Curves = {("long axis", lesion_colour(lesion)): [point.long_axis_mm for point in points]}
    if lesion.treatment and any(point.enhancing_mm is not None for point in points):
        curves["enhancing", BRIGHT] = [point.enhancing_mm for point in points]
    labels = [*(f"{day} days" for day in days[:-1]), "now"]
    canvas = _chart(size, "mm", np.interp(days, *span).tolist(), labels, curves, 0)
    if lesion.treatment and lesion.treatment.day and points[0].day <= lesion.treatment.day:
        x = float(np.interp((lesion.treatment.day - points[-1].day).days, *span))
        canvas.line([(x, size[1] - 46), (x, size[1] - 32)], FAINT)
        canvas.text((x + 5, size[1] - 35), "treated", Style(15, FAINT), "ld")
    return canvas


def _chart(size: Size, unit: str, xs: list[float], labels: list[str], curves: Curves, lowest: float) -> Canvas:
    width, height = size
    canvas = Canvas(width, height, PANEL)
    canvas.text((10, 8), unit, HEADING)
    canvas.rule(10, width - 10, height - 32)
    levels = np.array(list(curves.values()), float)
    ys = np.interp(levels, (lowest, max(np.nanmax(levels), lowest + 1e-9)), (height - 66, 64))
    labelled = _spaced(xs)
    for index in labelled:
        canvas.text((xs[index], height - 26), labels[index], Style(16), "ma")
    right = width - 10.0
    for which, (name, colour) in reversed(list(enumerate(curves))):
        style = Style(16, colour, bold=True)
        canvas.text((right, 8), name, style, "ra")
        right -= style.font.getlength(name) + 20
        known = np.flatnonzero(np.isfinite(levels[which])).tolist()
        canvas.line([(xs[index], ys[which, index]) for index in known], colour, 2.5, dot_radius=4.5)
        for index in set(known) & set(labelled):
            spot = xs[index], ys[which, index] + (-17 if which == np.nanargmax(levels[:, index]) else 18)
            canvas.text(spot, words.number(levels[which, index]), Style(17, colour), "mm")
    return canvas


def _spaced(xs: list[float]) -> list[int]:
    """The places that have room for a label. The last and the first go before the others."""
    chosen: list[int] = []
    for index in (len(xs) - 1, *range(len(xs) - 1)):
        if all(abs(xs[index] - xs[other]) >= LABEL_WIDTH for other in chosen):
            chosen.append(index)
    return chosen
