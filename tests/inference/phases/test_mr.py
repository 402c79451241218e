import csv
from collections import defaultdict
from functools import partial

import numpy as np
import pytest

from tests.support.protocols import CORONAL, called, phases, volume

mr = partial(volume, modality="MR")
t1 = partial(mr, scanning_sequence=("GR",), repetition_ms=4, echo_ms=1.9, flip_degrees=10, scan_options=("FS",))
echo = partial(mr, scanning_sequence=("GR",), repetition_ms=130, flip_degrees=80)
t2 = partial(mr, scanning_sequence=("SE",), repetition_ms=1900, echo_ms=70)

PRE = (75, 65, 70, 100, 72, 70)
ARTERIAL = (380, 170, 110, 120, 180, 210)
PORTAL = (250, 260, 210, 180, 190, 240)
DELAYED = (190, 190, 180, 155, 150, 210)
TRANSITIONAL = (130, 125, 125, 185, 115, 170)
HEPATOBILIARY = (95, 85, 90, 205, 90, 120)


@pytest.mark.parametrize(
    ("tesla", "echoes_ms", "wanted"),
    [
        (1.5, (2.3, 4.6), ["opposed_phase", "in_phase"]),
        (3, (1.2, 2.4), ["opposed_phase", "in_phase"]),
        (3, (2.3, 5.8), ["in_phase", "opposed_phase"]),
        (None, (2.3, 4.6), ["opposed_phase", "in_phase"]),
    ],
)
def test_echo_times_tell_in_from_opposed_phase(tesla, echoes_ms, wanted):
    assert phases(*(echo("In phase", echo_ms=ms, field_tesla=tesla) for ms in echoes_ms), measured=False) == wanted


def test_parameters_alone_give_a_reference():
    in_phase, opposed = (echo("", PRE, echo_ms=ms, field_tesla=1.5) for ms in (4.6, 2.3))
    assert called(opposed, in_phase, t2())[0].reference.volume is in_phase
    assert called(t2("", PRE))[0].reference.phase == "t2"


def test_a_fat_suppressed_pass_is_not_opposed_phase_for_its_echo_time():
    assert phases(t1("portal", echo_ms=2.3, field_tesla=1.5), measured=False) == ["portal"]


def test_one_of_each_other_sequence_is_used():
    wanted = [t2("T2 FS"), mr(b_value=50), mr(b_value=800), mr(image_type=("DERIVED", "ADC"))]
    others = [t2("T2"), t2("T2 FS", echo_ms=180), t2("T2 FS", axes=CORONAL), mr(b_value=400), t2(echo_ms=700)]
    protocol, calls = called(*others, *wanted, measured=False)
    assert [call.phase for call in calls] == ["t2", "t2", "t2", "dwi", "other", "t2", "dwi", "dwi", "adc"]
    assert [call.volume for call in protocol.used] == wanted


def test_enhancement_overrules_swapped_names():
    names = "portal", "pre", "arterial"
    volumes = [t1(name, levels) for name, levels in zip(names, (PRE, ARTERIAL, PORTAL), strict=True)]
    assert phases(*volumes) == ["precontrast", "arterial", "portal"]


@pytest.mark.parametrize(
    ("late", "stated", "agent", "phase"),
    [
        (DELAYED, "", "extracellular", "delayed"),
        (TRANSITIONAL, "", "gadoxetate", "transitional"),
        (TRANSITIONAL, "Gadovist", "gadoxetate", "transitional"),
        (DELAYED, "10 ml PRIMOVIST", "gadoxetate", "transitional"),  # a failing liver takes little up
    ],
)
def test_the_agent_names_the_late_phase(late, stated, agent, phase):
    passes = zip((PRE, ARTERIAL, PORTAL, late), (0, 100, 140, 270), strict=True)
    protocol, calls = called(*(t1("", levels, at=at, contrast_agent=stated) for levels, at in passes))
    assert (protocol.agent, calls[-1].phase) == (agent, phase)
    assert [call.seconds for call in calls] == [-70, 30, 70, 200]


def test_a_missed_portal_vein_does_not_make_a_second_arterial_phase():
    blurred = (260, 130, 150, 150, 190, 240)
    assert phases(t1("", PRE, at=0), t1("", ARTERIAL, at=100), t1("", blurred, at=140))[-1] == "portal"


def test_a_hepatobiliary_pass_with_another_flip_angle():
    late = t1("", [value * 0.6 for value in HEPATOBILIARY], at=1300, flip_degrees=30)
    protocol, calls = called(t1("", PRE, at=0), t1("", ARTERIAL, at=100), late)
    assert (protocol.agent, calls[-1].phase) == ("gadoxetate", "hepatobiliary")


@pytest.mark.parametrize("levels", [PRE, DELAYED, HEPATOBILIARY])
def test_a_lone_unnamed_pass_is_undetermined(levels):
    assert phases(t1("", levels)) == ["undetermined"]


@pytest.mark.parametrize("second", [[2 * value for value in PRE], (130, *PRE[1:])])
def test_another_scale_or_inflow_is_no_enhancement(second):
    protocol, calls = called(t1("", PRE, at=0), t1("", second, at=60))
    assert {call.phase for call in calls} <= {"undetermined", "precontrast"}
    assert protocol.agent in ("unknown", "none")


def test_the_order_of_unnamed_passes_after_contrast():
    passes = [t1("VIBE", at=0), *(t1("VIBE post", at=at) for at in (100, 140, 280))]
    assert phases(*passes, measured=False) == ["precontrast", "arterial", "portal", "delayed"]


def test_volunteers_gadoxetate_curves(shared):
    """Each pass averages 10 s of the curves, whose times count from the arrival of the bolus."""
    curves = defaultdict(list)
    for row in csv.DictReader((shared / "data/tables/gadoxetate_curves.csv").read_text().splitlines()):
        curves[row["subject"]].append([float(row[k] or "nan") for k in ("seconds", "aorta", "portal_vein", "liver")])
    wanted = {-20: "precontrast", 8: "arterial", 55: "portal", 240: "transitional", 1200: "hepatobiliary"}
    outcomes = []
    for curve in map(np.array, curves.values()):
        volumes = []
        for at in wanted:
            aorta, vein, liver = (np.interp(at + np.arange(-5, 6), curve[:, 0], curve[:, i]).mean() for i in (1, 2, 3))
            levels = (PRE[0] * aorta, PRE[1] * vein, np.nan, PRE[3] * liver, np.nan, np.nan)
            volumes.append(t1("", levels, at=at))
        protocol, calls = called(*volumes)
        outcomes += [(call.phase, phase, protocol.agent) for call, phase in zip(calls, wanted.values(), strict=True)]
    assert {agent for _, _, agent in outcomes} == {"gadoxetate"}
    assert [(found, phase) for found, phase, _ in outcomes if found not in (phase, "undetermined")] == []
    assert sum(found == phase for found, phase, _ in outcomes) >= 0.9 * len(outcomes)


@pytest.mark.parametrize(("manufacturer", "agent"), [("SIEMENS", "extracellular"), ("Philips", "unknown")])
def test_a_fall_in_signal_tells_the_agent_only_on_one_scale(manufacturer, agent):
    passes = {"pre": PRE, "arterial 25 s": ARTERIAL, "portal 70 s": PORTAL, "delayed 3 min": DELAYED}
    volumes = (t1(name, levels, manufacturer=manufacturer, series_instance_uid=name) for name, levels in passes.items())
    assert called(*volumes)[0].agent == agent
