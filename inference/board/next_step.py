"""The usual next step: by LI-RADS for a patient at risk, and else by the ACR's guidance on incidental lesions."""

from collections.abc import Sequence
from enum import IntEnum

from inference.domain.facts import ClinicalFacts
from inference.domain.lesion import Category, Feature, Lesion, LesionType
from inference.domain.ranking import is_benign, is_tumour
from inference.domain.treatment import Basis, Response
from inference.domain.veins import TumourInVein
from inference.lesions.pattern import WORRYING

DISCUSSION = "multidisciplinary discussion"
REPEAT = "repeat or other multiphase imaging within 3 months"
# The most urgent first.
STEPS: dict[Category | Response, str] = {
    Category.TIV: DISCUSSION,
    Response.VIABLE: DISCUSSION,
    Category.LR_5: DISCUSSION,
    Category.M: DISCUSSION,
    Category.LR_4: DISCUSSION,
    Category.NC: REPEAT,
    Response.NONEVALUABLE: REPEAT,
    Response.EQUIVOCAL: "multiphase imaging again within 3 months",
    Response.NONVIABLE: "multiphase imaging again in about 3 months",
    Category.LR_3: "repeat or other multiphase imaging in 3 to 6 months",
    Category.LR_2: "routine surveillance",
    Category.LR_1: "routine surveillance",
}
INCIDENTAL_FROM_MM, FLASH_FILLING_TO_MM = 10, 15


class Incidental(IntEnum):
    """The rows of the guidance, the least worrying first."""

    BENIGN = 0
    SMALL = 1
    FLASH_FILLING = 2
    SUSPICIOUS = 3


NOTHING = "no further imaging"
# For a patient at low risk, and for one with a cancer that spreads to the liver or with liver disease.
INCIDENTAL_STEPS = {
    Incidental.BENIGN: (NOTHING, NOTHING),
    Incidental.SMALL: (NOTHING, "liver MR in 3 to 6 months"),
    Incidental.FLASH_FILLING: (NOTHING, "prompt liver MR or biopsy"),
    Incidental.SUSPICIOUS: ("prompt liver MR", "prompt liver MR or biopsy"),
}


def next_step(
    lesions: Sequence[Lesion],
    in_vein: TumourInVein,
    facts: ClinicalFacts,
    *,
    is_adult_ct: bool,
    is_adequate: bool = True,
) -> str | None:
    """A sentence on the finding that asks for most, or None where no rule applies."""
    if in_vein is TumourInVein.PRESENT:
        return f"The usual next step for tumour in vein is {DISCUSSION}."
    if any(each.treatment and each.treatment.is_radiation for each in lesions):
        return f"The usual next step for a lesion after radiation is {DISCUSSION}."
    # What may be calcium is followed as a treated lesion only if it enhances.
    treated = [x for x in lesions if x.treatment and (x.treatment.basis is not Basis.DENSE or is_tumour(x))]
    found = {each.response for each in treated} | {each.category for each in lesions}
    untreated = [each for each in lesions if each.number not in {lesion.number for lesion in treated}]
    if facts.at_risk is None:
        found.discard(Category.NC)  # a missing phase is no fault in a study that was not made for HCC
    worst = next((each for each in STEPS if each in found), None)
    if in_vein is TumourInVein.SUSPECTED and (worst is None or STEPS[worst] != DISCUSSION):
        return f"The usual next step for suspected tumour in vein is {DISCUSSION}."
    is_settled = worst is not None and STEPS[worst] == DISCUSSION
    if treated and not is_settled and any(map(is_tumour, untreated)):
        return f"The usual next step for a probably malignant lesion is {DISCUSSION}."
    if facts.at_risk and not (is_adequate or is_settled):
        return f"The usual next step after a study that cannot exclude HCC is {REPEAT}."
    if isinstance(worst, Response):
        step = f"The usual next step for a treated lesion that is {worst} is {STEPS[worst]}."
        is_open = is_adult_ct and not (facts.at_risk or is_settled or all(map(is_benign, untreated)))
        return " ".join(filter(None, [step, _incidental(untreated, facts) if is_open else None]))
    if worst and facts.at_risk:
        return f"The usual next step for {worst} is {STEPS[worst]}."
    at_risk = worst and f"If the patient is at risk for HCC, the usual next step for {worst} is {STEPS[worst]}."
    incidental = _incidental(lesions, facts) if is_adult_ct and not facts.at_risk else None
    return " ".join(filter(None, [at_risk, incidental])) or None


def incidental_row(lesion: Lesion) -> Incidental:
    """Where the guidance puts a lesion."""
    if is_benign(lesion):
        return Incidental.BENIGN
    if lesion.size.rounded_mm < INCIDENTAL_FROM_MM:
        return Incidental.SMALL
    fills = lesion.has(Feature.NONRIM_APHE) and lesion.type is LesionType.INDETERMINATE
    if fills and lesion.size.rounded_mm <= FLASH_FILLING_TO_MM and not any(map(lesion.has, WORRYING)):
        return Incidental.FLASH_FILLING
    return Incidental.SUSPICIOUS


def _incidental(lesions: Sequence[Lesion], facts: ClinicalFacts) -> str | None:
    """The guidance is for a first finding, so it is silent where a lesion that matters is known from before."""
    lesion = max(lesions, key=lambda each: (incidental_row(each), each.size.rounded_mm), default=None)
    if lesion is None or (lesion.change and lesion.change.prior_long_axis_mm is not None):
        return None
    low, high = INCIDENTAL_STEPS[incidental_row(lesion)]
    if facts.primary_tumour or facts.cirrhosis or facts.hepatitis_b or facts.vascular_disorder:
        step = high
    elif low == high or (facts.primary_tumour is False and facts.at_risk is False):
        step = low
    else:
        step = f"{low}; with a known cancer or liver disease, {high}"
    return f"If lesion {lesion.number} is an incidental finding, the usual follow-up is {step}."
