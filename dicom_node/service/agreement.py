"""How far readers agreed with the node, by month and by the model that looked for the lesions."""

from dataclasses import asdict, dataclass, fields

from sqlalchemy import func, select

from dicom_node.analysis.job import Agreement
from storage.index import Index
from storage.tables import AnalysisRow, StudyRow, now


@dataclass(frozen=True)
class Tally:
    """The reviewed studies of one model, in one month or in all."""

    month: str | None
    """As in 2026-03."""
    model: str
    studies: int
    counts: Agreement

    @property
    def findings(self) -> int:
        return self.counts.accepted + self.counts.rejected + self.counts.added


def entry(study: StudyRow, model: str, counts: Agreement | None) -> dict[str, object] | None:
    """What a new analysis stores. A study stays in the month in which it was first reviewed with this model."""
    earlier = [each.agreement["month"] for each in study.analyses if each.agreement and each.detector == model]
    return asdict(counts) | {"month": min(earlier, default=f"{now().astimezone():%Y-%m}")} if counts else None


def by_month(index: Index) -> list[Tally]:
    """Newest first. Of each study, the last review of each model's results counts."""
    last = select(func.max(AnalysisRow.id)).where(AnalysisRow.agreement.is_not(None))
    last = last.group_by(AnalysisRow.study_id, AnalysisRow.detector)
    counts = (AnalysisRow.agreement[field.name].as_integer().label(field.name) for field in fields(Agreement))
    rows = select(AnalysisRow.id, AnalysisRow.agreement["month"].as_string().label("month"), AnalysisRow.detector)
    reviews = rows.add_columns(*counts).where(AnalysisRow.id.in_(last)).subquery().c
    sums = (func.sum(reviews[field.name]) for field in fields(Agreement))
    query = select(reviews.month, reviews.detector, func.count(), *sums).group_by(reviews.month, reviews.detector)
    with index.read() as session:
        found = session.execute(query.order_by(reviews.month.desc(), func.max(reviews.id).desc()))
        return [Tally(month, model, studies, Agreement(*rest)) for month, model, studies, *rest in found]


def by_model(months: list[Tally]) -> list[Tally]:
    """Each model's months added up, in their order."""
    totals = []
    for model in dict.fromkeys(each.model for each in months):
        own = [each for each in months if each.model == model]
        counts = (sum(getattr(each.counts, field.name) for each in own) for field in fields(Agreement))
        totals.append(Tally(None, model, sum(each.studies for each in own), Agreement(*counts)))
    return totals
