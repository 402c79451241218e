import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from inference.detection.size import measure
from inference.domain.protocol import Phase
from inference.domain.structures import Structure
from inference.domain.study import Modality
from inference.imaging.grid import Grid
from inference.training.simulation.kinds import LesionKind, draw_design
from inference.training.simulation.patch import insert_lesion
from inference.training.simulation.placement import place, push_aside

SPACING_MM = (2.5, 1.25, 1.25)
SHAPE = (24, 96, 96)
ALL_LIVER = np.ones(SHAPE, bool)


def liver_patch(level=110.0, noise=10.0):
    grain = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=SHAPE), (0, 0.6, 0.6))
    return (level + noise * grain / grain.std()).astype(np.float32)


def insert(image, kind, diameter_mm, phase=Phase.PORTAL, modality=Modality.CT, labels=ALL_LIVER, seed=1):
    rng = np.random.default_rng(seed)
    return insert_lesion(image, labels, SPACING_MM, modality, phase, rng, draw_design(rng, kind, diameter_mm, 1.0))


def interior(mask):
    return ndimage.binary_erosion(mask, np.ones((3, 5, 5)))


def neighbour_correlation(image, mask):
    pairs = mask[..., 1:] & mask[..., :-1]
    return np.corrcoef(image[..., 1:][pairs], image[..., :-1][pairs])[0, 1]


@pytest.mark.parametrize("liver_hu", [100, 120, 145])
def test_a_cyst_is_water_whatever_the_liver(liver_hu):
    cyst = insert(liver_patch(liver_hu), LesionKind.CYST, 40)
    assert -3 < cyst.image[interior(cyst.mask)].mean() < 17


def test_a_lesion_has_the_noise_of_the_scan():
    image = liver_patch()
    cyst = insert(image, LesionKind.CYST, 50)
    inside = interior(cyst.mask)
    assert cyst.image[inside].std() == pytest.approx(10, rel=0.12)
    assert neighbour_correlation(cyst.image, inside) == pytest.approx(neighbour_correlation(image, ALL_LIVER), abs=0.12)


def test_vessels_do_not_show_through():
    image = liver_patch(noise=4)
    image[:, ::24] += 70
    cyst = insert(image, LesionKind.CYST, 70)
    assert np.ptp(cyst.image[interior(cyst.mask)]) < 35


def test_an_hcc_without_washout_shows_in_the_arterial_phase_only():
    arterial = insert(liver_patch(70), LesionKind.HCC_WITHOUT_WASHOUT, 20, Phase.ARTERIAL)
    portal = insert(liver_patch(110, noise=15), LesionKind.HCC_WITHOUT_WASHOUT, 20, Phase.PORTAL)
    assert arterial.visible and arterial.image[arterial.mask].mean() > 85
    assert not portal.visible


@pytest.mark.parametrize(
    ("kind", "phase", "low", "high"),
    [
        (LesionKind.CYST, Phase.T2, 4, 7),
        (LesionKind.CYST, Phase.ADC, 2, 3),
        (LesionKind.HYPOVASCULAR_METASTASIS, Phase.DWI, 1.3, 3.5),
        (LesionKind.HYPOVASCULAR_METASTASIS, Phase.HEPATOBILIARY, 0.2, 0.6),
        (LesionKind.FNH, Phase.HEPATOBILIARY, 0.9, 1.3),
    ],
)
def test_mr_signal_is_in_proportion_to_the_liver(kind, phase, low, high):
    lesion = insert(liver_patch(400, 15), kind, 19, phase, Modality.MR)
    assert low < np.median(lesion.image[interior(lesion.mask)]) / 400 < high


@given(st.sampled_from(LesionKind), st.floats(5, 150), st.integers(0, 1000))
def test_a_lesion_stays_in_the_liver_and_leaves_the_input_alone(kind, diameter_mm, seed):
    labels = np.zeros(SHAPE, np.uint8)
    labels[:, :, :60] = Structure.LIVER
    labels[:, :, 80:] = Structure.SPLEEN
    image = np.where(labels, liver_patch(), -100)
    before = image.copy()
    lesion = insert(image, kind, diameter_mm, labels=labels, seed=seed)
    assert np.array_equal(image, before)
    assert lesion.mask.any() and (lesion.labels[lesion.mask] == Structure.LIVER).all()
    assert np.isfinite(lesion.image).all()


@pytest.mark.parametrize("rows", [0, 3])
def test_too_little_liver_gives_nothing(rows):
    liver = np.zeros(SHAPE, bool)
    liver[:, :rows] = True
    assert insert(liver_patch(), LesionKind.CYST, 20, labels=liver) is None


@given(st.sampled_from(LesionKind), st.floats(12, 70), st.integers(0, 1000))
def test_the_long_axis_is_near_the_designed_diameter(kind, diameter_mm, seed):
    grid = Grid((40, 96, 96), SPACING_MM)
    design = draw_design(np.random.default_rng(seed), kind, diameter_mm)
    placed = place(design, np.array([20.0, 48, 48]), grid, np.ones(grid.shape, bool))
    size = measure(placed.cover > 0.5, grid.crop(placed.box))
    assert size.long_axis.length_mm == pytest.approx(diameter_mm, rel=0.2)


def test_a_mass_makes_the_capsule_bulge():
    labels = np.zeros(SHAPE, np.uint8)
    labels[:, :, :60] = Structure.LIVER
    design = draw_design(np.random.default_rng(0), LesionKind.CYST, 80)
    push_aside(design, np.array([12.0, 48, 32]), Grid(SHAPE, SPACING_MM), labels)
    assert labels[12, 48].sum() > 60
    assert labels[12, 0].sum() == 60


@pytest.mark.parametrize("diameter_mm", [4, 151, float("nan")])
def test_a_size_out_of_range_is_refused(diameter_mm):
    with pytest.raises(ValueError, match="5 to 150 mm"):
        draw_design(np.random.default_rng(0), LesionKind.HCC, diameter_mm)
