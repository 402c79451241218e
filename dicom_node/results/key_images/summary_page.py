"""The first page: where the lesions are and what they seem to be, or why nothing was analysed."""

from dicom_node.results.key_images import canvas as look
from dicom_node.results.key_images.canvas import BOTTOM, GAP, MARGIN, TOP, WIDTH, Area, Canvas, Column, Style
from dicom_node.results.key_images.lesion_page import verdict_colour
from dicom_node.results.key_images.overview import LiverOverview
from dicom_node.results.outlines import lesion_colour
from dicom_node.results.stack import Stack
from dicom_node.results.text import wording as words
from dicom_node.results.text.report import (
    DETAILED_LESIONS,
    Report,
    general_impression,
    incompleteness,
    tally,
    worst_first,
)
from inference.domain.anatomy import Anatomy
from inference.domain.findings import Findings
from inference.domain.lesion import Lesion
from inference.domain.liver import LiverAssessment
from inference.imaging.grid import Point

TITLE = "AI liver analysis"
SLICE_SIZE = (620, 530)
MAP_SIZE = (620, BOTTOM - TOP - SLICE_SIZE[1] - GAP)
TEXT_LEFT = MARGIN + SLICE_SIZE[0] + 28
TABLE_INDENTS = {"No.": 0, "Size": 52, "Segment": 156, "Type": 320, "LI-RADS": 560, "Image": 760}
LEAD = Style(22, look.BRIGHT)


def draw_summary(findings: Findings, report: Report, stack: Stack, overview: LiverOverview) -> Canvas:
    """The first key image of an analysed study."""
    phases = dict.fromkeys(words.phase_name(call) for call in findings.protocol.used)
    page = _page(f"{stack.volume.modality}: {words.joined(phases)}", report)
    lesions = worst_first(findings.lesions)
    listed, rest = lesions[:DETAILED_LESIONS], lesions[DETAILED_LESIONS:]

    point_mm = listed[0].size.long_axis.start_mm if listed else _on_largest_slice(findings.anatomy)
    image_name = words.image_name(stack.volume, stack.frame_at(point_mm))
    _show(page, overview.slice_through(point_mm, SLICE_SIZE, lesions), TOP, words.capitalised(image_name))
    _show(page, overview.liver_map(MAP_SIZE, listed), BOTTOM - MAP_SIZE[1], "Liver and spleen from the front")

    column = Column(page, Area(TEXT_LEFT, TOP, WIDTH - MARGIN - TEXT_LEFT, BOTTOM - TOP))
    found = f": {words.counted(len(lesions), 'lesion')}, outlined on {words.series_name(stack.volume)}"
    column.heading(f"Impression{found if lesions else ''}")
    for line in incompleteness(findings):
        column.paragraph(line, Style(22, look.AMBER))
    if listed:
        _table(column, listed, stack)
    if rest:
        column.paragraph(tally(rest))
    for line in general_impression(findings):
        column.paragraph(line, LEAD)
    _notes(column, "Limitations", report.limitations, Style(19, look.AMBER))
    _liver(column, findings.liver)
    _notes(column, "Not assessed", report.not_assessed, look.NOTE)
    return page


def draw_refusal(report: Report) -> Canvas:
    """The only key image of a study that was not analysed."""
    page = _page("", report)
    column = Column(page, Area(MARGIN, 3 * TOP, WIDTH - 2 * MARGIN, BOTTOM - 3 * TOP))
    for line in report.impression:
        column.paragraph(line, Style(32, look.AMBER))
    return page


def _page(subtitle: str, report: Report) -> Canvas:
    page = look.new_page(TITLE, subtitle)
    if report.replacement:
        page.text((WIDTH - MARGIN, 24), "Revised: replaces the earlier AI results", Style(22, look.AMBER), "ra")
    return page


def _on_largest_slice(anatomy: Anatomy) -> Point:
    return anatomy.grid.point((anatomy.liver.sum((1, 2)).argmax(), 0, 0))


def _show(page: Canvas, picture: Canvas, top: int, caption: str) -> None:
    picture.text((6, picture.image.height - 6), caption, Style(17), "ld", halo=True)
    page.place(picture, MARGIN, top)


def _notes(column: Column, heading: str, lines: tuple[str, ...], style: Style) -> None:
    if lines:
        column.heading(heading)
    for line in lines:
        column.paragraph(line, style)


def _liver(column: Column, liver: LiverAssessment) -> None:
    rows = {figure.label: words.number(value, figure.unit) for figure, value in words.liver_figures(liver)}
    rows |= {name: f"{words.number(score.value)}, {score.band}" for name, score in words.serum_scores(liver)}
    if rows:
        column.heading("Liver")
    for label, value in rows.items():
        column.row([(0, words.capitalised(label), look.BODY), (TABLE_INDENTS["LI-RADS"], value, look.BODY)])


def _table(column: Column, lesions: list[Lesion], stack: Stack) -> None:
    column.row([(indent, name, look.NOTE) for name, indent in TABLE_INDENTS.items()])
    for lesion in lesions:
        frame = stack.frame_at(lesion.size.long_axis.start_mm)
        verdict, conditional = Style(21, verdict_colour(lesion), bold=True), words.conditional_category(lesion)
        cells = (
            (str(lesion.number), Style(21, lesion_colour(lesion), bold=True)),
            (words.number(lesion.size.long_axis.length_mm, "mm"), Style(21, look.BRIGHT)),
            (words.segments(lesion, ", "), Style(21)),
            (words.capitalised(words.lesion_type(lesion)), Style(21, verdict.colour)),
            (f"{conditional} if at risk" if conditional else words.assigned_category(lesion) or "", verdict),
            (str(frame.frame_number or frame.instance_number or ""), Style(21)),
        )
        column.row([(indent, *cell) for indent, cell in zip(TABLE_INDENTS.values(), cells, strict=True)])
        if change := words.change(lesion):
            column.row([(TABLE_INDENTS["Size"], change, look.NOTE)])
