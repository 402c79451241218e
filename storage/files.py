"""The data folder. Every name in it is a digest or a number: no path is built from what a peer sent.

studies/<study>/images/<series>-<instance>-<identity>.dcm     CT and MR images
studies/<study>/images/<series>-<instance>-<identity>.other   whatever else came
studies/<study>/images/<series>-<instance>.awaited, .refused  empty marks of images that were offered but not stored
studies/<study>/results/<revision>/                           what an analysis wrote
studies/<study>/records/<revision>/                           what later studies need of it; outlives the purge
studies/<study>/case/<revision>/                              a reviewed case for training; outlives the purge
pseudonyms.key                                                names patients in exports of those cases
incoming/, working/                                           half-made things, which nothing relies on
"""

import errno
import fcntl
import hashlib
import os
import shutil
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

from filelock import FileLock

_PRIVATE = 0o700
_SYNCING = ThreadPoolExecutor(32, thread_name_prefix="sync")
_DISK_FAULTS = {
    *(errno.ENOSPC, errno.EDQUOT, errno.EFBIG),
    *(errno.EROFS, errno.EACCES, errno.EPERM),
    *(errno.EIO, errno.ESTALE),
}


def digest(*parts: str) -> str:
    """A short hash of the texts, fit for a file name."""
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:24]


class Absence(StrEnum):
    """Why an image that a peer offered is not here. Its mark is an empty file, which needs no database and no space."""

    AWAITED = "awaited"
    """Sending it again can succeed: the node had a fault, or the transfer did not end."""
    REFUSED = "refused"
    """The fault lies in the image itself."""


@dataclass(frozen=True)
class InstanceName:
    """The digests in a stored instance's file name."""

    instance: str
    """Of the series and the instance. A copy under a corrected patient has the same."""
    identity: str
    """Equal for images that name the patient and the order in the same words."""
    is_image: bool

    @classmethod
    def of(cls, file_name: str) -> "InstanceName":
        stem, _, suffix = file_name.partition(".")
        instance, _, identity = stem.rpartition("-")
        return cls(instance, identity, suffix == "dcm")

    @property
    def series(self) -> str:
        return self.instance.partition("-")[0]


class FileStore:
    """The paths of the data folder."""

    def __init__(self, root: Path) -> None:
        self.root = root.absolute()
        self.studies, self.incoming, self.working = (self.root / name for name in ("studies", "incoming", "working"))
        for folder in (self.studies, self.incoming, self.working):
            _make_folder(folder)

    def free_mb(self) -> float:
        return shutil.disk_usage(self.root).free / 2**20

    def lock(self, role: str) -> FileLock:
        """A lock on the role of listener or worker. Entering it raises `filelock.Timeout` if another process has it."""
        return FileLock(self.root / f"{role}.lock", timeout=0, mode=0o600)

    def study_folder(self, study_uid: str) -> Path:
        return self.studies / digest(study_uid)

    def images_folder(self, study_uid: str) -> Path:
        return self.study_folder(study_uid) / "images"

    def results_folder(self, study_uid: str) -> Path:
        return self.study_folder(study_uid) / "results"

    def records_folder(self, study_uid: str) -> Path:
        return self.study_folder(study_uid) / "records"

    def case_folder(self, study_uid: str) -> Path:
        return self.study_folder(study_uid) / "case"

    @property
    def pseudonym_key(self) -> Path:
        return self.root / "pseudonyms.key"

    def instance_path(self, study_uid: str, series_uid: str, sop_uid: str, identity: str, *, is_image: bool) -> Path:
        name = f"{digest(series_uid)}-{digest(sop_uid)}-{digest(identity)}.{'dcm' if is_image else 'other'}"
        return self.images_folder(study_uid) / name

    def instance_names(self, study_uid: str) -> list[InstanceName]:
        """The study's instances, from the names of their files alone."""
        names = _names(self.images_folder(study_uid))
        return [InstanceName.of(name) for name in names if name.endswith((".dcm", ".other"))]

    def images(self, study_uid: str) -> list[Path]:
        """Every whole copy of the study's images."""
        folder = self.images_folder(study_uid)
        return [folder / name for name in sorted(_names(folder)) if name.endswith(".dcm") and is_whole(folder / name)]

    def absences(self, study_uid: str) -> dict[str, Absence]:
        """The images that are marked as absent, by `InstanceName.instance`."""
        suffixes = tuple(f".{absence}" for absence in Absence)
        marks = (name.split(".") for name in _names(self.images_folder(study_uid)) if name.endswith(suffixes))
        return {instance: Absence(suffix) for instance, suffix in marks}

    def try_writing(self) -> None:
        """Raises `OSError` unless a file can be stored in each of the folders."""
        for folder in (self.incoming, self.studies, self.working):
            with TemporaryFile(dir=folder, buffering=0) as file:
                file.write(b"probe")
                os.fsync(file.fileno())

    def relative(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def new_working_path(self) -> Path:
        """An unused name under working/."""
        return self.working / uuid.uuid4().hex

    def set_aside(self, folder: Path, bin_: Path) -> None:
        """Takes a folder out of its study at once, so that the slow removal needs no lock."""
        _make_folder(bin_)
        with suppress(FileNotFoundError):
            folder.rename(bin_ / folder.name)


def keep(source: Path, target: Path) -> None:
    """Gives a file or folder, whose content is already synced, its lasting name."""
    _move(source, target)
    sync(target.parent)


def seal(file: BinaryIO) -> None:
    """Writes a received file's length into its DICOM preamble, which is free for such use."""
    file.flush()
    os.pwrite(file.fileno(), _seal(file.fileno()), 0)
    # On Linux this starts the disk writing, so that it works while the instance is being checked.
    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def keep_instance(file: BinaryIO, source: Path, target: Path) -> None:
    """Gives a sealed file, which is open as `file`, its lasting name and syncs it.

    Moving first, and then syncing file and folder side by side, costs the disk one flush and not two. A power cut in
    between can leave a short file that was never acknowledged, which its seal shows.
    """
    _move(source, target)
    folder = _SYNCING.submit(sync, target.parent)
    try:
        os.fsync(file.fileno())
    except OSError:
        target.unlink()
        raise
    # The next instance reuses these pages of the cache. In a virtual machine, fresh ones can cost more than the flush.
    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    folder.result()


def mark_absent(instance: Path, absence: Absence) -> None:
    """Records that this copy was offered and is not here."""
    _make_folder(instance.parent)
    Path(_mark(instance, absence)).touch(mode=0o600)
    sync(instance.parent)
    # It may have come over another association meanwhile.
    clear_absence(instance, but=None if is_whole(instance) else absence)


def clear_absence(instance: Path, but: Absence | None = None) -> None:
    """Removes an instance's marks."""
    for absence in Absence:
        if absence is not but and os.access(mark := _mark(instance, absence), os.F_OK):
            Path(mark).unlink(missing_ok=True)
            sync(instance.parent)


def _mark(instance: Path, absence: Absence) -> str:
    """Every image that comes is looked up, so it builds no `Path`."""
    return f"{str(instance).rpartition('-')[0]}.{absence}"


def is_disk_fault(error: BaseException | None) -> bool:
    """Whether the error, or one that led to it, says that the disk is full, read-only or failing."""
    if error is None:
        return False
    is_fault = isinstance(error, OSError) and error.errno in _DISK_FAULTS
    return is_fault or is_disk_fault(error.__cause__ or error.__context__)


def is_whole(instance: Path) -> bool:
    """Whether the file exists and is as long as its seal says."""
    try:
        with instance.open("rb", buffering=0) as file:
            seal = _seal(file.fileno())
            return file.read(len(seal)) == seal
    except FileNotFoundError:
        return False


def _seal(descriptor: int) -> bytes:
    return b"liver-node 1: %d bytes" % os.fstat(descriptor).st_size


def _move(source: Path, target: Path) -> None:
    try:
        source.rename(target)
    except FileNotFoundError:
        _make_folder(target.parent)
        source.rename(target)


def sync(path: Path) -> None:
    """Flushes a file or a folder to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def remove(path: Path) -> None:
    """Removes a file or a whole folder, if it exists."""
    with suppress(FileNotFoundError):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()


def sweep(folder: Path, older_than_seconds: float = 0) -> None:
    """Empties a folder, or removes only what is older than the given age."""
    for path in folder.iterdir():
        with suppress(FileNotFoundError):
            if not older_than_seconds or path.stat().st_mtime < time.time() - older_than_seconds:
                remove(path)


def sweep_unlocked(folder: Path) -> None:
    """Removes the files that no process has locked. An empty one may be about to be, and stays."""
    for path in folder.iterdir():
        with suppress(FileNotFoundError, IsADirectoryError, BlockingIOError), path.open("r+b", buffering=0) as file:
            if os.fstat(file.fileno()).st_size:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                path.unlink()


def _names(folder: Path) -> list[str]:
    """The names in a folder. Some senders cause a call for every image, so it builds no `Path`."""
    try:
        return os.listdir(folder)  # noqa: PTH208
    except FileNotFoundError:
        return []


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(mode=_PRIVATE, exist_ok=True)
        sync(folder.parent)
