"""Analyses the studies in a folder, without the service."""

import json
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from dicom_node.analysis import RECORD_FILE, run_on
from dicom_node.job import Job, Status
from dicom_node.reading import SourceStudy, find_files, read
from dicom_node.results import findings_file
from dicom_node.results.page import write_page
from dicom_node.results.writer import write_results
from inference.findings import NotAnalysed
from inference.pipeline import Progress

PAGE_FILE = "report.html"


class FolderError(Exception):
    """The folder holds nothing that can be analysed as asked."""


@dataclass(frozen=True)
class Written:
    impression: list[str]
    page: Path


def analyse_folder(folder: Path, job: Job, prior_folders: list[Path], progress: Progress) -> list[Written]:
    """Several studies get a numbered subfolder each, the oldest first, and serve as priors to the later ones."""
    records = [prior / RECORD_FILE for prior in prior_folders]
    if missing := [record for record in records if not record.is_file()]:
        raise FolderError(f"{missing[0].parent} has no {RECORD_FILE}. --prior takes the --out folder of an analysis.")
    progress("Reading the headers")
    sources = _studies(folder)
    if len({source.study.patient.id for source in sources}) > 1 and job.facts.known():
        raise FolderError(f"{folder} holds several patients, and clinical facts can describe only one.")
    _clear(job.out, keep=records)
    written = []
    for number in range(1, len(sources) + 1):
        out = job.out if number == 1 and len(sources) == 1 else job.out / f"study-{number}"
        source = sources.pop(0)  # so that its pixels are freed before the next
        outcome = run_on(source, replace(job, out=out, priors=tuple(records)), progress)
        results = outcome.results
        if outcome.status is Status.SKIPPED:
            results = write_results(NotAnalysed(outcome.reason), source, out, source.study.instance_uid)
        records += [outcome.record] if outcome.record else []
        write_page([result.path for result in results], out / PAGE_FILE)
        written.append(Written(json.loads((out / findings_file.FILE_NAME).read_bytes())["impression"], out / PAGE_FILE))
    return written


def _clear(out: Path, keep: list[Path]) -> None:
    """Removes the files of an earlier run, which may be another patient's, and nothing else."""
    if any(record.resolve().is_relative_to(out.resolve()) for record in keep):
        raise FolderError("--prior lies within --out, whose results would be replaced. Give a new folder.")
    for folder in (out, *out.glob("study-[0-9]*")):
        for pattern in ("ai_*_[0-9][0-9].dcm", findings_file.FILE_NAME, PAGE_FILE, RECORD_FILE):
            for file in folder.glob(pattern):
                file.unlink()


def _studies(folder: Path) -> list[SourceStudy]:
    reading = read(find_files(folder))
    if not reading.studies:
        raise FolderError(" ".join([f"{folder} holds no DICOM study.", *reading.problems]))
    with_images = [source for source in reading.studies if source.study.volumes]
    return sorted(with_images or reading.studies[:1], key=lambda source: source.study.date or date.min)
