import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from inference.domain.protocol import Phase
from inference.domain.structures import Structure
from inference.domain.study import Modality
from inference.imaging.grid import Grid
from inference.training.simulation.ducts import draw_ducts
from inference.training.simulation.kinds import LesionKind, draw_design
from inference.training.simulation.patch import insert_lesion
from tests.support.ducts import with_ducts

SPACING_MM = (2.5, 1.25, 1.25)
SHAPE = (40, 96, 96)
ALL_LIVER = np.full(SHAPE, Structure.LIVER, np.uint8)


def insert(width_mm, seed=0, labels=ALL_LIVER, modality=Modality.CT, phase=Phase.PORTAL):
    rng = np.random.default_rng(seed)
    image = rng.normal(110, 5, SHAPE).astype(np.float32)
    return image, *with_ducts(image, labels, SPACING_MM, modality, phase, rng, width_mm)


@given(st.floats(8, 16), st.integers(0, 1000))
def test_ducts_are_as_wide_as_asked_and_far_longer(width_mm, seed):
    ducts = draw_ducts(ALL_LIVER, Grid(SHAPE, SPACING_MM), np.random.default_rng(seed), width_mm)
    assert ducts.mask[tuple(ducts.confluence.astype(int))]
    assert 2 * ndimage.distance_transform_edt(ducts.mask, SPACING_MM).max() == pytest.approx(width_mm, rel=0.35)
    assert np.linalg.norm(np.ptp(np.argwhere(ducts.mask), axis=0) * SPACING_MM) > 2.5 * width_mm


@pytest.mark.parametrize(
    ("modality", "phase", "low", "high"),
    [(Modality.CT, Phase.PORTAL, -5, 35), (Modality.MR, Phase.T2, 230, 670), (Modality.MR, Phase.PORTAL, 10, 45)],
)
def test_bile_is_fluid_that_does_not_enhance(modality, phase, low, high):
    _, painted, ducts = insert(14, modality=modality, phase=phase)
    assert low < np.median(painted[ndimage.binary_erosion(ducts.mask)]) < high


@given(st.integers(0, 1000))
def test_tumours_and_other_organs_are_left_alone(seed):
    labels = ALL_LIVER.copy()
    labels[:, :, 60:], labels[10:30, 30:50, 20:40] = Structure.BACKGROUND, Structure.LESION
    image, painted, ducts = insert(16, seed, labels)
    assert ducts.mask.any() and not ducts.mask[:, :, 59:].any()
    assert np.array_equal(painted[labels != Structure.LIVER], image[labels != Structure.LIVER])


def test_without_liver_there_are_no_ducts():
    assert draw_ducts(np.zeros(SHAPE, np.uint8), Grid(SHAPE, SPACING_MM), np.random.default_rng(0)) is None


def test_a_lesion_can_sit_at_the_confluence():
    (_, painted, ducts), rng = insert(10), np.random.default_rng(0)
    design = draw_design(rng, LesionKind.CYST, 20)
    cyst = insert_lesion(painted, ALL_LIVER, SPACING_MM, Modality.CT, Phase.PORTAL, rng, design, ducts.confluence)
    assert ndimage.center_of_mass(cyst.mask) == pytest.approx(ducts.confluence, abs=1.5)
