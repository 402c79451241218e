"""The shipped networks on the phantom, scanned in the ways that hospitals do."""

from dataclasses import replace

import numpy as np
import pytest

from inference import pipeline
from inference.anatomy.organs import organ_finder
from inference.domain.protocol import Agent, Phase, PhaseCall, Protocol
from inference.domain.study import Study
from inference.models.library import Library
from inference.training.simulation.kinds import LesionKind
from inference.training.simulation.phantom.build import COARSE_MM, phantom_study
from inference.training.simulation.protocols import SINGLE_PHASE

LESIONS = [(LesionKind.HYPOVASCULAR_METASTASIS, 25), (LesionKind.HYPOVASCULAR_METASTASIS, 45)]


@pytest.fixture(scope="module")
def phantom():
    return phantom_study(moments=SINGLE_PHASE, lesions=LESIONS, spacing_mm=COARSE_MM)


def drawn(phantom, pixels=None):
    volume, library = phantom.study.volumes[0], Library()
    if pixels is not None:
        volume = replace(volume, grid=volume.grid.with_shape(pixels.shape), load=lambda: pixels)
    call = PhaseCall(volume, Phase.PORTAL)
    seen = pipeline.Survey(Study((volume,)), Protocol((call,), Agent.IODINE, call), organ_finder(library))
    return pipeline.outline(seen, library)[1]


def test_lesions_are_numbered_by_size_and_the_segments_state_their_limit(phantom):
    drawing = drawn(phantom)
    assert [lesion.size.long_axis.length_mm for lesion in drawing.lesions[:2]] == pytest.approx([45, 25], rel=0.25)
    assert all(lesion.segments and lesion.confidence > 0.9 for lesion in drawing.lesions)
    assert not drawing.anatomy.liver_is_cut_off
    assert not drawing.limitations


def test_lesions_beyond_the_limit_are_counted(phantom, monkeypatch):
    count = len(drawn(phantom).lesions)
    monkeypatch.setattr("inference.detection.drawing.MOST_LESIONS", 1)
    drawing = drawn(phantom)
    assert len(drawing.lesions) == drawing.anatomy.lesions.max() == 1
    assert f"{count} lesions were detected" in drawing.limitations[-1]


def test_a_liver_that_leaves_a_round_field_of_view_is_cut_off(phantom):
    pixels = phantom.study.volumes[0].pixels
    rows, columns = np.indices(pixels.shape[1:])
    distance = np.hypot(rows - rows.mean(), columns - columns.mean())
    outside = distance > distance[phantom.anatomy.liver.any(0)].max() - 6
    assert drawn(phantom, np.where(outside, -1024, pixels)).anatomy.liver_is_cut_off
