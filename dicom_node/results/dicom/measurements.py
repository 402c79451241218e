"""The TID 1500 Measurement Report.

Each structure has two groups under one tracking UID. OHIF draws the caliper group (TID 1501) and needs one for every
structure. 3D Slicer tabulates the volume groups (TID 1411) by position, so these hold the volume and nothing else.
"""

import highdicom as hd
import numpy as np
from highdicom.sr import ContentItem
from pydicom.dataset import Dataset
from pydicom.sr.coding import Code

from dicom_node.results.dicom import codes
from dicom_node.results.dicom.codes import DCM, SCT, UCUM
from dicom_node.results.dicom.content import coded, language, observers, section, text, verify
from dicom_node.results.dicom.lesion_items import lesion_items
from dicom_node.results.dicom.liver_items import liver_items
from dicom_node.results.dicom.vein_items import thrombus_items, vein_items
from dicom_node.results.identity import PRODUCT
from dicom_node.results.kinds import ResultKind
from dicom_node.results.outlines import LIVER_LABEL, Outline
from dicom_node.results.result_set import VERSION, ResultSet
from dicom_node.results.stack import Stack
from dicom_node.results.text import wording as words
from dicom_node.results.text.report import Report
from dicom_node.results.text.veins import HEADINGS
from inference.domain.findings import Findings
from inference.domain.lesion import Caliper
from inference.domain.ranking import worst_first

VALUE_ORDER = ("NUM", "CODE", "TEXT")
"""That of the rows of TID 1501."""


def build_measurements(
    findings: Findings, report: Report, outlines: list[Outline], seg: Dataset, stack: Stack, result_set: ResultSet
) -> Dataset:
    """The measurement report, which refers to the segments of `seg`."""
    segment_numbers = {segment.TrackingUID: segment.SegmentNumber for segment in seg.SegmentSequence}
    # OHIF opens at the first caliper.
    rank = {lesion.number: index for index, lesion in enumerate(worst_first(findings.lesions))}
    by_concern = sorted(outlines, key=lambda outline: rank[outline.lesion.number] if outline.lesion else len(rank))
    caliper_groups = [_caliper_group(outline, stack) for outline in by_concern]
    volume_groups = [
        _volume_group(outline, outline.volume_ml, segment_numbers.get(outline.tracking_uid), seg)
        for outline in outlines
        if outline.volume_ml is not None
    ]
    content = hd.sr.MeasurementReport(
        observation_context=observers(result_set),
        procedure_reported=codes.PROCEDURES[findings.aligned.modality],
        imaging_measurements=caliper_groups + volume_groups,
        language_of_content_item_and_descendants=language(),
    )
    document = hd.sr.ComprehensiveSR(
        evidence=[result_set.stand_in_for(instance) for instance in (*stack.instances, seg)],
        content=content[0],
        is_complete=True,
        previous_versions=result_set.predecessors(ResultKind.MEASUREMENTS),
        coding_schemes=[codes.private_scheme()],
        **result_set.arguments(ResultKind.MEASUREMENTS),
    )
    verify(document, result_set)
    # The bulk is added now, since highdicom's constructors would copy and search it several times over.
    for outline, group in zip(by_concern, caliper_groups, strict=True):
        items = [text(DCM.Comment, _label(outline)), *_assessment(outline, findings)]
        group[0].ContentSequence.extend(sorted(items, key=lambda item: VALUE_ORDER.index(item.ValueType)))
    imaging_measurements = document.ContentSequence[-1]
    algorithm = hd.sr.AlgorithmIdentification(PRODUCT, VERSION)
    imaging_measurements.ContentSequence = [*algorithm, *imaging_measurements.ContentSequence]
    document.ContentSequence.append(section(codes.QUALITATIVE_EVALUATIONS, _remarks(report)))
    return document


def _identification(outline: Outline) -> dict:
    segments = [codes.COUINAUD[segment] for segment in outline.lesion.segments[:1]] if outline.lesion else []
    return {
        "tracking_identifier": hd.sr.TrackingIdentifier(uid=outline.tracking_uid, identifier=outline.name),
        "finding_type": outline.code if outline.sites else SCT.Organ,
        "finding_sites": [hd.sr.FindingSite(site) for site in segments or outline.sites or [outline.code]],
    }


def _caliper_group(outline: Outline, stack: Stack) -> hd.sr.MeasurementsAndQualitativeEvaluations:
    if outline.lesion and outline.lesion.is_unsized:
        return hd.sr.MeasurementsAndQualitativeEvaluations(**_identification(outline))
    calipers = [_caliper(SCT.LongAxis, outline.long_axis, stack)]
    if outline.lesion:
        calipers.append(_caliper(SCT.ShortAxis, outline.lesion.size.short_axis, stack))
    return hd.sr.MeasurementsAndQualitativeEvaluations(measurements=calipers, **_identification(outline))


def _label(outline: Outline) -> str:
    """OHIF prints this on the image, in one line, and never shows the codes."""
    name = f"AI {outline.name.lower()}"
    if (lesion := outline.lesion) and lesion.confirmation:
        name += " (partly confirmed)" if lesion.confirmation.unconfirmed else " (confirmed)"
    if lesion and lesion.is_unsized:
        name += ", size not measured"
    if lesion and lesion.treatment:
        return f"{name}: {words.joined([words.lesion_type(lesion), words.category(lesion)])}"
    if lesion:
        return f"{name}: {words.diagnosis(lesion)}"
    if thrombus := outline.thrombus:
        return f"{name}: {HEADINGS[thrombus.tumour].lower()}, {words.number(thrombus.length_mm, 'mm')} long"
    return f"{name}{', partly imaged' if outline.is_partial else ''}"


def _caliper(name: Code, caliper: Caliper, stack: Stack) -> hd.sr.Measurement:
    if stack.volume.is_recut:  # an axial caliper lies in none of its source images
        return hd.sr.Measurement(name, caliper.length_mm, UCUM.Millimeter)
    frame = stack.frame_at(caliper.start_mm)
    image = hd.sr.SourceImageForRegion(
        stack.header(frame).SOPClassUID,
        frame.sop_instance_uid,
        None if frame.frame_number is None else [frame.frame_number],
    )
    ends = np.array([stack.image_coordinates(end, frame) for end in (caliper.start_mm, caliper.end_mm)])
    line = hd.sr.CoordinatesForMeasurement(hd.sr.GraphicTypeValues.POLYLINE, ends, image)
    return hd.sr.Measurement(name, caliper.length_mm, UCUM.Millimeter, referenced_coordinates=[line])


def _volume_group(
    outline: Outline, volume_ml: float, segment_number: int | None, seg: Dataset
) -> hd.sr.VolumetricROIMeasurementsAndQualitativeEvaluations | hd.sr.MeasurementsAndQualitativeEvaluations:
    arguments = _identification(outline)
    arguments["measurements"] = [hd.sr.Measurement(SCT.Volume, volume_ml, codes.MILLILITRE)]
    if segment_number is None:
        return hd.sr.MeasurementsAndQualitativeEvaluations(**arguments)
    series = hd.sr.SourceSeriesForSegmentation(seg.ReferencedSeriesSequence[0].SeriesInstanceUID)
    series.ConceptNameCodeSequence[0].CodeMeaning = DCM.SourceSeriesForSegmentation.meaning  # highdicom misspells it
    segment = hd.sr.ReferencedSegment(seg.SOPClassUID, seg.SOPInstanceUID, segment_number, source_series=series)
    group = hd.sr.VolumetricROIMeasurementsAndQualitativeEvaluations(referenced_segment=segment, **arguments)
    if outline.is_partial:
        group[0].ContentSequence.append(coded(codes.PARTIAL_VOLUME, SCT.Present))
    return group


def _assessment(outline: Outline, findings: Findings) -> list[ContentItem]:
    if outline.lesion:
        return list(lesion_items(outline.lesion, findings))
    if outline.thrombus:
        return list(thrombus_items(outline.thrombus))
    return [*liver_items(findings), *vein_items(findings.veins)] if outline.label == LIVER_LABEL else []


def _remarks(report: Report) -> list[ContentItem]:
    return [
        *(text(DCM.Comment, notice) for notice in (words.DISCLAIMER, report.replacement) if notice),
        text(DCM.Impression, "\n".join(report.impression)),
        *(text(codes.REVIEW, line) for line in report.review),
        *(text(codes.LIMITATION, line) for line in report.limitations),
        *(text(codes.NOT_ASSESSED, line) for line in report.not_assessed),
    ]
