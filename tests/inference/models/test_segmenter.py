import subprocess
import sys

import pytest
import torch

from inference.models import segmenter as running
from inference.models.bundle import build_network
from inference.models.segmenter import Segmenter
from inference.models.unet import UNet, is_plain_unet
from inference.training.segmentation.recipes import RECIPES

RECIPE = RECIPES["couinaud"]


@pytest.fixture
def network(monkeypatch):
    monkeypatch.setattr(running, "fast_dtype", lambda device: torch.float32)
    torch.manual_seed(0)
    made = build_network(RECIPE.network)
    made(torch.randn(2, 1, 16, 32, 32) * 3 + 1)  # so that the normalisation layers have statistics
    return made.eval()


@pytest.mark.parametrize("name", ["couinaud", "ct-lesions"])
def test_our_own_unet_gives_what_monai_does(name):
    torch.manual_seed(0)
    definition = RECIPES[name].network
    theirs, image = build_network(definition), torch.randn(2, definition["in_channels"], 72, 32, 32)
    theirs(image * 3 + 1)
    assert is_plain_unet(definition)
    assert not is_plain_unet(definition | {"res_block": True})
    assert not is_plain_unet(definition | {"strides": [[1, 4, 4], *definition["strides"][1:]]})
    ours, expected = UNet(definition, theirs.state_dict()), theirs.eval()(image)
    assert torch.allclose(ours(image), expected, atol=1e-3)
    ours.convolve_in_place()
    with torch.inference_mode():
        assert torch.allclose(ours(image), expected, atol=1e-3)


@pytest.mark.parametrize("shape", [(21, 38, 50), (8, 2, 2), (35, 17, 23)])
def test_our_own_unet_takes_any_size_and_agrees_with_monai_away_from_the_padding(network, shape):
    segmenter = Segmenter.for_inference(UNet(RECIPE.network, network.state_dict()), RECIPE.inputs)
    slices, rows, columns = shape
    image = torch.randn(1, slices, 160 + rows, 160 + columns)
    padded_by_monai = Segmenter.for_inference(network, RECIPE.inputs).logits(image)
    logits = segmenter.logits(image)
    assert logits.shape == padded_by_monai.shape
    assert torch.allclose(logits[..., :16, :16], padded_by_monai[..., :16, :16], atol=1e-3)


def test_a_long_scan_in_slabs_gets_the_labels_that_it_would_in_one_piece(network, monkeypatch):
    segmenter, image = Segmenter.for_inference(network, RECIPE.inputs), torch.randn(1, 203, 18, 22)
    in_slabs = segmenter.logits(image)
    monkeypatch.setattr(running, "SLAB_SLICES", 1000)
    assert in_slabs.shape == (9, 203, 9, 11)
    assert (in_slabs.argmax(0) == segmenter.logits(image).argmax(0)).float().mean() > 0.98


@pytest.mark.parametrize(("channels", "stride"), [(1, 1), (3, (1, 2, 2)), (2, 4)])
def test_any_convolutional_network_lands_on_the_extent_of_its_input(channels, stride):
    mean = torch.nn.Conv3d(channels, 2, stride, stride, bias=False)
    torch.nn.init.constant_(mean.weight, 1 / mean.weight[0].numel())
    image = torch.zeros(channels, 21, 38, 50)
    image[:, 8:16, 8:24, 28:44] = 1
    logits = Segmenter.for_inference(mean, RECIPE.inputs).logits(image)
    assert logits.shape[:2] == (2, 21)
    centre = ((logits[0] > 0.5).nonzero().float().mean(0) + 0.5) / torch.tensor(logits.shape[1:])
    assert centre.tolist() == pytest.approx([12 / 21, 16 / 38, 36 / 50], abs=0.01)


def test_a_ct_is_analysed_without_the_libraries_that_are_slow_to_load():
    script = """
import sys
from dicom_node.analysis import folders, runner
from inference.lesions.classifiers.loading import CT_LESION_TYPE, type_classifier
from inference.models.library import Library
runner.warm_up(None)
type_classifier(Library().require(CT_LESION_TYPE))
print(sorted({"monai", "sklearn", "scipy.stats", "matplotlib"} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
