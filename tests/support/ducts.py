"""Dilated bile ducts in a single volume."""

import numpy as np

from inference.domain.structures import Structure
from inference.imaging.grid import Grid
from inference.training.simulation.ducts import draw_ducts, paint_ducts
from inference.training.simulation.patch import exam_with
from inference.training.simulation.tissues import Moment


def with_ducts(image, labels, spacing_mm, modality, phase, rng, width_mm):
    """A copy of the image with ducts in it, and those ducts."""
    painted, liver, moment = image.astype(np.float32), labels == Structure.LIVER, Moment(phase)
    ducts = draw_ducts(labels, Grid(image.shape, spacing_mm), rng, width_mm)
    paint_ducts(ducts, painted, liver, exam_with(float(np.median(image[liver])), modality, moment, rng), moment, rng)
    return painted, ducts
