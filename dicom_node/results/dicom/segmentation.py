"""The BINARY Segmentation, on the reference volume's own images."""

import highdicom as hd
import numpy as np
from highdicom.color import CIELabColor
from pydicom.dataset import Dataset
from pydicom.uid import CTImageStorage
from pydicom.valuerep import format_number_as_ds

from dicom_node.results.dicom.codes import DCM, SCT
from dicom_node.results.identity import PRODUCT
from dicom_node.results.kinds import ResultKind
from dicom_node.results.outlines import Outline
from dicom_node.results.result_set import VERSION, ResultSet
from dicom_node.results.stack import Stack
from dicom_node.results.uids import derived_uid


def build_segmentation(planes: np.ndarray, outlines: list[Outline], stack: Stack, result_set: ResultSet) -> Dataset:
    """`planes` holds the outlines' labels for each frame of the stack, and is renumbered in place."""
    outlines = _renumber(planes, outlines)
    seg = hd.seg.Segmentation(
        source_images=_classic_images(stack, result_set),
        pixel_array=planes,
        segmentation_type=hd.seg.SegmentationTypeValues.BINARY,
        segment_descriptions=[_description(number, outline) for number, outline in enumerate(outlines, start=1)],
        content_label="LIVER_AI",
        content_description="Automated outlines, for research only",
        **result_set.arguments(ResultKind.SEG),
    )
    _refer_to_sources(seg, stack)
    return seg


def _renumber(planes: np.ndarray, outlines: list[Outline]) -> list[Outline]:
    """Viewers hang on a gap in the numbers, and on a segment without voxels, such as one between two images."""
    used = [plane for plane in planes if plane.any()]
    present = {int(label) for plane in used for label in np.flatnonzero(np.bincount(plane[plane > 0]))}
    outlines = [outline for outline in outlines if outline.label in present]
    numbers = np.zeros(max(present) + 1, planes.dtype)
    numbers[[outline.label for outline in outlines]] = range(1, len(outlines) + 1)
    for plane in used:
        plane[plane > 0] = numbers[plane[plane > 0]]
    return outlines


def _description(number: int, outline: Outline) -> hd.seg.SegmentDescription:
    return hd.seg.SegmentDescription(
        segment_number=number,
        segment_label=outline.name,
        segmented_property_category=SCT.MorphologicallyAbnormalStructure if outline.lesion else SCT.AnatomicalStructure,
        segmented_property_type=outline.code,
        algorithm_type=hd.seg.SegmentAlgorithmTypeValues.AUTOMATIC,
        algorithm_identification=hd.AlgorithmIdentificationSequence(PRODUCT, DCM.ArtificialIntelligence, VERSION),
        tracking_uid=outline.tracking_uid,
        tracking_id=outline.name,
        anatomic_regions=[SCT.Liver] if outline.lesion else None,
        display_color=CIELabColor.from_rgb(*outline.colour),
    )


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
