"""Outside models that are small enough for a test."""

import json
import sys
from pathlib import Path

import numpy as np
import torch

from inference.domain.aligned import AlignedVolume
from inference.domain.outside import ProgramRun
from inference.domain.protocol import Phase, PhaseCall
from inference.domain.study import Modality, Volume
from inference.imaging.grid import Grid
from inference.models.adding.install import Source, install

STAND_IN = Path(__file__).with_name("stand_in.py")
GRID = Grid((30, 80, 100), (5.0, 1.5, 1.5), (-70.0, 20.0, -400.0))
BLOCK = np.s_[4:16, 10:40, 55:95]
BUNDLE = {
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


def block(grid=GRID, inside=200.0):
    """A volume with one bright block, which lies off the centre along each axis."""
    pixels = np.full(grid.shape, -100.0, np.float32)
    pixels[BLOCK] = inside
    return AlignedVolume(PhaseCall(Volume(Modality.CT, grid, lambda: pixels), Phase.PORTAL), pixels)


def add_stand_in(folder, what, name="ct-lesions", labels=None, **fields):
    images = [f"{{image{number}}}" for number in range(len(fields.get("phases", ())) or 1)]
    command = (sys.executable, str(STAND_IN), str(what), "{labels}", *images)
    return install(
        Source("stand-in", ProgramRun(command=command, labels=labels or {1: "lesion"}, **fields)), name, folder
    )


def write_bundle(folder):
    """Laid out like MONAI's wholeBody_ct_segmentation. Whatever is bright is its liver, label 5."""
    for name in ("configs", "models"):
        (folder / name).mkdir(parents=True)
    (folder / "configs/inference.json").write_text(json.dumps(BUNDLE))
    names = {"0": "background", "1": "spleen", "2": "kidney_right", "5": "liver", "6": "stomach"}
    metadata = {"version": "0.2.1", "network_data_format": {"outputs": {"pred": {"channel_def": names}}}}
    (folder / "configs/metadata.json").write_text(json.dumps(metadata))
    weight = torch.zeros(7, 1, 1, 1, 1)
    weight[0], weight[5] = -1, 1
    torch.save({"weight": weight, "bias": torch.zeros(7)}, folder / "models/model.pt")
    return folder


def write_onnx(path, weights, biases, sides=("a", "b", "c")):
    """One convolution over single voxels, with a weight and a bias for each class."""
    from onnx import TensorProto, helper, numpy_helper, save

    arrays = {"w": np.reshape(weights, (-1, 1, 1, 1, 1)), "b": np.array(biases)}
    graph = helper.make_graph(
        [helper.make_node("Conv", ["image", "w", "b"], ["scores"])],
        "voxels",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 1, *sides])],
        [helper.make_tensor_value_info("scores", TensorProto.FLOAT, [1, len(biases), *sides])],
        [numpy_helper.from_array(array.astype(np.float32), name) for name, array in arrays.items()],
    )
    save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), path)
    return path
