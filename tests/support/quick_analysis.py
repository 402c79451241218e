"""Stands in for `dicom_node.analysis.runner` where the service is under test. A study's description says what to do."""

import errno
import hashlib
import json
import os
import signal
import time
from pathlib import Path

import pydicom
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset

from dicom_node.analysis.job import Outcome
from dicom_node.results.identity import MANUFACTURER
from dicom_node.results.kinds import ResultFile, ResultKind, Status

CLASSES = {
    ResultKind.SEG: uid.SegmentationStorage,
    ResultKind.MEASUREMENTS: uid.ComprehensiveSRStorage,
    ResultKind.TEXT: uid.BasicTextSRStorage,
    ResultKind.KEY_IMAGES: uid.SecondaryCaptureImageStorage,
}


def warm_up(models_dir):
    pass


def run(job):
    headers = [pydicom.dcmread(path, stop_before_pixels=True) for path in job.files]
    used = [header for header in headers if "DERIVED" not in header.get("ImageType", "")]
    first = used[0]
    order, _, argument = first.get("StudyDescription", "").partition(" ")
    _misbehave(order, argument, first)
    if order == "head":
        return Outcome(Status.SKIPPED, "a study of the head")
    if order == "dynamic" and job.may_wait and len({header.SeriesInstanceUID for header in used}) < 2:
        return Outcome(Status.INCOMPLETE, "the late phase is still to come")
    inputs = sorted(header.SOPInstanceUID for header in used), first.PatientID, str(first.PatientName), job.facts
    identity = hashlib.sha256(repr((inputs, job.missing_images, job.corrections)).encode()).hexdigest()
    if identity == job.current_identity:
        return Outcome(Status.UNCHANGED, identity=identity)
    told = {
        "images": len(used),
        "missing": job.missing_images,
        "replaces": [result.sop_instance_uid for result in job.replaces],
        "priors": [path.read_text() for path in job.priors],
        "hcc_risk": job.facts.hcc_risk,
        "analyses": sorted(job.analyses),
    }
    record = job.out / "record.txt"
    record.write_text(first.StudyInstanceUID)
    return Outcome(Status.ANALYSED, "", identity, tuple(_write(job.out, k, first, told) for k in CLASSES), record)


def told(result):
    """What the job held that made this result."""
    return json.loads(result.TextValue)


def _misbehave(order, argument, header):
    match order:
        case "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        case "raise":
            raise ValueError(f"cannot cope with {header.PatientName}")
        case "full":
            raise ValueError("a library's own error") from OSError(errno.ENOSPC, "No space left on device")
        case "hog":
            hoard = b"x" * 400 * 2**20
            time.sleep(len(hoard))
        case "hang":
            time.sleep(3600)
        case "gate":
            Path(f"{argument}.{os.getpid()}").touch()
            while not Path(argument).exists():
                time.sleep(0.02)


def _write(out, kind, source, told):
    result = Dataset()
    result.SpecificCharacterSet = "ISO_IR 192"
    result.Manufacturer = MANUFACTURER
    result.SOPClassUID = CLASSES[kind]
    # Random, so that an analysis that took effect twice shows at the PACS.
    result.SOPInstanceUID, result.SeriesInstanceUID = uid.generate_uid(), uid.generate_uid()
    result.StudyInstanceUID, result.PatientID = source.StudyInstanceUID, source.PatientID
    result.TextValue = json.dumps(told)
    result.file_meta = FileMetaDataset()
    result.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    path = out / f"{kind}.dcm"
    result.save_as(path, enforce_file_format=True)
    return ResultFile(kind, path, result.SOPClassUID, result.SOPInstanceUID, result.SeriesInstanceUID)
