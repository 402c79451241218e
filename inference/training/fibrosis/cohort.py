"""A manifest with one row for each staged study, read into features."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np

from inference.domain.facts import ClinicalFacts, FactError, LabValue
from inference.domain.study import Modality
from inference.liver.fibrosis.features import Features, dynamic_features
from inference.liver.fibrosis.model import HIGHEST_STAGE, StageQuestion
from inference.liver.fibrosis.radiomics import require_extra, require_radiomics
from inference.liver.fibrosis.region import dynamic_of
from inference.liver.fibrosis.serum import apri, fib4
from inference.models.scope import OutOfScopeError
from inference.training.cards import digest
from inference.training.manifest import Case
from inference.training.preparation import prepare
from inference.training.prepared import check_files
from inference.training.progress import Tracker
from inference.training.reader import CohortReader, UnreadableCaseError
from inference.training.system import Cohort
from inference.training.tables import Row

FEWEST_ON_EACH_SIDE = 5
"""The fewest patients with each answer to a question: one for each fold in training, and enough for an interval."""
LABORATORY_COLUMNS = {"ast": "ast_u_per_l", "alt": "alt_u_per_l", "platelets": "platelets_1e9_per_l"}
OLDEST_YEARS = 120


@dataclass(frozen=True)
class StagedCase:
    """A study's stage and laboratory values, as the manifest gives them. An unknown number is NaN."""

    case: Case
    stage: int
    age_years: float
    ast_u_per_l: float
    alt_u_per_l: float
    platelets_1e9_per_l: float


@dataclass(frozen=True)
class FibrosisEntry:
    """One staged study with its radiomics features."""

    case: Case
    stage: int
    features: Features
    plain_scores: dict[str, float]
    """What the paper compares with. Each rises with fibrosis, and is NaN where it is unknown."""
    simulated: bool

    @property
    def fingerprint(self) -> str:
        return digest(" ".join(f"{value:.4g}" for value in self.features.values()))


@dataclass(frozen=True)
class StagedStudies:
    """The studies of a fibrosis cohort, as the columns that fitting and evaluation need."""

    entries: Sequence[FibrosisEntry]

    @property
    def patients(self) -> list[str]:
        return [entry.case.patient for entry in self.entries]

    @property
    def features(self) -> list[Features]:
        return [entry.features for entry in self.entries]

    @property
    def plain_scores(self) -> dict[str, np.ndarray]:
        names = self.entries[0].plain_scores
        return {name: np.array([entry.plain_scores[name] for entry in self.entries]) for name in names}

    def truth(self, question: StageQuestion) -> np.ndarray:
        return np.array([entry.stage >= question.value for entry in self.entries])


def stage_of(row: Row) -> int:
    """The stage in a row, with or without its S or F."""
    if not (stage := re.fullmatch(rf"[FS]? ?([0-{HIGHEST_STAGE}])([.,]0)?", row.required("stage"), re.IGNORECASE)):
        raise row.error(f"stage is {row.text('stage')!r}. Write one stage from 0 to {HIGHEST_STAGE}.")
    return int(stage[1])


def label(case: Case) -> StagedCase:
    """Reads and checks a row's stage, age and laboratory values."""
    row, stage = case.row, stage_of(case.row)
    age_years = row.number("age")
    if age_years is not None and not 0 < age_years <= OLDEST_YEARS:
        raise row.error(f"age is {age_years:g}. Write it in years.")
    return StagedCase(case, stage, age_years or math.nan, **_laboratory(row))


def shortage(staged: Iterable[StagedCase]) -> str | None:
    """Says which question has too few patients on one side."""
    patients = {(one.case.patient, one.stage) for one in staged}
    for question in StageQuestion:
        yes = len({patient for patient, stage in patients if stage >= question.value})
        no = len({patient for patient, stage in patients if stage < question.value})
        if min(yes, no) < FEWEST_ON_EACH_SIDE:
            return f"{FEWEST_ON_EACH_SIDE} patients with {question.words} and as many without, and has {yes} and {no}"
    return None


def read_cohort(rows: Sequence[StagedCase], reader: CohortReader, track: Tracker) -> Cohort[FibrosisEntry]:
    """Measures each study's features. One that the node could not stage is left out, with the reason."""
    require_radiomics()
    require_extra("imblearn")
    check_files(row.case for row in rows)
    entries: dict[str, FibrosisEntry] = {}
    left_out = []
    for row in track.each(rows, "Reading the cohort"):
        try:
            entry = _entry(row, reader)
        except (OutOfScopeError, UnreadableCaseError) as error:
            left_out.append((row.case, f"{str(error).rstrip('.')}."))
            track.say(f"Line {row.case.row.line} is left out: {left_out[-1][1]}")
            continue
        if (first := entries.setdefault(entry.fingerprint, entry)) is not entry:
            raise row.case.row.error(f"it has the same images as line {first.case.row.line}.")
    return Cohort(rows[0].case.row.file, list(entries.values()), left_out)


def _entry(row: StagedCase, reader: CohortReader) -> FibrosisEntry:
    exam = prepare(row.case, Modality.MR, reader)
    features = dynamic_features(dynamic_of(exam.aligned, exam.anatomy))
    age_years = (exam.study.patient.age_years or math.nan) if math.isnan(row.age_years) else row.age_years
    plain_scores = {
        "NLE": 1 - features["hepatobiliary/firstorder:mean"] / features["precontrast/firstorder:mean"],  # negated
        "APRI": apri(row.ast_u_per_l, row.platelets_1e9_per_l),
        "FIB-4": fib4(age_years, row.ast_u_per_l, row.alt_u_per_l, row.platelets_1e9_per_l),
    }
    return FibrosisEntry(row.case, row.stage, features, plain_scores, exam.simulated)


def _laboratory(row: Row) -> dict[str, float]:
    for column in row.cells:
        if (match := re.match(rf"({'|'.join(LABORATORY_COLUMNS)})_?[(\[]", column)) and row.text(column):
            raise row.error(f"name the column {column} just {match[1]}, with enzymes in U/L and platelets in 10^9/L.")
    values = {key: value for column, key in LABORATORY_COLUMNS.items() if (value := row.number(column)) is not None}
    results: dict[str, Any] = {key: LabValue(value, date.min) for key, value in values.items()}
    try:
        ClinicalFacts(**results)  # checks the units
    except FactError as error:
        raise row.error(f"{error}.") from error
    return dict.fromkeys(LABORATORY_COLUMNS.values(), math.nan) | values
