"""A data scientist's way from a cohort to an installed segmentation model."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage
from typer.testing import CliRunner

from dicom_node.cli import application
from dicom_node.demo.series import write_study
from dicom_node.reading.cohort import cohort_reader
from inference.domain.protocol import Phase
from inference.domain.structures import Structure
from inference.domain.study import Modality
from inference.models.card import read_card, write_card
from inference.models.library import SHIPPED
from inference.training.cards import digest
from inference.training.prepared import SIMULATION_NOTE
from inference.training.sampling.scans import UNSURE
from inference.training.segmentation.cohort import list_cases, read_case
from inference.training.simulation.phantom.build import COARSE_MM, phantom_study
from inference.training.simulation.protocols import SINGLE_PHASE, THREE_PHASE
from inference.training.tables import TableError
from tests.support.bundles import assert_monai_accepts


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
    sitk.WriteImage(image + 2000, folder / "shifted.nii")
    sitk.WriteImage(replace(anatomy.grid, origin_mm=(-300, -140, -125)).image(labels), folder / "moved.nii")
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
    assert_monai_accepts(model, tmp_path)

    evaluated = run("evaluate", "ct-lesions", decathlon, "--model", model, "--report", page)
    assert evaluated.exit_code == 0, evaluated.output
    [validation] = read_card(model).validation
    assert (validation.on, validation.patients) == ("simulation", 1)
    assert (validation.phases, validation.figures["patients_from_10_mm"]) == (("portal",), 1)
    assert validation.figures["liver_dice"] > 0.85 and validation.figures["lesions_from_10_mm"] == 3
    assert "data:image/png" in page.read_text() and "come from simulation" in page.read_text()

    listed = {card["name"]: card for card in json.loads(run("models", "--json", "--models-dir", model.parent).stdout)}
    assert listed["ct-lesions"]["folder"] == str(model) and not listed["ct-lesions"]["validated_on_patients"]
    assert "not an empty folder" in run("train", "ct-lesions", decathlon, "--out", model).output
    assert "was trained on" in run("evaluate", "ct-lesions", decathlon, "--model", model, "--all-unseen").output

    renamed = decathlon / "renamed.csv"
    renamed.write_text(
        "case,patient,split,image,mask\na,a,test,liver_0.nii,mask_0.nii\nb,b,test,liver_1.nii,mask_1.nii"
    )
    assert "trained on these images" in run("evaluate", "ct-lesions", renamed, "--model", model).output
    renamed.write_text(renamed.read_text().replace("a,a,", "a,liver_0,").replace("b,b,", "b,liver_1,"))
    assert "a patient of this name" in run("evaluate", "ct-lesions", renamed, "--model", model).output

    renamed.write_text(
        "case,patient,image,mask,rough,proposed\n" + "".join(f"{n},{n},liver_{n}.nii,mask_{n}.nii,y,y\n" for n in "01")
    )
    compared = run("compare", renamed, "--candidate", model, "--report", page).stdout
    assert "The candidate model was trained on 1 of these patients, who is left out." in compared
    assert "Liver Dice" in compared and "Lesion Dice" not in compared
    assert "Sensitivity from 10 mm" in compared and "data:image/png" in page.read_text()


def test_of_an_approximate_lesion_only_the_middle_is_marked(decathlon):
    manifest = decathlon / "approximate.csv"
    manifest.write_text("case,patient,image,mask,labels\na,a,liver_0.nii,mask_0.nii,2=approximate lesion")
    scan = read_case(list_cases(manifest, "mask", 0)[0], "mask", Modality.CT, cohort_reader())
    lesions, unsure = scan.labels == Structure.LESION, scan.marks == UNSURE
    taught = (scan.marks > 0) & ~unsure
    assert 0 < taught.sum() < lesions.sum() / 3 and lesions[taught].all()
    assert unsure[ndimage.binary_dilation(lesions) & ~taught].all()


def test_a_model_is_not_evaluated_on_patients_that_it_may_have_seen(decathlon, tmp_path):
    refused = run("evaluate", "ct-organs", decathlon, "--model", tmp_path / "ct-organs")
    assert refused.exit_code == 1 and "may have seen these patients" in refused.output
    assert not (tmp_path / "ct-organs").exists()


@pytest.mark.parametrize(
    "details",
    [{"training_patients": ["ca978112ca1b"]}, {"training_patients_digest": "a326618a43"}],
    ids=["a digest for each patient", "one digest for all, as in 0.1.0"],
)
@pytest.mark.parametrize(
    ("option", "refusal"), [(["--all-unseen"], "was trained on"), (["--fold", 0], "may have seen these patients")]
)
def test_a_card_of_either_scheme_refuses_its_training_patients(decathlon, tmp_path, details, option, refusal):
    folder = shutil.copytree(SHIPPED / "ct-organs", tmp_path / "ct-organs")
    write_card(folder, read_card(folder).model_copy(update={"details": details}))
    (decathlon / "seen.csv").write_text("case,patient,split,image,mask\na,a,train,liver_0.nii,mask_0.nii\n")
    assert refusal in run("evaluate", "ct-organs", decathlon / "seen.csv", "--model", folder, *option).output


def test_a_shipped_model_is_evaluated_as_a_copy(decathlon, tmp_path):
    words = "evaluate", "ct-organs", decathlon, "--all-unseen", "--report", tmp_path / "report.html", "--model"
    assert "would replace this card" in run(*words, SHIPPED / "ct-organs").output
    assert run(*words, tmp_path / "ct-organs").exit_code == 0
    *earlier, latest = read_card(tmp_path / "ct-organs").validation
    assert tuple(earlier) == read_card(SHIPPED / "ct-organs").validation and latest.figures["liver_dice"] > 0.85


WITH_TORCH_AND_MONAI_ALONE = """
import importlib.metadata as metadata, re, runpy, sys

def plain(name):
    return re.match(r"[\\w.-]+", name)[0].lower().replace("_", "-")

installed, needed = {plain(each.name): each for each in metadata.distributions()}, ["liver-node", "monai"]
for name in needed:
    if name != "liver-node" and name in installed:
        needed += {plain(line) for line in installed[name].requires or () if "extra" not in line} - set(needed)
for module, owners in metadata.packages_distributions().items():
    if not {*map(plain, owners)} & {*needed}:
        sys.modules.setdefault(module, None)
assert sys.modules["scipy"] is None
runpy.run_module("inference.training.segmentation.portable", run_name="__main__")
"""


def test_a_cohort_is_prepared_here_and_trained_where_there_is_only_torch_and_monai(decathlon, tmp_path):
    (decathlon / "named.csv").write_text(
        "case,patient,split,image,mask\nMustermann_1,Mustermann,train,liver_0.nii,mask_0.nii\n"
    )
    here, there = tmp_path / "here", tmp_path / "there"
    words = "train", "ct-lesions", decathlon / "named.csv", "--fine-tune", "--steps", 1, "--out"
    split = *words, tmp_path / "split", "--prepare", here
    assert "segmentation.portable here" in run(*split).output and not (tmp_path / "split").exists()
    assert "has no trained.pt yet" in run(*split).output
    [scan] = here.rglob("*.npz")
    written = (here / "job.json").read_text() + str(np.load(scan)["about"]) + scan.name
    assert not any(word in written.lower() for word in ("mustermann", "liver_0", digest("mustermann")))

    shutil.copytree(here, there)
    subprocess.run([sys.executable, "-c", WITH_TORCH_AND_MONAI_ALONE, there, "--workers", "1"], check=True)
    (here / "trained.pt").write_bytes((there / "trained.pt").read_bytes()[:9999])
    assert "trained.pt is missing or damaged" in run(*split).output
    shutil.copy(there / "trained.pt", here)
    assert "other options or another cohort" in run(*split, "--seed", 1).output
    assert run(*split).exit_code == 0 and run(*words, tmp_path / "whole").exit_code == 0
    assert read_card(tmp_path / "split") == read_card(tmp_path / "whole")


def test_a_folder_with_other_files_is_not_prepared_into(decathlon, tmp_path):
    refused = run("train", "ct-organs", decathlon, "--out", tmp_path / "model", "--prepare", decathlon)
    assert refused.exit_code == 1 and "is not empty" in refused.output


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("liver_0.nii,organs_0.nii,", "has labels up to 8"),
        ("liver_0.nii,mask_0.nii,1=lever", "labels is '1=lever'"),
        ("liver_0.nii,mask_0.nii,9=liver", "marks no liver"),
        ("dataset.json,mask_0.nii,", "no NIfTI image"),
        ("shifted.nii,mask_1.nii,", "CT must be in Hounsfield units"),
        ("liver_1.nii,moved.nii,", "lies outside the image"),
        ("absent.nii,mask_0.nii,", "does not exist"),
    ],
)
def test_a_faulty_case_is_named_with_its_line(decathlon, row, cause):
    (decathlon / "cohort.csv").write_text(f"case,patient,image,mask,labels\na,a,{row}\n")
    with pytest.raises(TableError, match=f"line 2: .*{cause}"):
        read_case(list_cases(decathlon / "cohort.csv", "mask", 0)[0], "mask", Modality.CT, cohort_reader())


def test_a_ct_is_not_taken_for_mr(decathlon, tmp_path):
    (decathlon / "unstated.csv").write_text("case,patient,split,image,mask\na,a,train,liver_0.nii,mask_0.nii\n")
    assert "Check its modality" in run("train", "mr-organs", decathlon / "unstated.csv", "--out", tmp_path).output


def read_seg(decathlon, names, column="mask", labels=""):
    """A SEG whose second segment lies within its first."""

    def segmentation(path, grid):
        numbers = np.zeros(grid.shape, np.uint16)
        numbers[5:10, 20:40, 20:40], numbers[7, 30, 30] = 1, 2
        return numbers, dict(enumerate(names, start=1))

    (decathlon / "seg.csv").write_text(f"case,patient,image,{column},labels\na,a,liver_0.nii,dataset.json,{labels}\n")
    [case] = list_cases(decathlon / "seg.csv", column, 0)
    return read_case(case, column, Modality.CT, replace(cohort_reader(), segmentation=segmentation)).labels[
        7, 30, 29:31
    ]


@pytest.mark.parametrize("name", ["Tumor_1", "Hepatocellular carcinoma", "Neoplasm, Primary", "Liver cyst"])
def test_a_lesion_is_known_by_its_usual_names(decathlon, name):
    assert list(read_seg(decathlon, ["Liver", name])) == [Structure.LIVER, Structure.LESION]


@pytest.mark.parametrize("name", ["Segment_2", "adrenal_gland_right"])
def test_an_unknown_segment_in_the_liver_is_taken_for_liver_only_on_request(decathlon, name):
    with pytest.raises(TableError, match=f"'{name}' lies in the liver"):
        read_seg(decathlon, ["Liver", name])
    assert list(read_seg(decathlon, ["Liver", name], labels="1=liver")) == [Structure.LIVER, Structure.LIVER]


def test_a_numbered_tumour_is_no_couinaud_segment(decathlon):
    assert list(read_seg(decathlon, ["Liver segment IVa", "Tumour 2"], "segments")) == [4, 0]


def test_a_seg_picks_its_volume_from_a_dicom_folder(tmp_path):
    made = phantom_study(0, Modality.CT, moments=THREE_PHASE, spacing_mm=COARSE_MM)
    write_study(made.study, tmp_path / "dicom")
    assert run("analyse", tmp_path / "dicom", "--out", tmp_path / "out").exit_code == 0
    (tmp_path / "cohort.csv").write_text("case,patient,image,mask\na,a,dicom,out/ai_seg_01.dcm\n")
    case = read_case(list_cases(tmp_path / "cohort.csv", "mask", 0)[0], "mask", Modality.CT, cohort_reader())
    findings = json.loads((tmp_path / "out/findings.json").read_text())
    portal = next(call.volume for call in made.protocol.calls if call.phase is Phase.PORTAL)
    assert np.allclose(case.volume.pixels, portal.pixels, atol=1)
    liver_ml = np.isin(case.labels, (Structure.LIVER, Structure.LESION)).sum() * case.volume.grid.voxel_ml
    assert liver_ml == pytest.approx(findings["liver"]["volume_ml"], abs=1)
    assert (case.labels == Structure.LESION).any()
