"""One lesion: its outline and calipers, its phases side by side, its curve, and the way to its category."""

from collections.abc import Iterator

import numpy as np

from dicom_node.results.key_images import canvas as look
from dicom_node.results.key_images.canvas import BOTTOM, GAP, MARGIN, TOP, WIDTH, Area, Canvas, Column, Style
from dicom_node.results.key_images.curve import DYNAMIC_PHASES, draw_curve
from dicom_node.results.key_images.overview import LiverOverview
from dicom_node.results.key_images.view import LIVER_WINDOW_HU, View, Window, signal_window
from dicom_node.results.outlines import Colour, lesion_colour
from dicom_node.results.rounding import fixed
from dicom_node.results.stack import Stack
from dicom_node.results.text import wording as words
from dicom_node.results.text.report import concern, place, reasoning
from dicom_node.results.text.wording import joined, number
from inference.domain.aligned import AlignedStudy, AlignedVolume
from inference.domain.findings import Findings
from inference.domain.lesion import Feature, Lesion, PhaseValue, Presence
from inference.domain.protocol import Phase
from inference.domain.study import Modality

SIDE = 364
"""Of the left column, and of the largest tile."""
RIGHT = Area(MARGIN + SIDE + GAP, TOP, WIDTH - 2 * MARGIN - SIDE - GAP, BOTTOM - TOP)
MOST_TILES = 10
NEARBY_LIVER_MM = 22
"""How much is shown on each side of a lesion."""
SMALLEST_FIELD_MM = 84
"""Enlarged further, noise looks like a lesion and the anatomy is lost."""
MAJOR_FEATURES = (Feature.NONRIM_APHE, Feature.NONPERIPHERAL_WASHOUT, Feature.CAPSULE)
"""Their evidence matters even where they are absent."""
SIGNS = {Presence.PRESENT: "●", Presence.ABSENT: "○", Presence.NOT_ASSESSABLE: "?"}
CAPTION = Style(18, look.BRIGHT, bold=True)
CAPTION_HEIGHT = 50


def verdict_colour(lesion: Lesion) -> Colour:
    """Red, amber or green, by how worrying the lesion is."""
    return look.RED if concern(lesion) >= 5 else look.AMBER if concern(lesion) >= 2 else look.GREEN


def draw_lesion_page(lesion: Lesion, findings: Findings, stack: Stack, overview: LiverOverview) -> Canvas:
    """The key image of one lesion."""
    title = joined([f"{words.lesion_name(lesion)}: {words.diameters(lesion)}", words.site(lesion)])
    details = [number(lesion.size.volume_ml, "mL"), words.change(lesion, briefly=True), place(lesion, stack)]
    page = look.new_page(title, joined(details, "  ·  "), lesion_colour(lesion))
    answers = [*filter(None, [words.category(lesion)]), words.capitalised(words.lesion_type(lesion))]
    for answer, top, size in zip(answers, (16, 60), (32, 22), strict=False):
        page.text((WIDTH - MARGIN, top), answer, Style(size, verdict_colour(lesion), bold=True), "ra")

    aligned = findings.aligned
    shown = _shown_volumes(aligned)
    windows = _windows(shown, _view(lesion, aligned, SIDE), aligned)
    page.place(_measured_tile(lesion, findings, windows[aligned.reference]), MARGIN, TOP)
    top = TOP + SIDE + CAPTION_HEIGHT + GAP
    height = (BOTTOM - top - GAP) // 2
    page.place(overview.slice_through(lesion.size.long_axis.start_mm, (SIDE, height), [lesion]), MARGIN, top)
    unit = "HU" if aligned.modality is Modality.CT else "signal"
    page.place(draw_curve(lesion, unit, (SIDE, height)), MARGIN, top + height + GAP)

    columns = max(len(shown), 3) if len(shown) <= 5 else 5
    side = (RIGHT.width - (columns - 1) * GAP) // columns
    view = _view(lesion, aligned, side)
    tiles = [_phase_tile(lesion, volume, view, windows[volume], aligned) for volume in shown]
    if len(shown) == 1:
        tiles += _neighbouring_slices(lesion, view, windows[aligned.reference], stack)
    for index, tile in enumerate(tiles):
        row, column = divmod(index, columns)
        top = TOP + row * (side + CAPTION_HEIGHT + GAP)
        page.place(tile, RIGHT.left + column * (side + GAP), top)
    top += side + CAPTION_HEIGHT + GAP
    text = Column(page, Area(RIGHT.left + 12, top + 6, RIGHT.width - 12, BOTTOM - top - 6))
    _explain(text, lesion, is_short_of_room=len(shown) > columns)
    return page


def _shown_volumes(aligned: AlignedStudy) -> list[AlignedVolume]:
    """Every volume if there is room, else the best of each phase. What could not be aligned shows another place."""
    volumes = aligned.passes(*Phase)
    if len(volumes) > MOST_TILES:
        volumes = [volume for volume in volumes if volume is aligned.best(volume.call.phase)]
    volumes.sort(key=lambda volume: list(Phase).index(volume.call.phase))
    return volumes[:MOST_TILES]


def _view(lesion: Lesion, aligned: AlignedStudy, side: int) -> View:
    long_axis, short_axis = lesion.size.long_axis, lesion.size.short_axis
    ends = np.array([long_axis.start_mm, long_axis.end_mm, short_axis.start_mm, short_axis.end_mm])
    indices = aligned.grid.to_index(ends)
    centre_mm = aligned.grid.point((indices.min(0) + indices.max(0)) / 2)
    return View(centre_mm, (side, side), max(long_axis.length_mm + 2 * NEARBY_LIVER_MM, SMALLEST_FIELD_MM) / side)


def _windows(shown: list[AlignedVolume], view: View, aligned: AlignedStudy) -> dict[AlignedVolume, Window]:
    """The dynamic phases share a window, so that brighter on the page means more enhancement."""
    volumes = [*shown, aligned.reference]
    if aligned.modality is Modality.CT:
        return dict.fromkeys(volumes, LIVER_WINDOW_HU)
    parts = {volume: view.shown(volume.values, aligned.grid) for volume in volumes}
    windows = {volume: signal_window(part) for volume, part in parts.items()}
    for phases in (DYNAMIC_PHASES, (Phase.IN_PHASE, Phase.OPPOSED_PHASE)):
        if alike := [volume for volume in volumes if volume.call.phase in phases]:
            windows |= dict.fromkeys(alike, max((windows[volume] for volume in alike), key=lambda window: window[1]))
    return windows


def _measured_tile(lesion: Lesion, findings: Findings, window: Window) -> Canvas:
    reference, grid = findings.aligned.reference, findings.anatomy.grid
    view, volume = _view(lesion, findings.aligned, SIDE), reference.call.volume
    picture = view.picture(volume.pixels, volume.grid, window)
    view.outline(picture, view.plane(findings.anatomy.lesions, grid) == lesion.number, grid, lesion_colour(lesion))
    for caliper in (lesion.size.long_axis, lesion.size.short_axis):
        view.caliper(picture, caliper, grid)
    view.mark_sides(picture, grid)
    return _captioned(picture, words.diameters(lesion), f"outlined on {words.phase_name(reference.call)}")


def _phase_tile(lesion: Lesion, volume: AlignedVolume, view: View, window: Window, aligned: AlignedStudy) -> Canvas:
    """An outline would hide a capsule or a rim, so four ticks point at the lesion from outside."""
    picture = view.picture(volume.values, aligned.grid, window)
    middle, reach = view.size[0] / 2, (lesion.size.long_axis.length_mm / 2 + 5) / view.pixel_mm
    for x, y in np.array([(1, 1), (1, -1), (-1, 1), (-1, -1)]) / np.sqrt(2):
        picture.line([(middle + x * r, middle + y * r) for r in (reach, reach + 14)], lesion_colour(lesion))
    view.mark_sides(picture, aligned.grid)
    b_value = volume.call.volume.acquisition.b_value if volume.call.phase is Phase.DWI else None
    name = joined([words.phase_name(volume.call), None if b_value is None else f"b {number(b_value)}"], " ")
    picture.text((6, view.size[1] - 6), words.series_name(volume.call.volume), Style(16), "ld", halo=True)
    value = _value_in(volume, lesion, aligned)
    unit = "HU" if aligned.modality is Modality.CT else ""
    levels = f"{number(value.lesion, unit)}, liver {number(value.liver)}" if value else ""
    return _captioned(picture, words.capitalised(name), levels)


def _neighbouring_slices(lesion: Lesion, view: View, window: Window, stack: Stack) -> Iterator[Canvas]:
    """With one phase there is room for the slices above and below, which tell a lesion from a vessel or a fissure."""
    grid = stack.volume.grid
    depth = round(grid.to_index(view.centre_mm)[0])
    step = max(round(lesion.size.long_axis.length_mm / 4 / grid.spacing_mm[0]), 1)
    for other, direction in ((depth + step, "above"), (depth - step, "below")):
        if 0 <= other < grid.shape[0]:
            moved = view.through(grid.point((other, 0, 0)), grid)
            picture = moved.picture(stack.volume.pixels, grid, window)
            moved.mark_sides(picture, grid)
            title = f"{number(fixed(step * grid.spacing_mm[0], 1), 'mm')} {direction}"
            yield _captioned(picture, title, words.image_name(stack.volume, stack.frame_at(moved.centre_mm)))


def _value_in(volume: AlignedVolume, lesion: Lesion, aligned: AlignedStudy) -> PhaseValue | None:
    """None where a pass missed the lesion, since the values then cannot be told apart."""
    passes = aligned.passes(volume.call.phase)
    values = [value for value in lesion.values if value.phase is volume.call.phase]
    return values[passes.index(volume)] if len(values) == len(passes) else None


def _captioned(picture: Canvas, title: str, note: str) -> Canvas:
    width, height = picture.image.size
    tile = Canvas(width, height + CAPTION_HEIGHT, look.PANEL)
    tile.place(picture, 0, 0)
    tile.text((8, height + 3), title, CAPTION)
    tile.text((8, height + 26), note, Style(17))
    return tile


def _explain(column: Column, lesion: Lesion, *, is_short_of_room: bool) -> None:
    if steps := reasoning(lesion):
        column.heading("Reasoning")
    for step in steps:
        column.paragraph(step)
    if lesion.observations:
        column.heading("Features:   " + "   ".join(f"{sign} {presence}" for presence, sign in SIGNS.items()))
    detailed = [each for each in lesion.observations if each.feature in MAJOR_FEATURES]
    if not is_short_of_room:
        detailed += [each for each in lesion.observations if each.present and each not in detailed]
    for each in detailed:
        style = Style(19, look.BRIGHT, bold=True) if each.present else Style(19, look.FAINT)
        label = words.capitalised(each.feature.label)
        column.row([(0, SIGNS[each.presence], style), (26, label, style), (350, each.evidence, Style(18))])
    for presence in Presence:
        rest = [
            each.feature.label for each in lesion.observations if each.presence is presence and each not in detailed
        ]
        if rest:
            style = Style(18, look.BRIGHT) if presence is Presence.PRESENT else look.NOTE
            column.row([(0, SIGNS[presence], style), (26, words.capitalised(joined(rest)), style)])
    if lesion.opinions:
        column.heading("Second readers")
    for opinion in lesion.opinions:
        column.paragraph(words.opinion(opinion), Style(18))
