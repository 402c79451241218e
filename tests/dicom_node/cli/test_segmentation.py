"""A data scientist's way from a cohort to an installed segmentation model."""

import json
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from typer.testing import CliRunner

from dicom_node.cli import application
from dicom_node.demo.series import write_study
from dicom_node.labelled import READER
from inference.models.card import read_card
from inference.phases.protocol import Phase
from inference.structures import Structure
from inference.study import Modality
from inference.tables import TableError
from inference.training.examination import SIMULATION_NOTE
from inference.training.segmentation.cohort import list_cases, read_case
from inference.training.segmentation.recipes import RECIPES
from inference.training.segmentation.train import scan_of
from inference.training.simulation.phantom.build import COARSE_MM, phantom_study
from inference.training.simulation.protocols import SINGLE_PHASE, THREE_PHASE


def run(*words):
    return CliRunner().invoke(application(), [str(word) for word in words])


@pytest.fixture(scope="module")
def decathlon(tmp_path_factory):
    folder = tmp_path_factory.mktemp("Task03_Liver")
    for seed in range(2):
        made = phantom_study(seed, Modality.CT, moments=SINGLE_PHASE, spacing_mm=COARSE_MM)
        volume, anatomy = made.study.volumes[0], made.anatomy
        image = sitk.DICOMOrient(volume.grid.image(volume.pixels), "RAS")
        image.SetMetaData("ITK_FileNotes", SIMULATION_NOTE)
        sitk.WriteImage(image, folder / f"liver_{seed}.nii")
        labels = anatomy.liver.astype(np.uint8) + (anatomy.lesions > 0)
        sitk.WriteImage(anatomy.grid.image(labels), folder / f"mask_{seed}.nii")
        sitk.WriteImage(anatomy.grid.image(anatomy.structures), folder / f"organs_{seed}.nii")
    dataset = {
        "modality": {"0": "CT"},
        "labels": {"0": "background", "1": "liver", "2": "cancer"},
        "training": [{"image": f"./liver_{seed}.nii", "label": f"./mask_{seed}.nii"} for seed in range(2)],
    }
    (folder / "dataset.json").write_text(json.dumps(dataset))
    return folder


def test_a_model_is_fine_tuned_evaluated_and_installed(decathlon, tmp_path):
    model, page = tmp_path / "models/ct-lesions", tmp_path / "report.html"
    trained = run(
        "train", "ct-lesions", decathlon, "--out", model, "--fine-tune", "--steps", 1, "--source", "Our scans"
    )
    assert trained.exit_code == 0, trained.output
    card = read_card(model)
    assert "Our scans" in card.training_data and "non-commercial" in card.terms.lower() and not card.validation

    evaluated = run("evaluate", "ct-lesions", decathlon, "--model", model, "--report", page)
    assert evaluated.exit_code == 0, evaluated.output
    [validation] = read_card(model).validation
    assert (validation.on, validation.patients) == ("simulation", 1)
    assert validation.figures["liver_dice"] > 0.85 and validation.figures["lesions_from_10_mm"] == 3
    assert "data:image/png" in page.read_text() and "come from simulation" in page.read_text()

    listed = {card["name"]: card for card in json.loads(run("models", "--json", "--models-dir", model.parent).stdout)}
    assert listed["ct-lesions"]["folder"] == str(model) and not listed["ct-lesions"]["validated_on_patients"]
    assert "is not empty" in run("train", "ct-lesions", decathlon, "--out", model).output
    assert "was trained on" in run("evaluate", "ct-lesions", decathlon, "--model", model, "--all-unseen").output


def test_a_model_is_not_evaluated_on_patients_that_it_may_have_seen(decathlon, tmp_path):
    refused = run("evaluate", "ct-organs", decathlon, "--model", tmp_path / "ct-organs")
    assert refused.exit_code == 1 and "may have seen these patients" in refused.output


@pytest.mark.parametrize("name", RECIPES)
def test_every_recipe_draws_patches_of_its_shape_and_classes(decathlon, name):
    recipe = RECIPES[name]
    scan = scan_of(read_case(list_cases(decathlon, "mask", 0)[0], "mask", Modality.CT, READER), recipe)
    batch = replace(recipe, patch=(16, 48, 48)).batches([scan])
    patches = [patch for seed in range(8) for patch in batch(np.random.default_rng(seed), False)]
    assert all(patch.image.shape == (1, 16, 48, 48) and patch.image.abs().max() <= 2 for patch in patches)
    assert 0 < max(int(patch.labels.max()) for patch in patches) < recipe.task.classes


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("liver_0.nii,organs_0.nii,", "has labels up to 8"),
        ("liver_0.nii,mask_0.nii,1=lever", "labels is '1=lever'"),
        ("liver_0.nii,mask_0.nii,9=liver", "marks no liver"),
        ("dataset.json,mask_0.nii,", "no NIfTI image"),
        ("absent.nii,mask_0.nii,", "does not exist"),
    ],
)
def test_a_faulty_case_is_named_with_its_line(decathlon, row, cause):
    (decathlon / "cohort.csv").write_text(f"case,patient,image,mask,labels\na,a,{row}\n")
    with pytest.raises(TableError, match=f"line 2: .*{cause}"):
        read_case(list_cases(decathlon / "cohort.csv", "mask", 0)[0], "mask", Modality.CT, READER)


def test_a_seg_picks_its_volume_from_a_dicom_folder(tmp_path):
    made = phantom_study(0, Modality.CT, moments=THREE_PHASE, spacing_mm=COARSE_MM)
    write_study(made.study, tmp_path / "dicom")
    assert run("analyse", tmp_path / "dicom", "--out", tmp_path / "out").exit_code == 0
    (tmp_path / "cohort.csv").write_text("case,patient,image,mask\na,a,dicom,out/ai_seg_01.dcm\n")
    case = read_case(list_cases(tmp_path / "cohort.csv", "mask", 0)[0], "mask", Modality.CT, READER)
    findings = json.loads((tmp_path / "out/findings.json").read_text())
    portal = next(call.volume for call in made.protocol.calls if call.phase is Phase.PORTAL)
    assert np.allclose(case.volume.pixels, portal.pixels, atol=1)
    liver_ml = np.isin(case.labels, (Structure.LIVER, Structure.LESION)).sum() * case.volume.grid.voxel_ml
    assert liver_ml == pytest.approx(findings["liver"]["volume_ml"], abs=1)
    assert (case.labels == Structure.LESION).any()
