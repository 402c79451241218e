"""The slices for the review page show each voxel where it lies in the patient."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from dicom_node.results import slices_file
from dicom_node.results.slices import Layout, write_slices
from inference.domain.aligned import AlignedVolume
from inference.domain.protocol import Phase
from inference.imaging.grid import Grid
from tests.support import analysed


@given(
    order=st.sampled_from(list(permutations(range(3)))),
    signs=st.tuples(*[st.sampled_from([-1, 1])] * 3),
    degrees=st.tuples(*[st.floats(-20, 20)] * 3),
    spacing_mm=st.tuples(*[st.sampled_from([0.6, 1.25, 5.0])] * 3),
)
def test_any_grid_is_shown_from_the_feet_with_the_patients_right_on_the_left(order, signs, degrees, spacing_mm):
    axes = Rotation.from_euler("xyz", degrees, degrees=True).apply(np.eye(3)[list(order)] * np.array(signs)[:, None])
    grid = Grid((9, 10, 11), spacing_mm, (5.0, -7.0, 30.0), tuple(map(tuple, axes.tolist())))
    layout = Layout(grid)
    to_feet, to_back, to_left = np.array(layout.grid.axes)
    assert min(-to_feet[2], to_back[1], to_left[0]) > 0.8
    points_mm = grid.to_patient(np.moveaxis(np.indices(grid.shape), 0, -1))
    slabs = [[layout.slab(points_mm[..., axis], number) for axis in range(3)] for number in range(layout.grid.shape[0])]
    assert sum(slab[0].size for slab in slabs) == np.prod(grid.shape)
    shown_mm = np.moveaxis([np.mean(slab, axis=1) for slab in slabs[:-1]], 1, -1)
    assert np.allclose(shown_mm, layout.grid.to_patient(np.moveaxis(np.indices(layout.grid.shape), 0, -1))[:-1])


@pytest.mark.parametrize(
    "scan",
    [
        analysed.Scan(orientation=(-1, 0, 0, 0, -1, 0), heights_mm=tuple(range(50, -51, -5))),
        analysed.Scan("MR", heights_mm=tuple(range(-45, 46))),
    ],
    ids=["prone CT", "thin MR"],
)
def test_values_and_outlines_come_back_at_the_lesions_places(scan, tmp_path):
    source = analysed.save_and_read(scan.instances(analysed.balls(3)), tmp_path / "images")
    findings = analysed.findings_for(source)
    reference = findings.aligned.reference
    beyond = AlignedVolume(replace(reference.call, phase=Phase.T2), np.full_like(reference.values, np.nan), fits=False)
    findings = replace(
        findings,
        aligned=replace(findings.aligned, volumes=(reference, beyond)),
        protocol=replace(findings.protocol, calls=(beyond.call, reference.call)),
    )
    write_slices(findings, source, tmp_path)
    described = slices_file.description(tmp_path)
    assert [(each["position"], each["fits"]) for each in described["volumes"]] == [(1, True), (0, False)]
    assert described["spacing_mm"][0] >= 2
    low, high = described["volumes"][0]["range"]
    for number, (centre_mm, _) in enumerate(analysed.balls(3), start=1):
        at, row, column = np.rint(np.subtract(centre_mm, described["origin_mm"]) @ described["inverse_steps"]).astype(
            int
        )
        planes = np.frombuffer(slices_file.read_slice(tmp_path, at), np.uint8).reshape(3, *described["shape"][1:])
        value, _, mark = planes[:, row, column].tolist()
        assert low + value * (high - low) / 255 == pytest.approx(analysed.LESION + number, abs=1.01)
        assert described["outlines"][mark - 1].items() >= {"kind": "lesion", "number": number}.items()
        assert not planes[1].any()
    assert slices_file.read_slice(tmp_path, described["shape"][0]) == b""
