"""The first page: where the lesions are and what they seem to be, or why nothing was analysed."""

from dicom_node.results.key_images import canvas as look
from dicom_node.results.key_images.canvas import BOTTOM, FULL_WIDTH, GAP, MARGIN, TOP, WIDTH, Area, Column, Sheet, Style
from dicom_node.results.key_images.lesion_page import verdict_colour
from dicom_node.results.key_images.overview import LiverOverview
from dicom_node.results.key_images.scene import Scene
from dicom_node.results.outlines import Outline, lesion_colour
from dicom_node.results.stack import Stack
from dicom_node.results.text import wording as words
from dicom_node.results.text.report import DETAILED_LESIONS, Report, general_impression, shortfalls, tally, worst_first
from inference.domain.lesion import Lesion
from inference.domain.liver import LiverAssessment

TITLE = "AI liver analysis"
PICTURES = Area(MARGIN, TOP, 620, BOTTOM - TOP)
SLICE_HEIGHT = 530
TEXT_LEFT = PICTURES.right + 28
TABLE_INDENTS = {"No.": 0, "Size": 52, "Segment": 156, "Finding": 320, "Image": 760}
FIGURE_INDENT = 560
LEAD = Style(21, look.BRIGHT)


def draw_summary(scene: Scene, report: Report, overview: LiverOverview) -> Sheet:
    """The first key image of an analysed study."""
    findings, stack = scene.findings, scene.stack
    phases = dict.fromkeys(words.phase_name(call) for call in findings.protocol.used)
    page = _page(f"{stack.volume.modality}: {words.joined(phases)}", report)
    lesions = worst_first(findings.lesions)
    listed, rest = lesions[:DETAILED_LESIONS], lesions[DETAILED_LESIONS:]
    _pictures(
        page, scene, overview, [*map(scene.outline_of, listed), *(each for each in scene.marked if each.thrombus)]
    )

    column = Column(page, Area(TEXT_LEFT, TOP, WIDTH - MARGIN - TEXT_LEFT, BOTTOM - TOP))
    found = f": {words.counted(len(lesions), 'lesion')}, outlined on {words.series_name(stack.volume)}"
    column.heading(f"Impression{found if lesions else ''}")
    for line in shortfalls(findings):
        column.paragraph(line, Style(LEAD.size, look.AMBER))
    if listed:
        _table(column, listed, stack)
    if rest:
        column.paragraph(tally(rest))
    for line in general_impression(findings):
        column.paragraph(line, LEAD)
    column.section("Limitations", report.limitations, Style(18, look.AMBER))
    _liver(column, findings.liver)
    column.section("Not assessed", report.not_assessed, look.NOTE)
    return page


def draw_refusal(report: Report) -> Sheet:
    """The only key image of a study that was not analysed."""
    page = _page("", report)
    column = Column(page, Area(MARGIN, 3 * TOP, FULL_WIDTH, BOTTOM - 3 * TOP))
    for line in report.impression:
        column.paragraph(line, Style(32, look.AMBER))
    return page


def _page(subtitle: str, report: Report) -> Sheet:
    page = Sheet("Summary", TITLE, subtitle)
    if report.replacement:
        page.text((WIDTH - MARGIN, 24), "Revised: replaces the earlier AI results", Style(22, look.AMBER), "ra")
    return page


def _pictures(page: Sheet, scene: Scene, overview: LiverOverview, listed: list[Outline]) -> None:
    """The slice through the first of the listed, or else the liver's largest, and the map."""
    first = (listed or scene.outlines)[0]
    size = PICTURES.width, SLICE_HEIGHT
    page.place(overview.slice_through(first.long_axis.start_mm, size, scene.showing(first)), MARGIN, TOP)
    top = TOP + SLICE_HEIGHT + GAP
    page.place(overview.liver_map((PICTURES.width, BOTTOM - top), listed), MARGIN, top)
    page.pictures = PICTURES


def _liver(column: Column, liver: LiverAssessment) -> None:
    rows = {figure.label: words.number(value, figure.unit) for figure, value in words.liver_figures(liver)}
    rows |= {name: f"{words.number(score.value)}, {score.band}" for name, score in words.serum_scores(liver)}
    if rows:
        column.heading("Liver")
    for label, value in rows.items():
        column.row([(0, words.capitalised(label), look.BODY), (FIGURE_INDENT, value, look.BODY)])


def _table(column: Column, lesions: list[Lesion], stack: Stack) -> None:
    column.row([(indent, name, look.NOTE) for name, indent in TABLE_INDENTS.items()])
    for lesion in lesions:
        frame = stack.frame_at(lesion.size.long_axis.start_mm)
        cells = (
            (str(lesion.number), Style(21, lesion_colour(lesion), bold=True)),
            (words.number(lesion.size.long_axis.length_mm, "mm"), Style(21, look.BRIGHT)),
            (words.segments(lesion, ", "), Style(21)),
            (
                words.capitalised(words.joined([words.lesion_type(lesion), words.category(lesion)])),
                Style(20, verdict_colour(lesion), bold=True),
            ),
            (str(frame.frame_number or frame.instance_number or ""), Style(21)),
        )
        column.row([(indent, *cell) for indent, cell in zip(TABLE_INDENTS.values(), cells, strict=True)])
        if change := words.change(lesion, briefly=True):
            column.row([(TABLE_INDENTS["Size"], change, look.NOTE)])
