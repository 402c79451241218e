"""The analysis: phases, liver, registration, lesions, the liver itself, then features, type and LI-RADS."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from inference import priors
from inference.anatomy.organs import organ_finder, reference_organs
from inference.detection.drawing import Drawing, draw
from inference.detection.search import lesion_model
from inference.domain.aligned import AlignedStudy
from inference.domain.card import Card
from inference.domain.findings import Findings, LesionSearch, NotAnalysed
from inference.domain.found_organs import FoundOrgans
from inference.domain.organs import LEAST_LIVER_ML
from inference.domain.protocol import Protocol
from inference.domain.structures import Structure
from inference.domain.study import Study, Volume
from inference.lesions.classifiers import consult
from inference.lesions.describe import describe
from inference.liver.assess import assess
from inference.liver.volumes import organ_volumes
from inference.models.library import Library
from inference.phases.identify import identify
from inference.registration import align

MARGIN_MM = 25.0
"""Around the liver and spleen: room for the finer outline, and for context in the key images."""

LEAST_VALIDATION_LESIONS = 10
NO_LIVER = "No liver was found in the images."
NOT_ASSESSED = "Fat and fibrosis were not assessed: this route does not ask for them."

Progress = Callable[[str], None]


def silent(stage: str) -> None:
    """Progress that nobody watches."""


@dataclass(frozen=True)
class Survey:
    """A first look at a study: enough to know which volumes an analysis would use."""

    study: Study
    protocol: Protocol
    organs_of: Callable[[Volume], FoundOrgans]


@dataclass(frozen=True)
class AnalysisOptions:
    lesions: bool = True
    liver_assessment: bool = True
    prior_records: tuple[Path, ...] = ()


def survey(study: Study, library: Library, site_rules: Path | None = None) -> Survey:
    organs_of = organ_finder(library)
    return Survey(study, identify(study, organs_of, site_rules), organs_of)


def outline(
    seen: Survey, library: Library, *, lesions: bool = True, progress: Progress = silent
) -> tuple[AlignedStudy, Drawing] | NotAnalysed:
    """The phases on one grid, with the liver and its lesions drawn. Training sees its cases through this too."""
    if seen.protocol.reference is None:
        return NotAnalysed("The study has no axial CT or MR volume of a kind that can be analysed.", seen.protocol)
    reference = seen.protocol.reference.volume
    organs = reference_organs(seen.protocol.reference, seen.protocol, seen.organs_of)
    if organs.volume_ml(Structure.LIVER) < LEAST_LIVER_ML:
        return NotAnalysed(NO_LIVER, seen.protocol)
    progress("Registering the phases")
    box = organs.box_on(reference.grid, MARGIN_MM, Structure.LIVER, Structure.SPLEEN)
    aligned = align(seen.protocol, seen.organs_of, reference.grid.crop(box))
    progress("Outlining the liver and lesions")
    drawing = draw(aligned, organs, library, with_lesions=lesions)
    if drawing.anatomy.liver.sum() * aligned.grid.voxel_ml < LEAST_LIVER_ML:
        return NotAnalysed(NO_LIVER, seen.protocol)
    return aligned, drawing


def analyse(
    seen: Survey, library: Library, wanted: AnalysisOptions = AnalysisOptions(), progress: Progress = silent
) -> Findings | NotAnalysed:
    outlined = outline(seen, library, lesions=wanted.lesions, progress=progress)
    if isinstance(outlined, NotAnalysed):
        return outlined
    study, (aligned, drawing) = seen.study, outlined

    progress("Assessing the liver")
    liver, liver_models = (
        assess(aligned, drawing.anatomy, study, library)
        if wanted.liver_assessment
        else (replace(organ_volumes(drawing.anatomy), notes=(NOT_ASSESSED,)), ())
    )
    flaws = (
        f"Series {call.volume.acquisition.series_number or 'without a number'}: {flaw}"
        for call in seen.protocol.used
        for flaw in call.volume.flaws
    )
    findings = Findings(
        seen.protocol,
        study.facts,
        aligned,
        drawing.anatomy,
        liver,
        lesions=(),
        search=None,
        models=drawing.models + liver_models,
        limitations=(*dict.fromkeys(flaws), *drawing.limitations),
    )
    if not wanted.lesions:
        return findings

    progress("Characterising the lesions")
    search = _search(lesion_model(aligned.modality, library).card)
    compared = priors.compare(drawing.lesions, aligned, drawing.anatomy, study, search, wanted.prior_records)
    lesions = tuple(
        describe(lesion, aligned, compared.anatomy, study.facts, study.patient.age_years) for lesion in compared.lesions
    )
    steatosis = liver.steatosis if study.facts.steatosis is None else study.facts.steatosis
    lesions, classifiers = consult(
        lesions, aligned, compared.anatomy, replace(study.facts, steatosis=steatosis), library
    )
    return replace(
        findings,
        models=findings.models + classifiers,
        anatomy=compared.anatomy,
        lesions=lesions,
        search=search,
        limitations=findings.limitations + compared.limitations,
        comparison=compared.comparison,
    )


def _search(card: Card) -> LesionSearch:
    on_patients = [check for check in card.validation if check.on == "patients"]
    largest = max(on_patients, key=lambda check: check.figures.get("lesions_from_10_mm", 0), default=None)
    if largest is None or (lesions := largest.figures.get("lesions_from_10_mm", 0)) < LEAST_VALIDATION_LESIONS:
        return LesionSearch("The detector's sensitivity has not been measured on enough patients' lesions.", False)
    return LesionSearch(
        f"In {largest.patients} validation patients the detector found {largest.figures['found_from_10_mm']:.0f} of "
        f"{lesions:.0f} lesions of 10 mm or more. It misses smaller and faint ones more often.",
        True,
    )
