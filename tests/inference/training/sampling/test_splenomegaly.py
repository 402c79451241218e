import numpy as np
import pytest
import torch

from inference.domain.structures import Structure
from inference.training.sampling.splenomegaly import enlarge_spleen

SPACING_MM = (5.0, 5.0, 5.0)


def labels_with(structure):
    labels = torch.zeros((40, 80, 80), dtype=torch.long)
    labels[14:26, 14:26, 14:26] = structure
    return labels


@pytest.mark.parametrize("seed", range(5))
def test_the_spleen_grows_with_its_image_and_distant_tissue_stays(seed):
    labels = labels_with(Structure.SPLEEN)
    labels[10:30, 65:75, 65:75] = Structure.LIVER
    image, grown = enlarge_spleen((labels > 0).float(), labels, SPACING_MM, np.random.default_rng(seed))
    assert 1.2 < (grown == Structure.SPLEEN).sum() / (labels == Structure.SPLEEN).sum() < 6
    assert ((image > 0.5) != (grown > 0)).sum() < 0.05 * (grown > 0).sum()
    assert torch.equal(grown == Structure.LIVER, labels == Structure.LIVER)


def test_a_patch_without_spleen_stays():
    labels = labels_with(Structure.LIVER)
    assert torch.equal(enlarge_spleen(labels.float(), labels, SPACING_MM, np.random.default_rng(0))[1], labels)
