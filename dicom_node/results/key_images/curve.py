"""A lesion's enhancement against that of the nearby liver."""

import numpy as np

from dicom_node.results.key_images.canvas import HEADING, NOTE, PANEL, Canvas, Style
from dicom_node.results.outlines import LIVER_COLOUR, lesion_colour
from dicom_node.results.text import wording as words
from inference.domain.lesion import Lesion
from inference.domain.protocol import Phase

DYNAMIC_PHASES = {
    Phase.PRECONTRAST: "Pre",
    Phase.ARTERIAL: "Art",
    Phase.PORTAL: "Portal",
    Phase.DELAYED: "Delay",
    Phase.TRANSITIONAL: "Trans",
    Phase.HEPATOBILIARY: "HBP",
}
MOST_LABELLED_POINTS = 6


def draw_curve(lesion: Lesion, unit: str, size: tuple[int, int]) -> Canvas:
    """Passes are evenly spaced: on a true time axis, the hepatobiliary phase would crowd the others into a corner."""
    width, height = size
    canvas = Canvas(width, height, PANEL)
    values = [value for value in lesion.values if value.phase in DYNAMIC_PHASES]
    if len(values) < 2:
        canvas.text((width / 2, height / 2), "No enhancement curve", NOTE, "mm")
        return canvas

    canvas.text((10, 8), unit.upper(), HEADING)
    colours = (LIVER_COLOUR, lesion_colour(lesion))
    canvas.text((width - 90, 8), "liver", Style(16, colours[0], bold=True), "ra")
    canvas.text((width - 10, 8), "lesion", Style(16, colours[1], bold=True), "ra")
    levels = np.array([(value.liver, value.lesion) for value in values])
    xs = np.linspace(36, width - 36, len(values)).tolist()
    ys = np.interp(levels, (levels.min(), max(levels.max(), levels.min() + 1e-9)), (height - 66, 64))
    canvas.rule(10, width - 10, height - 32)
    for curve, colour in zip(ys.T, colours, strict=True):
        canvas.line(list(zip(xs, curve, strict=True)), colour, 2.5, dot_radius=4.5)

    phases = [value.phase for value in values]
    is_sparse = len(values) <= MOST_LABELLED_POINTS
    for index in range(len(values)) if is_sparse else np.linspace(0, len(values) - 1, 5).round().astype(int):
        canvas.text((xs[index], height - 26), DYNAMIC_PHASES[phases[index]], Style(16), "ma")
        upper = levels[index].argmax()
        for which, colour in enumerate(colours):
            spot = xs[index], ys[index, which] + (-17 if which == upper else 18)
            canvas.text(spot, words.number(levels[index, which]), Style(17, colour), "mm")
    return canvas
