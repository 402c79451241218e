from datetime import timedelta
from itertools import permutations
from math import nan

import pytest

from tests.support.protocols import (
    CORONAL,
    DELAYED,
    EARLY_ARTERIAL,
    LATE_ARTERIAL,
    NOON,
    PORTAL,
    UNENHANCED,
    called,
    phases,
    volume,
)

FOUR = {"precontrast": UNENHANCED, "arterial": LATE_ARTERIAL, "portal": PORTAL, "delayed": DELAYED}


@pytest.mark.parametrize("names", [[""] * 4, *permutations(FOUR)])
def test_enhancement_decides_whatever_the_names(names):
    volumes = [volume(name, levels) for name, levels in zip(names, FOUR.values(), strict=True)]
    protocol, calls = called(*volumes[::-1])
    assert [call.volume for call in protocol.used] == volumes
    assert [call.phase for call in protocol.used] == list(FOUR)
    assert (protocol.reference, protocol.agent) == (calls[1], "iodine")


def test_an_overruled_name_is_shown_and_lowers_the_confidence():
    (wrong,), (right,) = (called(volume(name, PORTAL))[1] for name in ("Arterial", "Portal"))
    assert 'Overruled: The name says "arterial".' in wrong.reasons
    assert "aorta 155 HU" in wrong.reasons[0]
    assert wrong.confidence < right.confidence


def test_early_and_late_arterial_passes_are_both_kept():
    protocol, (late, early) = called(volume("", LATE_ARTERIAL), volume("", EARLY_ARTERIAL))
    assert [call.arterial_timing for call in protocol.used] == ["early", "late"]
    assert protocol.used == (early, late)
    assert protocol.reference is late


@pytest.mark.parametrize(
    ("levels", "phase"),
    [
        ((155, 170, 115, 50, 130, 185), "portal"),  # a fatty liver
        ((160, 60, 115, 110, 130, 185), "portal"),  # a thrombosed portal vein
        ((160, nan, nan, 110, nan, nan), "portal"),
        ((300, nan, nan, 70, nan, nan), "arterial"),
        ((230, 255, 180, 160, 190, 290), "portal"),  # a low tube voltage
        ((60, 58, 58, 90, 50, 35), "precontrast"),  # iron in the liver
        ((62, 60, 60, 62, 58, 95), "delayed"),
        ((48, 43, 43, 56, 50, 80), "undetermined"),  # after a test bolus, or very late
        (DELAYED, "undetermined"),  # or a portal phase with a small dose
        ((nan, nan, nan, 110, nan, nan), "undetermined"),
    ],
)
def test_a_lone_unnamed_pass_is_the_reference(levels, phase):
    protocol, (call,) = called(volume("", levels))
    assert (call.phase, protocol.reference) == (phase, call)


def test_a_name_or_a_time_settles_a_weak_venous_pass():
    assert phases(volume("Portal", DELAYED)) == ["portal"]
    assert phases(volume("", LATE_ARTERIAL, at=0), volume("", DELAYED, at=160)) == ["arterial", "delayed"]


def test_a_delayed_phase_at_a_low_tube_voltage_keeps_its_name():
    bright = (170, 174, 160, 125, 135, 230)
    assert phases(volume("Delayed", bright)) == phases(volume("3 min", bright)) == ["delayed"]
    assert phases(volume("Delayed", PORTAL)) == ["portal"]


@pytest.mark.parametrize("energy", [{"kvp": 80}, {"kev": 55, "kvp": 140}])
def test_at_a_low_energy_brightness_alone_makes_no_portal_phase(energy):
    delayed, full_dose = (139, 142, 133, 106, 114, 190), (195, 195, 185, 150, 145, 290)
    assert phases(volume("", delayed, **energy)) == ["undetermined"]
    assert phases(volume("", full_dose, **energy)) == ["portal"]
    assert phases(volume("", PORTAL, **energy)) == ["portal"]  # with the dose lowered to match


def test_a_delayed_phase_at_a_lower_voltage_does_not_displace_the_portal_one():
    portal, delayed = (125, 135, 105, 100, 110, 160), (165, 168, 160, 115, 130, 220)
    assert phases(volume("", portal, kvp=120), volume("", delayed, kvp=70)) == ["portal", "undetermined"]


@pytest.mark.parametrize(("at", "kev"), [(70, 40), (None, 40), (70, None)])
def test_a_low_energy_image_does_not_make_its_own_pass_a_delayed_one(at, kev):
    usual, low = volume("Portal", PORTAL, at=at), volume("Portal", (400, 450, 310, 255, 310, 520), at=at, kev=kev)
    protocol, calls = called(volume("", UNENHANCED, at=at and 0), usual, low)
    assert [(call.phase, call.used) for call in calls[1:]] == [("portal", True), ("portal", False)]
    assert protocol.reference.volume is usual


def test_a_pass_soon_after_a_brighter_one_is_not_delayed():
    too_late = (225, 235, 150, 118, 170, 220)
    assert phases(volume("", too_late, at=0), volume("", PORTAL, at=30)) == ["portal", "portal"]


def test_iodine_left_in_the_kidneys_makes_no_arterial_phase():
    assert phases(volume("Native", (48, 43, 43, 56, 50, 80)), volume("", DELAYED)) == ["precontrast", "undetermined"]


@pytest.mark.parametrize(("kernel", "phase"), [("BODY_SHARP", "portal"), ("SHARP", "other"), ("FC52", "other")])
def test_canons_sharp_body_kernel_is_no_lung_kernel(kernel, phase):
    assert phases(volume("Portal", kernel=kernel), measured=False) == [phase]


def test_a_small_dose_is_judged_by_its_own_bolus():
    assert phases(volume("", (200, 85, 65, 66, 95, 120)), volume("", (108, 112, 90, 88, 92, 130))) == [
        "arterial",
        "portal",
    ]


def test_the_injection_time_alone():
    protocol, calls = called(*(volume(at=at, injection_time=NOON) for at in (-60, 35, 75, 200)), measured=False)
    assert [(call.phase, call.seconds) for call in calls] == list(zip(FOUR, (-60, 35, 75, 200), strict=True))
    assert protocol.calls[1].arterial_timing == "late"


def test_an_injection_time_that_the_passes_belie_is_ignored():
    typed = NOON - timedelta(minutes=10)
    _, calls = called(
        volume("", LATE_ARTERIAL, at=0, injection_time=typed), volume("", PORTAL, at=45, injection_time=typed)
    )
    assert [(call.phase, call.seconds) for call in calls] == [("arterial", 30), ("portal", 75)]


def test_one_time_on_every_pass_is_no_time():
    _, calls = called(*(volume("", levels, at=0) for levels in FOUR.values()))
    assert [(call.phase, call.seconds, call.used) for call in calls] == [(phase, None, True) for phase in FOUR]


def test_only_the_best_reconstruction_is_read_and_used():
    best = volume("Portal", PORTAL, at=70)
    worse = [volume("Portal", at=70, step_mm=mm) for mm in (0.625, 5)] + [volume("Portal", at=70, kev=40)]
    useless = [
        volume("Portal", kernel="Bl64"),
        volume("Portal", axes=CORONAL),
        volume("Portal", image_type=("DERIVED", "SECONDARY", "REFORMATTED")),
        volume("Portal", image_type=("DERIVED", "PRIMARY", "AXIAL", "MAT_SPECIFIC")),
        volume("Thorax"),
    ]
    protocol, calls = called(*worse, best, *useless)
    assert [call.phase for call in calls] == ["portal"] * 4 + ["other"] * 5
    assert [call.volume for call in protocol.used] == [best]


def test_reconstructions_without_times_are_known_by_their_values():
    _, calls = called(volume("", PORTAL, step_mm=5), volume("", [value + 2 for value in PORTAL]))
    assert [call.used for call in calls] == [False, True]


def test_an_axial_reformat_serves_where_the_originals_were_not_sent():
    protocol, _ = called(volume("MPR Axial", PORTAL, image_type=("DERIVED", "SECONDARY", "MPR")))
    assert protocol.reference.phase == "portal"


def test_originals_of_the_chest_do_not_displace_a_reformat_of_the_liver():
    reformat = volume("", PORTAL, image_type=("DERIVED", "PRIMARY", "MPR"))
    assert called(volume("", PORTAL, span_mm=(150, 450)), reformat)[0].reference.volume is reformat


def test_half_a_liver_is_not_the_reference_and_a_pelvis_is_not_used():
    protocol, (arterial, half, pelvis) = called(
        volume("", LATE_ARTERIAL), volume("", PORTAL, span_mm=(0, 100)), volume("Delayed", DELAYED, span_mm=(-200, 0))
    )
    assert (protocol.reference, half.used, pelvis.used) == (arterial, True, False)


def test_no_volume_gives_no_reference():
    assert called()[0].reference is None


@pytest.mark.parametrize(
    ("levels", "timing"),
    [
        ((330, 150, 70, 60, 80, 160), "early"),  # arteries outlined as the portal vein, or a shunt
        ((330, 60, 70, 60, 130, 160), "early"),  # the spleen has filled, and has not drained yet
        ((330, 150, 70, 60, nan, 160), "early"),
        ((330, nan, nan, 60, nan, nan), "early"),
        ((330, 150, 90, 62, 130, 190), "late"),
        ((330, 150, 90, 82, nan, 190), "late"),  # no spleen
        ((330, 55, 90, 82, 140, 190), "late"),  # a thrombosed portal vein
        ((170, 85, 70, 66, 90, 120), "late"),  # a small dose
    ],
)
def test_a_late_arterial_pass_needs_two_signs_of_a_filled_portal_vein(levels, timing):
    (call,) = called(volume("Late arterial", levels))[1]
    assert (call.phase, call.arterial_timing) == ("arterial", timing)


def test_a_low_tube_voltage_does_not_make_an_early_pass_late():
    assert called(volume("", (600, 110, 70, 68, 125, 200), kvp=80))[1][0].arterial_timing == "early"
