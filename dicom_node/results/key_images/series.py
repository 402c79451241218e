"""The key images as a series of Secondary Captures."""

from collections.abc import Iterator
from functools import partial

import highdicom as hd
import numpy as np
from pydicom.dataset import Dataset

from dicom_node.results.key_images.canvas import BOTTOM, MARGIN, NOTE, WIDTH, Sheet
from dicom_node.results.key_images.course_page import LESIONS_ON_A_PAGE, draw_course_page, has_past
from dicom_node.results.key_images.lesion_page import draw_lesion_page
from dicom_node.results.key_images.overview import LiverOverview
from dicom_node.results.key_images.scene import Scene
from dicom_node.results.key_images.summary_page import draw_refusal, draw_summary
from dicom_node.results.key_images.thrombus_page import draw_thrombus_page
from dicom_node.results.kinds import ResultKind
from dicom_node.results.picture_area import store_picture_area
from dicom_node.results.result_set import ResultSet
from dicom_node.results.text.report import DETAILED_LESIONS, Report
from inference.domain.ranking import worst_first


def build_key_images(scene: Scene, report: Report, result_set: ResultSet) -> Iterator[Dataset]:
    """The summary, a page for each thrombus and each of the most worrying lesions, and those lesions over time."""
    overview = LiverOverview(scene)
    lesions = worst_first(scene.findings.lesions)[:DETAILED_LESIONS]
    followed = [lesion for lesion in lesions if has_past(lesion)]
    # Each is drawn only when its turn comes, so that one page at a time is in memory.
    drawings = [
        partial(draw_summary, scene, report, overview),
        *(partial(draw_thrombus_page, each.thrombus, each, scene, overview) for each in scene.marked if each.thrombus),
        *(partial(draw_lesion_page, lesion, scene, overview) for lesion in lesions),
        *(
            partial(draw_course_page, followed[first : first + LESIONS_ON_A_PAGE], scene)
            for first in range(0, len(followed), LESIONS_ON_A_PAGE)
        ),
    ]
    for number, draw in enumerate(drawings, start=1):
        yield _capture(draw(), number, len(drawings), result_set)


def build_refusal_image(report: Report, result_set: ResultSet) -> Dataset:
    """A peer that takes only key images must also learn that nothing was analysed."""
    return _capture(draw_refusal(report), 1, 1, result_set)


def _capture(page: Sheet, number: int, count: int, result_set: ResultSet) -> Dataset:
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
    image.ImageComments = page.caption
    if area := page.pictures:
        store_picture_area(image, (area.left, area.top, area.right, area.bottom))
    return image
