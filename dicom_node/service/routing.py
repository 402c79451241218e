"""What the routes say about a study: whether to analyse it, how, and who gets the results."""

from dataclasses import dataclass

from dicom_node.analysis.job import Analysis
from dicom_node.config import Config, Route
from storage.tables import ArrivalRow, FetchRow, Purpose, StudyRow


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
    has_results: bool = True


FOR_COMPARISON = Plan(frozenset({Analysis.LESIONS}), frozenset(), hcc_risk=False, has_results=False)
"""For a study that was only fetched as a prior."""


def plan(config: Config, study: StudyRow) -> Plan:
    """Finds the study's routes. One that came by several ways gets what each of them asks for."""
    taken, reasons, fetch = [], [], study.fetch
    for arrival in study.arrivals:
        try:
            route = _route(config, study, arrival)
            taken.append((route, _destinations(config, route, arrival.peer)))
        except NotRouted as error:
            reasons.append(str(error))
    if fetch and fetch.purpose is not Purpose.PRIOR:
        taken.append(_on_request(config, study, fetch))
    if not taken and fetch and not study.has_results:
        return FOR_COMPARISON
    if not taken and (gone := {_called_title(config, arrival) for arrival in study.arrivals} - config.called_titles):
        raise TitleGone(
            f"it was sent to {min(gone)}, which no route has any more; add one and re-run, or send it again"
        )
    if not taken:
        raise NotRouted("; ".join(reasons))
    return Plan(
        frozenset(analysis for route, _ in taken for analysis in route.analyses),
        frozenset(name for _, destinations in taken for name in destinations),
        any(route.hcc_risk for route, _ in taken),
    )


def _destinations(config: Config, route: Route, sender: str) -> tuple[str, ...]:
    if route.destinations is not None:
        return route.destinations
    return sender, *(name for name, peer in config.peers.items() if peer.hl7_port)


def _on_request(config: Config, study: StudyRow, fetch: FetchRow) -> tuple[Route, tuple[str, ...]]:
    """As if the archive had sent the study to the node's own title. A person wants it, so no condition skips it."""
    arrival = ArrivalRow(peer=fetch.peer, called_ae_title=config.node.ae_title, to_node=True, at=fetch.asked_at)
    try:
        route = _route(config, study, arrival)
    except NotRouted:
        # The route's conditions do not hold, and so it implies nothing about the patient.
        route = next(iter(_candidates(config, arrival).values())).model_copy(update={"hcc_risk": False})
    destinations = _destinations(config, route, fetch.peer) if fetch.sends_results else ()
    if fetch.purpose is Purpose.COHORT:  # its reports were signed long ago
        destinations = tuple(
            name for name in destinations if name not in config.peers or not config.peers[name].hl7_port
        )
    return route, destinations


def _candidates(config: Config, arrival: ArrivalRow) -> dict[str, Route]:
    called = _called_title(config, arrival)
    return {
        name: route
        for name, route in config.routes.items()
        if config.called_title(route) == called and route.admits(arrival.peer)
    }


def _called_title(config: Config, arrival: ArrivalRow) -> str:
    """What was sent to the node's own title follows a change of that title."""
    was_renamed = arrival.to_node and arrival.called_ae_title not in config.called_titles
    return config.node.ae_title if was_renamed else arrival.called_ae_title


def _route(config: Config, study: StudyRow, arrival: ArrivalRow) -> Route:
    """The first route of this called title and sender whose conditions hold."""
    candidates = _candidates(config, arrival)
    if not candidates and _called_title(config, arrival) == config.node.ae_title:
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
