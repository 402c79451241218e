"""The paper's results for one question, and for the combined stage, as sections of a report."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from scipy import stats
from sklearn.metrics import average_precision_score

from inference.liver.fibrosis.model import YES_FROM, StageClassifier, StageQuestion, StagingModel, stage_range
from inference.models.scope import OutOfScopeError
from inference.training.fibrosis.cohort import StagedStudies
from inference.training.metrics import Estimate, Rates, auc, bootstrap, delong_p
from inference.training.report import EvaluationReport, draw_precision_recall, draw_roc, p_value, panels

DYNAMIC = "dynamic"
EXTREME_SHARE = 0.2


@dataclass(frozen=True)
class Method:
    """One method's score for each study, and the cut-off from which it answers yes."""

    scores: np.ndarray
    """NaN for a study that lacks what it needs."""
    cut_off: float = YES_FROM


def evaluate_question(
    report: EvaluationReport,
    cohort: StagedStudies,
    question: StageQuestion,
    model: StagingModel,
    rivals: Mapping[str, StageClassifier],
) -> Estimate:
    """Compares the model with its rivals and the plain scores on one question, and returns its AUC."""
    truth, classifier = cohort.truth(question), model.classifiers[question]
    methods = {name: Method(one.scores(cohort.features)) for name, one in {DYNAMIC: classifier, **rivals}.items()}
    cut_offs = model.details.cut_offs.get(question.name, {})
    methods |= {name: Method(scores, cut_offs.get(name, math.nan)) for name, scores in cohort.plain_scores.items()}

    report.heading(f"{question.words.capitalize()}: {model.details.prefix}{question.value} or more")
    estimate = _compare(report, truth, np.array(cohort.patients), methods)
    figure, (axes,) = panels(size_inches=(4.8, 3.4))
    _draw_violins(axes, truth, methods[DYNAMIC].scores)
    report.figure(figure, "The dynamic model's scores, with the Mann–Whitney test")
    _describe_features(report, cohort, truth, classifier, methods[DYNAMIC].scores)
    rows = [(kind, mean, "chosen" if kind == classifier.kind else "") for kind, mean in classifier.fold_aucs.items()]
    report.table(["Classifier", "Mean AUC", ""], rows, "Five-fold validation within the training patients")
    return estimate


def evaluate_stages(report: EvaluationReport, cohort: StagedStudies, model: StagingModel) -> dict[str, float]:
    """Tabulates the stages that the node would report, and returns the shares that are declined and right."""
    reported: list[tuple[int, int] | None] = []
    for entry in cohort.entries:
        try:
            reported.append(stage_range(model.scores(entry.features)))
        except OutOfScopeError:
            reported.append(None)
    stages = [entry.stage for entry in cohort.entries]
    pairs = list(zip(stages, reported, strict=True))
    counts, spans = Counter(pairs), [*sorted(set(filter(None, reported))), None]
    titles = [" to ".join(map(str, sorted(set(span)))) if span else "declined" for span in spans]
    rows = [[stage, *(counts[stage, span] for span in spans)] for stage in sorted(set(stages))]
    report.heading("The reported stage")
    report.table(["True stage", *titles], rows, "A study is declined if its features are far from the training data's")
    right = [span[0] <= stage <= span[1] for stage, span in pairs if span]
    return {"declined_share": 1 - len(right) / len(pairs)} | (
        {"stage_in_range": sum(right) / len(right)} if right else {}
    )


def _compare(
    report: EvaluationReport, truth: np.ndarray, patients: np.ndarray, methods: Mapping[str, Method]
) -> Estimate:
    rows: list[list[object]] = []
    curves, estimates = {}, {}
    for name, method in methods.items():
        known = np.isfinite(method.scores)
        labels, scores = truth[known], method.scores[known]
        if labels.all() or not labels.any():
            rows.append([name, len(scores), *[None] * 5])
            continue
        curves[name], estimates[name] = (labels, scores), bootstrap(auc, patients[known], labels, scores)
        rates = Rates.of([], []) if math.isnan(method.cut_off) else Rates.of(labels, scores >= method.cut_off)
        p = math.nan if name == DYNAMIC else delong_p(labels, methods[DYNAMIC].scores[known], scores)
        precision = average_precision_score(labels, scores)
        rows.append([name, len(scores), rates.accuracy, estimates[name], precision, rates.f1, p_value(p)])
    header = ["Model", "Studies", "Accuracy", "AUC", "AP", "F1", "p against dynamic"]
    report.table(header, rows, "Cut-offs are from the training patients. p is by DeLong's test.")
    figure, (left, right) = panels(2)
    draw_roc(left, curves)
    draw_precision_recall(right, curves)
    report.figure(figure, "ROC and precision-recall curves")
    return estimates[DYNAMIC]


def _draw_violins(axes: Axes, truth: np.ndarray, scores: np.ndarray) -> None:
    for position, group in enumerate((scores[~truth], scores[truth])):
        if np.ptp(group) > 0:
            axes.violinplot([group], [position], showextrema=False)
        axes.plot(position + np.linspace(-0.06, 0.06, len(group)), group, ".", color="black", markersize=4)
    axes.axhline(YES_FROM, linestyle=":", color="grey")
    p = stats.mannwhitneyu(scores[truth], scores[~truth]).pvalue
    axes.set(
        xticks=[0, 1], xticklabels=["Without", "With"], ylim=(-0.03, 1.03), ylabel="Score", title=f"p {p_value(p)}"
    )


def _describe_features(
    report: EvaluationReport, cohort: StagedStudies, truth: np.ndarray, classifier: StageClassifier, scores: np.ndarray
) -> None:
    table = classifier.pipeline[0].transform([[one[name] for name in classifier.weights] for one in cohort.features])
    order = np.argsort(scores, kind="stable")
    yes, no = table[order[truth[order]][::-1]], table[order[~truth[order]]]
    p_values = np.nan_to_num(stats.mannwhitneyu(yes, no).pvalue, nan=1.0)
    adjusted = stats.false_discovery_control(p_values)
    surest_yes, surest_no = (group[: math.ceil(EXTREME_SHARE * len(group))].mean(0) for group in (yes, no))
    rows = [
        [
            name,
            weight,
            _spread(yes[:, i]),
            _spread(no[:, i]),
            p_value(p_values[i]),
            p_value(adjusted[i]),
            surest_yes[i],
            surest_no[i],
        ]
        for i, (name, weight) in enumerate(classifier.weights.items())
    ]
    header = ["Feature", "LASSO weight", "With", "Without", "p", "Adjusted p", "Surest fifth with", "and without"]
    caption = "Selected features as z-scores: median and quartiles, the Mann–Whitney test, and its false discovery rate"
    report.table(header, rows, caption)


def _spread(values: np.ndarray) -> Estimate:
    return Estimate(*np.percentile(values, [50, 25, 75]).tolist())
