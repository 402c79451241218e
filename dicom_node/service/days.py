"""Each day's work: the studies that peers sent, what has become of them, and how long their results took."""

import statistics
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date, timedelta

from sqlalchemy import func, select

from storage.index import Index
from storage.search import on_days
from storage.studies import IN_PROGRESS
from storage.tables import State, StepRow, StudyRow


@dataclass(frozen=True)
class Day:
    """The studies whose first image came on one day, by their present state. Fetched ones do not count."""

    day: date
    received: int
    delivered: int
    failed: int
    """With those that are held or were refused."""
    under_way: int
    not_sent: int
    """Skipped or kept."""
    median_turnaround_seconds: float | None
    """From a study's first image to the first delivery of its results."""
    longest_turnaround_seconds: float | None


def last_days(index: Index, count: int) -> list[Day]:
    """Today and the days before it, newest first."""
    days = [date.today() - timedelta(days=back) for back in range(count)]
    delivered = select(func.min(StepRow.at)).where(StepRow.study_id == StudyRow.id, StepRow.name == "delivered")
    query = select(StudyRow.state, StudyRow.first_received_at, delivered.scalar_subquery())
    query = query.where(*on_days(StudyRow.first_received_at, days[-1], days[0]), StudyRow.arrivals.any())
    states: dict[date, Counter[State]] = defaultdict(Counter)
    seconds: dict[date, list[float]] = defaultdict(list)
    with index.read() as session:
        for state, received_at, delivered_at in session.execute(query):
            day = received_at.astimezone().date()
            states[day][state] += 1
            if delivered_at and delivered_at >= received_at:  # the clock may have been set back
                seconds[day].append((delivered_at - received_at).total_seconds())
    return [_day(day, states[day], seconds[day]) for day in days]


def _day(day: date, states: Counter[State], seconds: list[float]) -> Day:
    return Day(
        day,
        received=states.total(),
        delivered=states[State.DELIVERED],
        failed=states[State.FAILED] + states[State.HELD] + states[State.REFUSED],
        under_way=sum(states[state] for state in (*IN_PROGRESS, State.DELIVERING)),
        not_sent=states[State.SKIPPED] + states[State.KEPT],
        median_turnaround_seconds=statistics.median(seconds) if seconds else None,
        longest_turnaround_seconds=max(seconds, default=None),
    )
