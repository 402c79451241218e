"""Trains on a folder that `liver-node train --prepare` wrote. It needs only torch, numpy and MONAI."""

import argparse
import os
import sys
from collections.abc import Callable
from pathlib import Path

# Before numpy loads, or each process that draws patches would start a thread on every core.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from inference.models.device import best_device
from inference.training.segmentation.job import new_network
from inference.training.segmentation.job_folder import COMMAND, TRAINED, JobError, JobFolder

LOG_LINES = 100


def train_prepared(folder: JobFolder, say: Callable[[str], object], workers: int | None = None) -> None:
    """Trains the folder's job, or resumes it, and leaves the weights in the folder."""
    job = folder.read_job()
    network = new_network(job.name)
    folder.read_start(job, network)
    scans = [folder.read_scan(number) for number in range(len(job.fingerprints))]
    say(f"Training {job.name} on {len(scans)} scan{'s' * (len(scans) > 1)}, with the device {best_device()}.")

    def report(step: int, loss: float) -> None:
        if step % max(1, job.steps // LOG_LINES) == 0 or step == job.steps:
            say(f"Training: {step}/{job.steps} loss {loss:.3f}")

    job.fit(network, scans, folder.checkpoint(job), report, workers)
    folder.write_trained(job, network)
    say(f"Copy {folder.path / TRAINED} into the prepared folder at the site, and repeat liver-node train there.")


def main() -> None:
    """The command line."""
    parser = argparse.ArgumentParser(COMMAND, description=__doc__)
    parser.add_argument("folder", type=Path, help="The prepared folder. Run again to resume.")
    parser.add_argument("--workers", type=int, help="Processes that draw patches. By default a GPU's spare cores.")
    given = parser.parse_args()
    if (given.workers or 0) < 0:
        parser.error("--workers must be 0 or more.")
    try:
        train_prepared(JobFolder(given.folder), lambda line: sys.stderr.write(f"{line}\n"), given.workers)
    except (JobError, OSError) as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
