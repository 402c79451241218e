"""Finds the liver, spleen and great vessels in any phase or sequence, on a coarse grid."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from itertools import product

import numpy as np
import torch
from scipy import ndimage

from inference.domain.found_organs import FoundOrgans
from inference.domain.protocol import Phase, PhaseCall, Protocol
from inference.domain.structures import Structure
from inference.domain.study import Modality, Volume
from inference.imaging.grid import AXIAL_AXES, Grid
from inference.imaging.masks import largest_part
from inference.imaging.resampling import resample
from inference.imaging.resizing import resize
from inference.models.library import Library, Model
from inference.models.loading import load_segmenter
from inference.models.preprocessing import bright_value
from inference.models.segmenter import log_odds, most_likely

UPRIGHT_COSINE = 0.9  # about 25 degrees, which the networks have seen in training
COARSE_SPACING_MM = (4.0, 2.0, 2.0)


def organ_model(modality: Modality, library: Library) -> Model:
    """Our organ network for a modality, which surveys every volume."""
    return library.own(f"{modality.lower()}-organs")


def organ_finder(library: Library) -> Callable[[Volume], FoundOrgans]:
    """`find_organs` for one study, so that each volume goes through the network once."""
    return cache(partial(find_organs, library=library))


def find_organs(volume: Volume, library: Library) -> FoundOrgans:
    """Runs the organ model of the volume's modality."""
    segmenter = load_segmenter(organ_model(volume.modality, library))
    pixels, extent = _upright(volume)
    grid = segmenter.grid_for(extent)
    values = resize(pixels, grid.shape)
    unit = bright_value(values) if segmenter.inputs.unit == "bright_tissue" else 1.0
    logits = segmenter.logits(segmenter.inputs.scale(torch.from_numpy(values) / unit)[None])
    liver, lesion, spleen = log_odds(
        logits, (Structure.LIVER, Structure.LESION), (Structure.LESION,), (Structure.SPLEEN,)
    )
    pooled = logits.clone()
    pooled[Structure.LIVER] = torch.logaddexp(logits[Structure.LIVER], logits[Structure.LESION])
    labels = _tidy(most_likely(pooled, grid.shape[1:]))
    return FoundOrgans(grid, labels, values, liver, lesion if volume.modality is Modality.CT else None, spleen)


def reference_organs(
    reference: PhaseCall, protocol: Protocol, organs_of: Callable[[Volume], FoundOrgans]
) -> FoundOrgans:
    """An in-phase volume is read together with its opposed-phase echo, in which a dark line marks fat."""
    organs = organs_of(reference.volume)
    echoes = [call.volume for call in protocol.used if call.phase is Phase.OPPOSED_PHASE]
    if reference.phase is not Phase.IN_PHASE or not echoes or echoes[0].grid != reference.volume.grid:
        return organs
    other = organs_of(echoes[0])
    liver, spleen = (organs.liver_odds + other.liver_odds) / 2, (organs.spleen_odds + other.spleen_odds) / 2
    return replace(organs, liver_odds=liver, spleen_odds=spleen)


def _tidy(labels: np.ndarray) -> np.ndarray:
    """A patient has one liver and one spleen."""
    labels[labels == Structure.LESION] = Structure.LIVER
    boxes = ndimage.find_objects(labels, len(Structure))
    for organ in (Structure.LIVER, Structure.SPLEEN):
        if box := boxes[organ - 1]:
            mask = labels[box] == organ
            labels[box][mask & ~largest_part(mask)] = Structure.BACKGROUND
    return labels


def _upright(volume: Volume) -> tuple[np.ndarray, Grid]:
    """A coronal, sagittal or steeply oblique volume is recut into axial slices."""
    grid = volume.grid
    if (np.multiply(grid.axes, AXIAL_AXES).sum(1) > UPRIGHT_COSINE).all():
        return volume.pixels, grid
    corners = grid.to_patient(list(product(*((0, size - 1) for size in grid.shape))))
    shape = (np.ptp(corners, axis=0)[::-1] / COARSE_SPACING_MM).astype(int) + 1
    axial = Grid(tuple(shape.tolist()), COARSE_SPACING_MM, tuple(corners.min(0).tolist()))
    return resample(volume.pixels, grid, axial, outside=float(volume.pixels.min())), axial
