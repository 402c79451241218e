"""Searches the archives for a patient's earlier liver studies, and asks for the latest few."""

import logging
from datetime import date

from sqlalchemy import select
from sqlalchemy.orm import Session

from dicom_node.analysis.job import Analysis
from dicom_node.config import Config
from dicom_node.network.archive import Archive, PeerError
from dicom_node.service import fetches, priors, queries, retries, retrieval, routing
from dicom_node.service.header import Header, contradicts
from inference.phases.rules import Rules, RulesError, load_rules
from storage import journal, patients, studies
from storage.index import Index
from storage.patients import PatientKey
from storage.tables import Purpose, SearchRow, State, StudyRow

log = logging.getLogger(__name__)


def search_next(config: Config, index: Index, peer: str) -> None:
    """Makes one attempt at the search of this peer that was asked for first."""
    query = select(SearchRow.study_id).where(SearchRow.peer == peer, retries.is_due(SearchRow.due_at))
    with index.read() as session:
        study_id = session.scalar(query.order_by(SearchRow.attempts > 0, SearchRow.asked_at).limit(1))
    with index.write() as session:
        study = studies.lock(session, study_id) if study_id else None
        if study is None or (search := _search_of(study, peer)) is None:
            return
        retries.claim(search)
        if not _is_needed(config, study, search):
            return
        ids, rank = patients.ids_of(session, (study.patient_id, study.issuer)), fetches.priority(study)
    try:
        retries.require_attempts_left(search)
        finder = _Finder(config, index, retrieval.archive_of(config, peer), study, search, rank)
        finder.run(ids, load_rules(config.node.phase_rules))
    except (PeerError, RulesError) as error:
        _record(index, search, str(error))
    else:
        _record(index, search, "", finder)


def _search_of(study: StudyRow, peer: str) -> SearchRow | None:
    return next((search for search in study.searches if search.peer == peer and search.due_at), None)


def _is_needed(config: Config, study: StudyRow, search: SearchRow) -> bool:
    """A PACS may forward every study. Nothing is fetched for one that is going to be skipped."""
    try:
        plan = routing.plan(config, study)
        if Analysis.LESIONS not in plan.analyses or not plan.has_results:
            raise routing.NotRouted
        is_elsewhere = not study.current and queries.is_elsewhere(
            load_rules(config.node.phase_rules), study.description
        )
    except routing.NotRouted:
        search.due_at, search.patient = None, ""  # so that it begins anew if a route takes the study after all
        return False
    except RulesError:
        return True  # the attempt will fail, and say why
    if is_elsewhere:
        search.due_at, search.problem = None, "its description names another body part"
        journal.note(study, "no search for priors", search.problem)
    return not is_elsewhere


class _Finder:
    """One attempt at one search."""

    def __init__(
        self, config: Config, index: Index, archive: Archive, study: StudyRow, search: SearchRow, rank: int
    ) -> None:
        self.found: list[int] = []
        self.found_namesake = False
        self._config, self._index, self._archive = config, index, archive
        self._study, self._search, self._rank = study, search, rank

    def run(self, ids: list[PatientKey], rules: Rules) -> None:
        day = self._study.study_date or date.min
        matches = [(match, key) for key in ids for match in queries.of_patient(self._archive, key[0])]
        # An archive that gives no issuer may still have one, so the images decide.
        earlier = {
            match.study_uid: (match.study_date, match, (match.patient_id, issuer))
            for match, (_, issuer) in reversed(matches)
            if match.issuer in ("", issuer) and match.study_date and match.study_date < day
        }
        earlier.pop(self._study.uid, None)
        for _, match, key in sorted(earlier.values(), key=lambda each: each[0], reverse=True):
            if len(self.found) >= self._config.limits.prior_studies:
                break
            if contradicts(match, self._study):
                self.found_namesake = True
            elif queries.useful(rules, match.description, queries.series_of(self._archive, match.study_uid)):
                with self._index.write() as session:
                    self._want(session, match, key)

    def _want(self, session: Session, match: Header, key: PatientKey) -> None:
        prior = studies.lock_or_create(session, match.study_uid)
        is_new, fetch = prior.revision == 0, prior.fetch
        if is_new:
            match.describe(prior)
            prior.issuer = key[1]
        if fetch and fetch.due_at:
            if self._rank < fetch.priority or not retries.awaited_until(self._config, fetch):
                fetch.priority, fetch.asked_at = min(fetch.priority, self._rank), self._search.asked_at
        elif not (fetch and fetch.problem) and not priors.is_of_patient(session, prior, self._study):
            self.found_namesake = self.found_namesake or (prior.patient_id, prior.issuer) == key
            return
        elif is_new or (prior.state is State.SKIPPED and not prior.current):
            if fetch and not fetch.problem and prior.reason != priors.OTHER_PATIENT:
                return  # its images have been looked at, and show no liver
            self._ask(prior, key)
        self.found.append(prior.id)

    def _ask(self, prior: StudyRow, key: PatientKey) -> None:
        why = f"as a prior of study {self._study.id}"
        fetch = fetches.ask(prior, self._search.peer, Purpose.PRIOR, self._rank, self._search.asked_at, why)
        (fetch.patient_id, fetch.issuer), fetch.birth_date, fetch.sex = key, self._study.birth_date, self._study.sex


def _record(index: Index, claimed: SearchRow, problem: str, finder: _Finder | None = None) -> None:
    with index.write() as session:
        study = studies.lock(session, claimed.study_id)
        search = _search_of(study, claimed.peer) if study else None
        if study is None or search is None or (search.patient, search.attempts) != (claimed.patient, claimed.attempts):
            return
        retries.settle(search, problem)
        if finder:
            search.found, search.found_namesake = finder.found, finder.found_namesake
            numbers = f"studies {', '.join(map(str, finder.found))}" if finder.found else "none"
            journal.note(study, "searched for priors", f"{search.peer}: {numbers}")
        else:
            journal.note(study, "search for priors failed", f"{search.peer}: {problem}")
            log.warning("Study %d: the search of %s for priors failed: %s", study.id, search.peer, problem)
