"""The analysis of a study, stage by stage.

phases → anatomy → registration → detection → comparison → veins → the liver → features → treatment → opinions
→ type and category → adequacy → conclusions

A signed review enters where each of its verdicts belongs, so that all that follows rests on it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from inference import priors
from inference.adequacy.judge import judge
from inference.adequacy.sensitivity import lesion_search
from inference.anatomy.organs import find_organs, organ_finder, reference_organs
from inference.anatomy.outside import with_outside_organs
from inference.anatomy.plausibility import why_implausible
from inference.board.conclude import conclude
from inference.detection.drawing import Drawing, draw
from inference.detection.outside import detector_card
from inference.domain.aligned import AlignedStudy
from inference.domain.detection import DrawnLesions
from inference.domain.edits import RecordedEdit
from inference.domain.facts import ClinicalFacts
from inference.domain.findings import Findings, LesionSearch, NotAnalysed
from inference.domain.found_organs import FoundOrgans
from inference.domain.organs import LEAST_LIVER_ML
from inference.domain.protocol import Protocol
from inference.domain.ranking import is_benign
from inference.domain.review import Review
from inference.domain.structures import Structure
from inference.domain.study import Study, Volume
from inference.imaging.cores import both
from inference.lesions.characterise import Lesions, characterise
from inference.liver.assess import assess
from inference.liver.volumes import organ_volumes, with_remnants, without_thrombi
from inference.models.library import Library
from inference.phases.corrected import with_corrections
from inference.phases.identify import identify
from inference.registration import align
from inference.review.closing import Closing, close
from inference.review.listing import list_lesions, rejected_places, with_sizes
from inference.review.moving import moved
from inference.review.veins import as_read, with_thrombus_verdicts
from inference.veins import read_veins

MARGIN_MM = 25.0
"""Around the liver and spleen: room for the finer outline, and for context in the key images."""

MOST_CAUSES = 5
NO_VOLUME = "The study has no CT or MR volume of a kind that can be analysed."
NO_LIVER = "No liver was found in the images."
NOT_ASSESSED = "Fat and fibrosis were not assessed: this route does not ask for them."

Progress = Callable[[str], None]


def silent(stage: str) -> None:
    """The `Progress` that reports nothing."""


@dataclass(frozen=True)
class Survey:
    """A first look at a study: enough to know which volumes an analysis would use."""

    study: Study
    protocol: Protocol
    organs_of: Callable[[Volume], FoundOrgans]
    uncorrected: Protocol | None = None
    """The node's own, where a reader has corrected it."""


@dataclass(frozen=True)
class AnalysisOptions:
    """What an analysis is asked for, and the records of the patient's earlier studies."""

    lesions: bool = True
    liver_assessment: bool = True
    prior_records: tuple[Path, ...] = ()
    drawn: tuple[DrawnLesions, ...] = ()
    """People's outlines of the lesions, the latest first."""
    review: Review | None = None
    basis: str = ""
    """A digest of all inputs but the review, by which a sign-off knows the analysis that it was given for."""


def survey(
    study: Study, library: Library, site_rules: Path | None = None, corrections: Sequence[RecordedEdit] = ()
) -> Survey:
    """Identifies the phases, and chooses the volumes to use. `corrections` are a reader's."""
    organs_of = organ_finder(library)
    own = identify(study, organs_of, site_rules)
    protocol = with_corrections(own, corrections, organs_of)
    return Survey(study, protocol, organs_of, None if protocol is own else own)


def outline(
    seen: Survey,
    library: Library,
    *,
    lesions: bool = True,
    drawn: tuple[DrawnLesions, ...] = (),
    review: Review | None = None,
    progress: Progress = silent,
) -> tuple[AlignedStudy, Drawing] | NotAnalysed:
    """The phases on one grid, with the liver and its lesions drawn. Training sees its cases through this too."""
    if seen.protocol.reference is None:
        return NotAnalysed(_why_no_volume(seen.protocol), seen.protocol)
    reference = seen.protocol.reference.volume
    organs = reference_organs(seen.protocol.reference, seen.protocol, seen.organs_of)
    if organs.volume_ml(Structure.LIVER) < LEAST_LIVER_ML:
        return NotAnalysed(NO_LIVER, seen.protocol)
    if reason := why_implausible(reference, seen.organs_of(reference), partial(find_organs, library=library)):
        return NotAnalysed(reason, seen.protocol, shows_abdomen=True)
    organs = with_outside_organs(organs, seen.protocol.reference, library)
    progress("Registering the phases")
    box = organs.searched.box_on(reference.grid, MARGIN_MM, Structure.LIVER, Structure.SPLEEN)
    aligned = align(seen.protocol, seen.organs_of, reference.grid.crop(box))
    progress("Outlining the liver and lesions")
    signed, lapsed = moved(review, seen.protocol, aligned, seen.organs_of) if review and lesions else ([], [])
    drawing = draw(aligned, organs, library, with_lesions=lesions, drawn=drawn if lesions else (), signed=signed)
    drawing = replace(drawing, reviewed=replace(drawing.reviewed, lapsed=(*lapsed, *drawing.reviewed.lapsed)))
    if drawing.anatomy.liver.sum() * aligned.grid.voxel_ml < LEAST_LIVER_ML:
        return NotAnalysed(NO_LIVER, seen.protocol)
    return aligned, drawing


def analyse(
    seen: Survey, library: Library, wanted: AnalysisOptions = AnalysisOptions(), progress: Progress = silent
) -> Findings | NotAnalysed:
    """Runs every stage after the phases, which `survey` has identified."""
    outlined = outline(
        seen, library, lesions=wanted.lesions, drawn=wanted.drawn, review=wanted.review, progress=progress
    )
    if isinstance(outlined, NotAnalysed):
        if seen.uncorrected:  # or the reader would have no findings on which to take the correction back
            return analyse(Survey(seen.study, seen.uncorrected, seen.organs_of), library, wanted, progress)
        return outlined
    return interpret(seen.study, seen.protocol, *outlined, library, wanted, progress)


def interpret(
    study: Study,
    protocol: Protocol,
    aligned: AlignedStudy,
    drawing: Drawing,
    library: Library,
    wanted: AnalysisOptions = AnalysisOptions(),
    progress: Progress = silent,
) -> Findings:
    """Runs every stage after the outlines."""
    study = replace(study, facts=study.facts.as_of(study.date))
    search = lesion_search(detector_card(aligned, library), aligned) if wanted.lesions else None
    if drawing.drawn:
        search = LesionSearch(f"{drawing.drawn.name} take the place of the detector's.", False, by_person=True)
    reviewed = drawing.reviewed
    sized, rejected = with_sizes(drawing.lesions, reviewed), rejected_places(reviewed)
    compared = (
        priors.compare(sized, aligned, drawing.anatomy, study, wanted.prior_records, rejected)
        if search
        else priors.ComparedLesions((), drawing.anatomy)
    )
    listing = list_lesions(compared, reviewed, aligned, study.facts)
    veins, adequacy = both(partial(read_veins, aligned, listing.anatomy), partial(judge, aligned, drawing.anatomy))

    # The liver comes before the lesions, because the MR classifier takes steatosis into account.
    progress("Assessing the liver")
    liver, liver_models = (
        assess(aligned, drawing.anatomy, study, library)
        if wanted.liver_assessment
        else (replace(organ_volumes(drawing.anatomy), notes=(NOT_ASSESSED,)), ())
    )

    if wanted.lesions:
        progress("Characterising the lesions")
    facts = study.facts.without_lesion_numbers() if compared.numbers_restart else study.facts
    known = replace(study, facts=ClinicalFacts(steatosis=liver.steatosis).overruled_by(facts))
    edits = {each.number: reviewed.judged[each.signed_as].signed.edits for each in listing.lesions if each.signed_as}
    lesions = characterise(
        Lesions(listing.lesions, listing.anatomy, veins, edits=edits),
        aligned,
        known,
        library,
        renumber=compared.comparison is None and not reviewed.last_number,
    )
    read = as_read(lesions.veins, lesions.listed, edits)
    judged = with_thrombus_verdicts(read, lesions.listed, wanted.review.thrombi if wanted.review and search else ())
    liver = without_thrombi(liver, lesions.anatomy, judged.veins)
    findings = Findings(
        protocol,
        study.facts,
        aligned,
        lesions.anatomy,
        with_remnants(liver, lesions.anatomy, [each for each in lesions.listed if not is_benign(each)]),
        lesions.listed,
        search,
        adequacy,
        models=drawing.models + liver_models + lesions.classifiers,
        limitations=(
            *_flaws(protocol),
            *drawing.limitations,
            *compared.limitations,
            *veins.limitations,
            *judged.removed,
        ),
        comparison=compared.comparison,
        veins=judged.veins,
        rejected_earlier=compared.rejected,
        replaced=drawing.replaced,
    )
    if search:
        closing = Closing(
            known, drawing, listing, lesions.measured, compared.last_number, wanted.review, wanted.basis, judged, veins
        )
        findings = close(findings, closing)
    return replace(findings, board=conclude(findings, study, compared.past))


def _why_no_volume(protocol: Protocol) -> str:
    """With the last word on each series, which says why it is not used."""
    causes = (
        f"Series {call.volume.acquisition.series_number or 'without a number'}: {call.reasons[-1]}"
        for call in protocol.calls
    )
    return " ".join([NO_VOLUME, *list(dict.fromkeys(causes))[:MOST_CAUSES]])


def _flaws(protocol: Protocol) -> list[str]:
    """What is wrong with the volumes that were used, each sentence once."""
    flaws = (
        f"Series {call.volume.acquisition.series_number or 'without a number'}: {flaw}"
        for call in protocol.used
        for flaw in call.volume.flaws
    )
    return list(dict.fromkeys(flaws))
