import re
from dataclasses import replace
from io import BytesIO

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from PIL import Image

from dicom_node.results.key_images.canvas import BRIGHT, Area, Canvas, Column
from dicom_node.results.key_images.charts import draw_sizes
from dicom_node.results.key_images.course_page import TILE_WIDTH, draw_course_page
from dicom_node.results.key_images.overview import LiverOverview
from dicom_node.results.key_images.scene import Scene
from dicom_node.results.key_images.tiles import CloseUp
from dicom_node.results.key_images.view import View, signal_window
from dicom_node.results.kinds import ResultKind
from dicom_node.results.outlines import (
    LIVER_COLOUR,
    SPLEEN_COLOUR,
    THROMBUS_COLOUR,
    label_map,
    lesion_colour,
    list_outlines,
)
from dicom_node.results.page import key_image_png
from dicom_node.results.rounding import rounded
from dicom_node.results.stack import Stack
from dicom_node.results.text.report import DETAILED_LESIONS
from dicom_node.results.writer import write_results
from inference.domain.aligned import AlignedVolume
from inference.domain.lesion import PhaseValue
from inference.domain.protocol import ArterialTiming, Phase, PhaseCall
from inference.imaging.grid import Grid
from inference.registration.study import RegisteredVolume
from tests.support.analysed import CYST, HCC, Scan, balls, findings_for, save_and_read
from tests.support.drawn_veins import with_veins
from tests.support.followed import followed, with_course


def centre_of(colour, canvas):
    rows, columns = np.nonzero(np.abs(np.asarray(canvas.image, int) - colour).sum(-1) < 30)
    return (columns.min() + columns.max()) / 2, (rows.min() + rows.max()) / 2


def scene_of(findings, source):
    findings = rounded(findings)
    stack = Stack(findings.aligned.reference.call.volume, source)
    return Scene(findings, stack, list_outlines(findings, "id"), label_map(findings))


def close_up_of(findings, source, name="Lesion 1"):
    scene = scene_of(findings, source)
    return CloseUp(scene, next(outline for outline in scene.outlines if outline.name == name))


def has_colour(canvas, colour):
    return (np.abs(np.asarray(canvas.image, int) - colour).sum(-1) < 30).any()


def with_arterial(findings, *, deeper_mm=0.0):
    """The same images as an arterial phase, in which the liver lay that much lower."""
    reference = findings.aligned.reference
    breath = sitk.TranslationTransform(3, (0, 0, -deeper_mm))
    arterial = RegisteredVolume(PhaseCall(reference.call.volume, Phase.ARTERIAL), reference.values, transform=breath)
    return replace(findings, aligned=replace(findings.aligned, volumes=(arterial, reference)))


@pytest.fixture
def written(monkeypatch):
    """Each piece of text that is drawn, with its place."""
    pieces, draw = [], Canvas.text

    def record(canvas, spot, text, *arguments, **options):
        pieces.append((text.strip(), spot))
        draw(canvas, spot, text, *arguments, **options)

    monkeypatch.setattr(Canvas, "text", record)
    return pieces


@pytest.mark.parametrize("orientation", [(1, 0, 0, 0, 1, 0), (-1, 0, 0, 0, -1, 0), (0, 1, 0, -1, 0, 0)])
def test_the_patients_right_is_on_the_left_however_the_images_were_stored(tmp_path, written, orientation):
    source = save_and_read(Scan(matrix=(93, 93), orientation=orientation).instances(balls(3)), tmp_path / "in")
    findings = findings_for(source)
    scene = scene_of(findings, source)
    axial = LiverOverview(scene).slice_through((0, 0, 0), (400, 300))
    (liver_x, liver_y), (spleen_x, spleen_y) = centre_of(LIVER_COLOUR, axial), centre_of(SPLEEN_COLOUR, axial)
    assert liver_x < spleen_x
    assert liver_y < spleen_y
    assert [dict(written)[side] for side in "RLA"] == [(6, 150), (394, 150), (200, 4)]

    front = LiverOverview(scene).liver_map((400, 300), scene.marked)
    right, high, low = (centre_of(lesion_colour(lesion), front) for lesion in findings.lesions)
    assert right[0] < low[0]
    assert high[1] < low[1]
    assert dict(written)["H"] == (200, 4)


def test_picture_outline_and_points_coincide_on_non_square_pixels():
    grid = Grid((1, 30, 40), (5, 1.0, 2.0), (10, -20, 3))
    mask = np.zeros(grid.shape, bool)
    mask[0, 8:18, 21:26] = True  # a square of 10 mm
    view = View(grid.point((0, 14.2, 19.7)), (300, 200), 0.25)
    picture, outline = view.picture(mask * 1.0, grid, (0, 1)), Canvas(300, 200)
    view.outline(outline, mask[0], grid, LIVER_COLOUR)
    x, y = view.spot(grid.point((0, 12.5, 23)), grid)
    rows, columns = np.nonzero(np.asarray(picture.image)[..., 0] > 127)
    assert (np.ptp(rows), np.ptp(columns)) == pytest.approx((39, 39), abs=2)
    assert (columns.mean(), rows.mean()) == pytest.approx((x - 0.5, y - 0.5), abs=0.5)
    assert outline.image.getbbox() == pytest.approx((x - 22, y - 22, x + 22, y + 22), abs=1.5)


def test_the_pages_give_the_reports_numbers_worst_first_and_no_name(source, tmp_path, written):
    results = write_results(findings_for(source, CYST), source, tmp_path, "id")
    pages = [pydicom.dcmread(result.path) for result in results if result.kind is ResultKind.KEY_IMAGES]
    assert [page.ImageComments for page in pages] == ["Summary", "Lesion 2", "Lesion 3", "Lesion 1"]
    texts = {text for text, _ in written}
    assert {"Lesion 2: 19 x 14 mm, segment VII/VIII", "88 HU, liver 112", "439 mL"} <= texts
    assert not [text for text in texts if "Testfall" in text or "P1" in text or "2024" in text]
    assert np.array_equal(Image.open(BytesIO(key_image_png(results[-1].path))), pages[-1].pixel_array)
    assert np.median(pages[0].pixel_array) < 30


def test_dozens_of_lesions_make_a_bounded_series(riddled, tmp_path, written):
    results = write_results(findings_for(riddled), riddled, tmp_path, "id")
    assert sum(result.kind is ResultKind.KEY_IMAGES for result in results) == 1 + DETAILED_LESIONS
    assert any(text.startswith("30 further liver lesions") for text, _ in written)


def test_many_passes_some_unaligned_or_out_of_reach(tmp_path, written):
    source = save_and_read(Scan("MR").instances(balls(1)), tmp_path / "in")
    findings = findings_for(source)
    reference = findings.aligned.reference

    def volume(phase, values=reference.values, **options):
        return AlignedVolume(PhaseCall(reference.call.volume, phase), values, **options)

    passes = [*(volume(Phase.ARTERIAL) for _ in range(4)), reference, *(volume(Phase.DELAYED) for _ in range(11))]
    others = [volume(Phase.T2, fits=False), volume(Phase.DWI, np.full_like(reference.values, np.nan))]
    values = tuple(PhaseValue(each.call.phase, None, 500 + index, 300) for index, each in enumerate(passes))
    findings = findings_for(
        source, HCC | {"values": values}, aligned=replace(findings.aligned, volumes=(*passes, *others))
    )
    write_results(findings, source, tmp_path, "id")
    texts = [text for text, _ in written]
    assert [text for text in texts if ", liver " in text] == ["503, liver 300", "504, liver 300", "515, liver 300"]
    assert "DWI" in texts
    assert "T2" not in texts


def test_text_never_leaves_its_area_and_says_when_it_is_cut():
    canvas = Canvas(400, 300)
    column = Column(canvas, Area(50, 50, 300, 200))
    for _ in range(9):
        column.paragraph("a lesion of 12 mm that takes two lines")
    left, top, right, bottom = canvas.image.getbbox()
    assert min(left, top) >= 50
    assert right <= 350
    assert bottom <= 250
    assert (np.diff(np.asarray(canvas.image, int)[..., [2, 0]]) > 100).any(), "the last line is amber"


@pytest.mark.parametrize("values", [[0.0, 0.0], [np.nan], [-5.0, -5.0], [0.0004, 0.002]])
def test_a_window_always_has_a_width(values):
    black, white = signal_window(np.array(values))
    assert black < white


@pytest.mark.parametrize(
    ("portal_hu", "seen_in", "expected"),
    [(108, (), "arterial"), (60, (), "portal venous"), (60, (Phase.ARTERIAL,), "arterial")],
)
def test_a_lesion_is_outlined_on_the_phase_that_shows_it(source, written, portal_hu, seen_in, expected):
    values = PhaseValue(Phase.ARTERIAL, None, 130, 70), PhaseValue(Phase.PORTAL, None, portal_hu, 110)
    findings = with_arterial(findings_for(source, {"values": values, "seen_in": seen_in}))
    close_up_of(findings, source).measured((364, 364))
    assert f"outlined on {expected}" in dict(written)


@pytest.mark.parametrize(
    ("deeper_mm", "expected"), [(0, "series 4, image 11"), (15, "series 4, image 8"), (90, "beyond series 4")]
)
def test_a_tile_names_the_image_of_its_own_phase_in_which_the_lesion_lay(source, written, deeper_mm, expected):
    close_up = close_up_of(with_arterial(findings_for(source), deeper_mm=deeper_mm), source)
    for volume in close_up.volumes:
        close_up.plain(volume, (364, 364))
    assert [text for text, _ in written if "series" in text] == [expected, "series 4, image 11"]


def test_neighbours_in_view_are_outlined_and_numbered(healthy, written):
    findings = findings_for(healthy, lesions_at=[((-40, 0, 0), 10), ((-20, 0, 0), 6), ((-40, 0, 25), 6)])
    tile = close_up_of(findings, healthy).measured((364, 364))
    assert [has_colour(tile, lesion_colour(lesion)) for lesion in findings.lesions] == [True, True, False]
    assert [text for text, _ in written if text.isdigit()] == ["2"]


@pytest.mark.parametrize(("radius_mm", "is_crossed"), [(5, False), (13, False), (20, True)])
def test_calipers_stay_off_a_small_lesion(healthy, monkeypatch, radius_mm, is_crossed):
    drawn = []
    monkeypatch.setattr(View, "caliper", lambda _view, _canvas, caliper, _grid: drawn.append(caliper))
    findings = findings_for(healthy, lesions_at=[((-35, 0, 0), radius_mm)])
    close_up_of(findings, healthy).measured((364, 364))
    along = np.linspace(drawn[0].start_mm, drawn[0].end_mm, 50)
    crossed = findings.anatomy.lesions[*findings.anatomy.grid.to_index(along).round().astype(int).T]
    assert (crossed.any(), len(drawn)) == (is_crossed, 2 if is_crossed else 1)
    assert np.linalg.norm(along[-1] - along[0]) == pytest.approx(findings.lesions[0].size.long_axis.length_mm)


@pytest.mark.parametrize(("pixel_mm", "bar_mm"), [(0.25, 20), (0.6, 50)])
def test_the_scale_bar_is_as_long_as_it_says(written, pixel_mm, bar_mm):
    canvas = Canvas(400, 300)
    View((0, 0, 0), (400, 300), pixel_mm).annotate(canvas, Grid((1, 9, 9), (1, 1, 1)), "")
    assert f"{bar_mm} mm" in dict(written)
    assert (np.asarray(canvas.image)[11, 250:] == BRIGHT).all(-1).sum() == pytest.approx(bar_mm / pixel_mm, abs=1)


def test_the_coronal_view_has_the_head_up_and_the_right_on_the_left(tmp_path):
    source = save_and_read(Scan().instances([((-40, 0, 0), 10), ((-20, 0, 20), 6)]), tmp_path / "in")
    findings = findings_for(source)
    coronal = close_up_of(findings, source).coronal((400, 260))  # half a millimetre a pixel
    own, other = (lesion_colour(lesion) for lesion in findings.lesions)
    assert centre_of(own, coronal) == pytest.approx((200, 130), abs=3)
    assert np.asarray(coronal.image)[90, 240, 0] > np.asarray(coronal.image)[170, 240, 0], "it is brighter than liver"
    x, y = centre_of(other, coronal)
    assert x > 220
    assert y < 110


def test_each_thrombus_has_a_page_before_the_lesions(source, tmp_path, written):
    findings = with_veins(findings_for(source))
    results = write_results(findings, source, tmp_path, "id")
    pages = [pydicom.dcmread(result.path) for result in results if result.kind is ResultKind.KEY_IMAGES]
    assert [page.ImageComments for page in pages][:4] == ["Summary", "Thrombus 1", "Thrombus 2", "Lesion 1"]
    assert {"Tumour in vein", "T1", "T2", "It gains 48 HU in the arterial phase."} <= dict(written).keys()
    assert has_colour(close_up_of(findings, source, "Thrombus 2").measured((364, 364)), THROMBUS_COLOUR)


def test_the_earlier_and_the_present_lesion_stand_side_by_side_at_one_scale(source, written):
    scene = scene_of(with_course(findings_for(source)), source)
    lesion = scene.findings.lesions[0]
    page = draw_course_page([lesion], scene)
    assert {"90 days earlier: 40 mm", "Now: 27 mm"} <= dict(written).keys()
    area, widths = page.pictures, []
    for left in (area.left, area.left + TILE_WIDTH + 10):
        tile = np.asarray(page.image.crop((left, area.top + 40, left + TILE_WIDTH, area.bottom)), int)
        widths.append(np.ptp(np.flatnonzero((np.abs(tile - lesion_colour(lesion)).sum(-1) < 60).any(0))))
    assert widths[0] / widths[1] == pytest.approx(42 / 27, rel=0.06)


@pytest.mark.parametrize("timing", ArterialTiming)
def test_an_earlier_arterial_pass_stands_beside_one_of_like_timing(source, written, timing):
    findings = with_course(findings_for(source))
    lesion, reference = findings.lesions[0], findings.aligned.reference
    earlier = replace(lesion.earlier_images[0], phase=Phase.ARTERIAL, arterial_timing=timing)
    calls = (PhaseCall(reference.call.volume, Phase.ARTERIAL, arterial_timing=each) for each in ArterialTiming)
    aligned = replace(findings.aligned, volumes=(*(AlignedVolume(x, reference.values) for x in calls), reference))
    lesions = (replace(lesion, earlier_images=(earlier,)), *findings.lesions[1:])
    scene = scene_of(replace(findings, aligned=aligned, lesions=lesions), source)
    draw_course_page(scene.findings.lesions[:1], scene)
    assert [text for text, _ in written if "arterial" in text] == [f"{timing} arterial"] * 2


def test_the_chart_of_sizes_has_a_true_time_axis_and_marks_the_treatment(source, written):
    draw_sizes(followed(findings_for(source).lesions[0]), (460, 300))
    at = dict(written)
    assert [at[label][0] for label in ("-180 days", "-90 days", "now")] == [50, 230, 410]
    assert at["40"][1] < at["34"][1] < at["27"][1] < at["12"][1]
    assert 230 < at["treated"][0] < 410


def test_four_lesions_with_a_past_take_two_further_pages(riddled, tmp_path):
    findings = findings_for(riddled, lesions_at=balls(5))
    findings = replace(findings, lesions=(*map(followed, findings.lesions[:4]), findings.lesions[4]))
    results = write_results(findings, riddled, tmp_path, "id")
    captions = [pydicom.dcmread(result.path).get("ImageComments", "") for result in results]
    assert [caption.count(",") + 1 for caption in captions if "over time" in caption] == [3, 1]


def test_no_page_shows_a_date(source, tmp_path, written):
    findings = findings_for(source, limitations=("The study of 2023-01-05 was not compared.",))
    write_results(with_course(findings), source, tmp_path, "id")
    assert "The study of [date] was not compared." in dict(written)
    assert not [text for text, _ in written if re.search(r"202[34]", text)]
