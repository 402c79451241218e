"""The key images as a series of Secondary Captures."""

from collections.abc import Iterator

import highdicom as hd
import numpy as np
from pydicom.dataset import Dataset

from dicom_node.results.key_images.canvas import BOTTOM, MARGIN, NOTE, WIDTH, Canvas
from dicom_node.results.key_images.lesion_page import draw_lesion_page
from dicom_node.results.key_images.overview import LiverOverview
from dicom_node.results.key_images.summary_page import draw_refusal, draw_summary
from dicom_node.results.kinds import ResultKind
from dicom_node.results.result_set import ResultSet
from dicom_node.results.stack import Stack
from dicom_node.results.text import wording as words
from dicom_node.results.text.report import DETAILED_LESIONS, Report, worst_first
from inference.domain.findings import Findings

SUMMARY = "Summary"


def build_key_images(findings: Findings, report: Report, stack: Stack, result_set: ResultSet) -> Iterator[Dataset]:
    """The summary, then a page for each of the most worrying lesions."""
    overview = LiverOverview(findings)
    lesions = worst_first(findings.lesions)[:DETAILED_LESIONS]
    count = 1 + len(lesions)
    yield _capture(draw_summary(findings, report, stack, overview), SUMMARY, 1, count, result_set)
    for number, lesion in enumerate(lesions, start=2):
        page = draw_lesion_page(lesion, findings, stack, overview)
        yield _capture(page, words.lesion_name(lesion), number, count, result_set)


def build_refusal_image(report: Report, result_set: ResultSet) -> Dataset:
    """A peer that takes only key images must also learn that nothing was analysed."""
    return _capture(draw_refusal(report), SUMMARY, 1, 1, result_set)


def _capture(page: Canvas, caption: str, number: int, count: int, result_set: ResultSet) -> Dataset:
    page.text((WIDTH - MARGIN, BOTTOM + 18), f"Page {number} of {count}", NOTE, "ra")
    image = hd.sc.SCImage(
        pixel_array=np.asarray(page.image),
        photometric_interpretation=hd.PhotometricInterpretationValues.RGB,
        bits_allocated=8,
        coordinate_system=hd.CoordinateSystemNames.PATIENT,
        patient_orientation=("L", "P"),
        study_instance_uid=result_set.source.StudyInstanceUID,
        **result_set.arguments(ResultKind.KEY_IMAGES, number),
    )
    # highdicom demands an orientation. A page has none, and a viewer would print its letters over ours.
    image.PatientOrientation = []
    image.ConversionType = "WSD"
    image.BodyPartExamined = "LIVER"
    image.BurnedInAnnotation = "NO"  # in DICOM's sense: nothing on the page identifies the patient
    image.ImageComments = caption
    return image
