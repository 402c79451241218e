"""What is found out about one lesion."""

from dataclasses import dataclass
from datetime import date
from enum import StrEnum

import numpy as np

from inference.domain.category import Category
from inference.domain.protocol import ArterialTiming, Phase
from inference.domain.timeline import Timeline
from inference.domain.treatment import Response, Treatment
from inference.imaging.grid import Point

# Two outlines of an unchanged lesion can differ by almost this much. RECIST's progression is a fifth too.
ERROR_MM = 3
ERROR_SHARE = 0.2


class LesionType(StrEnum):
    """The diagnosis that a lesion's appearance suggests."""

    HCC = "hcc"
    METASTASIS = "metastasis"
    HAEMANGIOMA = "haemangioma"
    CYST = "cyst"
    ADENOMA = "adenoma"
    ABSCESS = "abscess"
    BENIGN = "benign"
    INDETERMINATE = "indeterminate"


class Presence(StrEnum):
    """Whether a lesion has a feature."""

    PRESENT = "present"
    ABSENT = "absent"
    NOT_ASSESSABLE = "not assessable"


class Feature(StrEnum):
    """An imaging feature of a lesion.

    The first 16 characters of a value are its code in reports: they must be unique, and never change.
    """

    NONRIM_APHE = "nonrim_aphe"
    RIM_APHE = "rim_aphe"
    NONPERIPHERAL_WASHOUT = "nonperipheral_washout"
    PERIPHERAL_WASHOUT = "peripheral_washout"
    CAPSULE = "capsule"
    THRESHOLD_GROWTH = "threshold_growth"
    TUMOUR_IN_VEIN = "tumour_in_vein"
    DELAYED_CENTRAL_ENHANCEMENT = "delayed_central_enhancement"
    PERIPHERAL_NODULAR_ENHANCEMENT = "peripheral_nodular_enhancement"
    NO_ENHANCEMENT = "no_enhancement"
    WATER_ATTENUATION = "water_attenuation"
    LIPIODOL = "lipiodol"
    MILD_T2_HYPERINTENSITY = "mild_t2_hyperintensity"
    MARKED_T2_HYPERINTENSITY = "marked_t2_hyperintensity"
    RESTRICTED_DIFFUSION = "restricted_diffusion"
    FAT_IN_MASS = "fat_in_mass"
    TRANSITIONAL_HYPOINTENSITY = "transitional_hypointensity"
    HEPATOBILIARY_HYPOINTENSITY = "hepatobiliary_hypointensity"
    HEPATOBILIARY_ISOINTENSITY = "hepatobiliary_isointensity"
    PORTAL_HYPOENHANCEMENT = "portal_hypoenhancement"
    SHARP_AND_UNIFORM = "sharp_and_uniform"
    FOLLOWS_BLOOD_POOL = "follows_blood_pool"
    NECROSIS = "necrosis"
    TARGETOID_RESTRICTION = "targetoid_restriction"
    TARGETOID_HEPATOBILIARY = "targetoid_hepatobiliary"
    SUBTHRESHOLD_GROWTH = "subthreshold_growth"
    SIZE_STABILITY = "size_stability"
    SIZE_REDUCTION = "size_reduction"

    @property
    def label(self) -> str:
        """The name within a sentence."""
        return _LABELS.get(self, self.replace("_", " "))


_LABELS = {
    Feature.NONRIM_APHE: "nonrim APHE",
    Feature.RIM_APHE: "rim APHE",
    Feature.CAPSULE: "enhancing capsule",
    Feature.NO_ENHANCEMENT: "lack of enhancement",
    Feature.LIPIODOL: "lipiodol or calcification",
    Feature.MILD_T2_HYPERINTENSITY: "mild to moderate T2 hyperintensity",
    Feature.MARKED_T2_HYPERINTENSITY: "marked T2 hyperintensity",
    Feature.SHARP_AND_UNIFORM: "sharp margin and uniform content",
    Feature.FOLLOWS_BLOOD_POOL: "enhancement that follows the blood pool",
    Feature.TARGETOID_HEPATOBILIARY: "targetoid transitional or hepatobiliary appearance",
    Feature.SIZE_STABILITY: "size stability for two years",
}


@dataclass(frozen=True)
class Observation:
    """One feature of one lesion, with the evidence for or against it."""

    feature: Feature
    presence: Presence
    evidence: str
    """The numbers behind it, or why it is not assessable, in a radiologist's words."""

    @property
    def present(self) -> bool:
        return self.presence is Presence.PRESENT

    @classmethod
    def of(cls, feature: Feature, present: bool, evidence: str) -> "Observation":
        return cls(feature, Presence.PRESENT if present else Presence.ABSENT, evidence)

    @classmethod
    def unknown(cls, feature: Feature, why: str) -> "Observation":
        return cls(feature, Presence.NOT_ASSESSABLE, why)


@dataclass(frozen=True)
class PhaseValue:
    """The median of a lesion and of nearby liver in one phase: Hounsfield units on CT, the scanner's signal on MR."""

    phase: Phase
    seconds: float | None
    lesion: float
    liver: float
    arterial_timing: ArterialTiming | None = None


@dataclass(frozen=True)
class Caliper:
    """A line within one slice of the reference volume."""

    start_mm: Point
    end_mm: Point
    length_mm: float


@dataclass(frozen=True)
class Size:
    """A lesion's position, volume and axial diameters."""

    centre_mm: Point
    """Always inside the lesion."""
    volume_ml: float
    long_axis: Caliper
    short_axis: Caliper

    @property
    def rounded_mm(self) -> int:
        """The long axis as it is both printed and graded."""
        return round(self.long_axis.length_mm)


@dataclass(frozen=True)
class Grade:
    """A lesion's LI-RADS category and the reasons for it, or why it has none."""

    category: Category | None
    """None where LI-RADS does not apply: to a child, a patient not at risk, or a treated lesion."""
    conditional: bool
    """The patient's risk is unknown: the text may give the category with that condition, and no code is written."""
    reasons: tuple[str, ...]
    excluded: bool = False
    """LI-RADS is not for this patient, whether the lesion was treated or not."""

    @property
    def applies(self) -> bool:
        """Whether LI-RADS is known to be for this patient."""
        return not (self.conditional or self.excluded)


class Verdict(StrEnum):
    """How a classifier's answer relates to the measured pattern."""

    AGREED = "agreed"
    DISAGREED = "disagreed"
    ABSTAINED = "abstained"
    DECIDED = "decided"


@dataclass(frozen=True)
class Opinion:
    """What a learned classifier made of the lesion."""

    model: str
    verdict: Verdict
    detail: str
    probabilities: tuple[tuple[str, float], ...] = ()
    """Empty unless the model was validated on patients."""


@dataclass(frozen=True)
class Change:
    """The same lesion in the prior study."""

    prior_long_axis_mm: float | None
    """None for a lesion that was not detected then."""
    days: int
    before: tuple[tuple[int, float], ...] = ()
    """Its long axis in the studies before that one: days ago and mm, the latest first."""
    doubt: str = ""
    """Why the images do not show that it is new, or why its two sizes may not be comparable."""
    comparable_days: int | None = None
    """Sizes in `before` from longer ago than this are not comparable with the later ones."""

    @property
    def is_new(self) -> bool:
        """The prior study's images would have shown it, and do not."""
        return self.prior_long_axis_mm is None and not self.doubt

    @property
    def history(self) -> tuple[tuple[int, float], ...]:
        """Every earlier long axis, as in `before`."""
        return () if self.prior_long_axis_mm is None else ((self.days, self.prior_long_axis_mm), *self.before)

    @property
    def comparable_history(self) -> tuple[tuple[int, float], ...]:
        """The earlier long axes from which growth may be worked out."""
        known = () if self.doubt else self.history
        return tuple((days, mm) for days, mm in known if self.comparable_days is None or days <= self.comparable_days)


def has_changed(prior_mm: float, now_mm: float) -> bool:
    """Whether two long axes differ by more than the error of measurement."""
    return abs(round(now_mm) - round(prior_mm)) >= max(ERROR_MM, ERROR_SHARE * round(prior_mm))


@dataclass(frozen=True)
class Viability:
    """A treated lesion's response, and the evidence for it."""

    response: Response
    evidence: str
    """A clause with the numbers behind it, or why it cannot be judged."""
    enhancing: Caliper | None = None
    """Across the largest enhancing part, without crossing dead tissue or lipiodol."""
    phase: Phase | None = None
    """The one in which that part was measured."""

    @property
    def enhancing_mm(self) -> int | None:
        """0 for a nonviable lesion, and None where no diameter can be given."""
        if self.enhancing:
            return round(self.enhancing.length_mm)
        return 0 if self.response is Response.NONVIABLE else None


@dataclass(frozen=True, eq=False)
class EarlierImage:
    """A lesion in one phase of the prior study: the axial slice on which it is widest, centred on it."""

    phase: Phase
    values: np.ndarray
    """Rows and columns. Hounsfield units, or MR signal with the liver at 100. NaN where nothing was kept."""
    outline: np.ndarray
    """The lesion's mask on the same pixels."""
    pixel_mm: tuple[float, float]
    is_ct: bool
    arterial_timing: ArterialTiming | None = None


class OutlineSource(StrEnum):
    """Where a lesion's outline comes from."""

    DETECTOR = "detector"
    SEG = "seg"
    """A person's."""
    GROWN = "grown"
    """From the images, around a reader's mark."""
    BALL = "ball"
    """The images show no edge around a reader's mark, so the outline says only where the lesion is."""


class Aspect(StrEnum):
    """Something about a lesion that a reader confirms or corrects."""

    SIZE = "size"
    FEATURES = "features"
    TYPE = "type"
    CATEGORY = "category"
    TREATMENT = "treatment"
    RESPONSE = "response"


@dataclass(frozen=True)
class EarlierVerdict:
    """What a reader last said of a lesion in an earlier study. Records store it, so its fields keep their names."""

    by: str
    day: date
    """Of that study."""
    long_axis_mm: int
    features: tuple[Feature, ...] = ()
    """Those that the node measured as present then."""
    rejected: bool = False
    type: LesionType | None = None
    category: Category | None = None
    corrected: tuple[Aspect, ...] = ()
    """Where the reader's word differed from the node's."""
    untreated: bool = False
    """The reader said that it had not been treated."""


@dataclass(frozen=True)
class Confirmation:
    """A reader's word that a lesion is real, and how far it covers what is now reported of it."""

    by: tuple[str, ...]
    """Those who accepted, added or corrected it, and last the signer, who alone has seen it as it was signed."""
    added: bool = False
    merged: tuple[int, ...] = ()
    """The numbers of the other lesions that are now part of it."""
    corrected: tuple[Aspect, ...] = ()
    unconfirmed: tuple[Aspect, ...] = ()
    """What was measured only after the sign-off, or has changed since."""
    own_category: Category | None = None
    """The node's, without any edit. None also for a lesion that it had not found."""
    verdict: EarlierVerdict | None = None
    """What later studies learn of it."""


@dataclass(frozen=True)
class Lesion:
    """One lesion. Detection gives its size and place, comparison its past, and `lesions.decision` the rest."""

    number: int
    """Its value in `Anatomy.lesions`."""
    size: Size
    confidence: float | None = 1.0
    seen_in: tuple[Phase, ...] = ()
    segments: tuple[int, ...] = ()
    """Couinaud segments, the main one first."""
    values: tuple[PhaseValue, ...] = ()
    observations: tuple[Observation, ...] = ()
    type: LesionType = LesionType.INDETERMINATE
    type_reasons: tuple[str, ...] = ()
    grade: Grade | None = None
    opinions: tuple[Opinion, ...] = ()
    tracking_uid: str | None = None
    """Inherited from the prior study; None where the lesion has no past."""
    change: Change | None = None
    timeline: Timeline = Timeline()
    earlier_images: tuple[EarlierImage, ...] = ()
    """Empty for a lesion that the prior study did not outline."""
    treatment: Treatment | None = None
    viability: Viability | None = None
    """Given if and only if it was treated."""
    enhancing_mm: int | None = None
    """Its longest diameter without dead tissue, if it was treated or has APHE. 0 where nothing enhances."""
    outline: OutlineSource = OutlineSource.DETECTOR
    is_unsized: bool = False
    """A reader's click found no edge, so its size is that of a mere marker."""
    outline_mm: float | None = None
    """Its outline's long axis, where a reader's size takes the place of that."""
    signed_as: int | None = None
    """As `Detection.signed_as`."""
    confirmation: Confirmation | None = None
    earlier_verdict: EarlierVerdict | None = None

    @property
    def category(self) -> Category | None:
        """With a risk of HCC unknown, the one that a risk would give."""
        return self.grade.category if self.grade else None

    @property
    def response(self) -> Response | None:
        return self.viability.response if self.viability else None

    def has(self, feature: Feature) -> bool:
        return any(each.feature is feature and each.present for each in self.observations)
