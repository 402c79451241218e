"""The shipped detectors on the phantom, with the phases that hospitals send."""

from dataclasses import replace

import numpy as np
import pytest

from inference.anatomy.organs import find_organs
from inference.detection import showing
from inference.detection.detect import detect
from inference.detection.network import Odds, PhaseStack
from inference.detection.separation import candidates
from inference.domain.protocol import Phase
from inference.domain.study import Modality
from inference.imaging.grid import Grid
from inference.models.library import Library
from inference.models.segmenter import Segmenter
from inference.training.segmentation.recipes import RECIPES
from inference.training.simulation.kinds import LesionKind
from inference.training.simulation.phantom.build import COARSE_MM, phantom_study
from inference.training.simulation.protocols import FOUR_PHASE
from inference.training.simulation.tissues import Moment


def found_in(phantom, *phases, shifted=None):
    """The share of each drawn lesion that is found, and what was found. The first phase is the reference."""
    volumes = [next(each for each in phantom.aligned.volumes if each.call.phase is phase) for phase in phases]
    volumes = [replace(v, values=np.roll(v.values, 2, 1)) if v.call.phase is shifted else v for v in volumes]
    aligned, library = replace(phantom.aligned, reference=volumes[0], volumes=tuple(volumes)), Library()
    result = detect(aligned, find_organs(volumes[0].call.volume, library), library, with_lesions=True)
    marked = np.zeros(aligned.grid.shape, bool)
    for lesion in result.lesions:
        marked[lesion.box] |= lesion.mask
    return [marked[phantom.anatomy.lesions == lesion.number].mean() for lesion in phantom.lesions], result


def phantom_of(kind, modality=Modality.CT, moments=FOUR_PHASE):
    return phantom_study(0, modality, moments=moments, lesions=[(kind, 28)], spacing_mm=COARSE_MM)


@pytest.mark.parametrize("shifted", [None, Phase.ARTERIAL])
def test_a_nodule_that_shows_in_the_arterial_phase_is_found_even_if_that_lies_a_little_off(shifted):
    phantom = phantom_of(LesionKind.HCC_WITHOUT_WASHOUT)
    (share,), result = found_in(phantom, Phase.PORTAL, Phase.ARTERIAL, Phase.PRECONTRAST, shifted=shifted)
    (lesion,) = result.lesions
    assert share > 0.6 and Phase.ARTERIAL in lesion.phases


@pytest.mark.parametrize("phase", [Phase.PRECONTRAST, Phase.ARTERIAL, Phase.PORTAL, Phase.DELAYED])
def test_any_one_phase_is_enough_and_only_the_venous_ones_give_veins(phase):
    (share,), result = found_in(phantom_of(LesionKind.CYST), phase)
    assert share > 0.6
    assert (result.veins is not None and result.veins.kinds.any()) == (phase in (Phase.PORTAL, Phase.DELAYED))


def test_the_sequences_of_an_mr_study_give_one_lesion():
    moments = (*FOUR_PHASE, Moment(Phase.T2), Moment(Phase.DWI))
    phantom = phantom_of(LesionKind.HCC, Modality.MR, moments)
    (share,), result = found_in(phantom, Phase.PORTAL, Phase.ARTERIAL, Phase.DELAYED, Phase.T2, Phase.DWI)
    assert share > 0.6 and len(result.lesions) == 1


@pytest.mark.parametrize(("portal_mm", "expected_mm"), [(19, 19), (18.4, 18.4), (8, 20), (0, 20)])
def test_the_arterial_outline_stands_only_where_no_other_phase_shows_the_whole_margin(
    monkeypatch, portal_mm, expected_mm
):
    grid = Grid((32, 64, 64), (2.5, 1.25, 1.25))
    distance_mm = np.linalg.norm((np.moveaxis(np.indices(grid.shape), 0, -1) - (16, 32, 32)) * grid.spacing_mm, axis=-1)
    volumes = {Phase.PORTAL: 20 * (portal_mm - distance_mm), Phase.ARTERIAL: 20 * (20 - distance_mm)}

    def brightest(segmenter, stack):
        return Odds(*[np.max(list(stack.volumes.values()), 0)] * 2)

    monkeypatch.setattr(showing, "read_phases", brightest)
    stack = PhaseStack(volumes, dict.fromkeys(volumes, 0.0))
    (joint,) = candidates(brightest(None, stack), grid)
    (final,) = showing.with_true_margins([joint], Segmenter(None, RECIPES["ct-lesions"].inputs), stack, grid)
    assert distance_mm[final.box][final.mask].max() == pytest.approx(expected_mm, abs=0.5)
