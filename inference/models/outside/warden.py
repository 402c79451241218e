"""A small process that owns an outside program and its temporary folder, and outlives the analysis to clear both away.

The analysis may be killed at any moment, and then can do nothing. But its end of this process's standard input closes.
In turn, the warden writes the folder's path, reads the request, and writes the program's exit code.
"""

import ctypes
import fcntl
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

PREFIX = "liver-node-model-"
LOG_FILE = "program.log"
NOT_STARTED = "not started: "
PR_SET_CHILD_SUBREAPER = 36
SETTLED_SECONDS = 60
"""A younger folder may be another warden's that is not yet locked."""


def main() -> None:
    if sys.platform == "linux":  # so that a descendant whose parent has ended is still found among our children
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    for number in (signal.SIGINT, signal.SIGTERM):  # the analysis ignores these, which the program must not inherit
        signal.signal(number, lambda *_: sys.exit(1))
    _remove_abandoned()
    with tempfile.TemporaryDirectory(prefix=PREFIX) as folder:
        fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_EX)
        try:
            _say(folder)
            if request := sys.stdin.readline():
                _start(Path(folder), **json.loads(request))
                sys.stdin.read()
        finally:
            _kill_descendants()


def _start(folder: Path, command: list[str], environment: dict[str, str]) -> None:
    try:
        with (folder / LOG_FILE).open("wb") as log:
            program = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd=folder, env=environment
            )
    except OSError as error:
        _say(f"{NOT_STARTED}{error.strerror}")
    else:
        threading.Thread(target=lambda: _say(program.wait()), daemon=True).start()


def _say(value: object) -> None:
    with suppress(BrokenPipeError):
        os.write(sys.stdout.fileno(), os.fsencode(f"{value}\n"))


def _kill_descendants() -> None:
    while children := psutil.Process().children(recursive=True):
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.kill()
        psutil.wait_procs(children, timeout=1)


def _remove_abandoned() -> None:
    """After a power cut, or when a warden itself was killed."""
    for folder in Path(tempfile.gettempdir()).glob(f"{PREFIX}*"):
        with suppress(OSError):
            handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            status = os.fstat(handle)
            if status.st_uid == os.getuid() and time.time() - status.st_mtime > SETTLED_SECONDS:
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(folder)


if __name__ == "__main__":
    main()
