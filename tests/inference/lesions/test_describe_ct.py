from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from inference.detection.size import measure
from inference.domain.facts import ClinicalFacts
from inference.domain.lesion import Change, Feature, LesionType, Presence
from inference.domain.protocol import Phase
from inference.domain.structures import Structure
from tests.support.nodules import AT_RISK, CT, DISTANCE_MM, GRID, X, Y, ct, describe, layered, observed, seen

HCC = ct(48, 120, 95, 75)
CYST = ct(6, 8, 10, 9)
APHE, WASHOUT = Feature.NONRIM_APHE, Feature.NONPERIPHERAL_WASHOUT
NO_RISK = ClinicalFacts(hcc_risk=False)
BENIGN = {LesionType.CYST, LesionType.HAEMANGIOMA, LesionType.BENIGN}


def puddles(depth_mm, blood, unfilled):
    lobes = np.cos(3 * np.arctan2(Y, X)) > 0.7 - depth_mm / 10
    return np.where(lobes & (15 - depth_mm < DISTANCE_MM), blood, unfilled)


def test_a_classic_hcc_is_lr5_and_shows_its_numbers():
    lesion = HCC.described()
    assert (lesion.type, lesion.grade.category, lesion.grade.conditional) == (LesionType.HCC, "LR-5", False)
    assert seen(lesion) == {APHE, WASHOUT, Feature.PORTAL_HYPOENHANCEMENT}
    measured = [(value.lesion, value.liver) for value in lesion.values]
    assert np.allclose(measured, [(48, 55), (120, 75), (95, 115), (75, 95)], atol=2)
    assert "HU" in observed(lesion, WASHOUT).evidence
    for feature in (Feature.TUMOUR_IN_VEIN, Feature.THRESHOLD_GROWTH):
        assert observed(lesion, feature).presence is Presence.NOT_ASSESSABLE


def test_vessels_that_are_as_many_in_the_liver_around_are_no_part():
    lesion, aligned, anatomy = ct(48, 72, 90).build()
    aligned.best(Phase.ARTERIAL).values[np.hypot((X + 8) % 16 - 8, (Y + 8) % 16 - 8) < 2.6] += 60
    assert APHE not in seen(describe(lesion, aligned, anatomy, AT_RISK))


def test_a_part_is_enough():
    nodule = (X > 4) & (Y > 0)
    lesion = ct(48, np.where(nodule, 120, 62), np.where(nodule, 88, 112)).described()
    assert {APHE, WASHOUT} <= seen(lesion)


@pytest.mark.parametrize(
    ("nodule", "feature"),
    [
        pytest.param(ct(35, 75, 100), APHE, id="from dark to equal"),
        pytest.param(ct(85, 103, 140), APHE, id="bright before contrast"),
        pytest.param(ct(50, 120, 116, 96), WASHOUT, id="fades to equal"),
        pytest.param(CYST, WASHOUT, id="never enhanced"),
        pytest.param(ct(40, 55, 70), WASHOUT, id="dark all along"),
        pytest.param(ct(50, 120, layered(115, 90)), Feature.CAPSULE, id="an edge as bright as liver"),
    ],
)
def test_look_alikes_do_not_count(nodule, feature):
    assert observed(nodule.described(), feature).presence is Presence.ABSENT


@pytest.mark.parametrize("noise", [0, 10, 30, 60])
def test_noise_alone_makes_no_feature(noise):
    assert seen(ct(55, 75, 115, 95, noise=noise, diameter_mm=14).described()) == set()


def test_vessels_beside_the_lesion_do_not_raise_the_livers_value():
    lesion, aligned, anatomy = ct(50, 120, 115).build()
    aligned.best(Phase.PORTAL).values[(DISTANCE_MM > 17) & (np.abs(X) < 5)] = 190
    found = describe(lesion, aligned, anatomy, AT_RISK)
    assert found.values[-1].liver == pytest.approx(115, abs=2)
    assert WASHOUT not in seen(found)


def test_a_capsule_may_show_only_late():
    assert Feature.CAPSULE in seen(ct(48, 120, 110, layered(130, 90, 12.5)).described())


@pytest.mark.parametrize(
    ("twelfths", "presence", "category"), [(5, "absent", "LR-4"), (7, "not assessable", "LR-4"), (8, "present", "LR-5")]
)
def test_a_capsule_that_falls_just_short_is_not_called_absent(twelfths, presence, category):
    turn = 12 * (np.arctan2(Y, X) / (2 * np.pi) + 0.5)
    portal = np.where((turn > 0.2) & (turn < twelfths - 0.2), layered(160, 115, 12.5), 115)
    lesion = ct(48, 120, portal, 95, noise=3).described()
    assert (observed(lesion, Feature.CAPSULE).presence, lesion.grade.category) == (presence, category)


def test_rim_enhancement_is_lr_m_and_not_hcc():
    nodule = ct(42, layered(115, 55), layered(112, 65))
    lesion = nodule.described()
    assert Feature.RIM_APHE in seen(lesion)
    assert not seen(lesion) & {APHE, WASHOUT}
    assert (lesion.type, lesion.grade.category) == (LesionType.INDETERMINATE, "LR-M")
    assert nodule.described(ClinicalFacts(hcc_risk=False)).type is LesionType.METASTASIS


def blurred(*layers):
    """A nodule of 13 mm on a scanner that cannot resolve its layers."""
    values = [
        ndimage.gaussian_filter(np.where(DISTANCE_MM <= 6.5, value, CT[phase][0]).astype(float), (0.6, 1.1, 1.1))
        for phase, value in zip(CT, layers, strict=False)
    ]
    return ct(*values, diameter_mm=13, noise=4).described()


def test_a_small_rim_that_blurs_into_its_centre_is_no_hcc():
    lesion = blurred(45, layered(125, 70, 3.8), layered(115, 60, 3.8))
    assert not seen(lesion) & {APHE, WASHOUT}
    assert lesion.grade.category == "LR-M"


@pytest.mark.parametrize("portal", [90, layered(140, 90, 4.5)], ids=["plain", "in a capsule"])
def test_a_small_hcc_stays_lr5(portal):
    lesion = blurred(48, 125, portal)
    assert {APHE, WASHOUT} <= seen(lesion)
    assert lesion.grade.category == "LR-5"


def test_a_small_puddle_beside_an_unfilled_part_is_left_open():
    lesion = blurred(42, np.where(X > 1, 200, 44), np.where(X > 1, 150, 48))
    assert observed(lesion, APHE).presence is Presence.NOT_ASSESSABLE
    assert (lesion.type, lesion.grade.category) == (LesionType.INDETERMINATE, "LR-3")


def test_a_small_nodule_in_a_nodule_keeps_its_aphe():
    assert blurred(48, np.where(X > 0, 130, 70), np.where(X > 0, 88, 105)).grade.category == "LR-5"


def test_a_mass_that_equals_liver_and_then_darkens_washes_out():
    assert WASHOUT in seen(ct(48, 72, 90).described())


def test_a_bright_edge_around_patchy_enhancement_is_no_rim():
    patches = np.where(np.sin(X / 3) * np.sin(Y / 3) > 0.2, 112, 72)
    lesion = ct(48, layered(115, patches, 19), 90, diameter_mm=44).described()
    assert (lesion.type, lesion.grade.category) == (LesionType.HCC, "LR-5")


def test_a_fibrous_centre_is_targetoid():
    lesion = ct(42, layered(115, 55, 10), layered(112, 85, 10), layered(78, 115, 10)).described()
    assert {Feature.PERIPHERAL_WASHOUT, Feature.DELAYED_CENTRAL_ENHANCEMENT} <= seen(lesion)
    assert lesion.grade.category == "LR-M"


def test_necrosis_without_lr5_is_lr_m():
    lesion = ct(layered(42, 25), layered(58, 26), layered(80, 27), diameter_mm=50).described()
    assert Feature.NECROSIS in seen(lesion)
    assert lesion.grade.category == "LR-M"


def test_a_haemangioma_fills_from_nodules():
    lesion = ct(42, puddles(5, 260, 44), puddles(7, 165, 48), puddles(16, 115, 60)).described()
    assert (lesion.type, lesion.grade.category) == (LesionType.HAEMANGIOMA, "LR-2")
    assert APHE not in seen(lesion)


def test_in_a_patient_at_risk_a_haemangioma_needs_a_delayed_phase():
    nodule = ct(42, puddles(4, 260, 44), puddles(7, 165, 48))
    assert nodule.described(NO_RISK).type is LesionType.HAEMANGIOMA
    assert nodule.described().type is LesionType.INDETERMINATE


def test_tumour_nodules_around_necrosis_are_no_haemangioma():
    lesion = ct(40, puddles(6, 140, 40), puddles(6, 150, 42), puddles(6, 105, 42)).described(NO_RISK)
    assert Feature.PERIPHERAL_NODULAR_ENHANCEMENT not in seen(lesion)
    assert lesion.type not in BENIGN


def test_a_lesion_that_follows_the_aorta_is_benign_only_without_risk():
    nodule = ct(42, 270, 160, 115, diameter_mm=12)
    assert nodule.described(NO_RISK).type is LesionType.HAEMANGIOMA
    assert nodule.described(replace(NO_RISK, primary_tumour=True)).type is LesionType.INDETERMINATE


@pytest.mark.parametrize(
    "nodule",
    [ct(42, 270, 160, 115, diameter_mm=24), ct(42, puddles(4, 260, 44), puddles(7, 165, 48))],
    ids=["flash filling", "nodules without a delayed phase"],
)
def test_the_category_if_at_risk_is_the_one_that_a_known_risk_gives(nodule):
    unknown, known = nodule.described(ClinicalFacts()), nodule.described()
    assert unknown.grade == replace(known.grade, conditional=True)
    assert (unknown.type, unknown.grade.category) == (LesionType.INDETERMINATE, "LR-3")
    assert "Without a risk of HCC, it would count as a typical haemangioma." in unknown.type_reasons[0]


def test_a_vascular_disorder_excludes_lirads_without_making_benign_types_easier():
    facts = ClinicalFacts(hcc_risk=True, cirrhosis=True, vascular_disorder=True)
    lesion = HCC.described(facts)
    assert (lesion.type, lesion.grade.category) == (LesionType.INDETERMINATE, None)
    assert "vascular disorder" in lesion.grade.reasons[0]
    for nodule in (ct(42, 270, 160, 115, diameter_mm=12), ct(42, layered(115, 55), layered(112, 65))):
        assert nodule.described(ClinicalFacts(vascular_disorder=True)).type is LesionType.INDETERMINATE


@pytest.mark.parametrize(
    ("nodule", "category"),
    [(CYST, "LR-1"), (ct(None, None, 10), "LR-2"), (ct(None, None, None, None, 10), "LR-2")],
    ids=["all phases", "portal alone", "undetermined but enhanced"],
)
def test_a_simple_cyst(nodule, category):
    lesion = nodule.described()
    assert (lesion.type, lesion.grade.category) == (LesionType.CYST, category)


@pytest.mark.parametrize(
    "nodule",
    [
        pytest.param(ct(None, None, layered(70, 12, 10)), id="necrosis within a wall"),
        pytest.param(ct(None, None, np.interp(DISTANCE_MM, (6, 15), (10, 110))), id="ill-defined"),
        pytest.param(ct(None, None, np.where((X > 2) & (Y > 0), 70, 10)), id="mural nodule"),
        pytest.param(ct(None, None, 28), id="denser than water"),
        pytest.param(ct(2, 10, 18), id="enhances"),
        pytest.param(ct(10), id="unenhanced alone"),
        pytest.param(ct(None, None, 10, diameter_mm=4), id="too small"),
    ],
)
def test_mimics_of_a_cyst_stay_indeterminate(nodule):
    assert nodule.described().type is LesionType.INDETERMINATE


def test_an_outline_around_the_necrosis_alone_makes_no_cyst():
    lesion, aligned, anatomy = ct(None, None, layered(70, 12, 10)).build()
    centre = DISTANCE_MM < 9
    lesion = replace(lesion, size=measure(centre, GRID))
    found = describe(lesion, aligned, replace(anatomy, lesions=3 * centre.astype(np.uint8)), AT_RISK)
    assert found.type is LesionType.INDETERMINATE


@settings(max_examples=15)
@given(st.integers(25, 60), st.integers(0, 90), st.integers(15, 60), st.integers(6, 40))
def test_a_solid_lesion_that_ends_darker_than_liver_is_never_benign(before, arterial, portal, diameter_mm):
    nodule = ct(before, before + arterial, min(before + portal, 100), diameter_mm=diameter_mm)
    assert nodule.described(NO_RISK).type not in BENIGN
    assert nodule.described(ClinicalFacts()).grade.category not in ("LR-1", "LR-2")


def test_one_phase_supports_little():
    nodule = ct(None, None, 60)
    lesion = nodule.described()
    assert (lesion.type, lesion.grade.category) == (LesionType.INDETERMINATE, "LR-NC")
    assert {observed(lesion, feature).presence for feature in (APHE, WASHOUT)} == {Presence.NOT_ASSESSABLE}
    assert nodule.described(ClinicalFacts(primary_tumour=True)).type is LesionType.METASTASIS


@pytest.mark.parametrize("fault", ["registered", "cover"])
def test_an_unusable_arterial_phase_is_not_measured(fault):
    lesion, aligned, anatomy = HCC.build()
    before, arterial, *later = aligned.volumes
    if fault == "cover":
        arterial.values[:15] = np.nan
    volumes = (before, replace(arterial, fits=fault == "cover"), *later)
    found = describe(lesion, replace(aligned, volumes=volumes), anatomy, AT_RISK)
    assert found.grade.category == "LR-NC"
    assert fault in found.grade.reasons[0]
    assert Phase.ARTERIAL not in [value.phase for value in found.values]


def test_without_any_liver_nothing_is_assessable():
    lesion, aligned, anatomy = HCC.build()
    bare = replace(anatomy, structures=np.where(anatomy.lesions, Structure.LIVER, Structure.BACKGROUND))
    found = describe(lesion, aligned, bare, AT_RISK)
    assert {each.presence for each in found.observations} == {Presence.NOT_ASSESSABLE}
    assert (found.type, found.grade.category) == (LesionType.INDETERMINATE, "LR-NC")


@pytest.mark.parametrize("box", [np.s_[0, 30, 30], np.s_[:, 30, 30], np.s_[27, 20:50, 60:], np.s_[5:20, 10:55, 30]])
def test_odd_outlines_are_described(box):
    lesion, aligned, anatomy = ct(55, 75, 115).build()
    mask = np.zeros(GRID.shape, bool)
    mask[box] = True
    lesion = replace(lesion, size=measure(mask, GRID))
    found = describe(lesion, aligned, replace(anatomy, lesions=3 * mask.astype(np.uint8)), AT_RISK)
    assert found.type is LesionType.INDETERMINATE
    assert not any("nan" in each.evidence.split() for each in found.observations)


@pytest.mark.parametrize("precontrast", [True, False])
def test_lipiodol_withholds_the_category(precontrast):
    oil = (X > 3) & (Y > 3)
    values = [np.where(oil, 400, value) for value in (48, 120, 95)]
    lesion = ct(values[0] if precontrast else None, *values[1:]).described()
    assert Feature.LIPIODOL in seen(lesion)
    assert (lesion.type, lesion.grade.category) == (LesionType.INDETERMINATE, None)


@pytest.mark.parametrize(
    ("facts", "age", "kind", "category", "conditional"),
    [
        (ClinicalFacts(), None, LesionType.HCC, "LR-5", True),
        (ClinicalFacts(cirrhosis=True), 18, LesionType.HCC, "LR-5", False),
        (ClinicalFacts(cirrhosis=True), 17, LesionType.HCC, None, False),
        (ClinicalFacts(hcc_risk=False), None, LesionType.INDETERMINATE, None, False),
        (ClinicalFacts(primary_tumour=True), None, LesionType.INDETERMINATE, "LR-5", True),
        (ClinicalFacts(hcc_risk=True, treated=True), None, LesionType.INDETERMINATE, None, False),
    ],
)
def test_who_gets_a_category(facts, age, kind, category, conditional):
    lesion = HCC.described(facts, age_years=age)
    assert (lesion.type, lesion.grade.category, lesion.grade.conditional) == (kind, category, conditional)


def test_an_ablation_zone_is_not_called_a_cyst():
    assert CYST.described(ClinicalFacts(treated=True)).type is LesionType.INDETERMINATE


def test_growth_raises_the_category_and_rules_out_a_benign_type():
    nodule = ct(50, 120, 116)
    assert nodule.described().grade.category == "LR-4"
    assert nodule.described(change=Change(18, 120)).grade.category == "LR-5"
    assert CYST.described(change=Change(18, 120)).type is LesionType.INDETERMINATE
    assert CYST.described(change=Change(None, 120)).type is LesionType.INDETERMINATE
    assert nodule.described(change=Change(18, 120, doubt="unlike phases")).grade.category == "LR-4"
    assert CYST.described(change=Change(None, 120, doubt="it was missed")).type is LesionType.CYST


def test_growth_that_hangs_on_a_millimetre_is_pointed_out():
    nodule = ct(48, 120, 116, 96)
    size_mm = nodule.described().size.rounded_mm
    grade = nodule.described(change=Change(size_mm * 2 // 3, 90)).grade
    assert grade.category == "LR-5" and "would be LR-4, not LR-5" in grade.reasons[-1]
