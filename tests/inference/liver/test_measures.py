from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pytest

from inference.domain.anatomy import Anatomy
from inference.domain.facts import ClinicalFacts, LabValue
from inference.domain.lesion import Lesion, Presence
from inference.domain.liver import Band
from inference.domain.protocol import Phase
from inference.domain.structures import Structure
from inference.domain.study import Acquisition, Modality, Patient
from inference.domain.treatment import RecordedTreatment, TreatmentKind
from inference.domain.veins import Thrombus, TumourInVein, Vein, Veins
from inference.imaging.grid import Grid
from inference.liver.assess import assess
from inference.liver.fibrosis.serum import score_serum
from inference.liver.volumes import with_remnants, without_thrombi
from inference.models.library import Library
from tests.support.breathing import mr_organs
from tests.support.gadoxetate import aligned_study, study_of

GRID = Grid((20, 40, 70), (5.0, 2.0, 2.0))
DAY = date(2024, 6, 1)


def anatomy(**changes):
    """800 mL of liver, more than half of which is lesion, in eight equal segments; and 200 mL of spleen."""
    structures, lesions, segments = np.zeros((3, *GRID.shape), np.uint8)
    structures[:, :, :50] = Structure.LIVER
    structures[:, 10:35, 50:] = Structure.SPLEEN
    lesions[:, :, :30] = 1
    segments[:, :, :50] = 1 + np.arange(40)[:, None] // 5
    return replace(Anatomy(GRID, structures, lesions, segments), **changes)


def image(liver, spleen):
    drawn = anatomy()
    values = np.select([drawn.lesions > 0, drawn.liver, drawn.spleen], [-90.0, liver, spleen], 900.0)
    values[:, 20, 30:50] = 700  # a vessel
    return values


def assessed(signals, modality=Modality.MR, drawn=None, acquisitions=None, **known):
    aligned = aligned_study(GRID, {p: image(*s) for p, s in signals.items()}, modality, acquisitions=acquisitions)
    return assess(aligned, drawn or anatomy(), study_of(aligned, **known), Library())[0]


def test_volumes_and_their_ratios():
    liver = assessed({Phase.PORTAL: (100, 100)})
    assert (liver.volume_ml, liver.spleen_volume_ml) == pytest.approx((800, 200))
    assert liver.liver_to_spleen_volume_ratio == pytest.approx(4)
    assert liver.segment_volumes_ml == pytest.approx([40] * 8)
    assert liver.lesion_free_ml == pytest.approx(320)
    assert (liver.left_lobe_ml, liver.right_lobe_ml, liver.segmental_volume_ratio) == pytest.approx((120, 160, 0.6))
    assert "Imaging was not used to stage fibrosis." in liver.notes


def test_each_resection_leaves_its_segments_without_lesions_and_names_the_tumours_in_them():
    drawn = anatomy()
    drawn.lesions[drawn.segments != 7] = 0
    drawn.lesions[0, 0, 0] = 2  # a tip in segment I
    liver = with_remnants(assessed({Phase.PORTAL: (100, 100)}, drawn=drawn), drawn, [Lesion(1, None)])
    assert {each.resection: (round(each.volume_ml), each.lesions) for each in liver.remnants} == {
        "right hepatectomy": (400, ()),
        "right trisectionectomy": (300, ()),
        "left hepatectomy": (440, (1,)),
        "left trisectionectomy": (240, (1,)),
        "left lateral sectionectomy": (540, (1,)),
        "right posterior sectionectomy": (600, ()),
    }
    assert liver.remnants[0].percent == pytest.approx(100 * 400 / 740, abs=0.01)
    assert all(each.lesions == (2,) for each in with_remnants(liver, drawn, [Lesion(2, None)]).remnants)


def test_a_thrombus_within_the_livers_outline_is_no_part_of_a_remnant():
    drawn, numbers = anatomy(), np.zeros(GRID.shape, np.uint8)
    numbers[:, :5, 40:60] = 1  # 20 mL in segment I, and as much outside the liver
    thrombus = Thrombus(
        1, (Vein.VENA_CAVA,), (0, 0, 0), 99, 30, 40, True, Presence.PRESENT, (), TumourInVein.PRESENT, ""
    )
    veins, whole = Veins(thrombi=(thrombus,), thrombus_numbers=numbers), assessed({Phase.PORTAL: (100, 100)})
    liver = with_remnants(without_thrombi(whole, drawn, veins), drawn, [])
    measured = liver.volume_ml, liver.lesion_free_ml, liver.segment_volumes_ml[0], liver.remnants[0].volume_ml
    assert measured == pytest.approx((800, 300, 20, 140))
    assert without_thrombi(whole, drawn, Veins()) == whole
    assert without_thrombi(replace(whole, segment_volumes_ml=None), drawn, veins).segment_volumes_ml is None


def test_after_a_resection_segments_have_no_volumes_and_the_report_says_why():
    facts = ClinicalFacts(treatments=(RecordedTreatment(TreatmentKind.RESECTION, date(2020, 1, 1)),))
    liver = assessed({Phase.PORTAL: (100, 100)}, facts=facts)
    assert liver.segment_volumes_ml is None and with_remnants(liver, anatomy(), []).remnants == ()
    assert any("resection" in note for note in liver.notes)
    assert not any("resection" in note for note in assessed({Phase.PORTAL: (100, 100)}).notes)


def test_a_cut_off_liver_is_partial_and_gets_no_ratios():
    liver = assessed({Phase.PORTAL: (100, 100)}, drawn=anatomy(liver_is_cut_off=True))
    assert liver.volume_is_partial
    assert liver.liver_to_spleen_volume_ratio is liver.segmental_volume_ratio is liver.segment_volumes_ml is None


def test_without_a_spleen_the_liver_is_still_measured():
    drawn = anatomy(structures=anatomy().liver.astype(np.uint8))
    liver = assessed({Phase.PRECONTRAST: (30, 50)}, Modality.CT, drawn)
    assert liver.spleen_volume_ml is liver.unenhanced_spleen_hu is None
    assert liver.steatosis
    assert "No spleen was found." in liver.notes


@pytest.mark.parametrize(
    ("liver_hu", "spleen_hu", "steatosis"),
    [(62, 50, False), (39, 42, True), (44, 55, True), (50, 50, None), (60, 75, False)],
)
def test_steatosis_on_unenhanced_ct(liver_hu, spleen_hu, steatosis):
    liver = assessed({Phase.PORTAL: (110, 120), Phase.PRECONTRAST: (liver_hu, spleen_hu)}, Modality.CT)
    assert (liver.unenhanced_liver_hu, liver.unenhanced_spleen_hu, liver.steatosis) == (liver_hu, spleen_hu, steatosis)


def test_enhanced_and_monoenergetic_ct_say_nothing_of_fat():
    assert assessed({Phase.PORTAL: (30, 120)}, Modality.CT).steatosis is None
    low_energy = {Phase.PRECONTRAST: Acquisition(kev=40)}
    assert assessed({Phase.PRECONTRAST: (30, 60)}, Modality.CT, acquisitions=low_energy).steatosis is None


@pytest.mark.parametrize(
    ("opposed", "percent", "steatosis"),
    [
        ((120, 100), 20, True),
        ((196, 100), 1, False),
        ((208, 102), 0, False),
        ((260, 100), None, None),
        ((100, 50), None, None),
    ],
    ids=["fatty", "lean", "ordinary decay", "iron", "another scale"],
)
def test_fat_fraction_on_mr(opposed, percent, steatosis):
    liver = assessed({Phase.IN_PHASE: (200, 100), Phase.OPPOSED_PHASE: opposed})
    assert (liver.fat_fraction_percent, liver.steatosis) == (percent, steatosis)
    assert any("Steatosis was not assessed" in note for note in liver.notes) == (percent is None)


def test_a_phase_that_does_not_fit_or_reach_is_not_measured():
    aligned = aligned_study(GRID, {Phase.PORTAL: image(99, 99), Phase.PRECONTRAST: image(20, 50)}, Modality.CT)
    portal, plain = aligned.volumes
    for unusable in (replace(plain, fits=False), replace(plain, values=np.full(GRID.shape, np.nan))):
        liver, _ = assess(replace(aligned, volumes=(portal, unusable)), anatomy(), study_of(aligned), Library())
        assert liver.unenhanced_liver_hu is liver.steatosis is None


def test_hepatobiliary_uptake():
    signals = {Phase.HEPATOBILIARY: (360, 180), Phase.PRECONTRAST: (200, 150)}
    liver = assessed(signals)
    assert (liver.normalised_enhancement, liver.liver_to_spleen_signal_ratio) == pytest.approx((0.8, 2))
    flips = {Phase.HEPATOBILIARY: Acquisition(flip_degrees=30), Phase.PRECONTRAST: Acquisition(flip_degrees=10)}
    liver = assessed(signals, acquisitions=flips)
    assert (liver.normalised_enhancement, liver.liver_to_spleen_signal_ratio) == (None, 2)


def test_no_enhancement_is_given_across_series_that_are_scaled_apart():
    signals = {Phase.HEPATOBILIARY: (360, 180), Phase.PRECONTRAST: (200, 150)}
    apart = {phase: Acquisition(series_instance_uid=phase, manufacturer="Philips") for phase in signals}
    liver = assessed(signals, acquisitions=apart)
    assert (liver.normalised_enhancement, liver.liver_to_spleen_signal_ratio) == (None, 2)
    assert any("scale of its own" in note for note in liver.notes)


def laboratory(ast=40, alt=25, platelets=200, days=(5, 5, 5)):
    results = [
        value and LabValue(value, DAY - timedelta(ago)) for value, ago in zip((ast, alt, platelets), days, strict=True)
    ]
    return ClinicalFacts(**dict(zip(("ast_u_per_l", "alt_u_per_l", "platelets_1e9_per_l"), results, strict=True)))


@pytest.mark.parametrize(
    ("ast", "platelets", "fib4", "apri", "band"),
    [(20, 250, 0.8, 0.2, Band.LOW), (40, 200, 2.0, 0.5, Band.INDETERMINATE), (80, 100, 8.0, 2.0, Band.HIGH)],
)
def test_serum_scores(ast, platelets, fib4, apri, band):
    facts = laboratory(ast, 25, platelets)
    liver = assessed({Phase.PORTAL: (1, 1)}, facts=facts, date=DAY, patient=Patient(age_years=50))
    assert (liver.fib4.value, liver.fib4.band, liver.apri.value, liver.apri.band) == (fib4, band, apri, band)
    assert f"AST {ast} U/L on 2024-05-27" in liver.fib4.basis


def test_fib4_uses_the_age_that_it_prints():
    score = score_serum(laboratory(80, 25, 100), 50.9, DAY).fib4
    assert (score.value, "age 50;" in score.basis) == (8.0, True)


@pytest.mark.parametrize(
    ("facts", "age", "day", "has_apri", "cause"),
    [
        (laboratory(platelets=None), 50, DAY, False, "platelets"),
        (laboratory(alt=None), 50, DAY, True, "ALT"),
        (laboratory(days=(100, 100, 100)), 50, DAY, False, "90 days"),
        (laboratory(days=(-100, -100, -100)), 50, DAY, False, "90 days"),
        (laboratory(days=(5, 60, 5)), 50, DAY, True, "apart"),
        (laboratory(alt=900), 50, DAY, False, "acute"),
        (laboratory(), None, DAY, True, "age"),
        (laboratory(), 12, DAY, True, "adults"),
        (laboratory(), 50, None, False, "no date"),
    ],
)
def test_a_score_is_withheld_with_its_cause(facts, age, day, has_apri, cause):
    serum = score_serum(facts, age, day)
    assert serum.fib4 is None
    assert (serum.apri is not None) == has_apri
    assert cause in serum.notes[0]


def test_real_fatty_lean_and_iron_laden_patients(shared):
    def percent(case):
        first, second = (mr_organs(shared / "data/mr" / case, echo) for echo in ("in_phase", "opposed_phase"))
        aligned = aligned_study(first.grid, {Phase.IN_PHASE: first.values, Phase.OPPOSED_PHASE: second.values})
        drawn = Anatomy(first.grid, first.labels, np.zeros_like(first.labels))
        return assess(aligned, drawn, study_of(aligned), Library())[0].fat_fraction_percent

    assert percent("chaos_05") > 20
    assert percent("chaos_01") < 3
    assert percent("chaos_15") is None


@pytest.mark.parametrize(
    ("kvp", "liver_hu", "steatosis"),
    [
        (120, 38, True),
        (120, 60, False),
        (80, 38, None),
        (80, 60, None),
        (140, 38, None),
        (80, 20, True),
        (80, 70, False),
    ],
)
def test_at_another_tube_voltage_only_a_clear_case_is_graded(kvp, liver_hu, steatosis):
    stated = {Phase.PRECONTRAST: Acquisition(kvp=kvp)}
    liver = assessed({Phase.PRECONTRAST: (liver_hu, 50)}, Modality.CT, acquisitions=stated)
    assert liver.steatosis is steatosis
    assert any(f"made at {kvp} kV" in note for note in liver.notes) == (steatosis is None)


def test_no_fat_fraction_is_given_across_series_that_are_scaled_apart():
    signals = {Phase.IN_PHASE: (200, 100), Phase.OPPOSED_PHASE: (170, 92)}
    apart = {phase: Acquisition(series_instance_uid=phase, manufacturer="Philips") for phase in signals}
    assert assessed(signals).steatosis and assessed(signals, acquisitions=apart).steatosis is None


@pytest.mark.parametrize(
    ("age", "ast", "band"),
    [(64, 25, Band.INDETERMINATE), (65, 25, Band.LOW), (65, 35, Band.INDETERMINATE), (30, 25, Band.INDETERMINATE)],
)
def test_the_low_cut_off_of_fib4_depends_on_age(age, ast, band):
    assert score_serum(laboratory(ast), age, DAY).fib4.band is band
