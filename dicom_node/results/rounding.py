"""Rounds every figure once. Each form of the report then prints what it is given, so that all of them agree."""

from dataclasses import replace

from inference.domain.board import Board
from inference.domain.findings import Findings
from inference.domain.lesion import Caliper, Lesion, PhaseValue
from inference.domain.liver import LiverAssessment, SerumScore
from inference.domain.study import Modality
from inference.domain.veins import Veins

Probabilities = tuple[tuple[str, float], ...]

LIVER_DECIMALS = {
    "volume_ml": 0,
    "lesion_free_ml": 0,
    "spleen_volume_ml": 0,
    "left_lobe_ml": 0,
    "right_lobe_ml": 0,
    "liver_to_spleen_volume_ratio": 1,
    "segmental_volume_ratio": 2,
    "normalised_enhancement": 2,
    "liver_to_spleen_signal_ratio": 2,
    "unenhanced_liver_hu": 0,
    "unenhanced_spleen_hu": 0,
    "fat_fraction_percent": 1,
}


def rounded(findings: Findings) -> Findings:
    """The findings with every figure as it will be printed."""
    comparison = findings.comparison
    if comparison:
        vanished = (replace(gone, prior_long_axis_mm=fixed(gone.prior_long_axis_mm)) for gone in comparison.vanished)
        undetected = (replace(old, prior_long_axis_mm=fixed(old.prior_long_axis_mm)) for old in comparison.undetected)
        comparison = replace(comparison, vanished=tuple(vanished), undetected=tuple(undetected))
    lesions = tuple(_lesion(lesion, findings.aligned.modality) for lesion in findings.lesions)
    liver, veins, board = _liver(findings.liver), _veins(findings.veins), _board(findings.board)
    return replace(findings, liver=liver, lesions=lesions, comparison=comparison, veins=veins, board=board)


def fixed(value: float, decimals: int = 0) -> float:
    """A plain number, whatever NumPy type came in, and never minus zero."""
    return round(float(value), decimals) + 0.0 if decimals else round(float(value))


def scaled(value: float) -> float:
    """For quantities that span orders of magnitude: 1543, 87.3, 4.2, 0.068."""
    if abs(value) < 1:
        return float(f"{value:.2g}") + 0.0
    return fixed(value, 1 if abs(value) < 100 else 0)


def rounded_caliper(caliper: Caliper) -> Caliper:
    """The caliper with its length in whole millimetres."""
    return replace(caliper, length_mm=fixed(caliper.length_mm))


def _lesion(lesion: Lesion, modality: Modality) -> Lesion:
    size, change, viability = lesion.size, lesion.change, lesion.viability
    if viability and viability.enhancing:
        viability = replace(viability, enhancing=rounded_caliper(viability.enhancing))
    if change and change.prior_long_axis_mm is not None:
        before = tuple((days, fixed(size_mm)) for days, size_mm in change.before)
        change = replace(change, prior_long_axis_mm=fixed(change.prior_long_axis_mm), before=before)
    return replace(
        lesion,
        size=replace(
            size,
            volume_ml=scaled(size.volume_ml),
            long_axis=replace(size.long_axis, length_mm=size.rounded_mm),
            short_axis=rounded_caliper(size.short_axis),
        ),
        confidence=None if lesion.confidence is None else fixed(lesion.confidence, 2),
        values=tuple(_value(value, modality) for value in lesion.values),
        opinions=tuple(replace(each, probabilities=_probabilities(each.probabilities)) for each in lesion.opinions),
        change=change,
        viability=viability,
    )


def _value(value: PhaseValue, modality: Modality) -> PhaseValue:
    level = fixed if modality is Modality.CT else scaled
    seconds = None if value.seconds is None else fixed(value.seconds)
    return replace(value, seconds=seconds, lesion=level(value.lesion), liver=level(value.liver))


def _liver(liver: LiverAssessment) -> LiverAssessment:
    figures: dict = {
        name: fixed(value, decimals)
        for name, decimals in LIVER_DECIMALS.items()
        if (value := getattr(liver, name)) is not None
    }
    stage, segments = liver.fibrosis, liver.segment_volumes_ml
    return replace(
        liver,
        **figures,
        segment_volumes_ml=segments and tuple(map(fixed, segments)),
        remnants=tuple(replace(x, volume_ml=fixed(x.volume_ml), percent=fixed(x.percent)) for x in liver.remnants),
        fib4=_score(liver.fib4),
        apri=_score(liver.apri),
        fibrosis=stage and replace(stage, probabilities=_probabilities(stage.probabilities)),
    )


def _veins(veins: Veins) -> Veins:
    thrombi = tuple(
        replace(each, length_mm=fixed(each.length_mm), width_mm=fixed(each.width_mm), volume_ml=scaled(each.volume_ml))
        for each in veins.thrombi
    )
    distances = {number: {vein: fixed(mm) for vein, mm in each.items()} for number, each in veins.distances_mm.items()}
    trunk_mm = veins.portal_trunk_mm and fixed(veins.portal_trunk_mm)
    return replace(veins, thrombi=thrombi, distances_mm=distances, portal_trunk_mm=trunk_mm)


def _board(board: Board) -> Board:
    if (burden := board.burden) is None:
        return board
    percent = burden.percent and fixed(burden.percent, 0 if burden.percent >= 1 else 1)
    return replace(board, burden=replace(burden, volume_ml=scaled(burden.volume_ml), percent=percent))


def _score(score: SerumScore | None) -> SerumScore | None:
    return score and replace(score, value=fixed(score.value, 2))


def _probabilities(probabilities: Probabilities) -> Probabilities:
    return tuple((name, fixed(value, 2)) for name, value in probabilities)
