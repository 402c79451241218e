"""A BINARY Segmentation, on the reference volume's own images."""

from collections.abc import Sequence

import highdicom as hd
import numpy as np
from highdicom.color import CIELabColor
from pydicom.dataset import Dataset
from pydicom.uid import CTImageStorage
from pydicom.valuerep import format_number_as_ds

from dicom_node.results.dicom.codes import DCM
from dicom_node.results.identity import PRODUCT
from dicom_node.results.kinds import ResultKind
from dicom_node.results.outlines import Segment
from dicom_node.results.result_set import VERSION, ResultSet
from dicom_node.results.stack import Stack
from dicom_node.results.uids import derived_uid

LONGEST_SHORT_TEXT = 1024
CONTENT_LABELS = {ResultKind.SEG: "LIVER_AI", ResultKind.ANATOMY: "LIVER_ANATOMY_AI"}


def build_segmentation(
    planes: np.ndarray, segments: Sequence[Segment], stack: Stack, result_set: ResultSet, kind: ResultKind
) -> Dataset:
    """`planes` holds the segments' labels for each frame of the stack, and is renumbered in place."""
    segments = _renumber(planes, segments)
    seg = hd.seg.Segmentation(
        source_images=_classic_images(stack, result_set),
        pixel_array=planes,
        segmentation_type=hd.seg.SegmentationTypeValues.BINARY,
        segment_descriptions=[_description(number, segment) for number, segment in enumerate(segments, start=1)],
        content_label=CONTENT_LABELS[kind],
        content_description="Automated outlines, for research only",
        **result_set.arguments(kind),
    )
    _refer_to_sources(seg, stack)
    return seg


def _renumber(planes: np.ndarray, segments: Sequence[Segment]) -> list[Segment]:
    """Viewers hang on a gap in the numbers, and on a segment without voxels, such as one between two images."""
    used = [plane for plane in planes if plane.any()]
    present = {int(label) for plane in used for label in np.flatnonzero(np.bincount(plane[plane > 0]))}
    kept = [segment for segment in segments if segment.label in present]
    numbers = np.zeros(max(present) + 1, planes.dtype)
    numbers[[segment.label for segment in kept]] = range(1, len(kept) + 1)
    for plane in used:
        plane[plane > 0] = numbers[plane[plane > 0]]
    return kept


def _description(number: int, segment: Segment) -> hd.seg.SegmentDescription:
    item = hd.seg.SegmentDescription(
        segment_number=number,
        segment_label=segment.name,
        segmented_property_category=segment.category,
        segmented_property_type=segment.code,
        algorithm_type="SEMIAUTOMATIC" if segment.by_person else "AUTOMATIC",
        algorithm_identification=hd.AlgorithmIdentificationSequence(PRODUCT, DCM.ArtificialIntelligence, VERSION),
        tracking_uid=segment.tracking_uid,
        tracking_id=segment.name,
        anatomic_regions=list(segment.sites) or None,
        display_color=CIELabColor.from_rgb(*segment.colour),
    )
    if segment.description:
        item.SegmentDescription = segment.description.encode()[:LONGEST_SHORT_TEXT].decode(errors="ignore")
    return item


def _classic_images(stack: Stack, result_set: ResultSet) -> list[Dataset]:
    """Each frame as a single image whose UID is its index.

    highdicom takes neither some frames of an enhanced instance, nor those of several, nor orientations that
    differ in the last decimal.
    """
    first, grid = stack.instances[0], stack.volume.grid
    step_mm = abs(grid.steps_mm[stack.volume.source_axes[0]] @ np.cross(*stack.orientation.reshape(2, 3)))
    shared = result_set.stand_in(CTImageStorage, "0", first.SeriesInstanceUID)
    shared.FrameOfReferenceUID = stack.volume.acquisition.frame_of_reference_uid or derived_uid(
        first.SeriesInstanceUID, "space"
    )
    shared.Modality = stack.volume.modality.value
    shared.Rows, shared.Columns = stack.matrix
    shared.ImageOrientationPatient = _decimals(stack.orientation)
    shared.PixelSpacing = _decimals(stack.pixel_spacing_mm)
    shared.SliceThickness = shared.SpacingBetweenSlices = format_number_as_ds(round(step_mm, 6))
    if any(instance.get("LossyImageCompression") == "01" for instance in stack.instances):
        shared.LossyImageCompression = "01"
    del shared.SOPInstanceUID
    images = []
    for index, frame in enumerate(stack.frames):
        image = Dataset(dict(shared.items()))
        image.SOPInstanceUID = str(index)
        image.ImagePositionPatient = _decimals(np.array(frame.position_mm))
        images.append(image)
    return images


def _refer_to_sources(seg: Dataset, stack: Stack) -> None:
    """Puts the real images in the place of `_classic_images`."""
    groups = seg.PerFrameFunctionalGroupsSequence
    # The frames of one slice share one item.
    items = {id(item): item for group in groups for item in group.DerivationImageSequence[0].SourceImageSequence}
    for item in items.values():
        frame = stack.frames[int(item.ReferencedSOPInstanceUID)]
        item.update(_reference(stack.header(frame)))
        if frame.frame_number is not None:
            item.ReferencedFrameNumber = frame.frame_number
    series: dict[str, Dataset] = {}
    for instance in stack.instances:
        item = series.setdefault(instance.SeriesInstanceUID, Dataset())
        item.SeriesInstanceUID = instance.SeriesInstanceUID
        item.setdefault("ReferencedInstanceSequence", []).value.append(_reference(instance))
    seg.ReferencedSeriesSequence = list(series.values())
    del seg.SourceImageSequence


def _reference(instance: Dataset) -> Dataset:
    item = Dataset()
    item.ReferencedSOPClassUID = instance.SOPClassUID
    item.ReferencedSOPInstanceUID = instance.SOPInstanceUID
    return item


def _decimals(values: np.ndarray) -> list[str]:
    return [format_number_as_ds(value) for value in values.tolist()]
