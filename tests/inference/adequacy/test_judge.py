from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from inference.adequacy.judge import judge
from inference.domain.anatomy import Anatomy
from inference.domain.protocol import ArterialTiming, Phase
from inference.domain.structures import Structure
from inference.domain.study import Acquisition, Modality
from inference.imaging.grid import Grid
from tests.support.gadoxetate import aligned_study

GRID = Grid((40, 70, 100), (2.5, 1.5, 1.5))
Z, Y, X = (np.indices(GRID.shape) - np.reshape((20, 35, 38), (3, 1, 1, 1))) * np.reshape(GRID.spacing_mm, (3, 1, 1, 1))
ORGANS = {
    Structure.LIVER: Z**2 + Y**2 + X**2 < 42**2,
    Structure.AORTA: (Y + 30) ** 2 + (X - 65) ** 2 < 10**2,
    Structure.SPLEEN: Z**2 + (Y - 20) ** 2 + (X - 68) ** 2 < 21**2,
}
ANATOMY = Anatomy(GRID, np.select([*ORGANS.values()], [*ORGANS]).astype(np.uint8), np.zeros(GRID.shape, np.uint16))
# Liver, aorta and spleen.
CT = {"portal": (115, 165, 120), "precontrast": (55, 42, 48), "arterial": (75, 300, 130)}
MR = {"portal": (380, 550, 400), "precontrast": (200, 120, 150), "arterial": (250, 800, 400)}


def study(modality=Modality.CT, noise=10, paint=None, stated=None, **levels):
    """`paint` changes the image of some phases, and a level of None leaves a phase out."""
    rng, images = np.random.default_rng(0), {}
    for phase, level in ((CT if modality is Modality.CT else MR) | levels).items():
        if level:
            clean = np.select([*ORGANS.values()], level, -80.0 if modality is Modality.CT else 60.0)
            images[Phase(phase)] = (paint or {}).get(phase, np.copy)(clean) + rng.normal(0, noise, GRID.shape)
    return aligned_study(GRID, images, modality, acquisitions=dict.fromkeys(images, stated or Acquisition()))


def skip(values):
    return np.concatenate([values[:28], values[38:], np.repeat(values[-1:], 10, 0)])


def blur(values):
    return ndimage.gaussian_filter(values, (0, 3, 3))


def cut(values):
    return np.where(Z > 15, np.nan, values)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"modality": Modality.MR},
        {"noise": 24},
        {"precontrast": None, "portal": (60, 165, 120)},
        {"stated": Acquisition(slice_thickness_mm=5)},
    ],
    ids=["CT", "MR", "thin and so noisier", "fatty", "5 mm"],
)
def test_a_good_study_is_adequate(options):
    adequacy = judge(study(**options), ANATOMY)
    assert (adequacy.for_hcc, adequacy.reasons) == (True, ())


@pytest.mark.parametrize(
    ("options", "kind", "words"),
    [
        ({"arterial": None}, "arterial", "no arterial phase"),
        ({"portal": None}, "general", "no portal venous phase"),
        ({"portal": (78, 95, 75)}, "general", "bolus is weak (the liver gains 23 HU)"),
        ({"portal": (78, 95, 72), "precontrast": None}, "general", "bolus is weak"),
        ({"arterial": (60, 120, 70)}, "arterial", "arterial bolus is weak"),
        ({"modality": Modality.MR, "portal": (220, 200, 180)}, "general", "bolus is weak (the liver gains 10%)"),
        ({"modality": Modality.MR, "arterial": (210, 250, 170)}, "arterial", "arterial bolus is weak"),
        ({"noise": 35}, "general", "noisy (35 HU"),
        ({"noise": 35, "stated": Acquisition(slice_thickness_mm=0.6)}, "general", "noisy"),
        ({"noise": 24, "stated": Acquisition(slice_thickness_mm=5)}, "general", "noisy"),
        ({"modality": Modality.MR, "noise": 130}, "general", "noisy"),
        ({"stated": Acquisition(slice_thickness_mm=7.5)}, "general", "slices are 8 mm thick"),
        ({"paint": {"portal": skip}}, "general", "jumps"),
        ({"paint": {"arterial": skip}}, "arterial", "in the arterial phase, the anatomy jumps"),
        ({"modality": Modality.MR, "paint": {"arterial": blur}}, "arterial", "blurred, as with motion"),
        ({"paint": {"arterial": cut}}, "arterial", "% of the liver is covered"),
    ],
)
def test_each_shortfall_is_named_once(options, kind, words):
    adequacy = judge(study(**options), ANATOMY)
    (reason,) = adequacy.reasons
    assert words in reason and getattr(adequacy, kind) == (reason,) and not adequacy.for_hcc


def test_a_cut_off_liver():
    assert "outside the scan" in judge(study(), replace(ANATOMY, liver_is_cut_off=True)).general[0]


def test_one_good_arterial_pass_is_enough():
    aligned = study()
    *others, good = aligned.volumes
    early = replace(good, call=replace(good.call, arterial_timing=ArterialTiming.EARLY))
    moved, unfit = replace(good, values=blur(good.values)), replace(good, fits=False)

    def reasons(*passes):
        return " ".join(judge(replace(aligned, volumes=(*others, *passes)), ANATOMY).reasons)

    assert "is early" in reasons(early)
    assert "could not be aligned" in reasons(unfit)
    assert "blurred" in reasons(early, moved)
    assert not reasons(early, moved, unfit, good)
