"""Studies that a person asks the node to fetch: one by its accession number, or a cohort."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date

from dicom_node.config import Config
from dicom_node.network.archive import Archive, PeerError
from dicom_node.service import fetches, queries, retrieval
from dicom_node.service.header import Header
from dicom_node.service.operations import OperationError
from inference.phases.rules import RulesError, load_rules
from storage import journal, studies
from storage.index import Index
from storage.tables import Purpose, now

_Match = tuple[str, Header]
"""A study, and the peer that has it."""


@dataclass
class Requested:
    """What came of a request."""

    studies: list[int] = field(default_factory=list)
    """The numbers of those that are going to be fetched."""
    already_here: int = 0
    problems: list[str] = field(default_factory=list)
    """One sentence for each accession number that leads to no study."""


def fetch_study(config: Config, index: Index, name: str, *, peer: str | None, actor: str) -> Requested:
    """Has a study fetched now. It gets results as if the archive had sent it."""
    with _archives(config, peer) as archives:
        matches = _named(archives, name.strip())
    return _ask(index, matches, Purpose.REQUEST, actor, sends_results=True)


def fetch_list(
    config: Config, index: Index, names: Iterable[str], *, peer: str | None, send: bool, actor: str
) -> Requested:
    """Has the studies with these accession numbers fetched as a cohort. A bad number stops no other."""
    matches, problems = [], []
    with _archives(config, peer) as archives:
        for name in dict.fromkeys(filter(None, map(str.strip, names))):
            try:
                matches += _named(archives, name)
            except OperationError as error:
                problems.append(str(error))
    requested = _ask(index, matches, Purpose.COHORT, actor, sends_results=send)
    requested.problems = problems
    return requested


def fetch_days(
    config: Config, index: Index, first: date, last: date, *, peer: str | None, send: bool, actor: str
) -> Requested:
    """Has the liver CT and MR of a range of dates fetched as a cohort."""
    if first > last:
        raise OperationError(f"The range ends on {last}, before it begins")
    with _archives(config, peer) as archives:
        rules = load_rules(config.node.phase_rules)
        matches = [
            (name, study)
            for name, archive in archives.items()
            for study in queries.of_days(archive, first, min(last, date.today()))
            if not queries.is_elsewhere(rules, study.description)
            and queries.useful(rules, study.description, queries.series_of(archive, study.study_uid))
        ]
    return _ask(index, matches, Purpose.COHORT, actor, sends_results=send)


@contextmanager
def _archives(config: Config, peer: str | None) -> Iterator[dict[str, Archive]]:
    names = [peer] if peer else config.archives
    if not names:
        raise OperationError("No peer has priors = true, so the node fetches from none")
    try:
        yield {name: retrieval.archive_of(config, name) for name in names}
    except (PeerError, RulesError) as error:
        raise OperationError(
            f"Nothing is fetched, because the search of {' and '.join(names)} failed: {error}"
        ) from None


def _named(archives: dict[str, Archive], name: str) -> list[_Match]:
    if not queries.is_exact(name) or not name.isprintable() or len(name) > 64:
        raise OperationError(f"{name[:64]!r} is no accession number or study UID; wildcards are not allowed")
    for peer, archive in archives.items():
        found = queries.named(archive, name)
        if len({(study.patient_id, study.issuer) for study in found}) > 1:
            uids = ", ".join(study.study_uid for study in found)
            raise OperationError(f"{name!r} is the accession number of several patients; name one of {uids}")
        if found:
            return [(peer, study) for study in found]
    raise OperationError(f"No CT or MR study in {' or '.join(archives)} has the accession number or UID {name!r}")


def _ask(index: Index, matches: list[_Match], purpose: Purpose, actor: str, *, sends_results: bool) -> Requested:
    requested = Requested()
    for peer, match in {match.study_uid: (peer, match) for peer, match in reversed(matches)}.values():
        with index.write() as session:
            study = studies.lock_or_create(session, match.study_uid)
            if study.revision == 0:
                match.describe(study)
            is_coming = study.state in studies.IN_PROGRESS and study.fetch and study.fetch.purpose is not Purpose.PRIOR
            if purpose is Purpose.COHORT and (study.has_results or is_coming):
                requested.already_here += 1
                continue
            rank = fetches.COHORT_PRIORITY if purpose is Purpose.COHORT else 1
            fetches.ask(study, peer, purpose, rank, now(), f"asked for by {actor}").sends_results = sends_results
            journal.audit(session, actor, "asked for", study.id, f"from {peer}")
            requested.studies.append(study.id)
    return requested
