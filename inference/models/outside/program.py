"""An installed program as an outside model. It is given nameless NIfTI files, and no shell comes between."""

import json
import os
import re
import signal
import subprocess
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import nibabel
import numpy as np
from nibabel.filebasedimages import ImageFileError
from nibabel.orientations import axcodes2ornt, io_orientation, ornt_transform

from inference.domain.outside import ProgramRun
from inference.models.outside import warden

INHERITED = re.compile(r"PATH|LANG|LC_\w+|LD_LIBRARY_PATH|OMP_NUM_THREADS|CUDA_\w+|NVIDIA_\w+")
"""The rest of the node's environment may hold passwords, or lead another Python to the node's packages."""
CASE = "case"
LOG_BYTES, LOG_LINES = 300, 3
SAME_PLACE_VOXELS = 2.0


@dataclass(frozen=True)
class ProgramLabeller:
    """Runs a card's command once for each study. `folder` is the model's."""

    runs: ProgramRun
    folder: Path

    def label(self, channels: np.ndarray, affine: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        with _warded() as (work, run):
            places = self._places(work, len(channels))
            for name in ("input", "output"):
                places[name].mkdir()
            for name, text in self.runs.files.items():
                (work / name).write_text(text, encoding="utf-8")
            for number, channel in enumerate(channels):
                _write(channel, affine, self.runs.orientation, places[f"image{number}"])

            def filled(text: str) -> str:
                return re.sub(r"\{(\w+)\}", lambda name: str(places.get(name[1], name[0])), text)

            environment = {name: value for name, value in os.environ.items() if INHERITED.fullmatch(name)}
            environment |= {"HOME": str(work), "TMPDIR": str(work)}
            environment |= {name: filled(value) for name, value in self.runs.environment.items()}
            ending = run(list(map(filled, self.runs.command)), environment)
            if ending != "0" or not places["labels"].is_file():
                raise RuntimeError(f"{Path(self.runs.command[0]).name} {_failure(ending)}{_last_words(work)}")
            return _read(places["labels"], affine, channels.shape[1:])

    def _places(self, work: Path, channels: int) -> dict[str, Path]:
        """The names that a command may hold in braces. The files are named as nnU-Net expects."""
        images = {f"image{n}": work / "input" / f"{CASE}_{n:04}{self.runs.suffix}" for n in range(channels)}
        return images | {
            "image": images["image0"],
            "input": work / "input",
            "output": work / "output",
            "labels": work / "output" / f"{CASE}{self.runs.suffix}",
            "work": work,
            "model": self.folder.absolute(),
        }


@contextmanager
def _warded() -> Iterator[tuple[Path, Callable[[list[str], dict[str, str]], str]]]:
    """A private folder, and a function that runs a command there and says how it ended. Neither outlasts this."""
    script = [sys.executable, "-P", warden.__file__]
    # In a session of its own, Ctrl-C does not reach the warden before it has cleared up.
    with subprocess.Popen(script, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True) as process:

        def answer() -> str:
            assert process.stdout
            if not (line := process.stdout.readline()):
                raise RuntimeError("the process that watches over it has ended")
            return os.fsdecode(line).removesuffix("\n")

        def run(command: list[str], environment: dict[str, str]) -> str:
            assert process.stdin
            process.stdin.write(json.dumps({"command": command, "environment": environment}).encode() + b"\n")
            process.stdin.flush()
            return answer()

        yield Path(answer()), run


def _failure(ending: str) -> str:
    if ending.startswith(warden.NOT_STARTED):
        return f"was {ending}"
    if (code := int(ending)) < 0:
        return f"was ended by a signal ({signal.strsignal(-code)})"
    return f"ended with exit code {code}" if code else "wrote no label map"


def _last_words(work: Path) -> str:
    """They can name no patient, since the program is told of none."""
    with (work / warden.LOG_FILE).open("rb") as log:
        log.seek(max(log.seek(0, os.SEEK_END) - LOG_BYTES, 0))
        lines = log.read().decode(errors="replace").strip().splitlines()[-LOG_LINES:]
    words = " ".join("".join(c if c.isprintable() else " " for c in " ".join(lines)).split()).rstrip(".")
    return f', after saying "{words}"' if words else ""


def _write(values: np.ndarray, affine: np.ndarray, orientation: str, path: Path) -> None:
    image = nibabel.Nifti1Image(values, affine)
    image = image.as_reoriented(ornt_transform(io_orientation(affine), axcodes2ornt(orientation)))
    image.set_qform(image.affine, "scanner")
    image.set_sform(image.affine, "scanner")
    image.header.set_xyzt_units("mm")
    image.to_filename(path)


def _read(path: Path, affine: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The label map, which must cover the input: a program that loses the affine would otherwise mark nothing."""
    try:
        image = nibabel.squeeze_image(nibabel.load(path, mmap=False))
        values = np.asarray(image.dataobj)
    except (ImageFileError, EOFError, OSError, zlib.error) as error:
        raise ValueError("its label map is damaged, or is no NIfTI file") from error
    if values.ndim != 3:
        raise ValueError("its label map is not a single volume")
    reach_mm = SAME_PLACE_VOXELS * np.abs([affine[:3, :3], image.affine[:3, :3]]).max()
    if not np.allclose(_bounds_mm(image.affine, values.shape), _bounds_mm(affine, shape), atol=reach_mm):
        raise ValueError("its label map does not lie where its input does")
    return values, image.affine


def _bounds_mm(affine: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    corners = nibabel.affines.apply_affine(affine, np.argwhere(np.ones((2, 2, 2))) * shape - 0.5)
    return np.array([corners.min(0), corners.max(0)])
