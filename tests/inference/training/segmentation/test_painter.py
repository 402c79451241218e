import numpy as np
import torch

from inference.domain.protocol import Phase
from inference.domain.structures import Structure
from inference.domain.study import Modality
from inference.training.segmentation.painter import Painter, slice_blur
from inference.training.segmentation.recipes import RECIPES

SHAPE = (24, 64, 64)


def test_ducts_are_labelled_as_liver_and_some_carry_a_lesion():
    with_lesion = []
    for rng in map(np.random.default_rng, range(12)):
        liver = torch.from_numpy(rng.normal(110, 5, SHAPE).astype(np.float32))
        painter = Painter(RECIPES["ct-lesions"].inputs, Modality.CT, Phase.PORTAL, rng)
        image, labels = painter.ducts(liver, torch.full(SHAPE, Structure.LIVER))
        assert (labels[image < 70] == Structure.LIVER).any()
        with_lesion.append(bool((labels == Structure.LESION).any()))
    assert any(with_lesion) and not all(with_lesion)


def test_only_thicker_slices_blur_across_slices():
    rng = np.random.default_rng(0)
    assert 0 == slice_blur(0.5, rng)[0] < slice_blur(1.5, rng)[0] < slice_blur(2.5, rng)[0]
