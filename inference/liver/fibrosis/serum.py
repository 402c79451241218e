"""FIB-4 and APRI. `ClinicalFacts` has already refused values in other units."""

import math
from dataclasses import dataclass
from datetime import date

from inference.domain.facts import LABORATORY, ClinicalFacts, LabValue
from inference.domain.liver import Band, SerumScore
from inference.domain.study import ADULT_YEARS

FIB4_CUT_OFFS = (1.3, 2.67)  # for advanced fibrosis
# Age is a factor of FIB-4. From 65 on, most healthy livers pass 1.3; under 35, fibrotic ones often stay below it.
OLD_YEARS, OLD_FIB4_CUT_OFFS = 65, (2.0, 2.67)
YOUNG_YEARS = 35
APRI_CUT_OFFS = (0.5, 1.5)  # for significant fibrosis
AST_UPPER_NORMAL_U_PER_L = 40.0
RECENT_DAYS = 90  # the fibrosis paper allows three months between biopsy and MR
TOGETHER_DAYS = 30  # the enzymes change within weeks, so values further apart describe different states
ACUTE_INJURY_U_PER_L = 400.0  # at ten times normal the scores measure inflammation


@dataclass(frozen=True)
class Serum:
    """The serum fibrosis scores, with a note for each that could not be calculated."""

    fib4: SerumScore | None = None
    apri: SerumScore | None = None
    notes: tuple[str, ...] = ()


class _Unusable(Exception):
    """Says why a score is not given."""


def fib4(age_years: float, ast_u_per_l: float, alt_u_per_l: float, platelets_1e9_per_l: float) -> float:
    """The Fibrosis-4 index."""
    return age_years * ast_u_per_l / (platelets_1e9_per_l * math.sqrt(alt_u_per_l))


def apri(ast_u_per_l: float, platelets_1e9_per_l: float) -> float:
    """The AST to platelet ratio index."""
    return 100 * ast_u_per_l / AST_UPPER_NORMAL_U_PER_L / platelets_1e9_per_l


def score_serum(facts: ClinicalFacts, age_years: float | None, day: date | None) -> Serum:
    """FIB-4 and APRI from laboratory values that were taken near `day`, the date of the study."""
    try:
        results = _recent(facts, day, "ast_u_per_l", "platelets_1e9_per_l")
    except _Unusable as reason:
        return Serum(notes=(f"FIB-4 and APRI were not calculated: {reason}.",))
    upper_normal = f"upper normal AST taken as {AST_UPPER_NORMAL_U_PER_L:g} U/L"
    ratio = _score(apri(*(result.value for result in results.values())), APRI_CUT_OFFS, results, upper_normal)
    try:
        return Serum(_fib4_score(facts, age_years, day), ratio)
    except _Unusable as reason:
        return Serum(None, ratio, (f"FIB-4 was not calculated: {reason}.",))


def _fib4_score(facts: ClinicalFacts, age_years: float | None, day: date | None) -> SerumScore:
    results = _recent(facts, day, "ast_u_per_l", "alt_u_per_l", "platelets_1e9_per_l")
    if age_years is None or age_years < ADULT_YEARS:
        raise _Unusable("the patient's age is not known" if age_years is None else "it is meant for adults")
    age_years = int(age_years)  # completed years, so that a reader gets the same score from the printed age
    value = fib4(age_years, *(result.value for result in results.values()))
    cut_offs = OLD_FIB4_CUT_OFFS if age_years >= OLD_YEARS else FIB4_CUT_OFFS
    score = _score(value, cut_offs, results, f"age {age_years}")
    if age_years < YOUNG_YEARS and score.band is Band.LOW:
        return SerumScore(score.value, Band.INDETERMINATE, f"{score.basis}, but unreliable under age {YOUNG_YEARS}")
    return score


def _recent(facts: ClinicalFacts, day: date | None, *keys: str) -> dict[str, LabValue]:
    results: dict[str, LabValue] = {key: getattr(facts, key) for key in keys if getattr(facts, key)}
    if missing := [LABORATORY[key].name for key in keys if key not in results]:
        raise _Unusable(f"there is no laboratory value for {' or '.join(missing)}")
    if day is None:
        raise _Unusable("the study has no date to show that the laboratory values are recent")
    days = [result.taken for result in results.values()]
    if max(abs((taken - day).days) for taken in days) > RECENT_DAYS:
        raise _Unusable(f"a laboratory value was taken more than {RECENT_DAYS} days from the study")
    if (max(days) - min(days)).days > TOGETHER_DAYS:
        raise _Unusable(f"the laboratory values were taken more than {TOGETHER_DAYS} days apart")
    enzymes = [result for result in (facts.ast_u_per_l, facts.alt_u_per_l) if result]
    if any(
        result.value >= ACUTE_INJURY_U_PER_L and abs((result.taken - day).days) <= RECENT_DAYS for result in enzymes
    ):
        raise _Unusable(f"AST or ALT is {ACUTE_INJURY_U_PER_L:g} U/L or more, as in acute injury")
    return results


def _score(value: float, cut_offs: tuple[float, float], results: dict[str, LabValue], also: str) -> SerumScore:
    low, high = cut_offs
    shown = round(value, 2)  # the band must agree with the figure that the report prints
    band = Band.LOW if shown < low else Band.HIGH if shown > high else Band.INDETERMINATE
    values = ", ".join(
        f"{LABORATORY[key].name} {result.value:g} {LABORATORY[key].unit} on {result.taken.isoformat()}"
        for key, result in results.items()
    )
    return SerumScore(shown, band, f"{values}, {also}; low below {low:g}, high above {high:g}")
