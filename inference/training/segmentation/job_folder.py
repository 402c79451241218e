"""A prepared cohort on disk: its scans, its job, the starting weights and, in the end, the trained ones."""

import json
import pickle
import shlex
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import torch
from torch import nn

from inference.domain.protocol import Phase
from inference.domain.study import Modality
from inference.training.sampling.scans import Scan
from inference.training.segmentation.job import Job
from inference.training.segmentation.recipes import RECIPES

COMMAND = "python -m inference.training.segmentation.portable"
JOB, START, TRAINED, SCANS = "job.json", "start.pt", "trained.pt", "prepared-scans"
FORMAT = 2


class JobError(Exception):
    """A prepared folder cannot serve. The message says why."""


@dataclass(frozen=True)
class JobFolder:
    """What travels between the site and the machine that trains. Nothing in it is ever loaded as code."""

    path: Path

    @property
    def is_prepared(self) -> bool:
        """The job is written last, so an interrupted preparation starts again."""
        return (self.path / JOB).exists()

    @property
    def next_steps(self) -> str:
        """What to tell the user of a folder that is prepared and not yet trained."""
        return (
            f"Copy it to the machine that trains, and there run: {COMMAND} {shlex.quote(self.path.resolve().name)}\n"
            f"Then copy its {TRAINED} back into {self.path}, and repeat this command."
        )

    def create(self) -> None:
        """Makes the folder, or clears an interrupted preparation. Only its owner can read the scans."""
        if self.path.exists() and any(self.path.iterdir()) and not (self.path / SCANS).is_dir():
            raise JobError(f"{self.path} is not empty. Prepare into a new folder.")
        (self.path / SCANS).mkdir(0o700, parents=True, exist_ok=True)
        for stale in (self.path / SCANS).glob("*.npz"):
            stale.unlink()

    def write_scan(self, number: int, scan: Scan) -> None:
        """Stores the arrays and their spacing, and nothing from a header or the manifest's names."""
        about = {
            "modality": scan.modality,
            "spacing_mm": scan.spacing_mm,
            "labelled": sorted(scan.labelled),
            "phase": scan.phase,
            "passes": [phase for phase, _ in scan.passes],
            "liver_is_drawn": scan.liver_is_drawn,
            "has_veins": scan.has_veins,
        }
        marks = np.zeros_like(scan.labels) if scan.marks is None else scan.marks
        images = np.stack([scan.image, *(values for _, values in scan.passes)])
        np.savez_compressed(self._scan(number), about=json.dumps(about), images=images, labels=scan.labels, marks=marks)

    def read_scan(self, number: int) -> Scan:
        """The scan as it was written."""
        with _reading(self._scan(number)) as path, np.load(path) as stored:
            about, (image, *passes) = json.loads(str(stored["about"])), stored["images"]
            return Scan(
                Modality(about["modality"]),
                image,
                stored["labels"],
                tuple(about["spacing_mm"]),
                frozenset(about["labelled"]),
                about["phase"] and Phase(about["phase"]),
                stored["marks"],
                tuple(zip(map(Phase, about["passes"]), passes, strict=True)),
                about["liver_is_drawn"],
                about["has_veins"],
            )

    def write_job(self, job: Job, network: nn.Module) -> None:
        """Stores the settings and the starting weights, which completes the preparation."""
        self._write_weights(START, job, network)
        (self.path / JOB).write_text(json.dumps({"made_for": _made_for(job.name), "job": asdict(job)}, indent=2) + "\n")

    def read_job(self) -> Job:
        """Refuses a folder that was prepared for another network than this version of the project has."""
        with _reading(self.path / JOB) as path:
            stored = json.loads(path.read_bytes())
            if stored["made_for"] != _made_for(stored["job"]["name"]):
                raise JobError(f"{self.path} was prepared by another version of liver-node. Use one on both machines.")
            return Job(**stored["job"])

    def read_start(self, job: Job, network: nn.Module) -> None:
        """Loads the starting weights into `network`."""
        self._read_weights(START, job, network)

    def write_trained(self, job: Job, network: nn.Module) -> None:
        """Stores the only file that has to travel back."""
        self._write_weights(TRAINED, job, network)

    def read_trained(self, job: Job, network: nn.Module) -> None:
        """Loads the trained weights into `network`."""
        if not (self.path / TRAINED).exists():
            raise JobError(f"{self.path} is prepared, and has no {TRAINED} yet. {self.next_steps}")
        self._read_weights(TRAINED, job, network)

    def checkpoint(self, job: Job) -> Path:
        """Where an interrupted run resumes from."""
        return self.path / f"{job.digest}.checkpoint"

    def _scan(self, number: int) -> Path:
        return self.path / SCANS / f"{number:05}.npz"

    def _write_weights(self, name: str, job: Job, network: nn.Module) -> None:
        torch.save({"job": job.digest, "network": network.state_dict()}, self.path / name)

    def _read_weights(self, name: str, job: Job, network: nn.Module) -> None:
        with _reading(self.path / name) as path:
            stored = torch.load(path, map_location="cpu", weights_only=True)
            if stored["job"] != job.digest:
                raise JobError(f"{path} belongs to another run than the one that this folder was prepared for.")
            network.load_state_dict(stored["network"])


def _made_for(name: str) -> object:
    """The format and the recipe's network, as JSON reads them back."""
    recipe = RECIPES[name]
    return json.loads(json.dumps({"format": FORMAT, "network": recipe.network, "inputs": asdict(recipe.inputs)}))


@contextmanager
def _reading(path: Path) -> Iterator[Path]:
    damage = OSError, ValueError, KeyError, TypeError, EOFError, RuntimeError, BadZipFile, zlib.error
    try:
        yield path
    except (*damage, pickle.UnpicklingError) as error:
        raise JobError(f"{path} is missing or damaged. Copy it again. ({type(error).__name__})") from error
