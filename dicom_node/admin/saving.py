"""Saves an edit of the configuration: in the right file, in one step, and only once it is in the audit trail."""

import fcntl
import os
import shutil
import tomllib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Literal

from dicom_node.config import Config, ConfigError, load_config, parse_config
from dicom_node.config.parsing import read_text

Table = Literal["peers", "routes"]
Edit = Callable[[str, Config], str]
"""From a file's text and the settings to the file's new text."""
Record = Callable[[Config, Config], object]
"""Takes the old and the new settings just before these are saved. If it raises, they are not."""


def unrecorded(old: Config, new: Config) -> None:
    """The `Record` that records nothing."""


def file_of(path: Path, config: Config, table: Table, name: str = "") -> Path:
    """The file that lists a peer or a route, or that would get a new one."""
    if config.node.peers_file is None or name in tomllib.loads(read_text(path)).get(table, ()):
        return path
    return config.node.peers_file


def is_changeable(path: Path, config: Config, table: Table, name: str = "") -> bool:
    """Whether this process may change that peer or route, or without a name add one."""
    try:
        return os.access(file_of(path, config, table, name).resolve().parent, os.W_OK)
    except (ConfigError, tomllib.TOMLDecodeError):  # the node runs on with its old settings
        return False


def save(path: Path, edit: Edit, record: Record, entry: tuple[Table, str] | None = None) -> Config:
    """Edits the configuration at `path`, or the file of the peer or route `entry`. Returns the new settings."""
    config = load_config(path)  # explains a missing or faulty file
    file = file_of(path, config, *entry) if entry else path
    target = file.resolve()
    try:
        with _locked(target.parent):
            old = load_config(path)
            text = edit(read_text(target), old)
            try:
                new = parse_config(text, path) if file == path else parse_config(read_text(path), path, text)
            except ConfigError as error:
                raise ConfigError(f"Nothing was changed, because the result would be wrong.\n{error}") from None
            with _draft(target, text) as draft:
                record(old, new)
                draft.replace(target)
    except OSError as error:
        raise ConfigError(f"{file} cannot be changed: {error.strerror}. Its folder must be writable too.") from None
    return new


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)  # or of two edits at once, one would be lost
        yield
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _draft(target: Path, text: str) -> Iterator[Path]:
    """A whole file to take the place of `target`, with its owner, so that a running node can always read it."""
    with NamedTemporaryFile("w", encoding="utf-8", dir=target.parent, prefix=f".{target.name}.", delete=False) as file:
        draft = Path(file.name)
        try:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
            status = target.stat()
            if (draft.stat().st_uid, draft.stat().st_gid) != (status.st_uid, status.st_gid):
                os.chown(draft, status.st_uid, status.st_gid)  # only then, since the systemd unit forbids the call
            shutil.copymode(target, draft)
            yield draft
        finally:
            draft.unlink(missing_ok=True)
