from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st

from inference.domain.protocol import Agent
from inference.domain.study import Acquisition
from inference.liver.fibrosis.features import dynamic_features, over_time, source_of
from inference.liver.fibrosis.model import StageQuestion, stage_range
from inference.liver.fibrosis.radiomics import BIN_WIDTH, phase_features, shape_features
from inference.liver.fibrosis.region import dynamic_of
from inference.models.scope import OutOfScopeError
from inference.registration.study import RegisteredVolume
from tests.support.gadoxetate import GRID, planted

# The digital phantom of the Image Biomarker Standardisation Initiative (CC BY 4.0). 0 is outside the region.
IBSI_SLICES = [
    "14411 14611 41641 44641",
    "14411 11611 01311 44611",
    "14400 11111 11011 11611",
    "14400 11111 11111 11611",
]


def test_the_library_gives_the_ibsi_reference_values():
    levels = np.array([[list(map(int, row)) for row in plane.split()] for plane in IBSI_SLICES])
    features = phase_features(levels * BIN_WIDTH, levels > 0)
    reference = {
        "firstorder:skewness": 1.08,
        "glcm:joint_entropy": 2.40,
        "glcm:contrast": 5.32,
        "glrlm:short_run_emphasis": 0.705,
        "glszm:small_area_emphasis": 0.255,
        "gldm:small_dependence_emphasis": 0.045,
        "ngtdm:coarseness": 0.0296,
    }
    assert {name: features[name] for name in reference} == pytest.approx(reference, rel=0.005)


def test_the_features_are_the_papers():
    features = dynamic_features(dynamic_of(*planted(2, 0)))
    families = Counter(name.split("/")[1].split(":")[0] for name in features if source_of(name) in ("liver", "portal"))
    assert families == {"shape": 14, "firstorder": 18, "glcm": 22, "glrlm": 16, "glszm": 16, "gldm": 14, "ngtdm": 5}
    assert len(features) == 14 + 3 * 5 * 91 == 1379
    assert features["precontrast/firstorder:mean"] == pytest.approx(100, abs=0.01)
    assert features["hepatobiliary-transitional/firstorder:mean"] == pytest.approx(20, abs=5)


def test_shape_is_in_millimetres_and_bounded():
    ball = np.linalg.norm(np.indices((64, 64, 64)) - 31.5, axis=0) < 30
    shape = shape_features(ball)
    assert shape["shape:mesh_volume"] == pytest.approx(4 / 3 * np.pi * 60**3, rel=0.03)
    assert shape["shape:maximum_3d_diameter"] == pytest.approx(120, abs=7)
    with pytest.raises(OutOfScopeError, match="ragged"):
        shape_features(np.random.default_rng(0).random((90, 90, 90)) > 0.5)


def test_statistics_over_time():
    features = over_time({}, [{"x": value, "flat": 0.1} for value in (1, 2, 3, 4, 10)])
    expected = {"mean": 4, "variance": 12.5, "skewness": 36 / 12.5**1.5, "kurtosis": 278.8 / 12.5**2 - 3}
    expected |= {"entropy": -sum(n / 15 * np.log2(n / 15) for n in (1, 2, 3, 9))}
    expected |= {"arterial-precontrast": 1, "hepatobiliary-transitional": 6, "hepatobiliary-precontrast": 9}
    assert {source: features[f"{source}/x"] for source in expected} == pytest.approx(expected)
    assert features["skewness/flat"] == features["kurtosis/flat"] == features["entropy/flat"] == 0


def test_the_region_leaves_out_edge_vessels_and_lesions():
    aligned, anatomy = planted(2, 0)
    aligned.volumes[2].values[18:20, 19:21] *= 1.5
    anatomy.lesions[22:26, 24:28, 18:22] = 1
    dynamic = dynamic_of(aligned, anatomy)
    assert dynamic.grid == GRID
    assert not dynamic.region[18:20, 19:21].any()
    assert not dynamic.region[21:27, 24:28, 18:22].any()
    assert dynamic.phases[0][dynamic.region].min() > 65
    assert dynamic.region.sum() > 0.5 * anatomy.liver.sum()


def test_everything_moves_to_where_the_hepatobiliary_phase_lies():
    aligned, anatomy = planted(2, 0)
    late, shift_mm = aligned.volumes[-1], (4.0, -6.0, 18.0)
    call = replace(late.call, volume=replace(late.call.volume, grid=replace(GRID, origin_mm=shift_mm)))
    registered = RegisteredVolume(call, late.values, transform=sitk.TranslationTransform(3, shift_mm))
    moved = dynamic_of(replace(aligned, volumes=(*aligned.volumes[:-1], registered)), anatomy)
    still = dynamic_of(aligned, anatomy)
    assert moved.grid.origin_mm == pytest.approx(shift_mm)
    assert np.array_equal(moved.region, still.region)
    assert np.allclose(moved.phases, still.phases, atol=0.01)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda late: replace(late, fits=False), "no usable hepatobiliary phase"),
        (lambda late: replace(late, values=late.values * 8), "one scale"),
        (lambda late: replace(late, values=np.where(np.indices(GRID.shape)[0] < 15, np.nan, late.values)), "cover"),
    ],
)
def test_an_unusable_phase_is_declined(change, cause):
    aligned, anatomy = planted(2, 0)
    with pytest.raises(OutOfScopeError, match=cause):
        dynamic_of(replace(aligned, volumes=(*aligned.volumes[:-1], change(aligned.volumes[-1]))), anatomy)


def test_another_agent_and_an_unmeasurable_liver_are_declined():
    aligned, anatomy = planted(2, 0)
    with pytest.raises(OutOfScopeError, match="gadoxetate"):
        dynamic_of(replace(aligned, agent=Agent.EXTRACELLULAR), anatomy)
    with pytest.raises(OutOfScopeError, match="cut off"):
        dynamic_of(aligned, replace(anatomy, liver_is_cut_off=True))
    with pytest.raises(OutOfScopeError, match="too little liver"):
        dynamic_of(aligned, replace(anatomy, lesions=anatomy.structures))


@pytest.mark.parametrize(
    ("answers", "stages"),
    [("nnn", (0, 1)), ("ynn", (2, 2)), ("yyn", (3, 3)), ("yyy", (4, 4)), ("yny", (2, 4)), ("nyn", (0, 3))],
)
def test_three_answers_make_one_range(answers, stages):
    assert stage_range({q: float(answer == "y") for q, answer in zip(StageQuestion, answers, strict=True)}) == stages


@given(st.tuples(*[st.floats(0, 1)] * 3))
def test_the_range_holds_a_stage_for_each_answer(scores):
    lowest, highest = stage_range(dict(zip(StageQuestion, scores, strict=True)))
    assert 0 <= lowest <= highest <= 4
    for question, score in zip(StageQuestion, scores, strict=True):
        assert highest >= question.value if score >= 0.5 else lowest < question.value


def test_phases_with_different_flip_angles_are_declined():
    aligned, anatomy = planted(2, 0)

    def with_flip(volume, degrees):
        source = replace(volume.call.volume, acquisition=Acquisition(flip_degrees=degrees))
        return replace(volume, call=replace(volume.call, volume=source))

    with pytest.raises(OutOfScopeError, match="flip angle"):
        dynamic_of(replace(aligned, volumes=tuple(map(with_flip, aligned.volumes, (10, 10, 10, 10, 30)))), anatomy)
