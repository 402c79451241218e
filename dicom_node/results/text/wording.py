"""The words for single findings, which every form of the report shares. Figures arrive here already rounded."""

from collections.abc import Iterable
from typing import NamedTuple

from inference.domain.lesion import (
    Aspect,
    Category,
    Feature,
    Lesion,
    LesionType,
    Opinion,
    PhaseValue,
    Presence,
    Verdict,
    has_changed,
)
from inference.domain.liver import FibrosisStage, LiverAssessment, SerumScore
from inference.domain.protocol import Phase, PhaseCall
from inference.domain.study import Frame, Volume
from inference.domain.treatment import Basis

Lines = tuple[str, ...]

DISCLAIMER = "Automated analysis by research software, not a medical device. A radiologist must check every finding."
UNSIZED = "not measured"
UNCHANGED = "no definite change in size"

PHASES = {
    Phase.PRECONTRAST: "unenhanced",
    Phase.ARTERIAL: "arterial",
    Phase.PORTAL: "portal venous",
    Phase.DELAYED: "delayed",
    Phase.TRANSITIONAL: "transitional",
    Phase.HEPATOBILIARY: "hepatobiliary",
    Phase.T2: "T2",
    Phase.DWI: "DWI",
    Phase.ADC: "ADC",
    Phase.IN_PHASE: "in-phase",
    Phase.OPPOSED_PHASE: "opposed-phase",
    Phase.OTHER: "not used",
    Phase.UNDETERMINED: "undetermined phase",
}
ROMAN = dict(enumerate(("I", "II", "III", "IV", "V", "VI", "VII", "VIII"), start=1))
MEANINGS = {
    Category.NC: "not categorisable",
    Category.LR_1: "definitely benign",
    Category.LR_2: "probably benign",
    Category.LR_3: "intermediate probability of malignancy",
    Category.LR_4: "probably HCC",
    Category.LR_5: "meets the criteria of HCC",
    Category.M: "probably malignant, not specific for HCC",
    Category.TIV: "malignant, with tumour in vein",
}
DOUBTFULLY_TREATED = {Basis.PRESUMED: "presumed treated", Basis.DENSE: "lipiodol or calcium"}
VERDICTS = {
    Verdict.AGREED: "agreed",
    Verdict.DISAGREED: "disagreed",
    Verdict.ABSTAINED: "abstained",
    Verdict.DECIDED: "gave the answer",
}


class Figure(NamedTuple):
    """A measure of the liver. `code` is its value in the private coding scheme, and never changes."""

    field: str
    code: str
    label: str
    unit: str


LIVER_FIGURES = (
    Figure("right_lobe_ml", "right_lobe", "right lobe without lesions", "mL"),
    Figure("left_lobe_ml", "left_lobe", "left lobe without lesions", "mL"),
    Figure("liver_to_spleen_volume_ratio", "liver_spleen_vol", "liver to spleen volume ratio", ""),
    Figure("segmental_volume_ratio", "segmental_ratio", "volume ratio of segments I-III to IV-VIII", ""),
    Figure("unenhanced_liver_hu", "plain_liver", "unenhanced liver attenuation", "HU"),
    Figure("unenhanced_spleen_hu", "plain_spleen", "unenhanced spleen attenuation", "HU"),
    Figure("fat_fraction_percent", "signal_fat", "signal fat fraction", "%"),
    Figure("normalised_enhancement", "nle", "normalised hepatobiliary liver enhancement", ""),
    Figure("liver_to_spleen_signal_ratio", "liver_spleen_hbp", "hepatobiliary liver to spleen signal ratio", ""),
)


def liver_figures(liver: LiverAssessment) -> list[tuple[Figure, float]]:
    """The figures that were measured, with their values."""
    return [(figure, value) for figure in LIVER_FIGURES if (value := getattr(liver, figure.field)) is not None]


def serum_scores(liver: LiverAssessment) -> list[tuple[str, SerumScore]]:
    """The scores that could be calculated, by name."""
    return [(name, score) for name, score in (("FIB-4", liver.fib4), ("APRI", liver.apri)) if score]


def number(value: float, unit: str = "") -> str:
    """A value with its unit."""
    return f"{value:.10g}{unit if unit in ('', '%') else ' ' + unit}"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def sentence(text: str) -> str:
    """The text with a capital and a full stop."""
    return capitalised(text).rstrip(".") + "."


def joined(parts: Iterable[str | None], separator: str = ", ") -> str:
    """The parts that are not empty, joined."""
    return separator.join(filter(None, parts))


def volume(volume_ml: float) -> str:
    """A lesion's volume, no finer than an outline can give it."""
    return number(round(volume_ml, 1), "mL") if volume_ml >= 0.1 else "under 0.1 mL"


def counted(count: int, noun: str) -> str:
    """A count with its noun, as in "2 lesions"."""
    return f"{count} {noun}{'' if count == 1 else 's'}"


def phase_name(call: PhaseCall | PhaseValue) -> str:
    """A phase in words, as in "late arterial"."""
    return joined([call.arterial_timing, PHASES[call.phase]], " ")


def elapsed(seconds: float) -> str:
    """A time since the injection, in seconds or minutes."""
    return f"{round(seconds)} s" if seconds < 300 else f"{round(seconds / 60)} min"


def series_name(volume: Volume) -> str:
    series_number = volume.acquisition.series_number
    return "unnumbered series" if series_number is None else f"series {series_number}"


def image_name(volume: Volume, frame: Frame) -> str:
    """Where a viewer shows an image: its series, and its number or position."""
    image = None if frame.instance_number is None else f"image {frame.instance_number}"
    within = None if frame.frame_number is None else f"frame {frame.frame_number}"
    return joined([series_name(volume), joined([image, within]) or f"position {frame.position_mm[2]:.1f} mm"])


def image_range(volume: Volume) -> str | None:
    """Tells apart the passes of one series."""
    for noun, numbers in (
        ("images", {frame.instance_number for frame in volume.frames if frame.instance_number is not None}),
        ("frames", {frame.frame_number for frame in volume.frames if frame.frame_number is not None}),
    ):
        if len(numbers) > 1:
            return f"{noun} {min(numbers)} to {max(numbers)}"
    return None


def organ_volume(volume_ml: float, is_partial: bool) -> str:
    """A volume, given as a lower bound if the organ is partly imaged."""
    return f"at least {number(volume_ml, 'mL')} (partly imaged)" if is_partial else number(volume_ml, "mL")


def fibrosis_stage(stage: FibrosisStage) -> str:
    return f"stage {stage.label} ({stage.scale})"


def fibrosis_basis(stage: FibrosisStage) -> str:
    """The model behind a stage, its population and its scores."""
    scores = joined(f"{question} {number(score)}" for question, score in stage.probabilities)
    model = f"from the model {stage.model}, for {stage.population.rstrip('.')}"
    return joined([model, scores and f"its scores, which assume even odds: {scores}"], "; ")


def lesion_name(lesion: Lesion) -> str:
    return f"Lesion {lesion.number}"


def size(lesion: Lesion) -> str:
    """The long axis, as in "24 mm"."""
    return UNSIZED if lesion.is_unsized else number(lesion.size.rounded_mm, "mm")


def diameters(lesion: Lesion) -> str:
    """The long and short axes, as in "24 x 18 mm"."""
    if lesion.is_unsized:
        return UNSIZED
    return f"{number(lesion.size.long_axis.length_mm)} x {number(lesion.size.short_axis.length_mm, 'mm')}"


def segments(lesion: Lesion, separator: str = "/") -> str:
    """A lesion's Couinaud segments in Roman numerals."""
    return separator.join(ROMAN[segment] for segment in lesion.segments)


def lobe(lesion: Lesion) -> str | None:
    """The lobe of a lesion's main segment, divided by the middle hepatic vein as a surgeon does."""
    if not lesion.segments:
        return None
    return "caudate" if lesion.segments[0] == 1 else "left" if lesion.segments[0] <= 4 else "right"


def site(lesion: Lesion) -> str | None:
    """Where a lesion lies, as in "segment VII/VIII", if that is known."""
    return f"segment {segments(lesion)}" if lesion.segments else None


def lesion_type(lesion: Lesion) -> str:
    """The type in words, as in "HCC pattern"."""
    if lesion.treatment:
        return DOUBTFULLY_TREATED.get(lesion.treatment.basis, "treated")
    if lesion.type is LesionType.INDETERMINATE:
        return "indeterminate"
    is_given = lesion.confirmation and Aspect.TYPE in lesion.confirmation.corrected
    return f"{'HCC' if lesion.type is LesionType.HCC else lesion.type}{'' if is_given else ' pattern'}"


def assigned_category(lesion: Lesion) -> Category | None:
    """The category that may be coded: the patient is known to be at risk."""
    return lesion.grade.category if lesion.grade and not lesion.grade.conditional else None


def conditional_category(lesion: Lesion) -> Category | None:
    """The category that a risk of HCC would give, where the risk is unknown."""
    return lesion.grade.category if lesion.grade and lesion.grade.conditional else None


def category(lesion: Lesion) -> str | None:
    """The category or the response in words, with its condition if it has one.

    LR-NC says nothing of a patient who may not be at risk, so it is not given on that condition.
    """
    conditional = conditional_category(lesion)
    if conditional and conditional is not Category.NC:
        return f"{conditional} if at risk for HCC"
    return assigned_category(lesion) or response(lesion)


def response(lesion: Lesion) -> str | None:
    """A treated lesion's response, named as LI-RADS does where that applies."""
    if lesion.treatment is None or lesion.response is None:
        return None
    if lesion.treatment.is_radiation:
        return "not graded after radiation"
    if lesion.treatment.basis is Basis.DENSE:
        return f"{lesion.response} if treated"
    return f"LR-TR {lesion.response}" if lesion.grade and lesion.grade.applies else lesion.response


def treatment(lesion: Lesion) -> str | None:
    """How a lesion was treated and how long ago, as in "treated by ablation 40 days earlier"."""
    if lesion.treatment is None:
        return None
    kind, day, points = lesion.treatment.kind, lesion.treatment.day, lesion.timeline.points
    ago = f"{counted((points[-1].day - day).days, 'day')} earlier" if day and points else None
    if lesion.treatment.basis is Basis.MARGIN:
        return "at the margin of a treated lesion"
    if lesion.treatment.basis is Basis.LIPIODOL and day is None:
        return "treated (lipiodol)"
    return joined([lesion_type(lesion), kind and f"by {kind.label}", ago], " ")


def diagnosis(lesion: Lesion) -> str:
    """The type with the category or the response. A category without a type is explained instead."""
    if lesion.treatment:
        unfit = "to which the LI-RADS nonradiation response algorithm does not apply"
        result = unfit if lesion.treatment.is_radiation else response(lesion)
        return joined([treatment(lesion), result, lesion.category and category(lesion)])
    if lesion.type is LesionType.INDETERMINATE and lesion.category and category(lesion):
        condition = " if at risk for HCC" if conditional_category(lesion) else ""
        return f"{lesion.category} ({MEANINGS[lesion.category]}){condition}"
    if lesion.has(Feature.TUMOUR_IN_VEIN) and not category(lesion):
        is_untyped = lesion.type is LesionType.INDETERMINATE
        return f"{'probably malignant' if is_untyped else lesion_type(lesion)}, with tumour in vein"
    return joined([lesion_type(lesion), category(lesion)])


def features(lesion: Lesion, presence: Presence) -> list[Feature]:
    """The features that are present, absent or not assessable."""
    return [observation.feature for observation in lesion.observations if observation.presence is presence]


def course(lesion: Lesion) -> str | None:
    """How a lesion has changed since the prior study, in a few words."""
    if lesion.change is None:
        return None
    before_mm, now_mm = lesion.change.prior_long_axis_mm, lesion.size.long_axis.length_mm
    if before_mm is None:
        return "new" if lesion.change.is_new else "not detected before"
    if lesion.is_unsized:
        return "size not compared"
    if Feature.THRESHOLD_GROWTH in features(lesion, Presence.PRESENT):
        return "threshold growth"
    if not has_changed(before_mm, now_mm):
        return UNCHANGED
    direction = "larger" if now_mm > before_mm else "smaller"
    return f"measures {direction}" if lesion.change.doubt else direction


def change(lesion: Lesion, *, briefly: bool = False) -> str | None:
    """The course, with the earlier size, the interval, and why the sizes may not be comparable."""
    if lesion.change is None or lesion.change.prior_long_axis_mm is None:
        return course(lesion)
    before = f"{number(lesion.change.prior_long_axis_mm, 'mm')} {counted(lesion.change.days, 'day')} earlier"
    doubt = lesion.change.doubt and ("uncertain" if briefly else f"but {lesion.change.doubt}")
    return f"{course(lesion)} (was {joined([before, doubt])})"


def opinion(given: Opinion) -> str:
    """A classifier's opinion as a sentence."""
    verdict = joined([f"Classifier {given.model} {VERDICTS[given.verdict]}", given.detail.rstrip(".")], ": ")
    probabilities = joined(f"{name} {value:.0%}" for name, value in given.probabilities)
    return sentence(verdict + (f" ({probabilities})" if probabilities else ""))
