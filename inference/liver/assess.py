"""Assesses the liver itself: volumes, fat, uptake, serum scores and, with a site's model, the stage of fibrosis."""

from dataclasses import replace

from inference.domain.aligned import AlignedStudy
from inference.domain.anatomy import Anatomy
from inference.domain.card import Card
from inference.domain.liver import LiverAssessment
from inference.domain.study import Study
from inference.domain.treatment import TreatmentKind
from inference.liver.fat import measure_fat
from inference.liver.fibrosis.serum import score_serum
from inference.liver.fibrosis.staging import stage_fibrosis
from inference.liver.parenchyma import Parenchyma
from inference.liver.uptake import measure_uptake
from inference.liver.volumes import organ_volumes, with_segments
from inference.models.library import Library


def assess(
    aligned: AlignedStudy, anatomy: Anatomy, study: Study, library: Library
) -> tuple[LiverAssessment, tuple[Card, ...]]:
    """The assessment, and the cards of the models that it rests on."""
    parenchyma = Parenchyma.of(anatomy)
    fat, uptake = measure_fat(aligned, parenchyma), measure_uptake(aligned, parenchyma)
    serum = score_serum(study.facts, study.patient.age_years, study.date)
    staging = stage_fibrosis(aligned, anatomy, library)
    resected = any(each.kind is TreatmentKind.RESECTION for each in study.facts.treatments or ())
    sizes = with_segments(organ_volumes(anatomy), anatomy, resected=resected)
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
