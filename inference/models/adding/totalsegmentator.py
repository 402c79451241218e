"""TotalSegmentator's open tasks on the liver as sources of outside models. They follow its release 2.18."""

import json
import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from inference.domain.outside import ProgramRun
from inference.domain.protocol import Phase
from inference.domain.words import listed
from inference.models.adding.install import Source, files_under, located
from inference.models.card import ModelError
from inference.models.outside.meanings import IGNORED, SEGMENTS

TERMS = "Apache-2.0. Its authors ask that Wasserthal et al. 2023 (doi:10.1148/ryai.230024) and nnU-Net be cited."
SETTINGS = {
    "totalseg_id": "totalseg_unnamed",
    "send_usage_stats": False,
    "statistics_disclaimer_shown": True,
    "prediction_counter": 0,
}
"""It has no option for its usage statistics, so each run gets this configuration in a home of its own."""
VERSION_SECONDS = 120
ORGANS = ("spleen", "kidney_right", "kidney_left", "gallbladder", "liver")
VESSELS = ("aorta", "inferior_vena_cava", "portal_vein_and_splenic_vein")
ORGAN_LABELS = {1: "spleen", 2: "kidney", 3: "kidney", 4: "gallbladder", 5: "liver"}
SEGMENT_LABELS = {number: meaning for meaning, number in SEGMENTS.items()}


@dataclass(frozen=True)
class Task:
    """One task: the model that it becomes, its labels, and its weights."""

    name: str
    labels: Mapping[int, str]
    datasets: Mapping[str, tuple[int, ...]]
    """By the name under which `totalseg_download_weights` fetches them. A coarse model first finds where to look."""
    subset: tuple[str, ...] = ()
    """The classes that are asked for, which spares it the networks for bones and muscles."""


TASKS = {
    "total": Task(
        "ct-organs",
        ORGAN_LABELS | {52: "aorta", 63: "vena_cava", 64: "portal_vein"},
        {"total": (291, 292, 293, 294, 295, 298)},
        (*ORGANS, *VESSELS),
    ),
    "total_mr": Task(
        "mr-organs",
        ORGAN_LABELS | {23: "aorta", 24: "vena_cava", 25: "portal_vein"},
        {"total_mr": (850, 851), "total_fast_mr": (852,)},
        (*ORGANS, *VESSELS),
    ),
    "liver_lesions": Task("ct-lesions", {1: "lesion"}, {"liver_lesions": (591,), "total_fast": (297,)}),
    "liver_lesions_mr": Task("mr-lesions", {1: "lesion"}, {"liver_lesions_mr": (589,), "total_fast_mr": (852,)}),
    "liver_segments": Task("couinaud", SEGMENT_LABELS, {"liver_segments": (570,), "total_fast": (298,)}),
    "liver_segments_mr": Task("mr-couinaud", SEGMENT_LABELS, {"liver_segments_mr": (576,), "total_fast_mr": (852,)}),
    "liver_vessels": Task("ct-veins", {1: "vein", 2: IGNORED}, {"liver_vessels": (8,), "total_fast": (298,)}),
}


def totalsegmentator_source(task: str, program: str, weights: Path | None, phases: tuple[Phase, ...]) -> Source:
    """`weights` is by default where TotalSegmentator keeps them for this user."""
    if len(phases) > 1:
        raise ModelError("TotalSegmentator reads one phase.")
    path, subset = located(program), TASKS[task].subset
    files = _weights(TASKS[task], weights or _usual_weights())
    command = (path, "-i", "{image}", "-o", "{labels}", "--ml", "--task", task, "--nr_thr_saving", "1", "--quiet")
    runs = ProgramRun(
        labels=dict(TASKS[task].labels),
        phases=phases,
        command=(*command, "--roi_subset", *subset) if subset else command,
        environment={"TOTALSEG_HOME_DIR": "{work}", "TOTALSEG_WEIGHTS_PATH": "{model}/weights"},
        files={"config.json": json.dumps(SETTINGS)},
    )
    return Source(f"TotalSegmentator {_version(path)} {task}", runs, files, TERMS)


def _usual_weights() -> Path:
    home = Path(os.environ.get("TOTALSEG_HOME_DIR") or Path.home() / ".totalsegmentator")
    return Path(os.environ.get("TOTALSEG_WEIGHTS_PATH") or home / "nnunet/results")


def _weights(task: Task, folder: Path) -> dict[str, Path]:
    """All that a run looks for, since it would download whatever is missing in the middle of an analysis."""
    files: dict[str, Path] = {}
    downloads = []
    for download, numbers in task.datasets.items():
        found = [sorted(folder.glob(f"Dataset{number:03}_*")) for number in numbers]
        if not all(found):
            downloads.append(f"`totalseg_download_weights -t {download}`")
        for dataset in (dataset for each in found for dataset in each):
            files |= files_under(dataset, f"weights/{dataset.name}")
    if downloads:
        raise ModelError(f"{folder} lacks weights that this task needs. Run {listed(downloads)}, or give --weights.")
    return files


def _version(program: str) -> str:
    try:
        asked = subprocess.run([program, "--version"], capture_output=True, text=True, timeout=VERSION_SECONDS)
    except subprocess.TimeoutExpired as error:
        raise ModelError(f"{program} --version did not answer within {VERSION_SECONDS} s.") from error
    if asked.returncode or not asked.stdout.split():
        raise ModelError(f"{program} --version failed: {''.join(asked.stderr.strip().splitlines()[-1:])}")
    return asked.stdout.split()[-1]
