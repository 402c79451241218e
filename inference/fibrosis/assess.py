"""Assesses the liver itself: volumes, fat, uptake, serum scores and, with a site's model, the stage of fibrosis."""

from dataclasses import replace

import numpy as np

from inference.aligned import AlignedStudy, Anatomy
from inference.fibrosis.assessment import LiverAssessment
from inference.fibrosis.fat import measure_fat
from inference.fibrosis.parenchyma import Parenchyma
from inference.fibrosis.serum import score_serum
from inference.fibrosis.staging import stage_fibrosis
from inference.fibrosis.uptake import measure_uptake
from inference.models.card import Card
from inference.models.library import Library
from inference.segmentation.anatomy import LEAST_SPLEEN_ML
from inference.study import Study


def assess(
    aligned: AlignedStudy, anatomy: Anatomy, study: Study, library: Library
) -> tuple[LiverAssessment, tuple[Card, ...]]:
    """The assessment, and the cards of the models that it rests on."""
    parenchyma = Parenchyma.of(anatomy)
    fat, uptake = measure_fat(aligned, parenchyma), measure_uptake(aligned, parenchyma)
    serum = score_serum(study.facts, study.patient.age_years, study.date)
    staging = stage_fibrosis(aligned, anatomy, library)
    sizes = _with_segments(organ_volumes(anatomy), anatomy)
    assessment = replace(
        sizes,
        normalised_enhancement=uptake.normalised_enhancement,
        liver_to_spleen_signal_ratio=uptake.liver_to_spleen_ratio,
        unenhanced_liver_hu=fat.liver_hu,
        unenhanced_spleen_hu=fat.spleen_hu,
        fat_fraction_percent=fat.fraction_percent,
        steatosis=fat.steatosis,
        fib4=serum.fib4,
        apri=serum.apri,
        fibrosis=staging.stage,
        notes=(*sizes.notes, *fat.notes, *uptake.notes, *serum.notes, *staging.notes),
    )
    return assessment, staging.cards


def organ_volumes(anatomy: Anatomy) -> LiverAssessment:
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


def _with_segments(assessment: LiverAssessment, anatomy: Anatomy) -> LiverAssessment:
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
