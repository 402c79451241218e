"""The volumes of the liver, its segments and the spleen."""

from dataclasses import replace

import numpy as np

from inference.anatomy.outline import LEAST_SPLEEN_ML
from inference.domain.anatomy import Anatomy
from inference.domain.liver import LiverAssessment


def organ_volumes(anatomy: Anatomy) -> LiverAssessment:
    """An assessment that holds only the volumes of the liver and the spleen."""
    liver_ml, spleen_ml = (
        int(np.count_nonzero(mask)) * anatomy.grid.voxel_ml for mask in (anatomy.liver, anatomy.spleen)
    )
    liver = LiverAssessment(liver_ml, anatomy.liver_is_cut_off)
    if spleen_ml < LEAST_SPLEEN_ML:
        return replace(liver, notes=("No spleen was found.",))
    both = replace(liver, spleen_volume_ml=spleen_ml, spleen_volume_is_partial=anatomy.spleen_is_cut_off)
    if anatomy.liver_is_cut_off or anatomy.spleen_is_cut_off:
        return replace(both, notes=("The ratio of liver to spleen volume is not given, as an organ is cut off.",))
    return replace(both, liver_to_spleen_volume_ratio=liver_ml / spleen_ml)


def with_segments(assessment: LiverAssessment, anatomy: Anatomy) -> LiverAssessment:
    """Adds the volumes of the segments and lobes, where the whole liver was imaged."""
    if anatomy.segments is None:
        return assessment
    if anatomy.liver_is_cut_off:
        return replace(assessment, notes=(*assessment.notes, "Segment volumes are not given, as the liver is cut off."))
    segments_ml = (np.bincount(anatomy.segments[anatomy.liver], minlength=9)[1:] * anatomy.grid.voxel_ml).tolist()
    rest_ml = sum(segments_ml[3:])
    return replace(
        assessment,
        segment_volumes_ml=tuple(segments_ml),
        left_lobe_ml=sum(segments_ml[1:4]),
        right_lobe_ml=sum(segments_ml[4:]),
        segmental_volume_ratio=sum(segments_ml[:3]) / rest_ml if rest_ml else None,
    )
