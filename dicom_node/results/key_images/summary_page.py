"""The first page: where the lesions are and what they seem to be, or why nothing was analysed."""

from dicom_node.results import wording as words
from dicom_node.results.key_images import canvas as look
from dicom_node.results.key_images.canvas import BOTTOM, GAP, MARGIN, TOP, WIDTH, Area, Canvas, Column, Style
from dicom_node.results.key_images.lesion_page import verdict_colour
from dicom_node.results.key_images.overview import Overview
from dicom_node.results.outlines import lesion_colour
from dicom_node.results.report import DETAILED_LESIONS, Report, general_impression, tally, worst_first
from dicom_node.results.stack import Stack
from inference.findings import Findings
from inference.lesions.lesion import Lesion

TITLE = "AI liver analysis"
SLICE_SIZE = (620, 476)
MAP_SIZE = (620, BOTTOM - TOP - SLICE_SIZE[1] - GAP)
TEXT_LEFT = MARGIN + SLICE_SIZE[0] + 28
TABLE_INDENTS = {"No.": 0, "Size": 52, "Segment": 160, "Type": 290, "LI-RADS": 560, "Image": 760}
LEAD = Style(22, look.BRIGHT)


def draw_summary(findings: Findings, report: Report, stack: Stack, overview: Overview) -> Canvas:
    phases = dict.fromkeys(words.phase_name(call) for call in findings.protocol.used)
    page = _page(f"{stack.volume.modality}: {words.joined(phases)}", report)
    lesions = worst_first(findings.lesions)
    listed = lesions[:DETAILED_LESIONS]
    grid = findings.anatomy.grid
    widest = grid.point((findings.anatomy.liver.sum((1, 2)).argmax(), 0, 0))
    point_mm = listed[0].size.long_axis.start_mm if listed else widest
    for picture, top, caption in (
        (
            overview.slice_through(point_mm, SLICE_SIZE, lesions),
            TOP,
            words.image_name(stack.volume, stack.frame_at(point_mm)),
        ),
        (overview.liver_map(MAP_SIZE, listed), BOTTOM - MAP_SIZE[1], "liver map, from the front"),
    ):
        picture.text((6, picture.image.height - 6), words.capitalised(caption), Style(17), "ld", halo=True)
        page.place(picture, MARGIN, top)

    column = Column(page, Area(TEXT_LEFT, TOP, WIDTH - MARGIN - TEXT_LEFT, BOTTOM - TOP))
    if listed:
        column.heading(f"{words.counted(len(lesions), 'lesion')}  ·  {words.series_name(stack.volume)}")
        _table(column, listed, stack)
        if rest := lesions[len(listed) :]:
            column.paragraph(tally(rest))
    column.heading("Liver" if listed else "Impression")
    for line in general_impression(findings):
        column.paragraph(line, LEAD)
    for figure, value in words.liver_figures(findings.liver):
        column.row(
            [(0, words.capitalised(figure.label), look.BODY), (560, words.number(value, figure.unit), look.BODY)]
        )
    for name, score in words.serum_scores(findings.liver):
        column.row([(0, name, look.BODY), (560, f"{words.number(score.value)}, {score.band}", look.BODY)])
    for heading, lines, style in (
        ("Limitations", report.limitations, Style(19, look.AMBER)),
        ("Not assessed", report.not_assessed, look.NOTE),
    ):
        if lines:
            column.heading(heading)
        for line in lines:
            column.paragraph(line, style)
    return page


def draw_refusal(report: Report) -> Canvas:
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


def _table(column: Column, lesions: list[Lesion], stack: Stack) -> None:
    column.row([(indent, name, look.NOTE) for name, indent in TABLE_INDENTS.items()])
    for lesion in lesions:
        frame = stack.frame_at(lesion.size.long_axis.start_mm)
        verdict, conditional = Style(21, verdict_colour(lesion), bold=True), words.conditional_category(lesion)
        cells = (
            (str(lesion.number), Style(21, lesion_colour(lesion), bold=True)),
            (words.number(lesion.size.long_axis.length_mm, "mm"), Style(21, look.BRIGHT)),
            (words.segments(lesion), Style(21)),
            (words.capitalised(words.lesion_type(lesion)), Style(21, verdict.colour)),
            (f"{conditional} if at risk" if conditional else words.assigned_category(lesion) or "", verdict),
            (str(frame.frame_number or frame.instance_number or ""), Style(21)),
        )
        column.row([(indent, *cell) for indent, cell in zip(TABLE_INDENTS.values(), cells, strict=True)])
        if change := words.change(lesion):
            column.row([(TABLE_INDENTS["Size"], change, look.NOTE)])
