from dataclasses import replace

import numpy as np
import pytest
import torch

from inference.domain.protocol import Phase
from inference.domain.study import Modality
from inference.imaging.grid import Grid
from inference.models.channels import Output, channel_count
from inference.training.sampling import lesions
from inference.training.sampling.painting import simulate, transplant
from inference.training.sampling.scans import UNSURE
from inference.training.sampling.scene import Scene
from inference.training.segmentation.recipes import RECIPES, Task
from inference.training.simulation.kinds import LesionKind, draw_design
from inference.training.simulation.tissues import draw_exam
from tests.support.scans import SPACING_MM, odd_scans, scan

SHAPE = (12, 40, 40)
CENTRE = np.array([12.0, 32, 32])


def patch_of(name, scans, seed):
    return RECIPES[name].sample(scans, SHAPE, RECIPES[name].inputs, np.random.default_rng(seed))


@pytest.mark.parametrize("name", RECIPES)
def test_every_recipe_draws_finite_patches_of_its_shape_and_classes_from_any_scan(name):
    recipe = RECIPES[name]
    scans = [each for modality in sorted(recipe.learns_from) for each in odd_scans(modality).values()]
    for seed, one in enumerate(scans * 2):
        patch = patch_of(name, [one], seed)
        assert patch.image.shape == (channel_count(recipe.inputs), *SHAPE) and patch.image.isfinite().all()
        assert patch.image[0].abs().max() <= 2.001
        if recipe.task is Task.LESIONS:
            assert patch.labels[0].min() > 0 and patch.labels[0].max() < 1 << len(Output)
        else:
            assert patch.labels.shape == SHAPE and patch.labels.max() < recipe.task.classes


def test_a_portal_scan_is_shown_alone_and_with_other_phases():
    scans = [scan()]
    shown = {tuple(patch_of("ct-lesions", scans, seed).image[2::2].amax((1, 2, 3)).tolist()) for seed in range(20)}
    assert {(0, 0, 1, 0), (0, 1, 1, 0)} <= shown


def test_a_detector_learns_veins_and_where_lesions_touch():
    scans = [scan()]
    taught = torch.cat([patch_of("ct-lesions", scans, seed).labels[0].unique() for seed in range(12)]).tolist()
    assert {lesions.LIVER, lesions.LESION, lesions.IN_VEIN, lesions.CONTACT} <= set(taught)


def test_a_ct_without_lesion_masks_never_teaches_that_liver_is_healthy():
    scans = [odd_scans(Modality.CT)["no lesion masks"]]
    for seed in range(6):
        allowed = patch_of("ct-lesions", scans, seed).labels[0]
        in_liver = allowed[allowed & lesions.LIVER > 0]
        assert len(in_liver) and (in_liver & lesions.LESION).all()


def plain_scene(rng):
    shape = scan().image.shape
    levels = {Phase.PORTAL: 110, Phase.ARTERIAL: 75}
    images = {phase: rng.normal(level, 4, shape).astype(np.float32) for phase, level in levels.items()}
    liver, exam = np.ones(shape, np.uint8), draw_exam(Modality.CT, rng)
    return Scene(Modality.CT, Grid(shape, SPACING_MM), images, liver, np.zeros_like(liver), exam, 35)


def contrasts_hu(scene):
    return [np.median(image[scene.numbers > 0]) - scene.level(phase) for phase, image in scene.images.items()]


def test_a_simulated_hcc_enhances_and_washes_out_in_one_place():
    scene = plain_scene(rng := np.random.default_rng(0))
    simulate(scene, draw_design(rng, LesionKind.HCC, 30, 1.0), CENTRE, rng)
    portal, arterial = contrasts_hu(scene)
    assert portal < -5 and arterial > 15


def test_a_transplanted_lesion_keeps_its_contrast_in_each_phase():
    scene, donor = plain_scene(rng := np.random.default_rng(0)), scan()
    transplant(scene, [replace(donor, passes=((Phase.ARTERIAL, 200 - donor.image),))], 26, CENTRE, rng)
    assert contrasts_hu(scene) == pytest.approx([-50, 50], rel=0.5)


def test_a_real_lesion_that_no_phase_shows_teaches_nothing():
    scene = plain_scene(np.random.default_rng(0))
    scene.marks[4:10, 5:17, 5:17], scene.marks[4:10, 40:52, 40:52] = 1, 2
    scene.images[Phase.ARTERIAL][scene.marks == 2] += 40
    scene.doubt_unseen()
    assert np.unique(scene.marks).tolist() == [0, 2, UNSURE]
