"""Time and peak memory of each stage of an analysis, on a warm process as in the service."""

import argparse
import os
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import psutil

from dicom_node.analysis import runner
from dicom_node.analysis.job import Job
from dicom_node.demo.series import write_study
from dicom_node.reading.files import find_files
from inference.domain.study import Modality
from inference.imaging.resizing import resize
from inference.training.simulation.phantom.build import phantom_study
from inference.training.simulation.protocols import FOUR_PHASE, THREE_PHASE


def write_phantom(folder, phases, slices):
    def enlarged(volume):
        grid = volume.grid.with_shape((slices, 512, 512))
        return replace(volume, grid=grid, load=lambda: resize(volume.pixels, grid.shape).astype(np.int16))

    study = phantom_study(0, Modality.CT, moments=FOUR_PHASE if phases == 4 else THREE_PHASE).study
    write_study(replace(study, volumes=tuple(map(enlarged, study.volumes))), folder)


def measure(files, out):
    """Each stage's name, start and peak resident bytes."""
    stages, done, process = [["Start", time.perf_counter(), 0]], threading.Event(), psutil.Process()

    def watch():
        while not done.wait(0.02):
            stages[-1][2] = max(stages[-1][2], process.memory_info().rss)

    def progress(stage):
        stages.append([stage, time.perf_counter(), process.memory_info().rss])

    threading.Thread(target=watch, daemon=True).start()
    outcome = runner.run(Job(files, out), progress)
    progress(outcome.status)
    done.set()
    return stages[1:]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--study", type=Path, help="a DICOM folder; without it, a phantom of 512 x 512 pixels")
    parser.add_argument("--phases", type=int, choices=(3, 4), default=3)
    parser.add_argument("--slices", type=int, default=67)
    parser.add_argument("--runs", type=int, default=2, help="the last is shown by stage; many show a leak")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        if not options.study:
            with ProcessPoolExecutor(1) as elsewhere:  # so that making it does not count as memory
                elsewhere.submit(write_phantom, Path(name, "in"), options.phases, options.slices).result()
        files = tuple(find_files(options.study or Path(name, "in")))
        print(f"{len(files)} files, {os.cpu_count()} cores")
        runner.warm_up(None)
        for run in range(1, options.runs + 1):
            stages = measure(files, Path(name, "out"))
            status, ended, held = stages[-1]
            seconds, peak = ended - stages[0][1], max(stage[2] for stage in stages)
            print(f"Run {run}: {status} in {seconds:.1f} s, peak {peak / 1e9:.2f} GB, then {held / 1e9:.2f} GB")
        for (stage, start, peak), (_, end, _) in pairwise(stages):
            print(f"  {stage:34} {end - start:5.1f} s {peak / 1e9:5.2f} GB")
