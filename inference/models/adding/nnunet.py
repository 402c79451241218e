"""A results folder of nnU-Net v2 as the source of an outside model, which `nnUNetv2_predict` runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nibabel

from inference.domain.outside import ProgramRun
from inference.domain.protocol import Phase
from inference.models.adding.install import Source, labels_for, located
from inference.models.adding.networks import check_channels, read_json
from inference.models.card import ModelError
from inference.models.names import Stage

CHECKPOINT = "checkpoint_final.pth"
DESCRIPTIONS = ("dataset.json", "plans.json")


@dataclass(frozen=True)
class Choices:
    """What a results folder does not say about how to run it."""

    program: str
    device: str
    folds: Sequence[str]
    """With none, all that were trained to their end."""
    orientation: str | None


def nnunet_source(
    folder: Path, stage: Stage, labels: Mapping[int, str], phases: tuple[Phase, ...], choices: Choices
) -> Source:
    """`folder` is one configuration's, or a dataset's that holds only one."""
    folder = _configuration_folder(folder.resolve())
    dataset, plans = (read_json(folder / name) for name in DESCRIPTIONS)
    trainer, plans_name, configuration = folder.name.split("__")
    try:
        name, names, suffix = str(plans["dataset_name"]), _label_names(dataset), dataset["file_ending"]
        check_channels(len(dataset.get("channel_names") or dataset["modality"]), phases)
        is_cascade = "previous_stage" in plans["configurations"][configuration]
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise ModelError(f"The files in {folder} are not those of nnU-Net v2. Missing or wrong: {error}") from error
    if is_cascade:
        raise ModelError(f"{configuration} needs another configuration's result. Add one that stands alone.")
    if Path(name).name != name or not name.startswith("Dataset"):
        raise ModelError(f"{folder / 'plans.json'} names no dataset, but {name}.")
    folds = _folds(folder, choices.folds)
    command = [located(choices.program), "-i", "{input}", "-o", "{output}", "-d", name, "-tr", trainer]
    command += ["-p", plans_name, "-c", configuration, "-f", *folds, "-device", choices.device]
    command += ["-npp", "0", "-nps", "0", "--disable_progress_bar"]  # one image needs no further processes
    command += ["--disable_tta"] * (choices.device == "cpu")  # mirroring takes eight times as long
    runs = ProgramRun(
        labels=labels_for(stage, names, labels),
        phases=phases,
        command=tuple(command),
        environment={"nnUNet_results": "{model}/results", "nnUNet_raw": "{work}", "nnUNet_preprocessed": "{work}"},
        orientation=choices.orientation or _orientation(folder, plans),
        suffix=suffix,
    )
    needed = (*DESCRIPTIONS, *(f"fold_{fold}/{CHECKPOINT}" for fold in folds))
    files = {f"results/{name}/{folder.name}/{path}": folder / path for path in needed}
    return Source(f"nnU-Net {name} {configuration}", runs, files)


def _configuration_folder(folder: Path) -> Path:
    found = [each for each in (folder, *sorted(folder.glob("*"))) if each.name.count("__") == 2 and each.is_dir()]
    if len(found) == 1 or found[:1] == [folder]:
        return found[0]
    if found:
        raise ModelError(f"{folder} holds several configurations. Name one: {', '.join(each.name for each in found)}")
    raise ModelError(f"{folder} is no results folder of nnU-Net v2, such as nnUNetTrainer__nnUNetPlans__3d_fullres.")


def _label_names(dataset: Mapping[str, Any]) -> dict[int, str]:
    """A model that learnt overlapping regions writes them in the order of `regions_class_order`."""
    named = {name: value for name, value in dataset["labels"].items() if name not in ("background", "ignore")}
    values = dataset.get("regions_class_order") or named.values()
    return {int(value): name for name, value in zip(named, values, strict=True)}


def _folds(folder: Path, chosen: Sequence[str]) -> list[str]:
    trained = sorted(file.parent.name.removeprefix("fold_") for file in folder.glob(f"fold_*/{CHECKPOINT}"))
    if absent := [fold for fold in chosen if fold not in trained]:
        raise ModelError(f"{folder} has no fold_{absent[0]}/{CHECKPOINT}.")
    if not trained:
        raise ModelError(f"No fold in {folder} has a {CHECKPOINT}, so its training has not ended.")
    return list(chosen) or (["all"] if "all" in trained else trained)


def _orientation(folder: Path, plans: Mapping[str, Any]) -> str:
    """nnU-Net reads an array as it is stored, so it must be given one that lies as those of its training did."""
    if str(plans.get("image_reader_writer")).endswith("WithReorient"):
        return "RAS"
    validated = folder.glob("fold_*/validation/*.nii*")
    seen = {"".join(nibabel.aff2axcodes(nibabel.Nifti1Image.from_filename(file).affine)) for file in validated}
    if len(seen) != 1:
        known = f"Its validation images lie as {' and '.join(sorted(seen))}" if seen else "It has no validation images"
        raise ModelError(f"{known}, so give --orientation: how its training images were stored, such as RAS or LAS.")
    return seen.pop()
