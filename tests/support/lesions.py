"""Finished lesions, made by hand, for the rules that see no images."""

from dataclasses import replace
from datetime import date, timedelta

from inference.domain.category import Category
from inference.domain.lesion import Caliper, Change, Grade, Lesion, Observation, Size, Viability
from inference.domain.timeline import Timeline, TimePoint
from inference.domain.treatment import Basis, Response, Treatment

FIRST_DAY = date(2024, 1, 1)


def line(mm):
    return Caliper((0, 0, 0), (mm, 0, 0), mm)


def lesion(number, mm, verdict="LR-5", enhancing_mm=None, features=(), **changes):
    """`verdict` is a category or a response. An untreated lesion enhances throughout."""
    made = Lesion(
        number,
        Size((0, 0, 0), mm**3 / 1910, line(mm), line(mm)),
        observations=tuple(Observation.of(feature, True, "seen") for feature in features),
    )
    if verdict in list(Response):
        viability = Viability(Response(verdict), "as measured", line(enhancing_mm) if enhancing_mm else None)
        made = replace(made, treatment=Treatment(Basis.LIPIODOL), viability=viability, grade=Grade(None, False, ()))
        made = replace(made, enhancing_mm=viability.enhancing_mm)
    else:
        made = replace(made, grade=Grade(verdict and Category(verdict), False, ()), enhancing_mm=mm)
    point = TimePoint(FIRST_DAY, mm, made.category, made.response, made.enhancing_mm)
    return replace(made, timeline=Timeline((point,)), **changes)


def after(earlier, now, doubt=""):
    """The lesion `now`, as the one that was `earlier` 90 days before."""
    points = earlier.timeline.points
    point = replace(now.timeline.points[-1], day=points[-1].day + timedelta(90))
    return replace(now, timeline=Timeline((*points, point)), change=Change(points[-1].long_axis_mm, 90, doubt=doubt))
