"""The first page: where the lesions are and what they seem to be, or why nothing was analysed."""

import re
from collections.abc import Sequence

from dicom_node.results.key_images import canvas as look
from dicom_node.results.key_images.canvas import BOTTOM, FULL_WIDTH, GAP, MARGIN, TOP, WIDTH, Area, Column, Sheet, Style
from dicom_node.results.key_images.lesion_page import verdict_colour
from dicom_node.results.key_images.overview import LiverOverview
from dicom_node.results.key_images.scene import Scene
from dicom_node.results.outlines import Outline, lesion_colour
from dicom_node.results.stack import Stack
from dicom_node.results.text import wording as words
from dicom_node.results.text.impression import general_impression, shortfalls, tally
from dicom_node.results.text.report import DETAILED_LESIONS, Report
from dicom_node.results.text.review import review_impression
from dicom_node.results.text.veins import vein_impression
from inference.domain.lesion import Lesion
from inference.domain.liver import LiverAssessment
from inference.domain.ranking import worst_first
from inference.domain.treatment import Response

TITLE = "AI liver analysis"
PICTURES = Area(MARGIN, TOP, 620, BOTTOM - TOP)
SLICE_HEIGHT = 530
TEXT_LEFT = PICTURES.right + 28
TABLE_INDENTS = {"No.": 0, "Size": 44, "Segment": 134, "Finding": 274, "Image": 774}
FIGURE_INDENT = 490
LEAD = Style(20, look.BRIGHT)
CELL = 19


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
    for line in review_impression(findings):
        is_verified = findings.review is not None and findings.review.is_verified
        column.paragraph(line, Style(LEAD.size, look.GREEN if is_verified else look.AMBER))
    for line in shortfalls(findings):
        column.paragraph(line, Style(LEAD.size, look.AMBER))
    for line in vein_impression(findings):
        column.paragraph(line, Style(LEAD.size, look.RED, bold=True))
    if listed:
        _table(column, listed, stack)
    if rest:
        column.paragraph(tally(rest))
    for line in general_impression(findings):
        column.paragraph(line, LEAD)
    column.section("Limitations", _undated(report.limitations), Style(18, look.AMBER))
    _liver(column, findings.liver)
    column.section("Not assessed", _undated(report.not_assessed), look.NOTE)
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


def _undated(lines: Sequence[str]) -> list[str]:
    """A date would identify the patient, and de-identification leaves the pixels as they are."""
    return [re.sub(r"\d{4}-\d\d-\d\d", "[date]", line) for line in lines]


def _liver(column: Column, liver: LiverAssessment) -> None:
    rows = {"liver": words.organ_volume(liver.volume_ml, liver.volume_is_partial)}
    if liver.spleen_volume_ml is not None:
        rows["spleen"] = words.organ_volume(liver.spleen_volume_ml, liver.spleen_volume_is_partial)
    rows |= {figure.label: words.number(value, figure.unit) for figure, value in words.liver_figures(liver)}
    rows |= {name: f"{words.number(score.value)}, {score.band}" for name, score in words.serum_scores(liver)}
    column.heading("Liver and spleen")
    for label, value in rows.items():
        column.row([(0, words.capitalised(label), Style(CELL)), (FIGURE_INDENT, value, Style(CELL))])


def _table(column: Column, lesions: list[Lesion], stack: Stack) -> None:
    column.row([(indent, name, look.NOTE) for name, indent in TABLE_INDENTS.items()])
    for lesion in lesions:
        frame = stack.frame_at(lesion.size.long_axis.start_mm)
        cells = (
            (str(lesion.number), Style(CELL, lesion_colour(lesion), bold=True)),
            ("?" if lesion.is_unsized else words.size(lesion), Style(CELL, look.BRIGHT)),
            (words.segments(lesion, ", "), Style(CELL)),
            (
                words.capitalised(words.diagnosis(lesion)),
                Style(CELL, verdict_colour(lesion)),
            ),
            (str(frame.frame_number or frame.instance_number or ""), Style(CELL)),
        )
        column.row([(indent, *cell) for indent, cell in zip(TABLE_INDENTS.values(), cells, strict=True)])
        enhancing = f"enhancing part {lesion.enhancing_mm} mm" if lesion.response is Response.VIABLE else None
        if details := words.joined([enhancing, words.change(lesion, briefly=True)], "; "):
            column.row([(TABLE_INDENTS["Size"], details, Style(16, look.FAINT))])
