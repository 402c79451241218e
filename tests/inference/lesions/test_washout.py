import numpy as np
import pytest

from inference.domain.lesion import Feature, Presence
from inference.domain.protocol import Agent
from tests.support.nodules import X, Y, ct, mr, observed

WASHOUT = Feature.NONPERIPHERAL_WASHOUT


@pytest.mark.parametrize("diameter_mm", [14, 30])
@pytest.mark.parametrize("portal_hu", range(100, 114))
def test_the_printed_values_decide(portal_hu, diameter_mm):
    lesion = ct(48, 120, portal_hu, noise=2, diameter_mm=diameter_mm).described()
    portal, found = lesion.values[-1], observed(lesion, WASHOUT)
    printed = round(portal.lesion) - round(portal.liver)
    if found.evidence.startswith(("the lesion", "too faint")):
        assert f"to {printed:+} HU in the portal phase, where -10 HU counts" in found.evidence
    expected = Presence.PRESENT if printed <= -10 else Presence.NOT_ASSESSABLE if printed < -5 else Presence.ABSENT
    # One below the threshold, a core that is clear of blur may reach it, and the evidence then says so.
    assert found.presence is expected or (printed == -9 and found.present and not found.evidence.startswith("the les"))


def test_eight_hu_do_not_make_an_lr5():
    lesion = ct(48, 120, 107, noise=2).described()
    assert (observed(lesion, WASHOUT).presence, lesion.grade.category) == (Presence.NOT_ASSESSABLE, "LR-4")


@pytest.mark.parametrize("diameter_mm", [12, 30])
def test_from_as_bright_as_liver_to_darker_is_washout_at_any_size(diameter_mm):
    found = observed(ct(48, 74, 99, noise=2, diameter_mm=diameter_mm).described(), WASHOUT)
    assert found.present and "from -1 HU" in found.evidence


def test_an_absence_that_the_values_do_not_explain_gives_its_cause():
    assert "already darker than liver" in observed(ct(40, 55, 70).described(), WASHOUT).evidence
    assert "not shown to have enhanced" in observed(ct(78, 78, 80).described(), WASHOUT).evidence


def test_a_part_that_washes_out_is_named():
    nodule = (X > 4) & (Y > 0)
    found = observed(ct(48, np.where(nodule, 120, 62), np.where(nodule, 88, 112)).described(), WASHOUT)
    assert found.present and "% of the lesion goes" in found.evidence


def test_with_an_unknown_agent_late_darkness_makes_no_lr5():
    values = {"precontrast": 190, "arterial": 380, "portal": 380, "delayed": 250}
    assert mr(Agent.EXTRACELLULAR, **values).described().grade.category == "LR-5"
    lesion = mr(Agent.UNKNOWN, **values).described()
    assert (observed(lesion, WASHOUT).presence, lesion.grade.category) == (Presence.NOT_ASSESSABLE, "LR-4")
    assert any("agent is unknown" in reason for reason in lesion.grade.reasons)
    assert mr(Agent.UNKNOWN, **values | {"portal": 300}).described().grade.category == "LR-5"
