"""Turns a labelled study into what the samplers cut patches from."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from inference import pipeline
from inference.anatomy.organs import find_organs, organ_finder
from inference.domain.findings import NotAnalysed
from inference.domain.protocol import Protocol
from inference.domain.structures import Structure
from inference.domain.study import Modality, Study
from inference.imaging.grid import Grid
from inference.imaging.masks import IN_PLANE, NEIGHBOURS
from inference.imaging.resampling import resample_labels
from inference.imaging.resizing import resize
from inference.models.channels import STANDS_FOR
from inference.models.library import Library
from inference.registration import align
from inference.training.sampling.scans import MOST_LESION_MARK, UNSURE, VEIN, Scan
from inference.training.segmentation.cohort import LabelledVolume
from inference.training.segmentation.recipes import Recipe, Task
from inference.training.segmentation.vein_names import with_named_veins

FINEST_SHARE = 0.6
"""The finest spacing that a scan is kept at, as a share of the network's, so that a cohort fits in memory."""
ROUGH_MM = 1.5
"""The band on either side of a rough outline that teaches nothing."""


def scan_of(labelled: LabelledVolume, recipe: Recipe, library: Library) -> Scan:
    """In float16, not much finer than the network needs, and with its other phases registered as the node does it."""
    volume, source, protocol = labelled.volume, labelled.volume.grid, _shown(labelled.protocol, recipe)
    pixels, labels, liver_is_drawn = volume.pixels, labelled.labels, labelled.has_liver or recipe.task is Task.SEGMENTS
    aligned = None
    if not liver_is_drawn:
        survey = pipeline.Survey(Study((volume,)), protocol, organ_finder(library))
        outlined = pipeline.outline(survey, library, lesions=False)
        if isinstance(outlined, NotAnalysed):
            raise labelled.case.row.error(f"its mask has no liver, and the node cannot draw one. {outlined.reason}")
        aligned, source = outlined[0], outlined[0].grid
        pixels, labels = aligned.reference.values, resample_labels(labels, volume.grid, source)
        labels = np.where(labels > 0, labels, outlined[1].anatomy.structures)
    elif len(protocol.used) > 1:
        aligned = align(protocol, organ_finder(library), source)
    passes = [each for each in aligned.volumes if each.fits and each is not aligned.reference] if aligned else []

    z_mm, y_mm, x_mm = np.maximum(source.spacing_mm, np.multiply(recipe.inputs.spacing_mm, FINEST_SHARE)).tolist()
    grid = source.with_spacing((z_mm, y_mm, x_mm))

    def stored(values: np.ndarray) -> np.ndarray:
        image = resize(values, grid.shape)
        if volume.modality is Modality.MR:
            image *= 1000 / max(float(np.nanmax(image)), 1e-6)  # within the range of float16
        return image.astype(np.float16)

    labels, marks = resample_labels(labels, source, grid), resample_labels(labelled.marks, volume.grid, grid)
    if not (labels if recipe.task is Task.SEGMENTS else labels == Structure.LIVER).any():
        raise labelled.case.row.error("the liver in its mask is smaller than one of the network's voxels.")
    has_veins = bool((marks == VEIN).any())
    marks = _without_edges(marks, grid) if labelled.case.row.flag("rough") else marks
    if recipe.learns_veins:
        vessels = labels
        if liver_is_drawn and not {Structure.PORTAL_VEIN, Structure.VENA_CAVA} <= labelled.labelled:
            organs = find_organs(volume, library)
            vessels = resample_labels(organs.labels, organs.grid, grid)
        marks = with_named_veins(marks, vessels, grid)
    return Scan(
        volume.modality,
        stored(pixels),
        labels,
        grid.spacing_mm,
        labelled.labelled if liver_is_drawn else labelled.labelled | {Structure.LIVER},
        labelled.phase,
        marks,
        tuple((each.call.phase, stored(each.values)) for each in passes),
        liver_is_drawn,
        has_veins,
    )


def _shown(protocol: Protocol, recipe: Recipe) -> Protocol:
    """Without the passes that the network is never shown, in which a painted lesion would count as visible."""
    calls = (
        call
        for call in protocol.used
        if call is protocol.reference or STANDS_FOR.get(call.phase, call.phase) in recipe.further_phases
    )
    return replace(protocol, calls=tuple(calls))


def _without_edges(marks: np.ndarray, grid: Grid) -> np.ndarray:
    lesions, steps = (marks > 0) & (marks <= MOST_LESION_MARK), max(1, round(ROUGH_MM / grid.spacing_mm[1]))
    edges = ndimage.binary_dilation(lesions, NEIGHBOURS, steps) & ~ndimage.binary_erosion(lesions, IN_PLANE, steps)
    return np.where(edges, np.uint8(UNSURE), marks)
