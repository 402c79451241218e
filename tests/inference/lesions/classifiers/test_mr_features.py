"""Every expected value here was worked out by hand."""

from math import exp, log2, sqrt

import numpy as np
import pytest

from inference.domain.facts import ClinicalFacts
from inference.domain.protocol import Phase
from inference.domain.structures import Structure
from inference.imaging.grid import Grid
from inference.lesions.classifiers.mr import curves, texture
from inference.lesions.classifiers.mr.features import features_of
from inference.lesions.classifiers.mr.section import PIXEL_MM, section_of
from inference.models.scope import OutOfScopeError
from tests.support.classifiers import target_in

SECONDS = np.array([0.0, 30, 70, 180])
SIXTEEN = np.array([0.0, 10, 20, 30, 40, 50, 60, 70, 85, 100, 115, 130, 145, 160, 170, 180])


def curve(values, seconds=SECONDS, early=1):
    return curves.curve_features(np.array(values, float)[:, None], seconds, early)[:, 0].tolist()


def test_a_curve_that_washes_out():
    area = 30 * 2 + 40 * 2.75 + 110 * 2.25
    assert curve([1, 3, 2.5, 2]) == pytest.approx([2, 30, 2 / 30, 1 / 150, area, 2.25, 2, 3])


def test_a_curve_that_keeps_rising():
    area = 30 * 1 + 40 * 1.5 + 110 * 2.5
    assert curve([1, 1, 2, 3]) == pytest.approx([2, 180, 2 / 180, 0, area, 2.5, 0, 30 + 40 * 0.2])


def test_a_flat_curve_never_arrives():
    assert curve([2, 2, 2, 2]) == pytest.approx([0, 30, 0, 0, 360, 2, 0, 180])


def test_sixteen_passes_of_a_curve_give_what_four_do():
    assert curve(np.interp(SIXTEEN, SECONDS, [1, 3, 2.5, 2]), SIXTEEN, 3) == pytest.approx(curve([1, 3, 2.5, 2]))


def test_tips_weighs_neighbours_by_distance_and_likeness():
    series = np.zeros((2, 9, 9))
    series[:, 4, 4] = 1, 3  # a mean squared difference of 5
    neighbours = sum(exp(-(row**2) / 4.5) for row in range(-2, 3)) ** 2 - 1
    assert curves.tips_filter(series, 5)[:, 4, 4] == pytest.approx(np.array([1, 3]) / (1 + neighbours * exp(-0.5)))


def test_tips_smooths_noise_and_keeps_an_edge_that_only_one_pass_shows():
    clean = np.zeros((4, 20, 20))
    clean[1, :, 10:] = 10
    smooth = curves.tips_filter(clean + np.random.default_rng(0).normal(size=clean.shape), 2)
    assert (smooth - clean).std() < 0.6
    assert (smooth[1, :, 10] - smooth[1, :, 9]).mean() == pytest.approx(10, abs=0.5)


def test_histogram():
    # Deviations -1, -1, -1 and 3: the second, third and fourth moments are 3, 6 and 21.
    expected = [2, sqrt(3), 6 / 3**1.5, 21 / 9 - 3, 1, 1 + 0.7 * 4]
    assert texture.histogram_features(np.array([1.0, 1, 1, 5])) == pytest.approx(expected)
    assert texture.histogram_features(np.full(5, 0.1)) == pytest.approx([0.1, 0, 0, 0, 0.1, 0.1])


def test_co_occurrence_counts_four_directions_inside_the_mask():
    image = np.array([[0, 1, 9], [0, 1, 9]], float)
    counts = texture.co_occurrence(image, image < 9, top=64)
    assert counts[:2, :2].tolist() == [[2, 4], [4, 2]] and counts.sum() == 12


def test_haralick_features():
    entropy = log2(6) / 3 + 2 * log2(3) / 3
    expected = {
        "angular second moment": 5 / 18,
        "contrast": 2 / 3,
        "correlation": -1 / 3,
        "sum of squares variance": 1 / 4,
        "homogeneity": 2 / 3,
        "sum average": 3,
        "sum variance": 1 / 3,
        "entropy": entropy,
        "sum entropy": log2(6) / 3 + 2 * log2(1.5) / 3,
        "difference variance": 2 / 9,
        "difference entropy": log2(3) / 3 + 2 * log2(1.5) / 3,
        "IMC1": entropy - 2,
        "IMC2": sqrt(1 - exp(-2 * (2 - entropy))),
    }
    found = texture.texture_features(np.array([[2, 4], [4, 2]]))
    assert dict(zip(texture.TEXTURE_FEATURES, found, strict=True)) == pytest.approx(expected)
    assert texture.texture_features(np.array([[8]])).tolist() == [1, 0, 1, 0, 1, 2, 0, 0, 0, 0, 0, 0, 0]


def test_radial_gradients():
    image = np.array([[5.0, 2, 1, 0, 3]])  # products 8, 1, 0, -1 and 4
    assert texture.radial_gradients(image, np.ones((1, 5), bool)) == pytest.approx(np.array([9, 2, 1, 0, 5]) / 9)


@pytest.mark.parametrize("ring_radius", [5, 10])
def test_the_ring_is_placed_as_a_share_of_the_lesions_radius(ring_radius):
    radius = np.hypot(*(np.indices((41, 41)) - 20))
    image = np.tanh(radius - ring_radius) + 50 * (radius > 16)  # what lies further out does not count
    positions = texture.ring_positions(image, radius <= 10.2)
    assert positions.mean() == pytest.approx(ring_radius / 10, abs=0.03) and positions.std() < 0.06


def square_lesion(gain=1.0, aorta=1000, seconds=(None, 30, 70, 180), width=40, **kwargs):
    """A uniform lesion in uniform liver, with a vessel and the aorta beside it."""
    grid = Grid((3, 40, width), (5, PIXEL_MM, PIXEL_MM))
    mask, structures = np.zeros(grid.shape, bool), np.full(grid.shape, Structure.LIVER, np.uint8)
    mask[1, 4:10, 4:10] = mask[0, 5:7, 5:7] = True
    structures[:, 34:, :6] = Structure.AORTA if aorta else Structure.LIVER
    phases = Phase.PRECONTRAST, Phase.ARTERIAL, Phase.PORTAL, Phase.DELAYED, Phase.T2
    levels = [(100, 200, 80), (300, 250, aorta), (250, 400, 600), (200, 300, 400), (90, 30, 5)]
    passes = []
    for phase, time, (lesion, liver, blood) in zip(phases, (*seconds, None), levels, strict=True):
        values = np.where(mask, lesion, np.where(structures == Structure.AORTA, blood, liver))
        values[:, :, 18:19] = blood
        passes.append((phase, time, gain * values))
    return target_in(grid, mask, passes, structures, **kwargs)


def test_all_features_of_a_uniform_lesion():
    features = features_of(square_lesion(facts=ClinicalFacts(cirrhosis=True, steatosis=False)))
    expected = {
        "TIC: maximum enhancement": 0.2,
        "TIC: washout rate": 0.1 / 150,
        "CEC: maximum enhancement": 2,
        "CEC spread: maximum enhancement": 0,
        "CE ratio: maximum enhancement": 3 / 1.25 - 1,
        "TIC ratio: maximum enhancement": 300 / 250 - 100 / 200,
        "TIC ratio: average plateau": (250 / 400 + 200 / 300) / 2,
        "unenhanced: mean": 0.1,
        "peak pass: mean": 0.3,
        "late arterial: sum average": 2 * 20,
        "variance over passes: sum average": np.var([14, 40, 34, 26]),
        "T2: mean": 3,
        "time-to-peak map: mean": 30,
        "risk factors: cirrhosis": 1,
        "risk factors: steatosis": 0,
        "risk factors: primary tumour": 0,
        "risk factors: area": 36 * PIXEL_MM**2,
    }
    assert {name: features[name] for name in expected} == pytest.approx(expected, abs=1e-6)
    assert len(features) == 172 and np.isfinite(list(features.values())).all()
    assert sum(name.startswith("T2:") for name in features) == 19


def test_the_scanners_gain_changes_nothing():
    assert features_of(square_lesion(gain=4)) == pytest.approx(features_of(square_lesion()), abs=1e-6)


def test_the_parenchyma_avoids_the_vessel_and_the_lesion():
    parenchyma = section_of(square_lesion()).parenchyma
    assert parenchyma[2] == pytest.approx(0.4)
    assert parenchyma[0].size * PIXEL_MM**2 == pytest.approx(350, rel=0.05)


def test_passes_without_times_get_the_usual_ones():
    assert section_of(square_lesion(seconds=[None] * 4)).seconds.tolist() == [0, 35, 70, 180]


@pytest.mark.parametrize(("flaw", "reason"), [({"aorta": 0}, "aorta"), ({"width": 15}, "plain liver")])
def test_what_cannot_be_measured_is_declined(flaw, reason):
    with pytest.raises(OutOfScopeError, match=reason):
        features_of(square_lesion(**flaw))
