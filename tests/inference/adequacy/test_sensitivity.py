import pytest

from inference.adequacy.sensitivity import lesion_search
from inference.domain.card import Validation
from inference.domain.protocol import Phase
from inference.domain.study import Modality
from inference.imaging.grid import Grid
from tests.support.analysed import DETECTOR
from tests.support.gadoxetate import aligned_study


def validation(patients=40, phases=None, on="patients", **figures):
    figures = {"lesions_from_10_mm": 60, "found_from_10_mm": 51} | figures
    return Validation(on=on, cohort="test", patients=patients, figures=figures, phases=phases)


def search(phases, *validations, modality=Modality.CT):
    aligned = aligned_study(Grid((1, 1, 1), (1, 1, 1)), {Phase(phase): [[[0]]] for phase in phases.split()}, modality)
    return lesion_search(DETECTOR.model_copy(update={"validation": validations}), aligned)


@pytest.mark.parametrize(
    ("phases", "check", "cause"),
    [
        ("portal", validation(1), "only 1 patient with lesions,"),
        ("portal", validation(6), "only 6 patients with lesions,"),
        ("portal", validation(patients_from_10_mm=2), "only 2 patients with lesions,"),
        ("portal", validation(on="simulation"), "not been tested on patients' lesions"),
        ("precontrast", validation(), "phases of this study"),
        ("arterial", validation(), "phases of this study"),
        ("portal", validation(phases=("arterial", "portal")), "phases of this study"),
        ("portal", validation(phases=()), "phases of this study"),
        ("undetermined", validation(phases=("undetermined",)), "phases of this study"),
    ],
)
def test_no_sensitivity_is_quoted_beyond_its_validation(phases, check, cause):
    found = search(phases, check)
    assert not found.validated_on_patients and cause in found.sensitivity and "51" not in found.sensitivity


def test_a_card_without_phases_stands_for_the_portal_phase_on_ct_and_for_none_on_mr():
    assert (
        "In 40 validation patients (portal phase) the detector found 51 of 60"
        in search("portal", validation()).sensitivity
    )
    assert search("arterial portal", validation()).sensitivity.endswith("in the arterial phase alone.")
    assert not search("portal", validation(), modality=Modality.MR).validated_on_patients


def test_the_largest_validation_that_fits_is_quoted():
    checks = validation(50, ("arterial", "portal")), validation(25, ("portal",))
    for phases, patients in (("portal", 25), ("precontrast arterial portal", 50)):
        found = search(phases, *checks)
        assert found.validated_on_patients and found.sensitivity.startswith(f"In {patients} ")
