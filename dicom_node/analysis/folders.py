"""Analyses the studies in a folder, without the service."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import combinations
from pathlib import Path

from dicom_node.analysis import runner
from dicom_node.analysis.job import Job
from dicom_node.reading.corrections import read_correction
from dicom_node.reading.segmentation import SegmentationError
from dicom_node.reading.studies import SourceStudy, read
from dicom_node.results.folder import PAGE_FILE, RECORD_FILE, remove_results
from dicom_node.results.identity import PRODUCT
from dicom_node.results.kinds import Status
from dicom_node.results.page import read_page
from inference.models.library import Library
from inference.phases.rules import load_rules
from inference.pipeline import Progress
from inference.priors.record import RecordError, Subject, read_record


class FolderError(Exception):
    """The folder holds nothing that can be analysed as asked."""


@dataclass(frozen=True)
class WrittenResults:
    """One study's impression, and the web page that shows its results."""

    impression: str
    page: Path


def analyse_each(job: Job, progress: Progress) -> list[WrittenResults]:
    """Analyses every study among the job's files.

    Several studies get a numbered subfolder each, the oldest first, and serve as priors to the later ones.
    """
    progress("Reading the headers")
    sources = deque(_studies(job.files))
    subjects = [Subject.of(source.study) for source in sources]
    if job.facts.known() and not all(a.has_id_of(b) and not a.contradicts(b) for a, b in combinations(subjects, 2)):
        raise FolderError(
            "Clinical facts describe one patient, and these studies may be of several. Analyse each alone."
        )
    for record in job.priors:
        _check_prior(record, subjects, job.out)
    for path in job.corrections:
        _check_lesions(path, sources, job.out)
    # A faulty option must fail before the earlier results go.
    load_rules(job.phase_rules)
    Library(job.models_dir).working_cards()
    for folder in (job.out, *job.out.glob("study-[0-9]*")):
        remove_results(folder)

    outs = [job.out] if len(sources) == 1 else [job.out / f"study-{n}" for n, _ in enumerate(sources, start=1)]
    written = []
    for out in outs:
        job, source = replace(job, out=out), sources.popleft()  # so that its pixels are freed before the next
        outcome = runner.run_on(source, job, progress)
        if outcome.status is Status.SKIPPED:
            outcome = runner.refuse(outcome.reason, source, job)
        if outcome.record:
            job = replace(job, priors=(*job.priors, outcome.record))
        page = read_page(result.path for result in outcome.results)
        (out / PAGE_FILE).write_text(page.html(), encoding="utf-8")
        written.append(WrittenResults(page.text("Impressions"), out / PAGE_FILE))
    return written


def _studies(files: tuple[Path, ...]) -> list[SourceStudy]:
    reading = read(files)
    if not reading.studies:
        raise FolderError(" ".join(["The folder holds no DICOM study.", *reading.problems]))
    with_images = [source for source in reading.studies if source.study.volumes]
    return sorted(with_images or reading.studies[:1], key=lambda source: source.study.date or date.min)


def _check_lesions(path: Path, sources: Sequence[SourceStudy], out: Path) -> None:
    if path.resolve().is_relative_to(out.resolve()):
        raise FolderError("--lesions lies within --out, whose results would be replaced. Give a new folder.")
    if len(sources) > 1:
        raise FolderError("--lesions describes one study, and the folder holds several. Analyse each alone.")
    try:
        read_correction(path, sources[0], PRODUCT)
    except SegmentationError as error:
        raise FolderError(f"{path} cannot give the lesions: {error}.") from None


def _check_prior(record: Path, subjects: list[Subject], out: Path) -> None:
    if record.resolve().is_relative_to(out.resolve()):
        raise FolderError("--prior lies within --out, whose results would be replaced. Give a new folder.")
    try:
        earlier = read_record(record).subject
    except RecordError:
        raise FolderError(
            f"{record.parent} has no readable {RECORD_FILE}. --prior takes the --out folder of an analysis."
        ) from None
    if not any(map(earlier.has_id_of, subjects)):
        raise FolderError(f"The study of {record.parent} has another patient ID or issuer, or none, so it is no prior.")
