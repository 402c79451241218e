"""The models that a site trained with a release verify, and answer as they did.

When code moves, change the imports here and never the stored models.
"""

import json

import numpy as np
import pytest
import torch

from inference.anatomy.organs import find_organs
from inference.detection.detect import detect
from inference.lesions.classifiers.ct.classifier import CtClassifier
from inference.lesions.classifiers.ct.crops import Crops
from inference.lesions.classifiers.lirads.classifier import LiradsClassifier
from inference.lesions.classifiers.mr.classifier import MrClassifier
from inference.liver.fibrosis.model import StagingModel
from inference.models.library import Library
from inference.training.simulation.phantom.build import COARSE_MM, phantom_study
from tests.support.commands import run_json


@pytest.fixture
def library(stored):
    return Library(stored / "sqlite/models")


@pytest.fixture
def answers(stored):
    return json.loads((stored / "answers.json").read_text())


def close_to(stored_values):
    return pytest.approx(np.array(stored_values), rel=1e-3, abs=1e-3)


def test_each_takes_its_place_with_its_card_and_verified_files(stored):
    listed = {model["name"]: model for model in run_json("models", config=stored / "sqlite/config.toml")}
    for name in ("ct-lesions", "ct-lesion-type", "mr-lesion-type", "lirads-features", "fibrosis"):
        model, folder = listed[name], stored / "sqlite/models" / name
        card = json.loads((folder / "card.json").read_text())
        assert (model["folder"], model["fault"], model["validated_on_patients"]) == (str(folder), None, False)
        for field in ("version", "trained_on", "training_data", "limits", "sha256"):
            assert model[field] == card[field]
        assert card["scope"].items() <= model["scope"].items()
        assert [each["figures"] for each in model["validation"]] == [each["figures"] for each in card["validation"]]
    assert listed["mr-lesion-type"]["validation"][0]["on"] == "simulation"


def test_the_ct_classifier_whose_bundle_names_its_class_by_module(library, answers):
    crops = Crops(torch.arange(20.0 * 32**2).div(500).sin().view(4, 5, 32, 32), torch.ones(4, dtype=torch.bool))
    probabilities, distances = CtClassifier.load(library.require("ct-lesion-type")).predict([crops])
    assert probabilities == close_to(answers["ct-lesion-type"]["probabilities"])
    assert distances == close_to(answers["ct-lesion-type"]["distances"])


def test_the_lirads_networks_whose_bundle_names_their_class_by_module(library, answers):
    classifier = LiradsClassifier.load(library.require("lirads-features"))
    cubes = torch.arange(4.0 * 16**3).sin().view(4, 16, 16, 16)
    for feature in ("aphe", "washout", "capsule"):
        assert classifier.run(feature, cubes).item() == close_to(answers["lirads-features"][feature])


def test_the_mr_forest(library, answers):
    then = answers["mr-lesion-type"]
    probabilities, distances = MrClassifier.load(library.require("mr-lesion-type")).predict(then["lesions"])
    assert probabilities == close_to(then["probabilities"])
    assert distances == close_to(then["distances"])


def test_the_fibrosis_model(library, answers):
    then = answers["fibrosis"]
    scores = StagingModel.load(library.require("fibrosis")).scores(then["liver"])
    assert {question.name: score for question, score in scores.items()} == pytest.approx(then["scores"])


def test_the_detector_with_one_channel_outlines_the_liver_of_a_multiphase_study(library):
    phantom = phantom_study(spacing_mm=COARSE_MM)
    organs = find_organs(phantom.aligned.reference.call.volume, library)
    result, liver = detect(phantom.aligned, organs, library, with_lesions=True), phantom.anatomy.liver
    assert result.model == library.require("ct-lesions").card != Library().require("ct-lesions").card
    assert 2 * (result.liver & liver).sum() > 0.85 * (result.liver.sum() + liver.sum())
