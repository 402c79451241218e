"""A small bundle laid out like MONAI's wholeBody_ct_segmentation, whose liver is label 5."""

import json

import numpy as np
import pytest
import torch

from inference.anatomy.organs import find_organs
from inference.domain.card import Card
from inference.domain.structures import Structure
from inference.domain.study import Modality, Volume
from inference.imaging.grid import Grid
from inference.models.card import ModelError, write_card
from inference.models.library import Library

CONFIG = {
    "imports": ["$import glob", "$import os"],
    "bundle_root": ".",
    "highres": True,
    "pixdim": "$[3.0, 3.0, 3.0] if @highres else [6.0, 6.0, 6.0]",
    "datalist": "$list(sorted(glob.glob(@bundle_root + '/*.nii.gz')))",
    "network_def": {"_target_": "torch.nn.Conv3d", "in_channels": 1, "out_channels": 7, "kernel_size": 1},
    "preprocessing": {
        "_target_": "Compose",
        "transforms": [
            {"_target_": "LoadImaged", "keys": "image"},
            {"_target_": "EnsureTyped", "keys": "image"},
            {"_target_": "EnsureChannelFirstd", "keys": "image"},
            {"_target_": "Orientationd", "keys": "image", "axcodes": "RAS"},
            {"_target_": "Spacingd", "keys": "image", "pixdim": "@pixdim", "mode": "bilinear"},
            {"_target_": "ScaleIntensityd", "keys": "image", "minv": -1.0, "maxv": 1.0},
        ],
    },
    "inferer": {"_target_": "SlidingWindowInferer", "roi_size": [32, 32, 32], "overlap": 0.25},
}


def install(folder, labels):
    for name in ("configs", "models"):
        (folder / "ct-organs" / name).mkdir(parents=True)
    (folder / "ct-organs/configs/inference.json").write_text(json.dumps(CONFIG))
    weight = torch.zeros(7, 1, 1, 1, 1)
    weight[0], weight[5] = -1, 1  # whatever is bright is label 5
    torch.save({"weight": weight, "bias": torch.zeros(7)}, folder / "ct-organs/models/model.pt")
    card = Card(name="ct-organs", version="1", description="", trained_on="patients", details={"labels": labels})
    write_card(folder / "ct-organs", card)
    return Library(folder)


@pytest.fixture
def volume():
    pixels = np.full((30, 80, 100), -100.0, np.float32)
    pixels[4:16, 10:40, 55:95] = 100
    return Volume(Modality.CT, Grid(pixels.shape, (5.0, 1.5, 1.5), (-70.0, 20.0, -400.0)), lambda: pixels)


def test_its_liver_lands_where_it_is_in_the_patient(tmp_path, volume):
    organs = find_organs(volume, install(tmp_path, {"5": "liver", "1": "spleen"}))
    centre_mm = organs.grid.point(np.argwhere(organs.labels == Structure.LIVER).mean(0))
    assert centre_mm == pytest.approx(volume.grid.point((9.5, 24.5, 74.5)), abs=2.5)
    assert organs.volume_ml(Structure.LIVER) == pytest.approx(162, rel=0.15)


@pytest.mark.parametrize(("labels", "cause"), [({"1": "spleen"}, "names no liver"), ({"5": "hepar"}, "HEPAR")])
def test_a_wrong_label_map_is_named(tmp_path, volume, labels, cause):
    with pytest.raises(ModelError, match=cause):
        find_organs(volume, install(tmp_path, labels))
