"""The shipped networks tell dilated bile ducts from the lesion that blocks them."""

import json
from dataclasses import replace

import numpy as np
import pytest

from dicom_node.demo.series import write_study
from inference.domain.protocol import Phase
from inference.domain.study import Modality
from inference.training.simulation.kinds import LesionKind, draw_design
from inference.training.simulation.patch import insert_lesion
from inference.training.simulation.phantom.build import phantom_study
from inference.training.simulation.tissues import Moment
from tests.support.commands import run
from tests.support.ducts import with_ducts

SPACING_MM = {Phase.PORTAL: (2.5, 1.25, 1.25), Phase.T2: (7.0, 1.5, 1.5)}


@pytest.mark.parametrize("blocking", [None, LesionKind.HYPOVASCULAR_METASTASIS, LesionKind.CYST])
@pytest.mark.parametrize(
    ("modality", "phase", "width_mm"),
    [(Modality.CT, Phase.PORTAL, 10), (Modality.CT, Phase.PORTAL, 14), (Modality.MR, Phase.T2, 10)],
)
def test_only_a_lesion_on_dilated_ducts_is_listed(tmp_path, modality, phase, width_mm, blocking):
    phantom = phantom_study(0, modality, moments=[Moment(phase)], lesions=(), spacing_mm=SPACING_MM[phase])
    rng = np.random.default_rng(0)
    (volume,) = phantom.study.volumes
    scene = phantom.anatomy.structures, volume.grid.spacing_mm, modality, phase, rng
    drawn, ducts = with_ducts(volume.pixels, *scene, width_mm)
    if blocking:
        drawn = insert_lesion(drawn, *scene, draw_design(rng, blocking, 32, 1.0), ducts.confluence).image
    pixels = np.abs(drawn) if modality is Modality.MR else drawn
    volume = replace(volume, load=lambda: pixels.astype(np.int16))
    write_study(replace(phantom.study, volumes=(volume,)), tmp_path / "dicom")
    run("analyse", tmp_path / "dicom", "--out", tmp_path / "out")

    findings = json.loads((tmp_path / "out" / "findings.json").read_text())
    assert findings["liver"]["volume_ml"] > 1000
    assert len(findings["lesions"]) == bool(blocking)
    for lesion in findings["lesions"]:
        assert lesion["centre_mm"] == pytest.approx(volume.grid.point(ducts.confluence), abs=5)
        assert lesion["long_axis_mm"] == pytest.approx(32, rel=0.25)
