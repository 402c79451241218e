"""The manifest's columns for further phases, veins and doubtful outlines."""

from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

from dicom_node.demo.series import write_study
from dicom_node.reading.cohort import cohort_reader
from inference.domain.protocol import Phase
from inference.domain.structures import Structure
from inference.domain.study import Modality
from inference.models.card import read_card
from inference.models.library import Library
from inference.training.sampling.scans import UNSURE, VEIN
from inference.training.segmentation import scores
from inference.training.segmentation.cohort import list_cases, read_case
from inference.training.segmentation.preparing import scan_of
from inference.training.segmentation.recipes import RECIPES
from inference.training.simulation.phantom.build import COARSE_MM, phantom_study
from inference.training.simulation.protocols import THREE_PHASE
from inference.training.tables import TableError
from tests.support.commands import run

ALL = "1=liver 2=lesion 3=lesion 4=lesion"
RECIPE = RECIPES["ct-lesions"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A study as DICOM and as NIfTI. Its mask has the liver as 1, and three lesions as 2 to 4."""
    folder, made = tmp_path_factory.mktemp("cohort"), phantom_study(0, moments=THREE_PHASE, spacing_mm=COARSE_MM)
    write_study(made.study, folder / "dicom")
    for call in made.protocol.calls:
        sitk.WriteImage(call.volume.grid.image(call.volume.pixels), folder / f"{call.phase}.nii")
    anatomy, portal = made.anatomy, made.protocol.reference.volume.pixels
    mask = np.where(anatomy.lesions, anatomy.lesions + 1, anatomy.liver).astype(np.uint8)
    sitk.WriteImage(anatomy.grid.image(mask), folder / "mask.nii")
    sitk.WriteImage(anatomy.grid.image((portal > 150).astype(np.uint8)), folder / "veins.nii")
    return folder


def manifest(folder, **cells):
    cells = {"case": "a", "patient": "a", "image": "portal.nii", "mask": "mask.nii", "labels": ALL} | cells
    (folder / "cohort.csv").write_text(f"{','.join(cells)}\n{','.join(cells.values())}\n")
    return folder / "cohort.csv"


def read(folder, reader=None, **cells):
    [case] = list_cases(manifest(folder, **cells), "mask", 0)
    return read_case(case, "mask", Modality.CT, reader or cohort_reader())


def pixels(folder, phase):
    return sitk.GetArrayFromImage(sitk.ReadImage(folder / f"{phase}.nii"))


def test_further_phases_are_registered_if_the_network_reads_them(folder):
    labelled = read(folder, phase="portal", arterial="arterial.nii", adc="precontrast.nii")
    scan = scan_of(labelled, RECIPE, Library())
    [(phase, arterial)] = scan.passes
    hcc, liver = scan.marks == 1, scan.labels == Structure.LIVER
    assert phase is Phase.ARTERIAL and np.median(arterial[hcc]) > np.nanmedian(arterial[liver]) + 15
    assert not scan_of(labelled, RECIPES["mr-organs"], Library()).passes


def test_a_phase_column_that_names_the_image_gives_its_phase(folder):
    labelled = read(folder, portal="portal.nii", arterial="arterial.nii")
    assert [call.phase for call in labelled.protocol.calls] == [Phase.PORTAL, Phase.ARTERIAL]


def test_a_nifti_mask_lies_on_the_stated_phase_of_a_dicom_study(folder):
    labelled = read(folder, image="dicom", phase="arterial")
    assert np.allclose(labelled.volume.pixels, pixels(folder, "arterial"), atol=1)


def test_a_seg_on_the_arterial_pass_brings_the_other_phases_with_it(folder):
    usual = cohort_reader()
    volumes = usual.study(folder / "dicom").volumes
    arterial = next(each for each in volumes if np.allclose(each.pixels, pixels(folder, "arterial"), atol=1))
    reader = replace(usual, volume=lambda *_: arterial, segmentation=lambda *_: (pixels(folder, "mask"), {1: "Liver"}))
    (folder / "seg.dcm").touch()
    scan = scan_of(read(folder, reader, image="dicom", mask="seg.dcm"), RECIPE, Library())
    assert scan.phase is Phase.ARTERIAL and Phase.PORTAL in dict(scan.passes)


def test_veins_and_doubt_are_marked_within_the_liver(folder):
    labelled = read(folder, veins="veins.nii", labels="1=liver 2=lesion 3=lesion 4=Unsure lesion")
    assert np.unique(labelled.marks).tolist() == [0, 1, 2, VEIN, UNSURE]
    assert np.array_equal(labelled.marks == UNSURE, pixels(folder, "mask") == 4)
    assert (labelled.labels[labelled.marks >= VEIN] == Structure.LIVER).all()


def test_the_edge_of_a_rough_outline_teaches_nothing(folder):
    exact, rough = (scan_of(read(folder, rough=word), RECIPE, Library()).marks for word in ("no", "yes"))
    assert UNSURE not in exact and 0 < (rough == 1).sum() < (exact == 1).sum()
    assert set(rough[rough != exact]) == {UNSURE} and (rough[exact == 0] == UNSURE).any()


def test_the_node_draws_the_liver_that_a_mask_lacks(folder):
    scan = scan_of(read(folder, labels="2=lesion 3=lesion 4=unsure", veins="veins.nii"), RECIPE, Library())
    liver_ml = (scan.labels == Structure.LIVER).sum() * np.prod(scan.spacing_mm) / 1000
    assert liver_ml == pytest.approx((pixels(folder, "mask") == 1).sum() * np.prod(COARSE_MM) / 1000, rel=0.15)
    assert not scan.liver_is_drawn and len(scan.lesions) == 2 and scan.has_veins


def test_a_missed_lesion_that_touches_a_found_one_counts_as_missed(folder, tmp_path):
    image, mask = sitk.ReadImage(folder / "mask.nii"), pixels(folder, "mask")
    beside = ndimage.binary_dilation(mask == 2, iterations=3) & (mask == 1)
    beside &= np.roll(mask == 2, 3, axis=2) | np.roll(mask == 2, 6, axis=2)
    changed = sitk.GetImageFromArray(np.where(beside, np.uint8(5), mask))
    changed.CopyInformation(image)
    sitk.WriteImage(changed, folder / "touching.nii")
    labelled = read(folder, mask="touching.nii", labels="2=lesion 5=approximate lesion")
    scored = scores.detections(labelled.lesions, mask == 2, labelled.volume.grid)
    assert [each.found for each in scored] == [True, False]
    assert np.array_equal(labelled.lesions == 2, beside)

    cohort = manifest(folder, mask="touching.nii", split="validation", labels="2=lesion 5=approximate lesion")
    run("evaluate", "ct-lesions", cohort, "--model", tmp_path / "lesions", "--report", tmp_path / "report.html")
    assert read_card(tmp_path / "lesions").validation[-1].figures["lesions_from_10_mm"] == 2
    assert "1 scan of 1 patient from" in (tmp_path / "report.html").read_text()


def test_a_whole_study_with_lesions_alone_evaluates_a_detector_and_no_organ_model(folder, tmp_path):
    cohort = manifest(folder, image="dicom", split="validation", labels="2=lesion 3=lesion 4=unsure")
    run("evaluate", "ct-lesions", cohort, "--model", tmp_path / "lesions", "--report", tmp_path / "report.html")
    figures = read_card(tmp_path / "lesions").validation[-1].figures
    assert figures["lesions_from_10_mm"] == 2 and figures["false_lesions_per_study"] == 0
    assert "liver_dice" not in figures
    refused = run("evaluate", "ct-organs", cohort, "--model", tmp_path / "organs", exit_code=1)
    assert "its mask has no liver" in refused.output


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ({"arterial": "arterial.nii"}, "phase must say which phase image is"),
        ({"phase": "portal", "arterial_2": "absent.nii"}, "arterial_2 names .* does not exist"),
        ({"image": "dicom", "arterial": "arterial.nii"}, "image is a DICOM folder"),
        ({"image": "dicom", "phase": "t2"}, "has 0 such passes"),
        ({"veins": "absent.nii"}, "veins names .* does not exist"),
        ({"rough": "somewhat"}, "Write yes or no"),
        ({"labels": "4=unsure"}, "marks no liver"),
    ],
)
def test_a_faulty_cell_is_named_with_its_line(folder, cells, cause):
    with pytest.raises(TableError, match=f"line 2: .*{cause}"):
        read(folder, **cells)
