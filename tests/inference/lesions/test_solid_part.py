from dataclasses import replace

import numpy as np
import pytest

from inference.detection.size import measure
from inference.domain.facts import ClinicalFacts
from inference.domain.lesion import Feature, LesionType
from inference.domain.protocol import Agent
from tests.support.nodules import AT_RISK, DISTANCE_MM, GRID, X, Y, Z, ct, describe, mr, observed


def ball(x_mm, diameter_mm):
    return np.sqrt((X - x_mm) ** 2 + Y**2 + Z**2) <= diameter_mm / 2


def outlined(nodule, numbers):
    lesion, aligned, anatomy = nodule.build()
    lesion = replace(lesion, size=measure(numbers == lesion.number, GRID))
    return describe(lesion, aligned, replace(anatomy, lesions=numbers.astype(np.uint8)), AT_RISK)


PARTS = {
    "a nodule in the wall": ball(21, 8),
    "a nodule within": ball(5, 7),
    "a wall that is thick on one side": (DISTANCE_MM > 20) & (X > 15),
    "a thick septum": (np.abs(X - 16) < 2.3),
}


@pytest.mark.parametrize("part", PARTS)
@pytest.mark.parametrize("enhanced_hu", [55, 150])
def test_a_small_solid_part_rules_out_a_cyst(part, enhanced_hu):
    before, after = np.where(PARTS[part], 35, 8), np.where(PARTS[part], enhanced_hu, 8)
    for nodule in (ct(before, after, after, diameter_mm=50), ct(None, None, after, diameter_mm=50)):
        lesion = nodule.described()
        assert lesion.type is LesionType.INDETERMINATE and lesion.grade.category not in ("LR-1", "LR-2")


def test_a_nodule_as_bright_as_liver_counts_and_is_measured():
    lesion = ct(None, None, np.where(ball(17, 9), 115, 8), diameter_mm=50).described()
    assert lesion.type is LesionType.INDETERMINATE
    assert "a solid part of 0." in observed(lesion, Feature.SHARP_AND_UNIFORM).evidence


def test_on_mr_with_and_without_contrast():
    part = PARTS["a nodule in the wall"]
    t2, enhanced = np.where(part, 220, 500), np.where(part, 260, 85)
    dynamic = replace(mr(precontrast=80, arterial=enhanced, portal=enhanced, t2=t2), diameter_mm=50)
    assert dynamic.described().type is LesionType.INDETERMINATE
    plain = replace(mr(Agent.NONE, t2=t2, dwi=90, adc=2800), diameter_mm=50)
    assert plain.described(ClinicalFacts(hcc_risk=False)).type is LesionType.INDETERMINATE


OTHERS = {
    "bulges into the fluid": (ball(14, 14), LesionType.INDETERMINATE),
    "wraps around it": ((DISTANCE_MM > 15) & (DISTANCE_MM < 21) & (X > 5), LesionType.INDETERMINATE),
    "only touches it": (ball(21.5, 14) & (DISTANCE_MM > 15), LesionType.CYST),
}


@pytest.mark.parametrize("other", OTHERS)
@pytest.mark.parametrize("other_hu", [60, 8])
def test_a_solid_lesion_with_an_outline_of_its_own_counts_unless_it_only_touches(other, other_hu):
    fluid, (beside, kind) = DISTANCE_MM <= 15, OTHERS[other]
    nodule = ct(None, None, np.select([beside, fluid], [other_hu, 8], 115), diameter_mm=60)
    found = outlined(nodule, np.select([beside, fluid], [4, 3])).type
    assert found is (kind if other_hu == 60 else LesionType.CYST)


@pytest.mark.parametrize("diameter_mm", [14, 30, 50])
@pytest.mark.parametrize(("error_mm", "noise"), [(-1, 10), (0, 20), (1.5, 10)])
def test_a_simple_cyst_survives_noise_and_an_inexact_outline(diameter_mm, error_mm, noise):
    nodule = ct(6, 8, 8, diameter_mm=diameter_mm, noise=noise)
    assert outlined(nodule, 3 * (diameter_mm / 2 + error_mm >= DISTANCE_MM)).type is LesionType.CYST
