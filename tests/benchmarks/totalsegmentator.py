"""Holds our cards to the real TotalSegmentator: `python -m tests.benchmarks.totalsegmentator FOLDER [TASK...]`.

FOLDER is one in which `tests.benchmarks.nnunet` has run. Every task's labels and weights are compared with the
program's own tables. The tasks that are named then run, with made-up weights that give one label everywhere, and with
a launcher that ends the program if it looks up any host.
"""

import json
import runpy
import shutil
import sys
from pathlib import Path

import numpy as np

from inference.domain.aligned import AlignedVolume
from inference.domain.protocol import Phase, PhaseCall
from inference.domain.study import Modality, Volume
from inference.imaging.grid import Grid
from inference.models.adding.install import install
from inference.models.adding.totalsegmentator import TASKS, totalsegmentator_source
from inference.models.names import STAGES
from inference.models.outside.meanings import meaning_of
from inference.models.outside.serving import label_volumes
from tests.benchmarks.nnunet import CONFIGURATION, DATASET, call

LAUNCHER = """
import os, sys
sys.addaudithook(lambda event, _: event == "socket.getaddrinfo" and os._exit(99))
from totalsegmentator.bin.TotalSegmentator import main
if __name__ == "__main__":
    main()
"""
MADE_UP_WEIGHTS = """
import json, sys, torch
from pathlib import Path
from nnunetv2.utilities.get_network_from_plans import get_network_from_plans
plans = json.loads(Path(sys.argv[1]).read_text())
configurations, tiny = plans["configurations"], sys.argv[2]
one = configurations["3d_fullres"] | configurations[tiny]
one |= {"normalization_schemes": ["CTNormalization"], "use_mask_for_norm": [False]}
del one["inherits_from"]
plans["configurations"], shape = {tiny: one}, one["architecture"]
network = get_network_from_plans(shape["network_class_name"], shape["arch_kwargs"], shape["_kw_requires_import"], 1, 6)
dataset = {"channel_names": {"0": "CT"}, "file_ending": ".nii.gz"}
dataset["labels"] = {"background": 0} | {str(value): value for value in range(1, 6)}
for folder, label in json.loads(sys.argv[3]).items():
    for layer in network.decoder.seg_layers:
        layer.weight.data.zero_()
        layer.bias.data = torch.eye(6)[label] * 5
    Path(folder, "fold_0").mkdir(parents=True, exist_ok=True)
    saved = {"trainer_name": "nnUNetTrainer", "init_args": {"configuration": tiny}}
    torch.save(saved | {"network_weights": network.state_dict()}, Path(folder, "fold_0/checkpoint_final.pth"))
    Path(folder, "plans.json").write_text(json.dumps(plans))
    Path(folder, "dataset.json").write_text(json.dumps(dataset))
"""
CROPPING = {297: "nnUNetTrainer_4000epochs_NoMirroring", 298: "nnUNetTrainer_4000epochs_NoMirroring"}
CROPPING[852] = "nnUNetTrainer_2000epochs_NoMirroring"
LIVER_EVERYWHERE = (*CROPPING, 291, 850)


def compare_tables(package):
    """Returns the folder of each network that a task runs, with the label that it is to give."""
    classes = runpy.run_path(package / "map_to_binary.py")["class_map"]
    tables, folders = runpy.run_path(package / "map_tasks_config.py"), {}
    for name, task in TASKS.items():
        wanted = {value: words for value, words in classes[name].items() if words in task.subset or not task.subset}
        assert task.labels == {value: meaning_of(words, STAGES[task.name][0]) for value, words in wanted.items()}, name
        theirs = tables["TASK_CONFIGS"][name]
        theirs = tables["DEFAULT_CONFIG"] | theirs.get("sub_modes", {"default": theirs})["default"]
        cropping = 852 if name.endswith("_mr") else 297 if theirs["robust_crop"] else 298
        numbers = {*np.atleast_1d(theirs["task_id"]).tolist(), cropping}
        assert numbers == {number for each in task.datasets.values() for number in each}, name
        for number in numbers:
            model = "3d_fullres" if number in CROPPING else theirs["model"]
            dataset = tables["TASK_ID_WEIGHTS_CONFIGS"][number]["foldername"]
            label = 5 if number in LIVER_EVERYWHERE else 0 if task.subset else 1
            folders[f"{dataset}/{CROPPING.get(number, theirs['trainer'])}__nnUNetPlans__{model}"] = label
        print(f"{name}: the labels and weights agree")
    return folders


def main(folder, tasks):
    programs, site = folder / "environment/bin", folder / "totalsegmentator"
    call(programs / "pip", "install", "--quiet", "--no-deps", "TotalSegmentator==2.18.0")
    call(programs / "pip", "install", "--quiet", "dicom2nifti", "xmltodict")
    shutil.rmtree(site, ignore_errors=True)
    [package] = folder.glob("environment/lib/*/site-packages/totalsegmentator")
    labels = {str(site / "weights" / path): label for path, label in compare_tables(package).items()}
    plans = folder / "preprocessed" / DATASET / "nnUNetPlans.json"
    call(programs / "python", "-c", MADE_UP_WEIGHTS, plans, CONFIGURATION, json.dumps(labels))
    (launcher := site / "TotalSegmentator").write_text(f"#!{programs / 'python'}{LAUNCHER}")
    launcher.chmod(0o755)

    grid = Grid((12, 40, 48), (4.0, 1.5, 1.5), (-70.0, 20.0, -400.0))
    pixels = np.random.default_rng(0).normal(100, 20, grid.shape).astype(np.float32)
    volume = AlignedVolume(PhaseCall(Volume(Modality.CT, grid, lambda: pixels), Phase.PORTAL), pixels)
    for name in tasks:
        model = install(
            totalsegmentator_source(name, str(launcher), site / "weights", ()), TASKS[name].name, site / name
        )
        found = label_volumes(model, [volume], grid)
        meaning = found.meanings[5 if TASKS[name].subset else 1]
        assert found.mask_on(grid, meaning).mean() > 0.9
        print(f"{model.card.version}: ran, and gave {meaning}")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), sys.argv[2:])
