"""An outside program is given nameless files, cannot fail unnoticed, and leaves nothing behind."""

import json
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest
import SimpleITK as sitk

from dicom_node.analysis.job import Job
from dicom_node.config import Limits
from dicom_node.service.analysis_process import AnalysisError, AnalysisProcess
from inference.models.card import ModelError
from inference.models.outside.serving import label_volumes
from inference.models.outside.warden import PREFIX
from tests.support.network import wait_for
from tests.support.outside import BLOCK, GRID, add_stand_in, block

TILTED = replace(GRID, axes=((0.0, 0.259, 0.966), *GRID.axes[1:]))


def lesion(model, *volumes, grid=GRID):
    return label_volumes(model, list(volumes) or [block(grid)], grid).mask_on(grid, "lesion")


def is_running(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def is_cleared(notes):
    seen = json.loads(notes.read_text())
    return not Path(seen["folder"]).exists() and not any(map(is_running, seen["pids"]))


@pytest.mark.parametrize("orientation", ["LPS", "RAS", "SAR"])
def test_its_labels_come_back_on_the_same_voxels(tmp_path, orientation):
    assert np.array_equal(lesion(add_stand_in(tmp_path, "bright", orientation=orientation)), block().values > 0)


def test_its_files_are_stored_in_the_orientation_of_its_card(tmp_path):
    """The block lies on the patient's left."""
    assert lesion(add_stand_in(tmp_path / "RAS", "first_half", orientation="RAS"))[BLOCK].all()
    assert not lesion(add_stand_in(tmp_path / "LPS", "first_half", orientation="LPS")).any()


def test_a_tilted_gantry_gives_it_a_square_grid(tmp_path):
    found, truth = lesion(add_stand_in(tmp_path, "bright"), grid=TILTED), block().values > 0
    assert 2 * (found & truth).sum() > 0.95 * (found.sum() + truth.sum())


def test_its_channels_come_in_order(tmp_path):
    model = add_stand_in(tmp_path, "bright", phases=("precontrast", "arterial"))
    assert lesion(model, block(inside=40), block())[BLOCK].all()


def test_another_phase_is_shown_where_the_registration_puts_it(tmp_path):
    moved = replace(block(), transform=sitk.TranslationTransform(3, (0, 0, 10)))
    assert np.array_equal(lesion(add_stand_in(tmp_path, "bright"), moved), np.roll(block().values > 0, -2, 0))


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("fail", 'ended with exit code 1, after saying "no weights were found"'),
        ("crash", r"ended by a signal \(Abort"),
        ("silent", "wrote no label map"),
        ("garbage", "is no NIfTI file"),
        ("lost", "does not lie where its input does"),
        ("probabilities", "not whole numbers"),
        ("bytes", "gave the label 255, which its card does not list"),
    ],
)
def test_a_failure_is_never_an_empty_mask(tmp_path, fault, cause):
    with pytest.raises(ModelError, match=rf"ct-lesions \(stand-in\) .*{cause}"):
        lesion(add_stand_in(tmp_path, fault))


def test_a_lesion_model_that_misses_the_liver_has_failed(tmp_path):
    with pytest.raises(ModelError, match="found no liver"):
        lesion(add_stand_in(tmp_path, "bright", labels={1: "liver", 2: "lesion"}), block(inside=0))


def test_a_program_that_is_gone_is_named(tmp_path):
    model = add_stand_in(tmp_path, "bright")
    runs = model.card.runs.model_copy(update={"command": (str(tmp_path / "segment"),)})
    with pytest.raises(ModelError, match="segment was not started: No such file"):
        lesion(replace(model, card=model.card.model_copy(update={"runs": runs})))


def test_it_gets_no_shell_no_names_and_no_secrets_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("DATABASE_PASSWORD", "secret")
    words, notes = "$HOME; {unknown} *", tmp_path / "notes"
    lesion(add_stand_in(tmp_path, words, environment={"NOTES": str(notes)}, files={"config.json": "{}"}))
    seen = json.loads(notes.read_text())
    assert seen["arguments"][0] == words
    assert seen["files"] == ["config.json", "input/case_0000.nii.gz", "program.log"]
    assert "DATABASE_PASSWORD" not in seen["environment"] and seen["environment"]["TMPDIR"] == seen["folder"]
    assert is_cleared(notes)


def test_the_folder_that_a_power_cut_left_goes_with_the_next_run(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    old, new = (Path(tempfile.mkdtemp(prefix=PREFIX, dir=tmp_path)) for _ in range(2))
    os.utime(old, (0, 0))
    lesion(add_stand_in(tmp_path, "bright"))
    assert list(tmp_path.glob(f"{PREFIX}*")) == [new]


def test_it_dies_with_the_analysis_and_counts_towards_its_memory(tmp_path):
    def job(fault):
        model = add_stand_in(tmp_path / fault, fault, environment={"NOTES": str(tmp_path / fault / "notes")})
        return Job((model.folder,), tmp_path)

    with ThreadPoolExecutor() as pool, closing(AnalysisProcess("tests.support.program_analysis", None)) as process:
        with pytest.raises(AnalysisError, match="more than 500 MB"):
            process.run(job("hog"), Limits(analysis_memory_mb=500))
        wait_for(lambda: is_cleared(tmp_path / "hog/notes"))
        pool.submit(process.run, job("hang"), Limits())
        wait_for((tmp_path / "hang/notes").exists)
    wait_for(lambda: is_cleared(tmp_path / "hang/notes"))
    assert json.loads((tmp_path / "hang/notes").read_text())["can_be_stopped"]  # as a pool stops its workers
