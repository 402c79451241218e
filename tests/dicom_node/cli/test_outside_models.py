"""A site's way with other people's programs: `models add`, `check`, `evaluate` and `compare`."""

import json
import re
import sys

import numpy as np
import pytest
import SimpleITK as sitk

from inference.domain.structures import Structure
from inference.models.adding.totalsegmentator import TASKS
from inference.models.card import read_card
from inference.models.library import Library
from inference.models.names import Stage
from inference.models.outside.meanings import meaning_of
from inference.models.outside.serving import label_volumes
from inference.training.simulation.phantom.build import COARSE_MM, phantom_study
from inference.training.simulation.protocols import SINGLE_PHASE
from tests.support.commands import run
from tests.support.network import free_port
from tests.support.outside import BLOCK, GRID, STAND_IN, add_stand_in, block

TOTALSEGMENTATOR = f"""#!{sys.executable}
import json, os, runpy, sys
if sys.argv[1:] == ["--version"]:
    sys.exit(print("2.18.0"))
assert json.load(open(os.environ["TOTALSEG_HOME_DIR"] + "/config.json"))["send_usage_stats"] is False
assert sorted(os.listdir(os.environ["TOTALSEG_WEIGHTS_PATH"])) == ["Dataset297_a", "Dataset591_a"]
sys.argv[1:] = ["bright", *(sys.argv[sys.argv.index(option) + 1] for option in ("-o", "-i"))]
runpy.run_path("{STAND_IN}")
"""
DATASET = {"channel_names": {"0": "CT"}, "file_ending": ".nii.gz"}
DATASET["labels"] = {"background": 0, "Liver": 1, "liver_tumour": 2, "vessel": 3}


@pytest.fixture
def totalsegmentator(tmp_path):
    (program := tmp_path / "TotalSegmentator").write_text(TOTALSEGMENTATOR)
    program.chmod(0o755)
    for number in {number for task in TASKS.values() for numbers in task.datasets.values() for number in numbers}:
        (folder := tmp_path / f"weights/Dataset{number:03}_a").mkdir(parents=True)
        (folder / "checkpoint_final.pth").write_text("weights")
    return "--program", program, "--weights", tmp_path / "weights", "--models-dir", tmp_path / "site"


@pytest.fixture
def results(tmp_path):
    folder = tmp_path / "Dataset003_Liver/nnUNetTrainer__nnUNetPlans__3d_fullres"
    for fold in ("fold_0", "fold_1", "fold_2"):
        (folder / fold / "validation").mkdir(parents=True)
        (folder / fold / ("checkpoint_latest.pth" if fold == "fold_2" else "checkpoint_final.pth")).write_text("w")
    sitk.WriteImage(sitk.DICOMOrient(sitk.Image(2, 2, 2, sitk.sitkUInt8), "LAS"), folder / "fold_0/validation/a.nii.gz")
    (folder / "dataset.json").write_text(json.dumps(DATASET))
    plans = {"dataset_name": "Dataset003_Liver", "configurations": {"3d_fullres": {}}}
    (folder / "plans.json").write_text(json.dumps(plans))
    return folder


def add_nnunet(folder, site, *options, exit_code=0):
    words = "--as", "ct-lesions", "--program", sys.executable, "--models-dir", site
    return run("models", "add", "nnunet", folder, *words, *options, exit_code=exit_code).output


def test_each_task_of_totalsegmentator_takes_its_place_and_runs_without_statistics(totalsegmentator, tmp_path):
    for task in TASKS:
        run("models", "add", "totalsegmentator", task, *totalsegmentator)
    listed = run("models", "--models-dir", tmp_path / "site").stdout
    assert listed.count("TotalSegmentator 2.18.0") == listed.count("NOT tested on patients here") == 7
    model = Library(tmp_path / "site").require("ct-lesions")
    assert label_volumes(model, [block()], GRID).mask_on(GRID, "lesion")[BLOCK].all()


def test_weights_that_it_would_download_during_an_analysis_are_asked_for(totalsegmentator, tmp_path):
    (tmp_path / "weights/Dataset297_a").rename(tmp_path / "elsewhere")
    refused = run("models", "add", "totalsegmentator", "liver_lesions", *totalsegmentator, exit_code=1)
    assert "Run `totalseg_download_weights -t total_fast`" in refused.output


def test_an_nnunet_brings_its_labels_finished_folds_and_orientation(results, tmp_path):
    add_nnunet(results.parent, tmp_path / "site")
    card = read_card(tmp_path / "site/ct-lesions")
    assert (card.runs.labels, card.runs.orientation) == ({1: "liver", 2: "lesion", 3: "background"}, "LAS")
    assert "-d Dataset003_Liver -tr nnUNetTrainer -p nnUNetPlans -c 3d_fullres -f 0 1 -" in " ".join(card.runs.command)
    assert len(card.sha256) == 4


def test_an_nnunet_of_regions_writes_them_in_their_order(results, tmp_path):
    regions = {"labels": {"background": 0, "whole liver": [1, 2], "tumor": [2]}, "regions_class_order": [1, 2]}
    (results / "dataset.json").write_text(json.dumps(DATASET | regions))
    assert "Labels: 1 liver, 2 lesion\n" in add_nnunet(results, tmp_path / "site")


@pytest.mark.parametrize("name", ["ICC", "intrahepatic CCA", "liver necrosis"])
def test_a_label_that_may_be_a_lesion_is_never_ignored_unasked(results, tmp_path, name):
    (results / "dataset.json").write_text(json.dumps(DATASET | {"labels": {"liver": 1, "HCC": 2, name: 3}}))
    assert "--label 3=lesion or 3=background" in add_nnunet(results, tmp_path / "site", exit_code=1)
    assert "Labels: 1 liver, 2 lesion, 3 lesion\n" in add_nnunet(results, tmp_path / "site", "--label", "3=lesion")


def test_a_script_that_the_program_would_not_find_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(STAND_IN.parent)
    words = "--as", "ct-lesions", "--label", "1=lesion", "--models-dir", tmp_path, "--", sys.executable
    refused = run("models", "add", "program", *words, STAND_IN.name, "x" * 300, "{labels}", "{image}", exit_code=1)
    assert "give the full path of stand_in.py" in refused.output


def test_what_an_nnunet_leaves_open_is_asked_for(results, tmp_path):
    assert "no results folder" in add_nnunet(tmp_path, tmp_path / "site", exit_code=1)
    assert "no fold_2/checkpoint_final" in add_nnunet(results, tmp_path / "site", "--fold", 2, exit_code=1)
    (results / "fold_0/validation/a.nii.gz").unlink()
    assert "give --orientation" in add_nnunet(results, tmp_path / "site", exit_code=1)
    (results / "dataset.json").write_text(json.dumps(DATASET | {"channel_names": {"0": "a", "1": "b"}}))
    assert "reads 2 channels" in add_nnunet(results, tmp_path / "site", exit_code=1)


@pytest.mark.parametrize(
    ("stage", "names"),
    [
        (Stage.ORGANS, {"inferior_vena_cava": "vena_cava", "superior_vena_cava": "background", "Liver": "liver"}),
        (Stage.LESIONS, {"cancer": "lesion", "kidney tumor": "background", "HCC": "lesion"}),
        (Stage.SEGMENTS, {"Segment IVb": "segment_4", "liver_segment_8": "segment_8", "S4a": "segment_4"}),
        (Stage.VEINS, {"Hepatic vessel": "vein", "hepatic_veins": "hepatic_vein", "Tumour": "background"}),
    ],
)
def test_the_names_of_labels_are_understood(stage, names):
    assert {name: meaning_of(name, stage) for name in names} == names


def test_check_runs_each_outside_model_on_the_phantom(tmp_path, monkeypatch):
    words = "--as", "ct-lesions", "--label", "1=lesion", "--models-dir", tmp_path / "site", "--"
    run("models", "add", "program", *words, sys.executable, STAND_IN, "bright", "{labels}", "{image}")
    add_stand_in(tmp_path / "site", "fail", "ct-organs", {1: "liver"})
    config = tmp_path / "config.toml"
    run("init", "--port", free_port(), "--console-port", free_port(), config=config)
    config.write_text(config.read_text().replace("[node]", '[node]\nmodels_dir = "site"'))
    monkeypatch.setattr("logging.root.handlers", [])  # as in the command's own process
    result = run("check", "--json", config=config, exit_code=1)
    checks = {each["subject"]: each for each in json.loads(result.stdout)}
    assert not result.stderr
    assert checks["ct-lesions"]["verdict"] == "ok" and "ran on the phantom" in checks["ct-lesions"]["detail"]
    assert checks["ct-organs"]["verdict"] == "failed" and "no weights were found" in checks["ct-organs"]["detail"]


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    folder, made = tmp_path_factory.mktemp("cohort"), phantom_study(moments=SINGLE_PHASE, spacing_mm=COARSE_MM)
    truth = made.anatomy
    veins = truth.liver & (made.study.volumes[0].pixels > 150) & (truth.lesions == 0)
    masks = {"mask": truth.liver + np.uint8(1) * (truth.lesions > 0), "lesions": truth.lesions > 0, "veins": veins}
    assert veins.any() and Structure.LESION in masks["mask"]
    for name, mask in masks.items():
        sitk.WriteImage(truth.grid.image(mask.astype(np.uint8)), folder / f"{name}.nii")
    sitk.WriteImage(truth.grid.image(made.study.volumes[0].pixels), folder / "image.nii")
    (folder / "cohort.csv").write_text(
        "case,patient,image,mask,veins,simulated,phase\n1,A,image.nii,mask.nii,veins.nii,yes,portal\n"
    )
    return folder / "cohort.csv"


def test_it_is_scored_for_what_it_outlines_itself_and_cannot_be_fine_tuned(cohort, tmp_path):
    model = add_stand_in(tmp_path, cohort.with_name("lesions.nii")).folder
    words = "evaluate", "ct-lesions", cohort, "--model", model, "--report", tmp_path / "report.html"
    assert "which patients it has seen" in run(*words, exit_code=1).output
    run(*words, "--all-unseen")
    [validation] = read_card(model).validation
    assert (validation.figures["lesion_dice"], validation.figures["found_from_10_mm"]) == (1, 3)
    assert not {"liver_dice", "vein_dice"} & validation.figures.keys()
    refused = run("train", "ct-lesions", cohort, "--out", tmp_path / "new", "--start-from", model, exit_code=1)
    assert "is an outside model" in refused.output


def test_a_case_without_its_phases_is_left_out(cohort, tmp_path):
    model = add_stand_in(tmp_path, "fail", phases=("arterial",)).folder
    refused = run("evaluate", "ct-lesions", cohort, "--model", model, "--all-unseen", exit_code=1)
    assert "1 is left out, as it states no arterial phase" in refused.output


def test_a_vein_model_is_compared_with_our_detectors_veins(cohort, tmp_path):
    model = add_stand_in(tmp_path, cohort.with_name("veins.nii"), "ct-veins", {1: "vein"}).folder
    shown = run("compare", cohort, "--candidate", model, "--report", tmp_path / "report.html").stdout
    ours, theirs = map(float, re.search(r"(?i)vein dice +([\d.]+) +([\d.]+)", shown).groups())
    assert 0 < ours < theirs and theirs > 0.9
