from dataclasses import replace

import numpy as np
import pytest
import torch

from inference.domain.protocol import Phase
from inference.training.segmentation.job import Job
from inference.training.segmentation.job_folder import JobError, JobFolder
from inference.training.segmentation.recipes import RECIPES
from tests.support.scans import scan

JOB = Job("ct-lesions", 1, 0, False, ["a"], [True], "request", "digest")


@pytest.fixture
def folder(tmp_path):
    folder = JobFolder(tmp_path)
    folder.create()
    folder.write_job(JOB, torch.nn.Linear(1, 1))
    return folder


def test_a_scan_comes_back_as_it_was_written(folder):
    written = replace(scan(phase=Phase.ARTERIAL, passes=[Phase.PORTAL, Phase.DELAYED]), liver_is_drawn=False)
    folder.write_scan(0, written)
    read = folder.read_scan(0)
    np.testing.assert_equal(vars(read), vars(written))
    assert read.phase is Phase.ARTERIAL and read.passes[0][0] is Phase.PORTAL and read.image.dtype == np.float16


def test_a_missing_scan_is_named(folder):
    with pytest.raises(JobError, match=r"00000\.npz is missing"):
        folder.read_scan(0)


def test_weights_of_another_run_are_refused(folder):
    folder.write_trained(replace(JOB, digest="other"), torch.nn.Linear(1, 1))
    with pytest.raises(JobError, match="belongs to another run"):
        folder.read_trained(folder.read_job(), torch.nn.Linear(1, 1))


def test_a_folder_for_another_version_of_the_network_is_refused(folder, monkeypatch):
    monkeypatch.setitem(RECIPES, JOB.name, replace(RECIPES[JOB.name], filters=(8, 16, 32, 64)))
    with pytest.raises(JobError, match="another version"):
        folder.read_job()
