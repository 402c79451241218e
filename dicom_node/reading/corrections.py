"""Reads the lesions from a SEG that a person drew or edited."""

import re
from pathlib import Path

import pydicom

from dicom_node.reading.attributes import Attributes
from dicom_node.reading.errors import DAMAGED_FILE_ERRORS
from dicom_node.reading.patients import NamedPatient
from dicom_node.reading.segmentation import SegmentationError, outlined_volumes, read_segmentation
from dicom_node.reading.studies import SourceStudy
from inference.domain.detection import DrawnLesions
from inference.domain.structures import STRUCTURE_WORDS, Structure, structure_named

BY_HAND = ("MANUAL", "SEMIAUTOMATIC")
ABNORMAL_STRUCTURE, ANATOMICAL_STRUCTURE = ("49755003", "M-01000"), ("91723000", "123037004", "T-D000A")
"""Segmented property categories, in today's codes and in those that older programs write."""
OTHER_ANATOMY = re.compile(r"vein|vessel|arter(y|ies)|duct|lobe|couinaud|segment [ivx]+[ab]?\b", re.IGNORECASE)


class NoCorrection(SegmentationError):
    """A sound file that was not meant to correct this study's lesions."""


def read_correction(path: Path, source: SourceStudy, our_algorithm: str) -> DrawnLesions:
    """Raises `SegmentationError` with a clause that says why the file cannot serve.

    A viewer keeps the algorithm's name on a segment that it lets a person edit, so ours counts as edited.
    """
    try:
        header = pydicom.dcmread(path, stop_before_pixels=True)
        stated, patient = Attributes.of(header), NamedPatient.of(header)
        segments = {each.integer("SegmentNumber") or 0: each for each in stated.items("SegmentSequence")}
    except DAMAGED_FILE_ERRORS as error:
        raise SegmentationError("it is missing, not DICOM, or damaged") from error
    if not segments:
        raise NoCorrection("it is no DICOM Segmentation")
    if patient.is_other_than(NamedPatient.of(next(iter(source.headers.values())))):
        raise NoCorrection("it names another patient")
    if stated.text("StudyInstanceUID") != source.study.instance_uid:
        raise NoCorrection("it belongs to another study")
    was_ours = any(each.text("SegmentAlgorithmName") == our_algorithm for each in segments.values())
    by_hand = any(each.text("SegmentAlgorithmType").upper() in BY_HAND for each in segments.values())
    if not (by_hand or (was_ours and stated.text("ManufacturerModelName") != our_algorithm)):
        raise NoCorrection("an algorithm made it, and it does not say that a person edited it")
    lesions = [number for number, segment in segments.items() if number and _may_be_lesion(segment)]
    # Our own SEG without its lesions rejects them all. An outline of the liver alone says nothing about them.
    if not (lesions or (was_ours and any(each.text("SegmentLabel") == "Liver" for each in segments.values()))):
        raise NoCorrection("none of its segments is a lesion")

    volumes = outlined_volumes(path, [volume for volume in source.study.volumes if volume.is_axial])
    if len(volumes) != 1:
        raise SegmentationError("it does not refer to exactly one of the study's axial volumes")
    labels = read_segmentation(path, volumes[0].grid, only=lesions).labels
    if not (labels.any() or was_ours):
        raise NoCorrection("its lesions are empty")
    return DrawnLesions(volumes[0], labels, stated.integer("SeriesNumber"))


def _may_be_lesion(segment: Attributes) -> bool:
    """Whatever is not named as something else, since viewers call a new segment "Segment 1"."""
    label = segment.text("SegmentLabel")
    if re.match(r"(\w+ )?thromb", label, re.IGNORECASE):  # but not "HCC with thrombus"
        return False
    categories = [code.text("CodeValue") for code in segment.items("SegmentedPropertyCategoryCodeSequence")]
    if re.search(STRUCTURE_WORDS[Structure.LESION], label, re.IGNORECASE) or set(categories) & set(ABNORMAL_STRUCTURE):
        return True
    return not (structure_named(label) or OTHER_ANATOMY.search(label) or set(categories) & set(ANATOMICAL_STRUCTURE))
