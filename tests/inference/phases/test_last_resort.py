"""A study's only usable volume is used, and an unusable one never is."""

from dataclasses import replace

import numpy as np
import pytest

from inference.domain.study import Study
from inference.phases.hounsfield import why_not_hounsfield
from inference.phases.identify import identify
from tests.support.protocols import CORONAL, LATE_ARTERIAL, PORTAL, called, phases, volume

WEAK = [("CT", "Portal COR"), ("CT", "Lung/liver"), ("CT", "Abd LOC"), ("MR", "MRCP protocol/vibe"), ("MR", "MRA vibe")]


@pytest.mark.parametrize(("modality", "name"), WEAK)
def test_a_weak_clue_counts_only_where_there_is_another_volume(modality, name):
    doubted, other = volume(name, modality=modality), volume("Arterial", modality=modality)
    assert called(doubted, measured=False)[0].reference.volume is doubted
    assert phases(doubted, other, measured=False) == ["other", "arterial"]


@pytest.mark.parametrize(
    "stated",
    [
        {"name": "Portal MIP"},
        {"name": "Coronal VNC"},
        {"name": "Portal", "map_unit": "MGML"},
        {"name": "Portal", "kernel": "B70f"},
        {"name": "Monitoring", "span_mm": (0, 40)},
        {"name": "T2", "modality": "MR", "axes": CORONAL, "span_mm": (0, 40)},
        {"name": "vibe_dixon_pre_F", "modality": "MR"},
        {"name": "vibe", "modality": "MR", "map_unit": "ms"},
    ],
)
def test_what_is_surely_of_no_use_is_not_used_alone_either(stated):
    protocol = identify(Study((volume(**stated),)), None)
    assert protocol.reference is None
    assert "The study is" not in protocol.calls[0].reasons[0]


def test_a_name_that_ends_in_f_is_the_fat_image_only_beside_its_siblings():
    cut_short, t2 = (volume(f"LIVER-GAD-ENHANCEMENT/{end}", modality="MR") for end in ("T1_F", "HASTE"))
    assert called(cut_short, t2, measured=False)[0].reference.volume is cut_short
    assert phases(*(volume(f"vibe_pre_{end}", modality="MR") for end in "FW"), measured=False) == [
        "other",
        "precontrast",
    ]


@pytest.mark.parametrize("modality", ["CT", "MR"])
def test_a_coronal_volume_is_recut_only_where_there_is_no_axial_one(modality):
    coronal, axial = volume("Portal", modality=modality, axes=CORONAL), volume("Art", modality=modality)
    reference = identify(Study((coronal,)), None).reference
    assert (reference.phase, reference.volume.is_axial, reference.volume.is_recut) == ("portal", True, True)
    assert [call.volume for call in identify(Study((coronal, axial)), None).used] == [axial]


def test_a_doubted_volume_serves_where_the_others_miss_the_liver():
    doubted, pelvis = volume("Lung/liver", PORTAL), volume("Portal", PORTAL, span_mm=(-200, 0))
    assert called(doubted, pelvis)[0].reference.volume is doubted


def trunk():
    radius = np.hypot(*np.indices((8, 64, 64))[1:] - 31.5)
    tissues = np.select([radius < 4, radius < 20, radius < 24], [500, 70, -100], -1000)
    return tissues + np.random.default_rng(0).normal(0, 15, tissues.shape)


@pytest.mark.parametrize(
    "change",
    [
        lambda hu: hu,
        lambda hu: hu.clip(-40, 160),
        lambda hu: hu[:, 8:56, 20:44],
        lambda hu: np.where(hu > 0, 2.5, 1) * hu,
    ],
    ids=["whole", "clipped", "small field of view", "40 keV"],
)
def test_a_trunk_is_plausible(change):
    assert why_not_hounsfield(change(trunk())) is None


@pytest.mark.parametrize(
    "change",
    [
        lambda hu: hu + 1024,
        lambda hu: (hu - 1024).clip(-1024),
        lambda hu: (hu + 1024) * 2 - 1024,
        lambda hu: (hu + 1024) / 2 - 1024,
        lambda hu: ((hu + 160) / 400 * 255).clip(0, 255),
        lambda hu: (hu / 25).clip(-5),
        lambda hu: 2047 - hu,
    ],
    ids=["no intercept", "intercept twice", "slope doubled", "slope halved", "windowed", "mg/mL", "inverted"],
)
def test_other_values_are_no_hounsfield_units(change):
    assert "not plausible as Hounsfield units" in why_not_hounsfield(change(trunk()))


def test_a_pass_with_a_lost_rescale_costs_only_itself():
    portal = volume("Portal", PORTAL)
    spoilt = replace(portal, load=lambda: portal.pixels + 1024)
    protocol, (lost, arterial) = called(spoilt, volume("Arterial", LATE_ARTERIAL))
    assert (protocol.reference, lost.used) == (arterial, False)
    assert "rescale may be missing or wrong" in lost.reasons[-1]
