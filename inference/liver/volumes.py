"""The volumes of the liver, its segments and the spleen."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from inference.anatomy.outline import LEAST_SPLEEN_ML
from inference.domain.anatomy import Anatomy
from inference.domain.lesion import Lesion
from inference.domain.liver import LiverAssessment, Remnant
from inference.domain.veins import Veins

RESECTIONS = {
    "right hepatectomy": (5, 6, 7, 8),
    "right trisectionectomy": (4, 5, 6, 7, 8),
    "left hepatectomy": (2, 3, 4),
    "left trisectionectomy": (2, 3, 4, 5, 8),
    "left lateral sectionectomy": (2, 3),
    "right posterior sectionectomy": (6, 7),
}
"""The segments that each removes, by its Brisbane name. Segment I stays."""
AFTER_RESECTION = (
    "A resection is recorded, and the segments are drawn as in a whole liver: a lesion's segment may be wrong, and "
    "no volumes of segments or remnants are given."
)


def organ_volumes(anatomy: Anatomy) -> LiverAssessment:
    """An assessment that holds only the volumes of the liver and the spleen."""
    liver_ml, spleen_ml = (
        int(np.count_nonzero(mask)) * anatomy.grid.voxel_ml for mask in (anatomy.liver, anatomy.spleen)
    )
    lesions_ml = int(np.count_nonzero(anatomy.lesions[anatomy.liver])) * anatomy.grid.voxel_ml
    liver = LiverAssessment(liver_ml, anatomy.liver_is_cut_off, lesion_free_ml=liver_ml - lesions_ml)
    if spleen_ml < LEAST_SPLEEN_ML:
        return replace(liver, notes=("No spleen was found.",))
    both = replace(liver, spleen_volume_ml=spleen_ml, spleen_volume_is_partial=anatomy.spleen_is_cut_off)
    if anatomy.liver_is_cut_off or anatomy.spleen_is_cut_off:
        return replace(both, notes=("The ratio of liver to spleen volume is not given, as an organ is cut off.",))
    return replace(both, liver_to_spleen_volume_ratio=liver_ml / spleen_ml)


def with_segments(assessment: LiverAssessment, anatomy: Anatomy, *, resected: bool = False) -> LiverAssessment:
    """Adds the volumes of the segments and lobes without lesions, where the whole liver was imaged."""
    if anatomy.segments is None:
        return assessment
    if resected:
        return replace(assessment, notes=(*assessment.notes, AFTER_RESECTION))
    if anatomy.liver_is_cut_off:
        return replace(assessment, notes=(*assessment.notes, "Segment volumes are not given, as the liver is cut off."))
    parenchyma = anatomy.liver & (anatomy.lesions == 0)
    return _with_segment_volumes(assessment, anatomy.segments[parenchyma], anatomy.grid.voxel_ml)


def without_thrombi(assessment: LiverAssessment, anatomy: Anatomy, veins: Veins) -> LiverAssessment:
    """Takes thrombi out of the lesion-free volumes. The liver's outline often takes in a vein that a tumour fills."""
    if not veins.thrombi or veins.thrombus_numbers is None:
        return assessment
    parenchyma = anatomy.liver & (anatomy.lesions == 0) & (veins.thrombus_numbers == 0)
    assessment = replace(assessment, lesion_free_ml=int(np.count_nonzero(parenchyma)) * anatomy.grid.voxel_ml)
    if anatomy.segments is None or not assessment.segment_volumes_ml:
        return assessment
    return _with_segment_volumes(assessment, anatomy.segments[parenchyma], anatomy.grid.voxel_ml)


def _with_segment_volumes(assessment: LiverAssessment, segments: np.ndarray, voxel_ml: float) -> LiverAssessment:
    segments_ml = (np.bincount(segments, minlength=9)[1:] * voxel_ml).tolist()
    rest_ml = sum(segments_ml[3:])
    return replace(
        assessment,
        segment_volumes_ml=tuple(segments_ml),
        left_lobe_ml=sum(segments_ml[1:4]),
        right_lobe_ml=sum(segments_ml[4:]),
        segmental_volume_ratio=sum(segments_ml[:3]) / rest_ml if rest_ml else None,
    )


def with_remnants(assessment: LiverAssessment, anatomy: Anatomy, tumours: Sequence[Lesion]) -> LiverAssessment:
    """Adds what each standard resection would leave, where the segments were measured."""
    segments_ml = assessment.segment_volumes_ml
    if anatomy.segments is None or not segments_ml or not sum(segments_ml):
        return assessment
    outlined = anatomy.lesions > 0
    numbers, segments = anatomy.lesions[outlined], anatomy.segments[outlined]
    reach = {each.number: np.bincount(segments[numbers == each.number], minlength=9) for each in tumours}
    remnants = []
    for name, removed in RESECTIONS.items():
        kept = tuple(segment for segment in range(1, 9) if segment not in removed)
        volume_ml = sum(segments_ml[segment - 1] for segment in kept)
        left_behind = tuple(number for number, voxels in reach.items() if voxels[list(kept)].any())
        remnants.append(Remnant(name, kept, volume_ml, 100 * volume_ml / sum(segments_ml), left_behind))
    return replace(assessment, remnants=tuple(remnants))
