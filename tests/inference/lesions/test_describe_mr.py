from dataclasses import replace

import pytest

from inference.domain.facts import ClinicalFacts
from inference.domain.lesion import Feature, LesionType, Presence
from inference.domain.protocol import Agent
from tests.support.nodules import AT_RISK, describe, layered, mr, observed, seen

HYPERVASCULAR = {"precontrast": 190, "arterial": 380, "portal": 380}


@pytest.mark.parametrize("scale", [0.01, 1, 40])
def test_the_scanners_scale_does_not_matter(scale):
    lesion, aligned, anatomy = mr(**HYPERVASCULAR, delayed=260, t2=170, dwi=200, adc=900).build()
    scaled = tuple(replace(volume, values=volume.values * scale) for volume in aligned.volumes)
    found = describe(lesion, replace(aligned, volumes=scaled), anatomy, AT_RISK)
    assert (found.type, found.grade.category) == (LesionType.HCC, "LR-5")
    assert {Feature.MILD_T2_HYPERINTENSITY, Feature.RESTRICTED_DIFFUSION} <= seen(found)


def test_with_gadoxetate_late_darkness_is_only_ancillary():
    lesion = mr(Agent.GADOXETATE, **HYPERVASCULAR, transitional=300, hepatobiliary=250).described()
    assert observed(lesion, Feature.NONPERIPHERAL_WASHOUT).presence is Presence.ABSENT
    assert {Feature.TRANSITIONAL_HYPOINTENSITY, Feature.HEPATOBILIARY_HYPOINTENSITY} <= seen(lesion)
    assert lesion.grade.category == "LR-4"


def test_with_gadoxetate_washout_counts_in_the_portal_phase_alone():
    assert mr(Agent.GADOXETATE, **HYPERVASCULAR, delayed=250).described().grade.category == "LR-4"
    assert mr(Agent.GADOXETATE, precontrast=190, arterial=380, portal=300).described().grade.category == "LR-5"


def test_a_hepatobiliary_rim_is_no_capsule():
    lesion = mr(Agent.GADOXETATE, **HYPERVASCULAR, hepatobiliary=layered(600, 300)).described()
    assert observed(lesion, Feature.CAPSULE).presence is Presence.ABSENT


def test_uptake_like_livers_is_benign_only_without_risk():
    nodule = mr(Agent.GADOXETATE, **HYPERVASCULAR, hepatobiliary=455)
    assert nodule.described(ClinicalFacts(hcc_risk=False)).type is LesionType.BENIGN
    at_risk = nodule.described()
    assert (at_risk.type, at_risk.grade.category) == (LesionType.INDETERMINATE, "LR-3")


def test_targets_on_diffusion_and_in_the_hepatobiliary_phase():
    late = {"hepatobiliary": layered(220, 350, 9), "dwi": layered(250, 110, 9), "adc": 900}
    lesion = mr(Agent.GADOXETATE, **HYPERVASCULAR, **late).described()
    assert {Feature.TARGETOID_HEPATOBILIARY, Feature.TARGETOID_RESTRICTION} <= seen(lesion)
    assert lesion.grade.category == "LR-M"


@pytest.mark.parametrize(
    ("series", "presence"),
    [({"adc": 900}, Presence.PRESENT), ({"adc": 2200}, Presence.ABSENT), ({}, Presence.NOT_ASSESSABLE)],
)
def test_shine_through_is_not_restriction(series, presence):
    assert observed(mr(dwi=220, **series).described(), Feature.RESTRICTED_DIFFUSION).presence is presence


@pytest.mark.parametrize(("opposed", "fatty"), [(120, True), (185, False)])
def test_fat(opposed, fatty):
    assert observed(mr(in_phase=190, opposed_phase=opposed).described(), Feature.FAT_IN_MASS).present is fatty


def test_a_cyst_is_bright_on_t2_and_does_not_enhance():
    lesion = mr(precontrast=80, arterial=82, portal=85, t2=500).described()
    assert (lesion.type, lesion.grade.category) == (LesionType.CYST, "LR-1")


@pytest.mark.parametrize(
    ("series", "kind"),
    [
        ({"t2": 500, "dwi": 90, "adc": 2800}, LesionType.BENIGN),
        ({"t2": 500}, LesionType.INDETERMINATE),
        ({"t2": 500, "dwi": 300, "adc": 700}, LesionType.INDETERMINATE),
        ({"t2": layered(200, 500, 9), "dwi": 90, "adc": 2000}, LesionType.INDETERMINATE),
    ],
    ids=["free fluid", "T2 alone", "pus", "necrotic centre"],
)
def test_without_contrast_fluid_needs_free_diffusion(series, kind):
    assert mr(Agent.NONE, **series).described(ClinicalFacts(hcc_risk=False)).type is kind
