import json
import shutil
from fractions import Fraction

import pytest
import torch
from typer.testing import CliRunner

from dicom_node.cli import application
from inference.models.bundle import WEIGHTS, load_bundle
from inference.models.card import ModelError
from inference.models.library import SHIPPED, Library, seal


@pytest.fixture
def site(tmp_path):
    shutil.copytree(SHIPPED / "couinaud", tmp_path / "couinaud")
    return Library(tmp_path)


def test_a_site_model_replaces_its_namesake_and_no_other(site):
    assert site.require("couinaud").folder.parent == site.site_folder
    assert site.require("ct-organs").folder.parent == SHIPPED


def test_a_missing_models_folder_is_no_silent_fallback(tmp_path):
    with pytest.raises(ModelError, match="does not exist"):
        Library(tmp_path / "typo").require("ct-organs")


def test_one_model_named_as_the_models_folder_is_no_silent_fallback(site):
    with pytest.raises(ModelError, match="is one model"):
        Library(site.site_folder / "couinaud").require("couinaud")


def test_a_stray_folder_is_passed_over_and_a_misnamed_model_is_not(site):
    (site.site_folder / "lost+found").mkdir()
    assert len(site.installed()) == len(Library().installed())
    (site.site_folder / "couinaud").rename(site.site_folder / "segments")
    with pytest.raises(ModelError, match="holds the model couinaud"):
        site.installed()


def test_changed_weights_are_refused_and_listed(site):
    model = site.require("couinaud")
    (model.folder / WEIGHTS).write_bytes(b"other")
    with pytest.raises(ModelError, match="not the file that its card describes"):
        load_bundle(model)
    listing = CliRunner().invoke(application(), ["models", "--models-dir", str(site.site_folder)])
    assert listing.exit_code == 1 and "DAMAGED" in listing.stdout


def test_a_file_that_holds_objects_is_not_unpickled(site):
    model = site.require("couinaud")
    torch.save({"weight": Fraction(1, 2)}, model.folder / WEIGHTS)
    with pytest.raises(ModelError, match="more than weights"):
        load_bundle(seal(model.folder, model.card, [model.folder / WEIGHTS]))


def test_the_shipped_models_are_whole_and_claim_only_what_was_measured():
    listing = CliRunner().invoke(application(), ["models", "--json"])
    cards = {card["name"]: card for card in json.loads(listing.stdout)}
    assert listing.exit_code == 0
    assert {name for name, card in cards.items() if card["validated_on_patients"]} == {
        "couinaud",
        "ct-lesions",
        "ct-organs",
        "mr-organs",
    }
    assert all(
        card["sha256"] and card["training_data"] and "non-commercial" in card["terms"].lower()
        for card in cards.values()
    )
