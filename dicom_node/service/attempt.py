"""One look at a study that is due: decide whether to analyse it, have that done, and record what came of it."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Any

from sqlalchemy.orm import Session

from dicom_node.analysis.job import Job, Outcome
from dicom_node.config import Config
from dicom_node.results.kinds import ResultFile, ResultKind, Status
from dicom_node.results.slices_file import remove_slices
from dicom_node.service import (
    agreement,
    corrections,
    delivery,
    kept_cases,
    last_rejected,
    lesion_history,
    priors,
    rejections,
    review_rows,
    routing,
    triage,
)
from dicom_node.service.analysis_process import AnalysisError, AnalysisProcess, DiskError, OutOfTimeError, Stopped
from dicom_node.service.contents import StudyContents, list_contents
from dicom_node.service.patient_facts import get_facts
from inference.domain.facts import LABORATORY
from storage import files, journal, patients, studies
from storage.files import InstanceName
from storage.index import Index, is_outage
from storage.tables import AnalysisRow, DeliveryState, Rejection, ResultRow, State, StudyRow, now

log = logging.getLogger(__name__)

ATTEMPTS = 3
OUTAGE = "the disk or the database failed, and it will be tried again"
ONLY_A_PRIOR = "it was fetched as a prior, and gets no results"
LOOK_AGAIN = timedelta(minutes=5)
"""A missing phase is mostly given up on well before `node.incomplete_wait_minutes` are over."""
_AFTER_FAILURE = timedelta(seconds=1)
_AFTER_OUTAGE = timedelta(seconds=10)


class _Outdated(Exception):
    """The study changed or went. Whatever changed it has made it due again."""


@dataclass(frozen=True)
class _Inputs:
    job: Job
    plan: routing.Plan
    series: dict[str, int]
    digest: str


@dataclass(frozen=True)
class AnalysisAttempt:
    """One attempt to examine a study at one revision.

    It is safe to run twice, even at once: each ending raises the revision, so only the first takes effect.
    """

    config: Config
    index: Index
    study_id: int
    revision: int

    def run(self, analysis_process: AnalysisProcess) -> None:
        """Examines the study and records the outcome, a failure too. It raises only if that cannot be recorded."""
        out = self.index.files.new_working_path()
        with suppress(_Outdated):
            try:
                if inputs := self._prepare(out):
                    self._analyse(analysis_process, inputs)
            except _Outdated:
                raise
            except Stopped:
                with self._study() as (_, study):
                    studies.make_due(study, now(), "the node was stopped")
            except Exception as error:  # noqa: BLE001 - whatever it is, the study must not be left as analysing
                files.remove(out)  # first, since the disk may be full
                if isinstance(error, DiskError) or is_outage(error):
                    self._put_off(error)
                else:
                    self._count_failure(error)
            finally:
                files.remove(out)

    def _put_off(self, error: Exception) -> None:
        """A fault of the disk or the database is not the study's, and costs it no attempt."""
        log.warning("Study %d: %s (%s)", self.study_id, OUTAGE, type(error).__name__)
        with self._study() as (_, study):
            studies.make_due(study, now() + _AFTER_OUTAGE, OUTAGE)

    def _count_failure(self, error: Exception) -> None:
        if isinstance(error, AnalysisError):
            log.warning("Study %d: %s", self.study_id, error)
            cause = error.detail
        else:
            log.error("Study %d could not be examined", self.study_id, exc_info=error)
            cause = f"the node raised {type(error).__name__}"
        with self._study() as (_, study):
            failures = study.failures + 1
            if isinstance(error, OutOfTimeError):
                studies.conclude(study, State.FAILED, cause)
            elif failures >= ATTEMPTS:
                studies.conclude(study, State.FAILED, f"{cause.removesuffix('.')}; given up after {failures} attempts")
            else:
                journal.note(study, "attempt failed", cause)
                studies.make_due(study, now() + _AFTER_FAILURE, "an attempt failed")
                study.failures = failures

    @contextmanager
    def _study(self) -> Iterator[tuple[Session, StudyRow]]:
        with self.index.write() as session:
            study = studies.lock(session, self.study_id)
            if study is None or study.revision != self.revision:
                raise _Outdated
            yield session, study
        if study.revision != self.revision:
            log.info("Study %d: %s", study.id, study.state)

    def _prepare(self, out: Path) -> _Inputs | None:
        """The inputs of the analysis, or None if the study needs none."""
        with self._study() as (_, study):
            study.state, study.due_at = State.ANALYSING, None
        found = list_contents(self.index, study)
        with self._study() as (session, study):
            # A listener that was killed, or an earlier release, may have left images unlisted.
            names = [] if found.has_unordered_copies else [InstanceName.of(path.name) for path in found.images]
            studies.add_images(session, study.id, {name.instance: name.identity for name in names}, overrule=False)
            try:
                plan = triage.plan(self.config, session, study, found)
                limitations = triage.await_priors(self.config, session, study, plan)
            except triage.NoAnalysis as verdict:
                self._obey(study, verdict)
                return None
            inputs = self._inputs(session, study, found, plan, limitations, out)
            if study.current and inputs.digest == study.inputs:
                self._keep_results(study, plan, "the same images came again")
                return None
            for sentence in limitations:
                journal.note(study, "priors missing", sentence)
            journal.note(study, "analysing", f"{len(found.images)} images in {len(inputs.series)} series")
            return inputs

    def _obey(self, study: StudyRow, verdict: triage.NoAnalysis) -> None:
        if isinstance(verdict, triage.NotYet):
            studies.make_due(study, verdict.until and min(verdict.until, now() + LOOK_AGAIN), str(verdict))
            journal.note(study, "waiting", str(verdict))
        elif verdict.state is State.WAITING:
            self._wait(study, str(verdict))
        else:
            _without_analysis(study, verdict.state, str(verdict))

    def _inputs(
        self,
        session: Session,
        study: StudyRow,
        found: StudyContents,
        plan: routing.Plan,
        limitations: tuple[str, ...],
        out: Path,
    ) -> _Inputs:
        root, patient = self.index.files.root, (study.patient_id, study.issuer)
        current = study.current if study.has_results == plan.has_results else None
        takers = (self.config.peers[name] for name in plan.destinations)
        facts = get_facts(self.index, study.patient_id, study.issuer, study.study_date)
        if plan.hcc_risk and facts.hcc_risk is None:
            facts = replace(facts, hcc_risk=True)
        if not plan.has_results:  # nothing uses them, and each new one would revise the later studies' reports
            unknown: dict[str, Any] = dict.fromkeys(LABORATORY)
            facts = replace(facts, **unknown)
        replaced = [result for old in _replaced(study) for result in old.results if not result.is_note]
        if plan.has_results and not study.has_results:
            replaced = last_rejected.recall(self.index.files, study.uid)
        job = Job(
            files=tuple(found.images),
            out=out,
            facts=facts,
            analyses=plan.analyses,
            models_dir=self.config.node.models_dir,
            phase_rules=self.config.node.phase_rules,
            current_identity=current.identity if current else None,
            replaces=tuple(_result_file(root, result) for result in replaced),
            priors=tuple(root / record for record in priors.records(session, study)),
            may_wait=bool(study.may_wait and study.arrivals) and now() < triage.end_of_wait(self.config, study),
            missing_images=found.awaited + found.refused,
            received=study.last_received_at,
            anatomy_seg=any(peer.takes(ResultKind.ANATOMY) for peer in takers),
            for_review=plan.has_results and self.config.console is not None,
            limitations=limitations,
            merged_ids=tuple(each for each in patients.ids_of(session, patient) if each != patient),
            corrections=corrections.latest_first(self.index.files.images_folder(study.uid)),
            review=review_rows.signed(study),
            keeps_case=self.config.retention.reviewed_cases,
        )
        unusual = filter(None, (job.missing_images, job.anatomy_seg and ResultKind.ANATOMY, *limitations))
        wanted = sorted(plan.analyses) if plan.has_results else [ONLY_A_PRIOR]
        digest = files.digest(
            *(path.name for path in (*job.files, *job.corrections)), repr(facts), *wanted, *map(str, unusual)
        )
        return _Inputs(job, plan, dict(found.series), digest)

    def _wait(self, study: StudyRow, reason: str) -> None:
        studies.make_due(study, min(now() + LOOK_AGAIN, triage.end_of_wait(self.config, study)), reason)
        journal.note(study, "waiting", reason)

    def _analyse(self, analysis_process: AnalysisProcess, inputs: _Inputs) -> None:
        inputs.job.out.mkdir(mode=0o700)
        log.info("Study %d: analysing %d images", self.study_id, len(inputs.job.files))
        started = time.monotonic()
        outcome = analysis_process.run(inputs.job, self.config.limits)
        for path in (*inputs.job.out.rglob("*"), inputs.job.out):
            files.sync(path)
        with self._study() as (session, study):
            match outcome.status:
                case Status.INCOMPLETE:
                    self._wait(study, outcome.reason)
                case Status.SKIPPED:
                    _without_analysis(study, State.SKIPPED, outcome.reason)
                case Status.UNCHANGED:
                    study.inputs = inputs.digest
                    self._keep_results(study, inputs.plan, "the inputs of the analysis are the same")
                case Status.ANALYSED | Status.NOT_ANALYSED:
                    self._record(study, inputs, outcome, time.monotonic() - started)
                    if outcome.record:
                        priors.compare_later_studies(session, study)

    def _keep_results(self, study: StudyRow, plan: routing.Plan, why: str) -> None:
        analysis = study.analyses[-1]
        analysis.patient_id, analysis.issuer = study.patient_id, study.issuer
        journal.note(study, "unchanged", why)
        self._release(study, analysis, plan)

    def _record(self, study: StudyRow, inputs: _Inputs, outcome: Outcome, seconds: float) -> None:
        """The files get their lasting names before the commit, and nothing is sent before it."""
        store, out = self.index.files, inputs.job.out
        folder, record = store.results_folder(study.uid) / str(self.revision), None
        if outcome.record:
            record = store.records_folder(study.uid) / str(self.revision) / outcome.record.name
            files.keep(outcome.record, record)
        kept_cases.follow_analysis(store, study, outcome)
        files.remove(folder)  # left by an attempt that was killed just here
        remove_slices(folder.parent)
        if inputs.plan.has_results:
            files.keep(out, folder)
        else:
            outcome = replace(outcome, results=(), reason=outcome.reason or ONLY_A_PRIOR)
        rejections.reject_results(self.config, study, Rejection.REVISED)
        analysis = AnalysisRow(
            identity=outcome.identity,
            status=outcome.status.value,
            reason=outcome.reason,
            seconds=seconds,
            patient_id=study.patient_id,
            issuer=study.issuer,
            patient_name=study.patient_name,
            accession=study.accession,
            series=inputs.series,
            record=store.relative(record) if record else None,
            detector=outcome.detector,
            agreement=agreement.entry(study, outcome.detector, outcome.agreement),
            results=[_result_row(r, store.relative(folder / r.path.relative_to(out))) for r in outcome.results],
            lesions=lesion_history.rows_of(outcome.lesions),
        )
        study.analyses.append(analysis)
        review_rows.follow_analysis(study, outcome.worklist)
        study.inputs = inputs.digest
        journal.note(
            study, outcome.status.value, outcome.reason or f"{len(outcome.results)} objects in {seconds:.1f} s"
        )
        self._release(study, analysis, inputs.plan)

    def _release(self, study: StudyRow, analysis: AnalysisRow, plan: routing.Plan) -> None:
        delivery.address(self.config, self.index.files.root, analysis, plan.destinations)
        study.revision += 1
        studies.follow_deliveries(study)


def _without_analysis(study: StudyRow, state: State, reason: str) -> None:
    """A skip leaves the results that a study already has in force, unless they name the wrong patient."""
    analysis = study.current if state is State.SKIPPED else None
    studies.conclude(study, State.HELD if analysis and analysis.wrong_patient else state, reason)
    if analysis and not analysis.wrong_patient:
        studies.follow_deliveries(study)
        study.reason, study.may_wait = reason, False


def _replaced(study: StudyRow) -> list[AnalysisRow]:
    """The analyses back to the last that was delivered whole. A PACS may hold any of them as its latest."""
    replaced: list[AnalysisRow] = []
    for analysis in reversed(study.analyses):
        replaced.insert(0, analysis)
        if {each.state for each in analysis.deliveries} == {DeliveryState.DELIVERED}:
            break
    return replaced


def _result_file(root: Path, row: ResultRow) -> ResultFile:
    return ResultFile(
        ResultKind(row.kind), root / row.path, row.sop_class_uid, row.sop_instance_uid, row.series_instance_uid
    )


def _result_row(result: ResultFile, path: str) -> ResultRow:
    return ResultRow(
        kind=result.kind.value,
        path=path,
        sop_class_uid=str(result.sop_class_uid),
        sop_instance_uid=str(result.sop_instance_uid),
        series_instance_uid=str(result.series_instance_uid),
    )
