"""What the routes say about a study: whether to analyse it, how, and who gets the results."""

from dataclasses import dataclass

from dicom_node.analysis.job import Analysis
from dicom_node.config import Config, Route
from storage.tables import ArrivalRow, StudyRow


class NotRouted(Exception):
    """No route takes the study. The text says why."""


class TitleGone(NotRouted):
    """The study was sent to a route's AE title, which the configuration no longer has."""


@dataclass(frozen=True)
class Plan:
    """What the routes ask for one study: which analyses, which destinations, and whether HCC risk is implied."""

    analyses: frozenset[Analysis]
    destinations: frozenset[str]
    hcc_risk: bool


def plan(config: Config, study: StudyRow) -> Plan:
    """Finds the study's routes. One that came by several ways gets what each of them asks for."""
    taken, reasons = [], []
    for arrival in study.arrivals:
        try:
            taken.append((_route(config, study, arrival), arrival.peer))
        except NotRouted as error:
            reasons.append(str(error))
    if not taken and (gone := {_called_title(config, arrival) for arrival in study.arrivals} - config.called_titles):
        raise TitleGone(
            f"it was sent to {min(gone)}, which no route has any more; add one and re-run, or send it again"
        )
    if not taken:
        raise NotRouted("; ".join(reasons))
    return Plan(
        frozenset(analysis for route, _ in taken for analysis in route.analyses),
        frozenset(to for route, by in taken for to in ((by,) if route.destinations is None else route.destinations)),
        any(route.hcc_risk for route, _ in taken),
    )


def _called_title(config: Config, arrival: ArrivalRow) -> str:
    """What was sent to the node's own title follows a change of that title."""
    was_renamed = arrival.to_node and arrival.called_ae_title not in config.called_titles
    return config.node.ae_title if was_renamed else arrival.called_ae_title


def _route(config: Config, study: StudyRow, arrival: ArrivalRow) -> Route:
    """The first route of this called title and sender whose conditions hold."""
    called = _called_title(config, arrival)
    candidates = {
        name: route
        for name, route in config.routes.items()
        if config.called_title(route) == called and route.admits(arrival.peer)
    }
    if not candidates and called == config.node.ae_title:
        return Route()
    objections = {name: _objection(route, study, arrival) for name, route in candidates.items()}
    for name, objection in objections.items():
        if not objection:
            return candidates[name]
    reasons = "; ".join(f"route {name} {objection}" for name, objection in objections.items())
    raise NotRouted(reasons or f"no route takes studies from {arrival.peer} to {arrival.called_ae_title}")


def _objection(route: Route, study: StudyRow, arrival: ArrivalRow) -> str:
    if study.modality not in route.modalities:
        return f"does not take {study.modality}"
    words = route.description_contains
    if words and not any(word.casefold() in study.description.casefold() for word in words):
        return f"wants {' or '.join(map(repr, words))} in the description"
    # The age on arrival counts, so that a backlog or a re-run never makes a study too old.
    age_days = (arrival.at.astimezone().date() - study.study_date).days if study.study_date else 0
    if route.max_age_days is not None and age_days > route.max_age_days:
        return f"takes no study older than {route.max_age_days:g} days"
    return ""
