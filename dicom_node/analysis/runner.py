"""One study from its files to its result files. The service and `liver-node analyse` both run this."""

import hashlib
import zlib
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from math import prod
from pathlib import Path

import numpy as np

from dicom_node.analysis.job import Analysis, Job, Outcome, TrackedLesion, WorklistLine
from dicom_node.analysis.reviewed import with_review
from dicom_node.analysis.tuning import tune_for, tune_process, without_garbage_collection
from dicom_node.facts.diagnoses import from_headers
from dicom_node.reading.corrections import NoCorrection, read_correction
from dicom_node.reading.segmentation import SegmentationError
from dicom_node.reading.studies import SourceStudy, read
from dicom_node.results.folder import RECORD_FILE
from dicom_node.results.identity import PRODUCT
from dicom_node.results.kinds import Status
from dicom_node.results.sheet_file import write_sheet
from dicom_node.results.slices import write_slices
from dicom_node.results.text.brief import in_brief, study_concern
from dicom_node.results.uids import tracking_uid
from dicom_node.results.writer import warm_up as warm_up_writers
from dicom_node.results.writer import write_results
from inference import pipeline, priors
from inference.domain.detection import DrawnLesions
from inference.domain.findings import Findings, NotAnalysed
from inference.domain.study import UnreadablePixelsError, Volume
from inference.imaging.cores import both
from inference.models.library import Library
from inference.models.loading import load_all
from inference.phases.scope import BodyRegion, is_no_trunk, stated_region, still_on_scanner
from inference.pipeline import Progress, silent

MOST_CORRECTIONS = 3
"""An earlier one counts only where the later ones turn out to mark nothing in the liver."""
PATIENT_IDENTITY = (
    "PatientID",
    "IssuerOfPatientID",
    "PatientName",
    "PatientBirthDate",
    "PatientSex",
    "AccessionNumber",
)


def warm_up(models_dir: Path | None) -> None:
    """Loads the networks and writers, so that the first study is as quick as the later ones."""
    warm_up_writers()
    tune_process()
    load_all(Library(models_dir))


@without_garbage_collection()
def run(job: Job, progress: Progress = silent) -> Outcome:
    """Reads and analyses files that all have one Study Instance UID."""
    progress("Reading the headers")
    reading = read(job.files)
    if not reading.studies:
        return Outcome(Status.SKIPPED, " ".join(["No file of the study could be read.", *reading.problems]))
    if len(reading.studies) > 1:
        return Outcome(Status.SKIPPED, "Its images name more than one patient, so no result could be filed safely.")
    return run_on(reading.studies[0], job, progress)


@without_garbage_collection()
def run_on(source: SourceStudy, job: Job, progress: Progress = silent) -> Outcome:
    """Analyses a study that has been read, unless it is out of scope, still on the scanner or unchanged."""
    progress = partial(_begin_stage, sum(prod(volume.grid.shape) for volume in source.study.volumes), progress)
    library = Library(job.models_dir)
    facts = from_headers(source.headers.values()).overruled_by(job.facts)
    patient = replace(source.study.patient, merged_ids=job.merged_ids)
    study = replace(source.study, patient=patient, facts=facts.as_of(source.study.date))
    region = stated_region(study, job.phase_rules)
    if region is BodyRegion.ELSEWHERE:
        return Outcome(Status.SKIPPED, "The headers name a body part other than the abdomen.")

    progress("Identifying the phases")
    try:
        seen = pipeline.survey(study, library, job.phase_rules, job.review.phases if job.review else ())
        used = [(call.phase, call is seen.protocol.reference, _fingerprint(call.volume)) for call in seen.protocol.used]
    except UnreadablePixelsError as error:
        return refuse(f"The images cannot be read: {error}", source, job)
    reference = seen.protocol.reference
    if region is BodyRegion.UNSTATED and reference and is_no_trunk(seen.organs_of(reference.volume)):
        return Outcome(Status.SKIPPED, "The headers name no abdomen, and the images show a part as narrow as a head.")
    now = datetime.now(UTC)
    if job.may_wait and (awaited := still_on_scanner(study, seen.protocol, job.received or now, now, job.phase_rules)):
        return Outcome(Status.INCOMPLETE, awaited)
    models = library.working_cards()
    earlier = priors.fingerprints(job.priors, study) if Analysis.LESIONS in job.analyses else []
    drawn, unread = _corrections(source, job)
    job = replace(job, limitations=(*job.limitations, *unread))
    outlines = [(each.name, each.volume.frames[0], zlib.crc32(each.labels.data)) for each in drawn]
    phases = [(call.phase, call.arterial_timing) for call in seen.protocol.calls if call.corrected_by]
    asked = [*job.limitations, *(["anatomy SEG"] if job.anatomy_seg else []), *outlines, *phases]
    basis = _identity(source, job, [used, study.facts, sorted(job.analyses), models, *earlier, *asked])
    identity = _identity(source, job, [basis, job.review.step, job.review.at]) if job.review else basis
    if unchanged := _unchanged(job, identity):
        return unchanged

    wanted = pipeline.AnalysisOptions(
        Analysis.LESIONS in job.analyses, Analysis.LIVER in job.analyses, job.priors, drawn, job.review, basis
    )
    findings = pipeline.analyse(seen, library, wanted, progress)
    if isinstance(findings, NotAnalysed):
        findings = replace(findings, reason=" ".join([findings.reason, *source.problems]))
        if region is BodyRegion.UNSTATED and not findings.shows_abdomen:
            return Outcome(Status.SKIPPED, findings.reason)
    else:
        # From the basis, so that a sign-off leaves each lesion its tracking UID.
        lesions = tuple(replace(each, tracking_uid=tracking_uid(basis, each)) for each in findings.lesions)
        findings = replace(findings, lesions=lesions, limitations=(*findings.limitations, *job.limitations))
    progress("Writing the results")
    return _write(findings, source, job, identity)


def refuse(reason: str, source: SourceStudy, job: Job) -> Outcome:
    """Writes results that only say why the study is not analysed."""
    identity = _identity(source, job, [reason])
    return _unchanged(job, identity) or _write(NotAnalysed(reason), source, job, identity)


def _begin_stage(voxels: int, progress: Progress, stage: str) -> None:
    tune_for(voxels)
    progress(stage)


def _corrections(source: SourceStudy, job: Job) -> tuple[tuple[DrawnLesions, ...], list[str]]:
    """People's outlines, and a sentence if some that came after the latest of them could not be read."""
    drawn: list[DrawnLesions] = []
    unread: list[str] = []
    for path in job.corrections if Analysis.LESIONS in job.analyses else ():
        try:
            drawn.append(read_correction(path, source, PRODUCT))
        except NoCorrection:
            continue
        except SegmentationError as error:
            if not (drawn or unread):
                unread.append(f"A segmentation that was sent as a correction was not used: {error}.")
        if len(drawn) == MOST_CORRECTIONS:
            break
    return tuple(drawn), unread


def _unchanged(job: Job, identity: str) -> Outcome | None:
    return Outcome(Status.UNCHANGED, identity=identity) if identity == job.current_identity else None


def _write(findings: Findings | NotAnalysed, source: SourceStudy, job: Job, identity: str) -> Outcome:
    findings = replace(findings, missing_images=job.missing_images)
    write = partial(write_results, findings, source, job.out, identity, job.replaces, anatomy_seg=job.anatomy_seg)
    if isinstance(findings, NotAnalysed):
        return Outcome(Status.NOT_ANALYSED, findings.reason, identity, write())
    job.out.mkdir(parents=True, exist_ok=True)
    results, outcome = both(write, partial(_keep, findings, source, job, identity))
    return with_review(replace(outcome, results=results), findings, source.study, job)


def _keep(findings: Findings, source: SourceStudy, job: Job, identity: str) -> Outcome:
    """Writes what the review and later studies need."""
    if job.for_review:
        write_slices(findings, source, job.out)
    outcome = Outcome(Status.ANALYSED, identity=identity)
    if job.for_review and findings.sheet:
        write_sheet(findings.sheet, job.out)
        outcome = replace(outcome, worklist=_worklist_line(findings))
    if job.missing_images:  # its lesions may be cut short, and would seem to have grown in the next study
        return outcome
    record = job.out / RECORD_FILE
    tracking_uids = {lesion.number: tracking_uid(identity, lesion) for lesion in findings.lesions}
    priors.write_record(findings, source.study, tracking_uids, record)
    lesions = tuple(
        TrackedLesion(each.number, tracking_uids[each.number], each.segments, each.treatment, each.timeline)
        for each in findings.lesions
    )
    return replace(outcome, record=record, lesions=lesions)


def _worklist_line(findings: Findings) -> WorklistLine:
    return WorklistLine(
        study_concern(findings), in_brief(findings), bool(findings.sheet and findings.sheet.has_open_points)
    )


def _fingerprint(volume: Volume) -> tuple[object, ...]:
    """Identifies a volume by its frames and pixels, since a corrected image may come under its old UID."""
    return volume.frames, zlib.crc32(np.ascontiguousarray(volume.pixels).data)


def _identity(source: SourceStudy, job: Job, inputs: list[object]) -> str:
    """A hash of the study, the patient's identity and the given inputs, which names one analysis."""
    header = next(iter(source.headers.values()))
    patient = [str(header.get(keyword, "")) for keyword in PATIENT_IDENTITY]
    missing = [job.missing_images] if job.missing_images else []
    return hashlib.sha256(repr([source.study.instance_uid, patient, inputs, *missing]).encode()).hexdigest()
