"""Writes every form of an analysis' results into one folder."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import highdicom as hd
from pydicom.dataset import Dataset
from pydicom.uid import BasicTextSRStorage

from dicom_node.reading.studies import SourceStudy
from dicom_node.results import findings_file
from dicom_node.results.anatomy_segments import anatomy_map, anatomy_segments
from dicom_node.results.dicom.measurements import build_measurements
from dicom_node.results.dicom.segmentation import build_segmentation
from dicom_node.results.dicom.text_report import build_text_report
from dicom_node.results.folder import FINDINGS_FILE, object_name
from dicom_node.results.key_images.scene import Scene
from dicom_node.results.key_images.series import build_key_images, build_refusal_image
from dicom_node.results.kinds import ResultFile, ResultKind
from dicom_node.results.outlines import label_map, list_outlines
from dicom_node.results.result_set import ResultSet
from dicom_node.results.rounding import rounded
from dicom_node.results.stack import Stack
from dicom_node.results.text.report import compose, compose_refusal
from inference.board.conclude import of_incomplete_study
from inference.domain.findings import Findings, NotAnalysed
from inference.imaging.cores import side_by_side

Objects = Iterator[tuple[ResultKind, Dataset]]


def warm_up() -> None:
    """Makes highdicom load its tables of the standard, which would delay the first result by half a second."""
    hd.SOPClass("1", "2", 1, "3", BasicTextSRStorage, 1, "SR")


def write_results(
    findings: Findings | NotAnalysed,
    source: SourceStudy,
    out: Path,
    identity: str,
    replaces: tuple[ResultFile, ...] = (),
    *,
    anatomy_seg: bool = False,
) -> tuple[ResultFile, ...]:
    """Writes the DICOM objects, in the order in which to send them, and findings.json.

    `anatomy_seg` adds the SEG of Couinaud segments and veins, if the study has any.
    """
    out.mkdir(parents=True, exist_ok=True)
    if isinstance(findings, NotAnalysed):
        return _write_refusal(findings, source, out, identity, replaces)
    if findings.missing_images:
        findings = replace(findings, board=of_incomplete_study(findings.board))
    return _write_findings(rounded(findings), source, out, identity, replaces, anatomy_seg)


def _write_findings(
    findings: Findings,
    source: SourceStudy,
    out: Path,
    identity: str,
    replaces: tuple[ResultFile, ...],
    anatomy_seg: bool,
) -> tuple[ResultFile, ...]:
    stack = Stack(findings.aligned.reference.call.volume, source)
    header = stack.instances[0]
    report = compose(findings, stack, replaces)
    outlines, labels = list_outlines(findings, identity), label_map(findings)
    description = findings_file.describe(findings, report, stack, identity)
    text = findings_file.as_text(description, header.StudyInstanceUID, identity)
    result_set = _result_set(source, header, replaces, text, hashlib.sha256(labels.data).hexdigest())
    verified = findings.review if findings.review and findings.review.is_verified else None
    result_set = replace(result_set, models=findings.models, verified=verified)

    def documents() -> Objects:
        seg = build_segmentation(stack.lay(labels, findings.anatomy.grid), outlines, stack, result_set, ResultKind.SEG)
        yield ResultKind.SEG, seg
        yield ResultKind.MEASUREMENTS, build_measurements(findings, report, outlines, seg, stack, result_set)
        yield ResultKind.TEXT, build_text_report(report, result_set)

    def pictures() -> Objects:
        for image in build_key_images(Scene(findings, stack, outlines, labels), report, result_set):
            yield ResultKind.KEY_IMAGES, image
        if anatomy_seg and (planes := stack.lay(anatomy_map(findings), findings.anatomy.grid)).any():
            own = replace(result_set, key=result_set.key + hashlib.sha256(planes.tobytes()).hexdigest())
            yield (
                ResultKind.ANATOMY,
                build_segmentation(planes, anatomy_segments(identity), stack, own, ResultKind.ANATOMY),
            )

    return _save([documents(), pictures()], text, result_set, out)


def _write_refusal(
    refusal: NotAnalysed, source: SourceStudy, out: Path, identity: str, replaces: tuple[ResultFile, ...]
) -> tuple[ResultFile, ...]:
    header = next(iter(source.headers.values()))
    report = compose_refusal(refusal, replaces)
    text = findings_file.as_text(findings_file.describe_refusal(refusal, report), header.StudyInstanceUID, identity)
    result_set = _result_set(source, header, replaces, text)
    objects = {
        ResultKind.TEXT: build_text_report(report, result_set),
        ResultKind.KEY_IMAGES: build_refusal_image(report, result_set),
    }
    return _save([objects.items()], text, result_set, out)


def _result_set(source: SourceStudy, header: Dataset, replaces: tuple[ResultFile, ...], *content: str) -> ResultSet:
    """The UIDs follow from the content too: an archive keeps only the first object that it gets under a UID."""
    parts = (*content, *(result.sop_instance_uid for result in replaces))
    key = hashlib.sha256("\n".join(parts).encode()).hexdigest()
    return ResultSet(key, header, replaces, source.mislabelled.get(header.SOPInstanceUID, {}))


def _save(
    groups: list[Iterable[tuple[ResultKind, Dataset]]], text: str, result_set: ResultSet, out: Path
) -> tuple[ResultFile, ...]:
    """The groups of objects are built side by side."""
    saved = side_by_side(lambda objects: [_save_one(*each, result_set, out) for each in objects], groups)
    (out / FINDINGS_FILE).write_text(text, encoding="utf-8")
    return tuple(chain.from_iterable(saved))


def _save_one(kind: ResultKind, result: Dataset, result_set: ResultSet, out: Path) -> ResultFile:
    result_set.name_patient(result)
    result_set.date(result)
    path = out / object_name(kind, f"{result.InstanceNumber:02}")
    result.save_as(path, enforce_file_format=True)
    uids = (str(uid) for uid in (result.SOPClassUID, result.SOPInstanceUID, result.SeriesInstanceUID))
    return ResultFile(kind, path, *uids)
