"""Sends one labelled scan through the pipeline, and scores what the model under test is answerable for."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from inference import pipeline
from inference.anatomy.organs import organ_finder
from inference.domain.anatomy import Anatomy, FoundVeins, VeinKind
from inference.domain.card import Card
from inference.domain.findings import NotAnalysed
from inference.domain.protocol import VENOUS, Phase
from inference.domain.structures import Structure
from inference.domain.study import Modality, Study
from inference.imaging.grid import Grid
from inference.imaging.resampling import resample_labels
from inference.models.library import Library, Model
from inference.training.cards import PROPOSED
from inference.training.sampling.scans import UNSURE, VEIN
from inference.training.segmentation import scores
from inference.training.segmentation.cohort import LabelledVolume
from inference.training.segmentation.recipes import RECIPES, Task
from inference.training.simulation.kinds import draw_design
from inference.training.simulation.patch import insert_lesion

FALSE_LESIONS = "false_lesions_per_study"
SIMULATED_PER_SCAN = 6
SIMULATED_MM = (7.0, 50.0)
ORGANS = (Structure.LIVER, Structure.SPLEEN, Structure.AORTA, Structure.VENA_CAVA, Structure.PORTAL_VEIN)
SCORED = RECIPES | {
    "ct-veins": replace(RECIPES["ct-lesions"], task=Task.VEINS),
    "mr-veins": replace(RECIPES["mr-lesions"], task=Task.VEINS),
    "mr-couinaud": replace(RECIPES["couinaud"], modality=Modality.MR),
}
"""How each model is scored, with those that only an outside model can be."""


@dataclass(frozen=True, eq=False)
class Picture:
    """The slice on which reference and result differ most."""

    values: np.ndarray
    truth: np.ndarray
    found: np.ndarray


@dataclass(frozen=True, eq=False)
class Trial:
    """A model's scores on one scan."""

    case: str
    patient: str
    figures: dict[str, float]
    """The first is the one by which cases are ranked."""
    picture: Picture
    detections: list[scores.ReferenceLesion] = field(default_factory=list)


def run_trial(task: Task, scan: LabelledVolume, library: Library) -> Trial:
    """Analyses one scan, and scores the structures of `task` against its mask."""
    grid, found = scan.volume.grid, predict(scan, library, lesions=task is Task.LESIONS)
    detections = []
    if task is Task.SEGMENTS:
        truth, labels = scan.labels, found.segments if found.segments is not None else np.zeros_like(scan.labels)
        each = {f"segment_{number}_dice": scores.dice(truth == number, labels == number) for number in range(1, 9)}
        figures = {"mean_segment_dice": float(np.nanmean(list(each.values())))} | each
    elif task is Task.VEINS:
        truth, labels = _veins(scan, found.veins)
        figures = {"vein_dice": scores.dice(truth, labels)}
    else:
        organs = np.where(scan.labels == Structure.LESION, Structure.LIVER, scan.labels)
        figures, truth, labels = {}, organs == Structure.LIVER, found.liver
        if task is Task.LESIONS:
            unsure = scan.marks == UNSURE
            truth, labels = scan.labels == Structure.LESION, (found.lesions > 0) & ~unsure
            figures = {
                "lesion_dice": np.nan if _has_own_outlines(scan) else scores.dice(truth & ~unsure, labels),
                FALSE_LESIONS: scores.false_lesions(truth | unsure, found.lesions),
            }
            if found.veins is not None and (scan.marks == VEIN).any():
                figures["vein_dice"] = scores.dice(*_veins(scan, found.veins))
            detections = scores.detections(scan.lesions, found.lesions > 0, grid)
        for organ in ORGANS if task is Task.ORGANS else ORGANS[:1]:
            if organ in scan.labelled:
                pair = organs == organ, found.structures == organ
                figures |= _organ_figures(organ, *pair, grid)
    differing = (truth != labels).sum((1, 2))
    z = int((differing if differing.any() else np.count_nonzero(truth, (1, 2))).argmax())
    picture = Picture(scan.volume.pixels[z].copy(), truth[z].copy(), labels[z].copy())
    return Trial(scan.case.name, scan.case.patient, _answered_for(figures, task, library.on_trial), picture, detections)


def with_simulated_lesions(scan: LabelledVolume, rng: np.random.Generator) -> LabelledVolume:
    """The scan with simulated lesions, of which only those that stand out from its noise are inserted."""
    volume, phase = scan.volume, scan.phase or Phase.PORTAL
    image, labels = volume.pixels, scan.labels
    for _ in range(SIMULATED_PER_SCAN):
        design = draw_design(rng, diameter_mm=np.exp(rng.uniform(*np.log(SIMULATED_MM))))
        made = insert_lesion(image, labels, volume.grid.spacing_mm, volume.modality, phase, rng, design)
        if made and made.visible:
            image, labels = made.image, np.where(made.mask, np.uint8(Structure.LESION), made.labels)
    return replace(scan.showing(image), labels=labels, lesions=(labels == Structure.LESION).astype(np.uint8))


def why_unscorable(task: Task, scan: LabelledVolume, *cards: Card) -> str | None:
    """What the scan lacks for this task or for one of these models, as a clause."""
    phases = {call.phase for call in scan.protocol.used}
    if missing := [phase for card in cards if card.runs for phase in card.runs.phases if phase not in phases]:
        return f"it states no {missing[0]} phase, which an outside model reads"
    if task is Task.ORGANS and not scan.has_liver:
        return "its mask has no liver"
    if task is Task.VEINS and not (scan.marks == VEIN).any():
        return "it has no mask of the veins"
    if task is Task.VEINS and scan.volume.modality is Modality.CT and phases.isdisjoint(VENOUS):
        return "it states no portal or delayed phase"
    return None


def _has_own_outlines(scan: LabelledVolume) -> bool:
    """Whether the mask holds outlines that the node drew, against which only that model could score well."""
    return bool(scan.case.row.flag(PROPOSED) and scan.case.row.flag("rough"))


def _answered_for(figures: dict[str, float], task: Task, model: Model | None) -> dict[str, float]:
    """An outside model gets no credit for what our networks outline beside it."""
    if not (model and model.card.runs) or task in (Task.SEGMENTS, Task.VEINS):
        return figures
    own = ("lesion", FALSE_LESIONS) if task is Task.LESIONS else tuple(model.card.runs.labels.values())
    return {name: value for name, value in figures.items() if name.startswith(own)}


def _veins(scan: LabelledVolume, found: FoundVeins | None) -> tuple[np.ndarray, np.ndarray]:
    """Within the mask's liver, at which drawn veins end, and without the vena cava, which only some masks take in."""
    kinds = resample_labels(found.kinds, found.grid, scan.volume.grid) if found else np.zeros_like(scan.labels)
    judged = (scan.labels == Structure.LIVER) & (kinds != VeinKind.CAVA)
    return (scan.marks == VEIN) & judged, (kinds > 0) & judged


def _organ_figures(organ: Structure, truth: np.ndarray, found: np.ndarray, grid: Grid) -> dict[str, float]:
    name = organ.name.lower()
    figures = {f"{name}_dice": scores.dice(truth, found)}
    if organ in (Structure.LIVER, Structure.SPLEEN):
        figures[f"{name}_surface_distance_mm"] = scores.surface_distance_mm(truth, found, grid)
        figures[f"{name}_volume_error"] = abs(found.sum() / truth.sum() - 1) if truth.any() else np.nan
    return figures


def predict(scan: LabelledVolume, library: Library, *, lesions: bool) -> Anatomy:
    """The anatomy that the pipeline finds in one scan, on the scan's whole grid."""
    grid, organs_of = scan.volume.grid, organ_finder(library)
    survey = pipeline.Survey(Study((scan.volume,)), scan.protocol, organs_of)
    outlined = pipeline.outline(survey, library, lesions=lesions)
    if isinstance(outlined, NotAnalysed):
        return Anatomy(grid, np.zeros(grid.shape, np.uint8), np.zeros(grid.shape, np.uint16))
    found, organs = outlined[1].anatomy, outlined[1].organs or organs_of(scan.volume)
    whole = partial(resample_labels, source=found.grid, target=grid)
    # The vessels run on beyond the box around the liver and spleen.
    vessels = resample_labels(organs.labels * (organs.labels > Structure.SPLEEN), organs.grid, grid)
    structures = whole(found.structures)
    segments = None if found.segments is None else whole(found.segments)
    return Anatomy(grid, np.where(structures, structures, vessels), whole(found.lesions), segments, veins=found.veins)
