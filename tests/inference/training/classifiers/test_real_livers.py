"""The CT classifier's cohort in real livers. A ball with noise stands in for a patient's multiphase study."""

from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

from dicom_node.reading.cohort import cohort_reader
from inference.domain.protocol import ArterialTiming, Phase
from inference.domain.structures import Structure
from inference.imaging.grid import Grid
from inference.training.classifiers.cohort import OTHER, LesionEntry
from inference.training.classifiers.ct_training import epoch_of
from inference.training.classifiers.example import write_example
from inference.training.classifiers.hosts import real_hosts
from inference.training.classifiers.multiphase import MultiphaseScan, draw_into
from inference.training.classifiers.systems import CT
from inference.training.manifest import read_manifest
from inference.training.simulation.kinds import LesionKind, draw_design
from tests.support.classifiers import QUIET, ball

GRID = Grid((24, 90, 90), (5.0, 2.0, 2.0))
LEVELS_HU = {Phase.ARTERIAL: 95, Phase.PORTAL: 120}
NOISE_HU = 9


@pytest.fixture(scope="module")
def scan():
    rng, liver = np.random.default_rng(0), ball(GRID, (90, 90, 60), (85, 85, 55))
    images = {
        phase: (np.where(liver, hu, -100) + rng.normal(0, NOISE_HU, GRID.shape)).astype(np.float32)
        for phase, hu in LEVELS_HU.items()
    }
    return MultiphaseScan(GRID, liver * np.uint8(Structure.LIVER), images, ArterialTiming.LATE)


def test_lesions_take_the_scans_own_levels_and_noise_and_a_decoy_is_left_as_it_was(scan):
    rng = np.random.default_rng(0)
    cyst, hcc, decoy = (
        draw_design(rng, *each, 1) for each in [(LesionKind.CYST, 45), (LesionKind.HCC, 30), (None, 15)]
    )
    simulation = draw_into(scan, [hcc, cyst], [decoy], rng)
    numbers, (arterial, portal) = simulation.anatomy.lesions, (call.volume.pixels for call in simulation.protocol.calls)
    assert [(lesion.number, lesion.truth.type) for lesion in simulation.lesions] == [(1, "cyst"), (2, "hcc")]
    core = ball(GRID, simulation.lesions[0].centre_mm, 11) & (numbers == 1)
    assert arterial[core].mean() == pytest.approx(cyst.body.hu, abs=3)
    assert portal[core].mean() == pytest.approx(cyst.body.hu, abs=3)
    assert portal[core].std() == pytest.approx(NOISE_HU, rel=0.2)
    assert np.median(arterial[numbers == 2]) > LEVELS_HU[Phase.ARTERIAL] + 10
    assert np.median(portal[numbers == 2]) < LEVELS_HU[Phase.PORTAL] - 3
    assert (numbers == 3).any()
    assert portal[numbers == 3] == pytest.approx(scan.images[Phase.PORTAL][numbers == 3], abs=0.5)


def test_a_multiphase_host_brings_its_own_lesion_which_may_be_pushed_aside_but_is_not_drawn_over(scan, tmp_path):
    own = ball(GRID, (60, 90, 60), 15)
    for name, values in {**scan.images, "organs": scan.structures, "mask": own.astype(np.uint8)}.items():
        sitk.WriteImage(GRID.image(values), tmp_path / f"{name}.nii")
    (tmp_path / "livers.csv").write_text(
        "case,patient,split,arterial,portal,organs,registered,mask,type\n"
        "own,p,train,arterial.nii,portal.nii,organs.nii,yes,mask.nii,hcc\n"
    )
    hosts = real_hosts(CT.name, tmp_path / "livers.csv", cohort_reader(), 0, QUIET)
    manifest = write_example(CT.name, hosts, 1, tmp_path / "cohort", 0)
    real, *drawn = CT.read(read_manifest(manifest), CT.scope, cohort_reader(), QUIET).entries
    assert (real.case.name, real.label, real.simulated) == ("own", "hcc", False)
    assert all(entry.simulated and entry.case.patient == "p" for entry in drawn)
    assert {entry.label for entry in drawn} == {*CT.scope.classes, OTHER}
    assert {entry.label for entry in drawn if entry.case.row.text("kind") == "plain_liver"} == {OTHER}
    mask, organs = (sitk.GetArrayFromImage(sitk.ReadImage(drawn[0].case.path(name))) for name in ("mask", "organs"))
    kept = (organs == 0) & ball(GRID, (60, 90, 60), 25)
    assert kept.sum() > own.sum() / 2 and np.mean(mask[kept] > 0) < 0.05


@pytest.mark.parametrize(("real", "simulated", "shown"), [(1, 999, 12), (20, 980, 60), (500, 500, 500), (9, 0, 9)])
def test_real_lesions_are_repeated_only_where_they_are_few(real, simulated, shown):
    entry = LesionEntry(None, None, "hcc", 20, None, False, "")
    epoch = epoch_of([entry] * real + [replace(entry, simulated=True)] * simulated)
    assert (len(epoch), sum(not each.simulated for each in epoch)) == (simulated + shown, shown)
