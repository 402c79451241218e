"""Blocks of liver in two studies that are already registered, with whatever outlines a detector might give them."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from inference.domain.protocol import ArterialTiming, Phase
from inference.domain.study import Modality
from inference.imaging.grid import Grid
from inference.priors import evidence
from inference.priors.snapshot import PhaseImage, Snapshot, Technique

GRID = Grid((30, 48, 48), (3.0, 2.0, 2.0))
Z, Y, X = (np.indices(GRID.shape) - np.reshape((15, 24, 24), (3, 1, 1, 1))) * np.reshape(GRID.spacing_mm, (3, 1, 1, 1))
NOTHING = np.zeros(GRID.shape, bool)

PORTAL = Technique(phase=Phase.PORTAL, slice_mm=3, liver=110, aorta=160, portal_vein=170)
LATE = Technique(
    phase=Phase.ARTERIAL, slice_mm=3, liver=75, aorta=280, portal_vein=160, arterial_timing=ArterialTiming.LATE
)
EARLY = LATE.model_copy(update={"liver": 58, "portal_vein": 65, "arterial_timing": ArterialTiming.EARLY})
MISNAMED_LATE = EARLY.model_copy(update={"arterial_timing": ArterialTiming.LATE})
FATTY = PORTAL.model_copy(update={"liver": 80})
THICK = PORTAL.model_copy(update={"slice_mm": 12})
T2 = Technique(phase=Phase.T2, slice_mm=6, liver=100, aorta=None, portal_vein=None, weighting=90)
HEAVY_T2 = T2.model_copy(update={"weighting": 200})


def ball(diameter_mm, x_mm=0):
    return np.sqrt(Z**2 + Y**2 + (X - x_mm) ** 2) <= diameter_mm / 2


def study(phases, *outlines, noise=6, modality=Modality.CT, seed=1):
    """`phases` gives each technique its differences from liver."""
    rng = np.random.default_rng(seed)
    images = tuple(
        PhaseImage(
            each,
            ndimage.gaussian_filter(each.liver + excess * np.ones(GRID.shape), 0.5) + rng.normal(0, noise, GRID.shape),
        )
        for each, excess in phases.items()
    )
    numbers = np.select(outlines, range(1, len(outlines) + 1)) if outlines else NOTHING
    return Snapshot(GRID, modality, numbers.astype(np.uint16), images)


def seen(phases, *outlines, **options):
    return study(phases, *outlines or [LESION], seed=0, **options)


LESION = ball(20)
METASTASIS = seen({PORTAL: -40 * LESION})
HCC = seen({LATE: 40 * LESION, PORTAL: -25 * LESION})
CLEAR = study({LATE: 0, PORTAL: 0})


def absence(own, other):
    return evidence.doubt_of_absence(1, 20, own, other)


@pytest.mark.parametrize(
    ("own", "other"),
    [
        pytest.param(METASTASIS, CLEAR, id="dark"),
        pytest.param(HCC, CLEAR, id="hypervascular with washout"),
        pytest.param(seen({LATE: 40 * LESION, PORTAL: 0}), CLEAR, id="in the arterial phase alone"),
        pytest.param(seen({PORTAL: 40 * LESION}), CLEAR, id="bright"),
        pytest.param(seen({PORTAL: -40 * ball(10)}, ball(10)), CLEAR, id="small"),
        pytest.param(METASTASIS, study({PORTAL: 50 * (np.hypot(Z, Y) < 2.5)}), id="where a branch ran"),
        pytest.param(METASTASIS, study({PORTAL: 50 * (np.hypot(Z, Y - 10) < 5)}), id="beside a large vein"),
        pytest.param(
            seen({T2: 80 * LESION}, modality=Modality.MR), study({T2: 0}, modality=Modality.MR), id="on T2 images"
        ),
    ],
)
def test_a_plain_lesion_is_absent_from_a_like_phase_that_shows_liver(own, other):
    assert absence(own, other) == ""


@pytest.mark.parametrize(
    "other",
    [
        pytest.param({PORTAL: -40 * LESION}, id="missed"),
        pytest.param({PORTAL: -15 * LESION}, id="fainter"),
        pytest.param({PORTAL: -40 * ball(8, 4)}, id="smaller"),
        pytest.param({PORTAL: -40 * ball(20, 22)}, id="poorly registered"),
        pytest.param({PORTAL: 35 * ball(10)}, id="a bright nodule"),
        pytest.param({PORTAL: 400 * ball(5)}, id="a speck of lipiodol"),
        pytest.param({PORTAL: 0, LATE: 30 * LESION}, id="in a phase that only that study has"),
    ],
)
def test_what_the_other_study_shows_undetected_is_not_absent(other):
    assert absence(METASTASIS, study(other)) == evidence.SHOWS


@pytest.mark.parametrize(
    ("own", "other", "doubt"),
    [
        pytest.param(seen({PORTAL: 0}), CLEAR, evidence.FAINT, id="a false mark"),
        pytest.param(seen({PORTAL: -12 * LESION}), CLEAR, evidence.FAINT, id="faint"),
        pytest.param(HCC, study({PORTAL: 0}), evidence.UNLIKE, id="no arterial phase"),
        pytest.param(HCC, study({EARLY: 0, PORTAL: 0}), evidence.UNLIKE, id="an early arterial phase"),
        pytest.param(HCC, study({MISNAMED_LATE: 0, PORTAL: 0}), evidence.UNLIKE, id="an early one called late"),
        pytest.param(METASTASIS, study({LATE: 0}), evidence.UNLIKE, id="no portal phase"),
        pytest.param(METASTASIS, replace(CLEAR, modality=Modality.MR), evidence.OTHER_MODALITY, id="MR"),
        pytest.param(
            seen({HEAVY_T2: 80 * LESION}, modality=Modality.MR),
            study({T2: 0}, modality=Modality.MR),
            evidence.UNLIKE,
            id="another echo time",
        ),
        pytest.param(METASTASIS, study({FATTY: 0}), evidence.HIDDEN, id="a liver as dark as the lesion"),
        pytest.param(METASTASIS, study({PORTAL: 0}, noise=160), evidence.HIDDEN, id="noise"),
        pytest.param(METASTASIS, study({THICK: 0}), evidence.TOO_SMALL, id="thick slices"),
        pytest.param(METASTASIS, study({PORTAL: np.where(Z > 0, np.nan, 0)}), evidence.UNCOVERED, id="cut off"),
        pytest.param(METASTASIS, study({PORTAL: np.nan}), evidence.UNCOVERED, id="not scanned"),
        pytest.param(
            seen({PORTAL: -40 * LESION}, LESION, ball(20, 22)), CLEAR, evidence.ADJOINS, id="beside another outline"
        ),
        pytest.param(METASTASIS, study({PORTAL: 0}, ball(40, 25)), evidence.ADJOINS, id="in a known mass"),
        pytest.param(seen({PORTAL: -40 * ball(44, 12)}), CLEAR, evidence.ADJOINS, id="a fragment of a missed mass"),
    ],
)
def test_absence_is_not_claimed_where_the_images_cannot_show_it(own, other, doubt):
    assert absence(own, other) == doubt


@pytest.mark.parametrize(
    ("other", "doubt"),
    [
        pytest.param({PORTAL: -25 * ball(12)}, "", id="it was smaller"),
        pytest.param({LATE: 40 * ball(12), PORTAL: 0}, "", id="it was smaller, without washout"),
        pytest.param({PORTAL: -25 * LESION}, evidence.UNCONFIRMED, id="a fragment was outlined"),
        pytest.param({PORTAL: -25 * ball(18)}, evidence.UNCONFIRMED, id="the outline was tight"),
        pytest.param({LATE: 40 * LESION, PORTAL: -25 * ball(12)}, evidence.UNCONFIRMED, id="only its washout grew"),
        pytest.param({LATE: 0, PORTAL: 0}, evidence.UNCONFIRMED, id="the earlier outline was a false mark"),
        pytest.param({EARLY: 20 * ball(12)}, evidence.UNLIKE, id="unlike phases"),
    ],
)
def test_a_change_in_size_must_show_in_both_studies(other, doubt):
    assert evidence.doubt_of_resizing(LESION, ball(12), HCC, study(other, ball(12))) == doubt


def test_an_outline_that_spills_into_liver_is_no_growth():
    now, then = seen({PORTAL: -40 * ball(12)}), study({PORTAL: -40 * ball(12)}, ball(12))
    assert evidence.doubt_of_resizing(LESION, ball(12), now, then) == evidence.UNCONFIRMED


def test_sizes_on_ct_and_mr_are_not_alike():
    assert evidence.doubt_of_likeness(HCC, CLEAR) == ""
    assert evidence.doubt_of_likeness(HCC, replace(CLEAR, modality=Modality.MR)) == evidence.OTHER_MODALITY
