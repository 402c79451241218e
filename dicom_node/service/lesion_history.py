"""Each patient's lesions over time. A row belongs to an analysis, so it follows a merge and goes with its study."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

from dicom_node.analysis.job import TrackedLesion
from storage import journal, studies
from storage.index import Index
from storage.tables import LesionRow


@dataclass(frozen=True)
class Size:
    """A lesion's long axis on one day."""

    day: date
    long_axis_mm: int


@dataclass(frozen=True)
class Measurement:
    """A lesion in one study. `category` is the one that a risk of HCC would give, where the risk is unknown."""

    study_id: int
    day: date
    long_axis_mm: int
    enhancing_mm: int | None
    category: str | None
    response: str | None


@dataclass(frozen=True)
class LesionHistory:
    """One lesion, as the latest study that shows it describes it, and in each study that is here."""

    number: int
    tracking_uid: str
    segments: tuple[int, ...]
    treatment: str | None
    treated_on: date | None
    baseline: Size
    nadir: Size
    measurements: tuple[Measurement, ...]
    """Oldest first."""


def rows_of(lesions: Iterable[TrackedLesion]) -> list[LesionRow]:
    """The rows for one analysis. A study without a date has no place in a history."""
    rows = []
    for lesion in lesions:
        timeline, treatment = lesion.timeline, lesion.treatment
        if (baseline := timeline.baseline) and (nadir := timeline.nadir):
            point = timeline.points[-1]
            row = LesionRow(
                number=lesion.number, tracking_uid=lesion.tracking_uid, segments=list(map(int, lesion.segments))
            )
            row.day, row.long_axis_mm, row.enhancing_mm = point.day, point.long_axis_mm, point.enhancing_mm
            row.category, row.response = (each and each.value for each in (point.category, point.response))
            row.baseline_day, row.baseline_mm = baseline.day, baseline.long_axis_mm
            row.nadir_day, row.nadir_mm = nadir.day, nadir.long_axis_mm
            if treatment:
                row.treatment, row.treated_on = treatment.kind.value if treatment.kind else "unknown", treatment.day
            rows.append(row)
    return rows


def see_lesions(index: Index, patient_id: str, issuer: str, *, actor: str) -> list[LesionHistory]:
    """The patient's lesions by number, to be shown to a person. The audit trail records who saw them."""
    seen: dict[str, list[tuple[int, LesionRow]]] = defaultdict(list)
    with index.write() as session:
        for analysis in studies.in_force(studies.of_patient(session, patient_id.strip(), issuer.strip())):
            for row in analysis.lesions:
                seen[row.tracking_uid].append((analysis.study_id, row))
        if seen:
            journal.audit(session, actor, "saw lesions", detail=journal.patient(patient_id, issuer))
    histories = (_history(sorted(rows, key=lambda each: each[1].day)) for rows in seen.values())
    return sorted(histories, key=lambda each: (each.number, each.baseline.day))


def _history(rows: list[tuple[int, LesionRow]]) -> LesionHistory:
    last = rows[-1][1]
    return LesionHistory(
        last.number,
        last.tracking_uid,
        tuple(last.segments),
        last.treatment,
        last.treated_on,
        Size(last.baseline_day, last.baseline_mm),
        Size(last.nadir_day, last.nadir_mm),
        tuple(Measurement(study, r.day, r.long_axis_mm, r.enhancing_mm, r.category, r.response) for study, r in rows),
    )
