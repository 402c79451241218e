import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from inference.domain.protocol import Phase
from inference.imaging.grid import Grid
from inference.lesions.classifiers.ct.crops import crops_of
from inference.lesions.classifiers.ct.network import MultiphaseDenseNetwork
from inference.lesions.classifiers.lirads import cubes
from inference.lesions.classifiers.lirads.diameter import principal_diameter_mm
from inference.lesions.classifiers.lirads.networks import GradingNetworks, either
from tests.support.classifiers import ball, target_in


def test_a_ct_crop_is_one_and_a_half_times_the_widened_box():
    grid = Grid((30, 100, 200), (2.5, 1.0, 0.5))
    mask = np.zeros(grid.shape, bool)
    mask[12:18, 45:55, 80:120] = True  # 15 by 10 by 20 mm, so the crop's side is 60 mm
    crops = crops_of(target_in(grid, mask, [(Phase.PORTAL, 70, 400.0 * mask), (Phase.ARTERIAL, 35, 75.0 + 0 * mask)]))
    assert crops.images.shape == (4, 5, 128, 128) and crops.present.tolist() == [False, True, True, False]
    assert not crops.images[[0, 3]].any() and (crops.images[1] == -0.5).all()
    portal = crops.images[2]
    assert portal[:, 64, 64].tolist() == [-1, 1, 1, 1, -1]
    rows, columns = np.nonzero(portal[2].numpy() > 0)
    assert [rows.min(), rows.max(), columns.min(), columns.max()] == [53, 74, 43, 84]


def test_thin_slices_are_averaged_and_the_edges_are_filled():
    grid = Grid((10, 30, 30), (1.0, 1.0, 1.0))
    mask = np.zeros(grid.shape, bool)
    mask[:5, :6, :6] = True
    ramp = np.broadcast_to(30.0 * np.arange(10)[:, None, None], grid.shape)
    portal = crops_of(target_in(grid, mask, [(Phase.PORTAL, 70, ramp)])).images[2].float()
    assert (150 * (portal[:, 100, 100] + 1)).tolist() == pytest.approx([0, 0, 60, 210, 270], abs=0.2)
    assert (portal[:, :40, :40] == -1).all()


def test_a_phase_that_cuts_the_lesion_off_is_absent():
    grid = Grid((8, 30, 30), (5.0, 1.0, 1.0))
    mask, values = ball(grid, (15, 15, 20), 8), np.full(grid.shape, 100.0)
    cut = values.copy()
    cut[:4] = np.nan
    crops = crops_of(target_in(grid, mask, [(Phase.PORTAL, 70, values), (Phase.DELAYED, 180, cut)]))
    assert crops.present.tolist() == [False, False, True, False]


def test_the_mp_cdn_at_the_papers_size_ignores_an_absent_phase_and_knows_the_order():
    torch.manual_seed(0)
    network, images = MultiphaseDenseNetwork(4, 16).eval(), torch.randn(1, 4, 5, 128, 128)
    three, changed = torch.tensor([[True, True, True, False]]), images.clone()
    changed[:, 3] = torch.nan
    with torch.no_grad():
        logits = network(images, three)
        assert logits.shape == (1, 4) and torch.equal(network(changed, three), logits)
        assert not torch.allclose(network(images[:, [0, 2, 1, 3]], three), logits)
        assert not torch.allclose(network(images, torch.ones(1, 4, dtype=bool)), logits)


@pytest.mark.parametrize("radius_mm", [10, 45])
def test_a_cube_is_centred_with_a_margin_of_five_millimetres(radius_mm):
    grid = Grid((60, 110, 140), (2.0, 1.0, 1.0))
    mask = ball(grid, (80, 52, 60), (radius_mm, radius_mm / 2, radius_mm / 2))
    lesion = cubes.neighbourhood_of(target_in(grid, mask, [(phase, None, 7 + 50.0 * mask) for phase in cubes.PHASES]))
    images, cut = lesion.cube(48)
    assert images.shape == (4, 48, 48, 48) and lesion.side_mm() == 2 * radius_mm + 1 + 10
    assert images.mean((1, 2, 3)) == pytest.approx(0, abs=1e-4) and images.std((1, 2, 3)) == pytest.approx(1, abs=1e-4)
    voxels = np.argwhere(cut[0].numpy())
    assert voxels.mean(0) == pytest.approx(23.5, abs=0.3) and np.ptp(voxels, axis=0).argmax() == 2
    assert principal_diameter_mm(cut[0].numpy() > 0, lesion.side_mm() / 48) == pytest.approx(2 * radius_mm, rel=0.06)
    shifted = np.argwhere(lesion.cube(48, shift_mm=np.array([0, 0, lesion.side_mm() / 12]))[1][0].numpy())
    assert shifted.mean(0) == pytest.approx([19.5, 23.5, 23.5], abs=0.3)


@given(st.integers(0, 10_000), st.floats(9, 14))
def test_the_diameter_follows_the_major_axis_however_it_is_turned(seed, radius):
    points = (np.moveaxis(np.indices((32, 32, 32)), 0, -1) - 15.7) @ Rotation.random(random_state=seed).as_matrix()
    mask = ((points / (radius, 6, 5)) ** 2).sum(-1) <= 1
    mask[0, 0, 0] = True  # a stray speck
    assert principal_diameter_mm(mask, 0.5) == pytest.approx(radius, abs=0.7)


def test_an_empty_mask_has_no_diameter():
    assert principal_diameter_mm(np.zeros((8, 8, 8), bool), 1) == 0


def test_a_capsule_in_either_phase_counts():
    first, second = torch.tensor([0.2, 0.9, 0.001]), torch.tensor([0.5, 0.1, 0.001])
    assert either(first.logit(), second.logit()).sigmoid() == pytest.approx([0.6, 0.91, 0.001999], rel=1e-4)


@pytest.mark.parametrize(
    ("name", "phases"), [("aphe", [0, 1]), ("washout", [1, 2]), ("capsule", [2, 3]), ("end_to_end", [0, 1, 2, 3])]
)
def test_each_network_reads_the_papers_phases(name, phases):
    images = torch.randn(1, 4, 16, 16, 16, requires_grad=True)
    GradingNetworks(4, False).eval()[name](images).sum().backward()
    assert images.grad[0].flatten(1).any(1).nonzero().flatten().tolist() == phases
