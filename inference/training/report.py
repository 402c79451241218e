"""An evaluation report: one HTML file that needs nothing else, in which every text stays text."""

import base64
import io
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from jinja2 import Environment
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.typing import ArrayLike
from sklearn.calibration import calibration_curve
from sklearn.metrics import average_precision_score, precision_recall_curve, roc_curve

from inference.training.metrics import auc, brier

Curves = Mapping[str, tuple[ArrayLike, ArrayLike]]
"""For each name, the truth of each case and its score."""

_PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>{{ title }}</title>
<style>
body { font: 15px/1.5 system-ui, sans-serif; max-width: 76rem; margin: 2rem auto; padding: 0 1rem; color: #1c2430 }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #ccd3dc }
table { border-collapse: collapse; margin: 1.2rem 0; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .8rem; border-bottom: 1px solid #e1e6ec; text-align: left }
caption, figcaption { color: #55606e; text-align: left }
figure { margin: 1.2rem 0 } img { max-width: 100% }
.notice { background: #fff4d6; border-left: 4px solid #d49b00; padding: .6rem 1rem }
</style></head><body>
<h1>{{ title }}</h1>
<p>Research software, not a medical device.</p>
{% for kind, text, content in parts %}
{% if kind == "heading" %}<h2>{{ text }}</h2>
{% elif kind == "figure" %}
<figure><img alt="{{ text }}" src="data:image/png;base64,{{ content }}"><figcaption>{{ text }}</figcaption></figure>
{% elif kind == "table" %}
<table><caption>{{ text }}</caption>
<tr>{% for cell in content[0] %}<th scope="col">{{ cell }}</th>{% endfor %}</tr>
{% for row in content[1:] %}<tr>{% for cell in row %}<td>{{ cell }}</td>{% endfor %}</tr>
{% endfor %}</table>
{% else %}<p class="{{ kind }}">{{ text }}</p>
{% endif %}
{% endfor %}
</body></html>
"""


@dataclass
class EvaluationReport:
    """An HTML page that is built up from headings, paragraphs, tables and figures."""

    title: str
    _parts: list[tuple[str, str, object]] = field(default_factory=list, init=False)

    def heading(self, text: str) -> None:
        self._parts.append(("heading", text, None))

    def text(self, text: str) -> None:
        self._parts.append(("text", text, None))

    def notice(self, text: str) -> None:
        """A paragraph that must not be overlooked."""
        self._parts.append(("notice", text, None))

    def table(self, header: Sequence[object], rows: Iterable[Sequence[object]], caption: str = "") -> None:
        """Adds a table. Floats get two decimals, and None and NaN a dash."""
        self._parts.append(("table", caption, [[_cell(value) for value in row] for row in (header, *rows)]))

    def figure(self, figure: Figure, caption: str) -> None:
        for label in figure.findobj(Text):
            # matplotlib would take a name with two dollar signs for a formula. Its own formulas use \mathdefault.
            if "$" in label.get_text() and "\\mathdefault" not in label.get_text():
                label.set_parse_math(False)
        picture = io.BytesIO()
        figure.savefig(picture, format="png", dpi=100)
        self._parts.append(("figure", caption, base64.b64encode(picture.getvalue()).decode()))

    def write(self, path: Path) -> None:
        page = Environment(autoescape=True, trim_blocks=True).from_string(_PAGE)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(page.render(title=self.title, parts=self._parts), encoding="utf-8")


def p_value(p: float) -> str | None:
    """A P value as a report prints it, or None for NaN."""
    return None if math.isnan(p) else "< 0.001" if p < 0.001 else f"{p:.3f}"


def panels(columns: int = 1, rows: int = 1, size_inches: tuple[float, float] = (4.8, 4.2)) -> tuple[Figure, list[Axes]]:
    """A figure and its axes, row by row. It needs no display, and no closing."""
    figure = Figure((size_inches[0] * columns, size_inches[1] * rows), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False).flat)


def draw_roc(axes: Axes, curves: Curves, title: str = "") -> None:
    """Draws a ROC curve for each name that has cases of both classes."""
    axes.plot([0, 1], [0, 1], ":", color="grey")
    for name, truth, scores in _with_both_classes(curves):
        axes.plot(*roc_curve(truth, scores)[:2], label=f"{name} (AUC {auc(truth, scores):.2f})")
    _finish(axes, title, "1 − specificity", "Sensitivity")


def draw_precision_recall(axes: Axes, curves: Curves, title: str = "") -> None:
    """Draws a precision-recall curve for each name that has cases of both classes."""
    for name, truth, scores in _with_both_classes(curves):
        precision, recall, _ = precision_recall_curve(truth, scores)
        axes.step(recall, precision, where="post", label=f"{name} (AP {average_precision_score(truth, scores):.2f})")
    _finish(axes, title, "Recall", "Precision")


def draw_calibration(axes: Axes, curves: Curves, title: str = "") -> None:
    """Draws observed shares against predicted probabilities, in five bins."""
    axes.plot([0, 1], [0, 1], ":", color="grey")
    for name, truth, probabilities in _with_both_classes(curves):
        observed, predicted = calibration_curve(truth, probabilities.clip(0, 1), n_bins=5)
        axes.plot(predicted, observed, "o-", label=f"{name} (Brier {brier(truth, probabilities):.3f})")
    _finish(axes, title, "Predicted probability", "Observed share")


def _with_both_classes(curves: Curves) -> list[tuple[str, np.ndarray, np.ndarray]]:
    arrays = [(name, np.asarray(truth, bool), np.asarray(scores)) for name, (truth, scores) in curves.items()]
    return [(name, truth, scores) for name, truth, scores in arrays if truth.any() and not truth.all()]


def _finish(axes: Axes, title: str, x_label: str, y_label: str) -> None:
    axes.set(title=title, xlabel=x_label, ylabel=y_label, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    if axes.get_legend_handles_labels()[0]:
        axes.legend(fontsize="small")


def _cell(value: object) -> str:
    if isinstance(value, float | np.floating):
        return "–" if math.isnan(value) else f"{value:.2f}"
    return "–" if value is None else str(value)
