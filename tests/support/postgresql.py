"""A PostgreSQL server of the test's own, on loopback."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support.network import HOST, free_port


@dataclass
class Server:
    url: str
    start: Callable[[], None]
    stop: Callable[[], None]


@contextmanager
def postgresql(unavailable):
    """Yields the URL of an empty database."""
    with postgresql_server(unavailable) as server:
        yield server.url


@contextmanager
def postgresql_server(unavailable):
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None) or unavailable("needs Debian's postgresql")
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(name, *arguments):
            command = [programs / name, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--auth=trust", "--username=node", "--encoding=UTF8", "--no-sync")
        server = Server(
            f"postgresql://node@{HOST}:{port}/postgres",
            start=lambda: run("pg_ctl", "--log=log", f"--options=-h {HOST} -p {port} -k {folder}", "start"),
            stop=lambda: run("pg_ctl", "--mode=immediate", "stop"),
        )
        server.start()
        try:
            yield server
        finally:
            server.stop()
