"""Time and peak memory of each stage of an analysis, on a warm process as in the service."""

import argparse
import os
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from datetime import timedelta
from itertools import pairwise
from pathlib import Path

import numpy as np
import psutil

from dicom_node.analysis import runner
from dicom_node.analysis.job import Job
from dicom_node.demo.series import write_study
from dicom_node.reading.files import find_files
from dicom_node.reading.studies import read_studies
from inference.domain.protocol import Agent
from inference.domain.study import Modality
from inference.imaging.resizing import resize
from inference.training.simulation.kinds import LesionKind
from inference.training.simulation.phantom.build import phantom_study
from inference.training.simulation.protocols import FOUR_PHASE, THREE_PHASE, UNENHANCED_MR, passes_at

DYNAMIC_SECONDS = (0, 15, 20, 25, 30, 35, 40, 55, 70, 90, 120, 180, 300, 600, 900, 1200)
PHANTOMS = {
    "ct": ((67, 512, 512), {"moments": THREE_PHASE}),
    "large": ((500, 512, 512), {"moments": FOUR_PHASE}),
    "mr": (
        (80, 260, 320),
        {"modality": Modality.MR, "moments": (*passes_at(DYNAMIC_SECONDS, Agent.GADOXETATE), *UNENHANCED_MR)},
    ),
    "lesions": (
        (96, 512, 512),
        {"moments": THREE_PHASE, "lesions": [(LesionKind.HCC_WITH_CAPSULE, 12.0), (LesionKind.CYST, 11.0)] * 50},
    ),
}


def write_phantom(folder, name):
    shape, options = PHANTOMS[name]

    def enlarged(volume):
        grid = volume.grid.with_shape(shape)
        return replace(volume, grid=grid, load=lambda: resize(volume.pixels, shape).astype(np.int16))

    study = phantom_study(0, **options).study
    write_study(replace(study, volumes=tuple(map(enlarged, study.volumes))), folder)


def earlier_records(files, count, folder):
    """Analyses the same images as studies of the years before."""
    records = ()
    for years in range(count, 0, -1):
        (source,) = read_studies(files)
        study = replace(source.study, instance_uid=f"2.25.{years}", date=source.study.date - timedelta(365 * years))
        job = Job(files, folder / str(years), priors=records)
        records += (runner.run_on(replace(source, study=study), job).record,)
    return records


def measure(job):
    """Each stage's name, start and peak resident bytes."""
    stages, done, process = [["Start", time.perf_counter(), 0]], threading.Event(), psutil.Process()

    def watch():
        while not done.wait(0.02):
            stages[-1][2] = max(stages[-1][2], process.memory_info().rss)

    def progress(stage):
        stages.append([stage, time.perf_counter(), process.memory_info().rss])

    threading.Thread(target=watch, daemon=True).start()
    outcome = runner.run(job, progress)
    progress(outcome.status)
    done.set()
    return stages[1:]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--study", type=Path, help="a DICOM folder; without it, a phantom")
    parser.add_argument("--phantom", choices=PHANTOMS, default="ct")
    parser.add_argument("--priors", type=int, default=0, help="how many earlier studies the patient has")
    parser.add_argument("--runs", type=int, default=2, help="the last is shown by stage; many show a leak")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        if not options.study:
            with ProcessPoolExecutor(1) as elsewhere:  # so that making it does not count as memory
                elsewhere.submit(write_phantom, Path(name, "in"), options.phantom).result()
        files = tuple(find_files(options.study or Path(name, "in")))
        print(f"{len(files)} files, {os.cpu_count()} cores")
        runner.warm_up(None)
        job = Job(files, Path(name, "out"), priors=earlier_records(files, options.priors, Path(name)))
        for run in range(1, options.runs + 1):
            cpu_before, stages = time.process_time(), measure(job)
            status, ended, held = stages[-1]
            seconds, peak = ended - stages[0][1], max(stage[2] for stage in stages)
            times = f"{seconds:.1f} s ({time.process_time() - cpu_before:.1f} s of CPU)"
            print(f"Run {run}: {status} in {times}, peak {peak / 1e9:.2f} GB, then {held / 1e9:.2f} GB")
        for (stage, start, peak), (_, end, _) in pairwise(stages):
            print(f"  {stage:34} {end - start:5.1f} s {peak / 1e9:5.2f} GB")
