"""Proves the way from nnU-Net to a report with the real program: `python -m tests.benchmarks.nnunet FOLDER`.

It installs nnU-Net in FOLDER, trains a tiny two-phase model on phantoms that are stored as RAS, and then adds, checks,
evaluates and uses it. A second run keeps the environment and the model. The scores say nothing about patients.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from dicom_node.demo.series import write_study
from inference.domain.aligned import AlignedVolume
from inference.domain.protocol import Phase, PhaseCall
from inference.domain.study import Modality
from inference.models.library import Library
from inference.models.outside.serving import label_volumes
from inference.training.nifti import read_labels, read_volume
from inference.training.simulation.kinds import LesionKind
from inference.training.simulation.phantom.build import COARSE_MM, phantom_study
from inference.training.simulation.protocols import THREE_PHASE
from tests.support.network import free_port

PACKAGES = (
    ("torch==2.13.0",),
    # The one missing dependency, timm, would bring torchvision, and only nnU-Net's transformers use it.
    ("--no-deps", "nnunetv2==2.8.1", "dynamic-network-architectures==0.4.4"),
    ("acvl-utils<0.3", "batchgenerators", "batchgeneratorsv2", "blosc2", "einops", "matplotlib", "nibabel", "pandas"),
    ("requests", "scikit-image", "seaborn", "SimpleITK", "tifffile", "tqdm", "yacs"),
)
DATASET, CONFIGURATION = "Dataset901_Phantom", "tiny"
TRAINING_SEEDS, VALIDATION_SEEDS = range(10, 16), (20, 21)
LESIONS = [(LesionKind.HYPOVASCULAR_METASTASIS, 45), (LesionKind.CYST, 35), (LesionKind.HCC, 40)]
STEPS = 300
TRAINING = f"""
import torch
from nnunetv2.run.run_training import get_trainer_from_args
torch.manual_seed(0)
trainer = get_trainer_from_args("901", "{CONFIGURATION}", 0, device=torch.device("cpu"))
trainer.num_epochs, trainer.num_iterations_per_epoch, trainer.num_val_iterations_per_epoch = 3, {STEPS // 3}, 1
trainer.oversample_foreground_percent = 1.0
trainer.run_training()
trainer.inference_allowed_mirroring_axes = None
trainer.perform_actual_validation()
"""


def call(*words, **options):
    print("$", *map(str, words), flush=True)
    subprocess.run(list(map(str, words)), check=True, **options)


def write_case(seed, images, mask):
    made = phantom_study(seed, moments=THREE_PHASE[1:], lesions=LESIONS, spacing_mm=COARSE_MM)
    labels = made.anatomy.liver.astype(np.uint8) + (made.anatomy.lesions > 0)
    for path, values in zip((*images, mask), (*(each.pixels for each in made.study.volumes), labels), strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        sitk.WriteImage(sitk.DICOMOrient(made.anatomy.grid.image(values), "RAS"), path)
    return made


def train(folder, programs):
    places = {f"nnUNet_{name}": str(folder / name) for name in ("raw", "preprocessed", "results")}
    environment = os.environ | places | {"nnUNet_def_n_proc": "1", "PYTHONPATH": ""}
    raw = folder / "raw" / DATASET
    for seed in TRAINING_SEEDS:
        write_case(seed, [raw / f"imagesTr/p{seed}_000{n}.nii.gz" for n in (0, 1)], raw / f"labelsTr/p{seed}.nii.gz")
    dataset = {"channel_names": {"0": "CT", "1": "CT"}, "labels": {"background": 0, "liver": 1, "tumour": 2}}
    dataset |= {"numTraining": len(TRAINING_SEEDS), "file_ending": ".nii.gz"}
    (raw / "dataset.json").write_text(json.dumps(dataset))
    call(programs / "nnUNetv2_plan_and_preprocess", "-d", 901, "--no_pp", "-npfp", 1, env=environment)
    shrink(folder / "preprocessed" / DATASET / "nnUNetPlans.json")
    call(programs / "nnUNetv2_preprocess", "-d", 901, "-c", CONFIGURATION, "-np", 1, env=environment)
    call(programs / "python", "-c", TRAINING, env=environment | {"nnUNet_n_proc_DA": "0"})


def shrink(path):
    """Adds a configuration of three narrow levels at 5 mm to the plans."""
    plans = json.loads(path.read_text())
    network = json.loads(json.dumps(plans["configurations"]["3d_fullres"]["architecture"]))
    network["arch_kwargs"] |= {"n_stages": 3, "features_per_stage": [8, 16, 32], "kernel_sizes": [[3] * 3] * 3}
    network["arch_kwargs"] |= {"strides": [[1] * 3, [2] * 3, [2] * 3], "n_conv_per_stage": [1, 2, 2]}
    network["arch_kwargs"]["n_conv_per_stage_decoder"] = [1, 1]
    tiny = {"inherits_from": "3d_fullres", "data_identifier": CONFIGURATION, "architecture": network}
    plans["configurations"][CONFIGURATION] = tiny | {"spacing": [5.0] * 3, "patch_size": [24, 32, 32], "batch_size": 2}
    path.write_text(json.dumps(plans))


def use(folder, results, programs):
    site, node = folder / "site", Path(sys.executable).with_name("liver-node")
    shutil.rmtree(site, ignore_errors=True)
    rows = ["case,patient,image,phase,arterial,mask,simulated"]
    for seed in VALIDATION_SEEDS:
        made = write_case(seed, [site / f"arterial{seed}.nii", site / f"portal{seed}.nii"], site / f"mask{seed}.nii")
        rows.append(f"{seed},{seed},portal{seed}.nii,portal,arterial{seed}.nii,mask{seed}.nii,yes")
    (site / "cohort.csv").write_text("\n".join(rows))
    write_study(made.study, site / "study")
    call(node, "init", "--port", free_port(), "--console-port", free_port(), cwd=site, stdout=subprocess.DEVNULL)
    config = site / "config.toml"
    config.write_text(config.read_text().replace("[node]", '[node]\nmodels_dir = "models"'))

    options = "--program", programs / "nnUNetv2_predict", "--phase", "arterial", "--phase", "portal"
    call(node, "models", "add", "nnunet", results, "--as", "ct-lesions", "--models-dir", "models", *options, cwd=site)
    call(node, "check", cwd=site)
    call(node, "evaluate", "ct-lesions", "cohort.csv", "--model", "models/ct-lesions", "--all-unseen", cwd=site)
    call(node, "analyse", "study", "--out", "results", "--models-dir", "models", cwd=site)
    assert json.loads((site / "models/ct-lesions/card.json").read_text())["validation"]
    assert any(each["outside"] for each in json.loads((site / "results/findings.json").read_text())["models"])


def compare_with_its_own_result(folder, results):
    """The node must get the very labels that nnU-Net gave one of its validation cases, whatever they are worth."""
    file = min(results.glob("*/fold_0/validation/*.nii.gz"))
    images = sorted((folder / "raw" / DATASET / "imagesTr").glob(file.name.replace(".", "_*.", 1)))
    volumes = [read_volume(path, Modality.CT)[0] for path in images]
    shown = [AlignedVolume(PhaseCall(volume, Phase.UNDETERMINED), volume.pixels) for volume in volumes]
    own, grid = read_labels(file)
    found = label_volumes(Library(folder / "site/models").require("ct-lesions"), shown, grid)
    differing = np.count_nonzero(found.numbered_on(grid, {"liver": 1, "lesion": 2}) != own)
    print(f"Of {np.count_nonzero(own)} voxels that nnU-Net labelled in its own validation, {differing} differ.")
    assert differing < 0.001 * np.count_nonzero(own)


def main(folder):
    programs, results = folder / "environment/bin", folder / "results" / DATASET
    if not (programs / "nnUNetv2_predict").exists():
        call(sys.executable, "-m", "venv", programs.parent)
        for packages in PACKAGES:
            call(programs / "pip", "install", "--quiet", *packages)
    if not any(results.glob("*/fold_0/validation/summary.json")):
        train(folder, programs)
    use(folder, results, programs)
    compare_with_its_own_result(folder, results)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
