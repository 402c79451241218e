from dataclasses import replace

import numpy as np
import pytest

from inference.domain.protocol import Phase
from inference.domain.structures import Structure
from inference.domain.study import Modality
from inference.imaging.grid import Grid
from inference.training.sampling import lesions
from inference.training.sampling.scans import CAVA, HEPATIC, PORTAL, THROMBUS, VEIN, is_vein
from inference.training.sampling.scene import Scene
from inference.training.sampling.thrombi import add_inflow, add_thrombus
from inference.training.segmentation.recipes import RECIPES
from inference.training.segmentation.vein_names import with_named_veins
from inference.training.simulation.tissues import draw_exam
from tests.support.scans import SPACING_MM, scan

LEVELS_HU = {Phase.PORTAL: (110, 180), Phase.ARTERIAL: (70, 100), Phase.PRECONTRAST: (55, 40)}


def scene_of(rng):
    source = scan()
    grid, veins = Grid(source.image.shape, SPACING_MM), is_vein(source.marks)
    images = {phase: rng.normal(np.choose(veins, hu), 4).astype(np.float32) for phase, hu in LEVELS_HU.items()}
    return Scene(Modality.CT, grid, images, source.labels, source.marks, draw_exam(Modality.CT, rng), 35)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("tumour", [False, True])
def test_a_thrombus_lies_in_a_vein_and_only_a_tumour_enhances(seed, tumour):
    rng = np.random.default_rng(seed)
    scene = scene_of(rng)
    veins = is_vein(scene.marks)
    mask = add_thrombus(scene, rng, tumour=tumour).mask
    assert (scene.thrombus == mask).all() and veins[mask].any() and not scene.numbers[mask].any()
    core = mask & (scene.images[Phase.PORTAL] <= np.median(scene.images[Phase.PORTAL][mask]))
    gain_hu = np.median((scene.images[Phase.ARTERIAL] - scene.images[Phase.PRECONTRAST])[core])
    assert (gain_hu > 12) == tumour and np.median(scene.images[Phase.PORTAL][mask]) < 140


def test_a_sham_and_inflow_are_no_thrombus():
    rng = np.random.default_rng(1)
    scene = scene_of(rng)
    cava = scene.marks == CAVA
    assert add_thrombus(scene, rng, tumour=True, sham=True) is None
    assert np.median(scene.images[Phase.PORTAL][is_vein(scene.marks)]) == pytest.approx(180, abs=5)
    add_inflow(scene, rng)
    assert scene.images[Phase.PORTAL][cava].mean() < 170 and not scene.thrombus.any()


def test_a_real_thrombus_is_taught_as_vein_and_never_as_lesion():
    plain, recipe = scan(), RECIPES["ct-lesions"]
    marked = replace(plain, marks=np.where(plain.marks == PORTAL, np.uint8(THROMBUS), plain.marks))
    patches = [recipe.sample([marked], (12, 40, 40), recipe.inputs, np.random.default_rng(seed)) for seed in range(6)]
    allowed = np.concatenate([patch.labels[0][patch.labels[3] == lesions.FILLED] for patch in patches])
    assert set(allowed) == {lesions.IN_VEIN | lesions.OUTER_VEIN}


def test_drawn_veins_are_named_by_their_root_even_where_the_two_trees_touch():
    grid = Grid((40, 30, 60), (2.0, 2.0, 2.0))
    structures, marks = np.zeros((2, *grid.shape), np.uint8)
    structures[:, 20:28, 50:58], structures[4:9, 8:13, 46:] = Structure.VENA_CAVA, Structure.PORTAL_VEIN
    marks[4:9, 8:13, 20:46] = marks[30:35, 21:26, 20:50] = VEIN
    marks[9:32, 10, 30] = marks[32, 10:22, 30] = marks[15:18, 2:5, 2:5] = VEIN
    named = with_named_veins(marks, structures, grid)
    places = [(6, 10, 50), (6, 10, 25), (32, 23, 25), (10, 24, 54), (16, 3, 3)]
    assert [named[place] for place in places] == [PORTAL, PORTAL, HEPATIC, CAVA, VEIN]
