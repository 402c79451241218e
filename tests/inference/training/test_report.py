import math

from inference.training.metrics import Estimate
from inference.training.report import EvaluationReport, draw_calibration, draw_precision_recall, draw_roc, panels

AWKWARD = '<script>"$\\oops_{$'


def test_texts_stay_text_and_the_page_needs_nothing_else(tmp_path):
    report = EvaluationReport(AWKWARD)
    for add in (report.heading, report.text, report.notice):
        add(AWKWARD)
    report.table([AWKWARD, "b", "c", "d"], [[0.123, math.nan, 7, Estimate(0.5, 0.25, 0.75)]], AWKWARD)
    figure, axes = panels(3)
    curves = {AWKWARD: ([0, 1, 1], [0.1, 0.9, 0.7]), "one class only": ([1, 1], [0.5, 0.6])}
    for draw, panel in zip((draw_roc, draw_precision_recall, draw_calibration), axes, strict=True):
        draw(panel, curves, AWKWARD)
    report.figure(figure, AWKWARD)
    report.write(tmp_path / "new" / "report.html")

    page = (tmp_path / "new" / "report.html").read_text(encoding="utf-8")
    assert "<script>" not in page and page.count("&lt;script&gt;") == 9
    assert "<td>0.12</td><td>–</td><td>7</td><td>0.50 (0.25 to 0.75)</td>" in page
    assert page.count("src=") == page.count('src="data:image/png;base64,') == 1
    assert axes[0].get_legend_handles_labels()[1] == [f"{AWKWARD} (AUC 1.00)"]
