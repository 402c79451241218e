"""MONAI bundles and ONNX files, from `liver-node models add` to a mask in the patient."""

import json

import numpy as np
import pytest
import torch

from inference.models.card import ModelError
from inference.models.library import Library
from inference.models.outside.serving import label_volumes
from tests.support.commands import run
from tests.support.outside import BUNDLE, GRID, block, write_bundle, write_onnx

ONNX = ("--as", "ct-lesions", "--label", "1=Lesion", "--orientation", "sar", "--spacing-mm", 4, 2, 1)


def assert_finds_the_block(model, meaning, spacing_mm):
    found = label_volumes(model, [block()], GRID)
    mask, truth = found.mask_on(GRID, meaning), block().values > 0
    assert sorted(found.grid.spacing_mm) == pytest.approx(spacing_mm)
    assert 2 * (mask & truth).sum() > 0.93 * (mask.sum() + truth.sum())


def test_a_bundle_names_its_own_labels_and_runs_at_its_own_spacing(tmp_path, recwarn):
    source, site = write_bundle(tmp_path / "wholeBody"), tmp_path / "site"
    added = run("models", "add", "bundle", source, "--as", "ct-organs", "--models-dir", site)
    assert "wholeBody 0.2.1" in added.stdout and "Labels: 1 spleen, 2 kidney, 5 liver\n" in added.stdout
    assert_finds_the_block(Library(site).require("ct-organs"), "liver", [3, 3, 3])
    assert FutureWarning not in [each.category for each in recwarn]


def test_the_channels_of_a_bundle_with_a_sigmoid_are_masks_that_lie_over_one_another(tmp_path):
    source = write_bundle(tmp_path / "bundle")
    config = BUNDLE | {"postprocessing": {"_target_": "Activationsd", "keys": "pred", "sigmoid": True}}
    (source / "configs/inference.json").write_text(json.dumps(config))
    formats = {"outputs": {"pred": {"channel_def": {"0": "body", "5": "tumour"}}}}
    (source / "configs/metadata.json").write_text(json.dumps({"network_data_format": formats}))
    words = "models", "add", "bundle", source, "--as", "ct-lesions", "--models-dir", tmp_path / "site"
    assert "label 1 (body)" in run(*words, exit_code=1).output
    added = run(*words, "--label", "1=background")
    assert "Labels: 6 lesion\n" in added.stdout
    assert_finds_the_block(Library(tmp_path / "site").require("ct-lesions"), "lesion", [3, 3, 3])


def test_a_lesions_mask_is_not_hidden_by_that_of_its_liver(tmp_path):
    source = write_bundle(tmp_path / "bundle")
    config = BUNDLE | {"postprocessing": {"_target_": "Activationsd", "keys": "pred", "sigmoid": True}}
    (source / "configs/inference.json").write_text(json.dumps(config))
    weight, bias = torch.zeros(7, 1, 1, 1, 1), torch.zeros(7)
    weight[0], bias[1] = 1, 1
    torch.save({"weight": weight, "bias": bias}, source / "models/model.pt")
    labels = "--label", "1=lesion", "--label", "2=liver"
    run("models", "add", "bundle", source, "--as", "ct-lesions", *labels, "--models-dir", tmp_path / "site")
    assert_finds_the_block(Library(tmp_path / "site").require("ct-lesions"), "lesion", [3, 3, 3])


def test_a_bundle_with_the_card_of_release_0_1_0_still_runs(tmp_path):
    card = {"name": "ct-organs", "version": "1", "description": "", "trained_on": "patients"}
    card["details"] = {"labels": {"5": "Liver"}}
    (write_bundle(tmp_path / "ct-organs") / "card.json").write_text(json.dumps(card))
    assert_finds_the_block(Library(tmp_path).require("ct-organs"), "liver", [3, 3, 3])


@pytest.mark.parametrize(
    ("weights", "biases", "sides", "window"),
    [
        ([-1, 1], [0, 0], (16, 32, 32), ("--window", -100, 200, "--scaled-to", -1, 1)),
        ([8], [-4], ("a", "b", "c"), ("--window", -100, 200)),
        ([0.8], [0.1], ("a", "b", "c"), ("--window", -100, 200)),
        ([0, 1], [1.8, 0], ("a", "b", "c"), ()),
    ],
    ids=["classes in a fixed patch", "one logit", "one probability", "standard scores"],
)
def test_an_onnx_file_runs_as_its_card_says(tmp_path, weights, biases, sides, window):
    file = write_onnx(tmp_path / "net.onnx", weights, biases, sides)
    run("models", "add", "onnx", file, *ONNX, *window, "--models-dir", tmp_path / "site")
    assert_finds_the_block(Library(tmp_path / "site").require("ct-lesions"), "lesion", [1, 2, 4])


@pytest.mark.parametrize(
    ("bias", "labels", "cause"), [(np.nan, (), "not a number"), (0, ("--label", "2=lesion"), "labels end at 1")]
)
def test_a_network_that_could_mark_nothing_has_failed(tmp_path, bias, labels, cause):
    file = write_onnx(tmp_path / "net.onnx", [-1, 1], [0, bias])
    run("models", "add", "onnx", file, *ONNX, *labels, "--patch", 32, 32, 32, "--models-dir", tmp_path)
    with pytest.raises(ModelError, match=cause):
        label_volumes(Library(tmp_path).require("ct-lesions"), [block()], GRID)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--orientation", "RAP"), "orientation: give one of L and R"),
        (("--window", 200, -100), "window: give the lower end first"),
        (("--label", "1=hepar"), "means lesion, liver or background, and not hepar"),
        (("--label", "1=liver"), "names no lesion"),
        (("--phase", "arterial", "--phase", "portal"), "reads 1 channel"),
        (("--patch", 8, 8, 8), "only patches of 16 by 16 by 16"),
    ],
)
def test_a_wrong_option_is_named_and_nothing_is_installed(tmp_path, options, cause):
    file, site = write_onnx(tmp_path / "net.onnx", [1], [0], (16, 16, 16)), tmp_path / "site"
    assert cause in run("models", "add", "onnx", file, *ONNX, *options, "--models-dir", site, exit_code=1).output
    assert not list(site.glob("*"))


def test_what_cannot_be_loaded_is_not_installed_and_nothing_is_overwritten(tmp_path):
    source, site = write_bundle(tmp_path / "bundle"), tmp_path / "site"
    words = "models", "add", "bundle", source, "--as", "ct-organs", "--models-dir"
    run(*words, site)
    assert "exists" in run(*words, site, exit_code=1).output
    (source / "models/model.pt").write_text("damaged")
    assert "damaged" in run(*words, tmp_path / "other", exit_code=1).output
    assert not list((tmp_path / "other").iterdir())
    damaged = source / "models/model.pt"
    assert "cannot be loaded" in run("models", "add", "onnx", damaged, *ONNX, "--models-dir", site, exit_code=1).output
