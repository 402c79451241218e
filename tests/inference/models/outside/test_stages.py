"""Each stage served by a program that knows the phantom's true outlines, from DICOM files to the report."""

import json

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

from dicom_node.demo.series import write_study
from inference import pipeline
from inference.anatomy.organs import organ_finder
from inference.domain.structures import Structure
from inference.domain.study import Modality
from inference.domain.veins import TumourInVein
from inference.imaging.resampling import resample_labels
from inference.models.card import ModelError
from inference.models.library import Library
from inference.models.outside.meanings import SEGMENTS
from inference.training.simulation.phantom.build import COARSE_MM, phantom_study
from inference.training.simulation.protocols import SINGLE_PHASE
from tests.support.commands import run
from tests.support.outside import add_stand_in

SEGMENT_LABELS = {number: meaning for meaning, number in SEGMENTS.items()}


@pytest.fixture(scope="module")
def phantom():
    return phantom_study(moments=SINGLE_PHASE, spacing_mm=COARSE_MM)


@pytest.fixture(scope="module")
def study(phantom, tmp_path_factory):
    write_study(phantom.study, folder := tmp_path_factory.mktemp("study"))
    return folder


def add(folder, name, phantom, values, labels=None, **fields):
    sitk.WriteImage(phantom.anatomy.grid.image(values.astype(np.uint8)), path := folder / f"{name}.nii")
    return add_stand_in(folder, path, name, labels, **fields)


def findings(phantom, library):
    return pipeline.analyse(pipeline.Survey(phantom.study, phantom.protocol, organ_finder(library)), library)


def slabs(phantom):
    """Eight segments that no network would draw, in a liver that is somewhat too small."""
    columns = np.nonzero(liver := phantom.anatomy.liver)[2]
    numbers = np.digitize(np.indices(liver.shape)[2], np.quantile(columns, np.arange(8) / 8))
    return numbers * liver, numbers * ndimage.binary_erosion(liver)


@pytest.mark.parametrize(("modality", "segments"), [(Modality.CT, "couinaud"), (Modality.MR, "mr-couinaud")])
def test_every_stage_keeps_its_outside_models_voxels(tmp_path, modality, segments):
    phantom = phantom_study(0, modality, moments=SINGLE_PHASE, spacing_mm=COARSE_MM)
    truth, prefix = phantom.anatomy, modality.lower()
    veins = (truth.structures == Structure.PORTAL_VEIN) + 2 * (truth.structures == Structure.VENA_CAVA)
    add(tmp_path, f"{prefix}-organs", phantom, truth.liver + 2 * truth.spleen, {1: "liver", 2: "spleen"})
    add(tmp_path, f"{prefix}-lesions", phantom, truth.lesions > 0)
    add(tmp_path, segments, phantom, slabs(phantom)[1], SEGMENT_LABELS)
    add(tmp_path, f"{prefix}-veins", phantom, veins, {1: "portal_vein", 2: "vena_cava"})

    found = findings(phantom, Library(tmp_path))
    anatomy = found.anatomy

    def true(values):
        return resample_labels(values, truth.grid, anatomy.grid)

    assert (anatomy.liver != true(truth.liver)).sum() < 0.002 * truth.liver.sum()
    assert np.array_equal(anatomy.spleen, true(truth.spleen))
    assert np.array_equal(anatomy.lesions > 0, true(truth.lesions > 0))
    assert [lesion.confidence for lesion in found.lesions] == [None] * 3
    assert anatomy.segments[anatomy.liver].all()
    assert (anatomy.segments == true(slabs(phantom)[0]))[anatomy.liver].mean() > 0.95
    assert resample_labels(anatomy.veins.kinds, anatomy.veins.grid, anatomy.grid)[true(veins == 1)].mean() > 0.8
    assert len(found.veins.distances_mm) == 3
    assert sum(card.version == "stand-in" for card in found.models) == 4
    assert sum("No validation of it on patients" in each for each in found.limitations) == 4
    if modality is Modality.MR:
        assert found.veins.tumour_in_vein is TumourInVein.NOT_ASSESSABLE and not found.veins.patent


def test_vessels_without_names_take_those_of_our_veins(tmp_path, phantom):
    ours = findings(phantom, Library()).anatomy
    marks = resample_labels(ours.veins.kinds, ours.veins.grid, phantom.anatomy.grid)
    lower = np.indices(marks.shape)[0] < np.nonzero(phantom.anatomy.liver)[0].mean()
    add(tmp_path, "ct-veins", phantom, (marks > 0) & lower, {1: "vein"})
    found = findings(phantom, Library(tmp_path)).anatomy
    kinds = resample_labels(found.veins.kinds, found.veins.grid, phantom.anatomy.grid)
    inner = ndimage.binary_erosion(phantom.anatomy.liver, iterations=2) & np.isin(marks, (1, 2))
    assert (kinds == marks)[inner & lower].mean() > 0.9 and (kinds > 0)[inner & ~lower].mean() < 0.1


def test_nothing_marked_is_not_reported_as_no_lesion(tmp_path, phantom, study):
    add(tmp_path, "ct-lesions", phantom, phantom.anatomy.spleen)
    shown = run("analyse", study, "--out", tmp_path / ".out", "--models-dir", tmp_path).stdout
    assert "Lesions cannot be excluded" in shown and "sensitivity has not been measured here" in shown
    page = (tmp_path / ".out/report.html").read_text()
    assert "marked something outside the liver" in page and "It gives no confidence" in page


def test_the_results_name_the_model_and_give_no_confidence(tmp_path, phantom, study):
    add(tmp_path, "ct-lesions", phantom, phantom.anatomy.lesions > 0, phases=("portal",))
    run("analyse", study, "--out", tmp_path / ".out", "--models-dir", tmp_path)
    written = json.loads((tmp_path / ".out/findings.json").read_text())
    assert [lesion["confidence"] for lesion in written["lesions"]] == [None] * 3
    assert "ct-lesions stand-in, an outside model with no test" in (tmp_path / ".out/report.html").read_text()


def test_a_failure_ends_the_analysis_without_results(tmp_path, study):
    add_stand_in(tmp_path, "fail")
    failed = run("analyse", study, "--out", tmp_path / ".out", "--models-dir", tmp_path, exit_code=1)
    assert "no weights were found" in failed.output and not list(tmp_path.glob(".out/*"))


def test_ours_stands_in_where_a_phase_is_missing_and_is_never_scored_for_it(tmp_path, phantom):
    model = add_stand_in(tmp_path, "fail", phases=("arterial", "portal"))
    found = findings(phantom, Library(tmp_path))
    assert found.lesions and model.card not in found.models and "outside" not in found.search.sensitivity
    assert any("not used for the lesions: the study has no usable arterial" in each for each in found.limitations)
    with pytest.raises(ModelError, match="needs the arterial phase"):
        findings(phantom, Library(on_trial=model))


@pytest.mark.parametrize("with_outside_detector", [False, True])
def test_lesions_are_found_in_liver_that_an_outside_model_leaves_out(tmp_path, phantom, with_outside_detector):
    truth = phantom.anatomy
    left = np.isin(slabs(phantom)[0], (6, 7, 8)) & ~ndimage.binary_dilation(truth.lesions > 0, iterations=2)
    add(tmp_path, "ct-organs", phantom, left, {1: "liver"})
    if with_outside_detector:
        add(tmp_path, "ct-lesions", phantom, truth.lesions > 0)
    found = findings(phantom, Library(tmp_path))
    hit = truth.lesions[resample_labels(found.anatomy.lesions, found.anatomy.grid, truth.grid) > 0]
    assert set(hit) >= {1, 2, 3}
    assert any("very differently" in each for each in found.limitations)
