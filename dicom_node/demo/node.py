"""Runs `liver-node serve` as a process of its own, and watches its index."""

import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import tomlkit

from dicom_node.config import load_config
from dicom_node.demo.errors import DemoError
from dicom_node.demo.pacs import HOST, NODE_TITLE, PACS_TITLE
from dicom_node.service.operations import StudyDetail, list_studies, open_index, show
from storage.studies import IN_PROGRESS
from storage.tables import State

QUIET_SECONDS = 2
START_SECONDS = 120
STUDY_SECONDS = 1800
POLL_SECONDS = 0.2
MOST_STUDIES = 1000
LOG_LINES_SHOWN = 12


@dataclass(frozen=True)
class NodeProcess:
    """A running `liver-node serve`."""

    port: int
    config: Path
    process: subprocess.Popen[bytes]

    def wait(self, done: Callable[[], bool], seconds: float) -> None:
        """Waits for `done`, and raises `DemoError` if the node stops or the time runs out."""
        deadline = time.monotonic() + seconds
        while not done():
            if self.process.poll() is not None:
                raise DemoError("The node stopped.")
            if time.monotonic() > deadline:
                raise DemoError(f"The node did not finish in {seconds:g} s.")
            time.sleep(POLL_SECONDS)

    def finished_studies(self) -> list[StudyDetail]:
        """Waits until the node has nothing left to do. They come in the order of their arrival."""
        with closing(open_index(load_config(self.config))) as index:
            studies = list_studies(index, limit=MOST_STUDIES)
            busy = {*IN_PROGRESS, State.DELIVERING}
            self.wait(
                lambda: busy.isdisjoint(study.state for study in list_studies(index, limit=MOST_STUDIES)),
                STUDY_SECONDS * len(studies),
            )
            return [show(index, study.id, actor="demo") for study in reversed(studies)]


@contextmanager
def running_node(folder: Path, pacs_port: int) -> Iterator[NodeProcess]:
    """Runs a node while the context is open, with its configuration, data and log in `folder`."""
    config, log, port = folder / "config.toml", folder / "node.log", _free_port()
    node_table = {"ae_title": NODE_TITLE, "host": HOST, "port": port, "quiet_seconds": QUIET_SECONDS}
    peers = {"pacs": {"ae_title": PACS_TITLE, "host": HOST, "port": pacs_port}}
    config.write_text(tomlkit.dumps({"node": node_table | {"incomplete_wait_minutes": 0}, "peers": peers}))
    command = [sys.executable, "-P", "-c", "from dicom_node.cli import main; main()", "serve", "--config", str(config)]
    with log.open("wb") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            node = NodeProcess(port, config, process)
            # Only the node's own word shows that the port is its own, and not one that another program just took.
            node.wait(lambda: f"{HOST}:{port}\n" in log.read_text(), START_SECONDS)
            yield node
        except DemoError as error:
            last_lines = log.read_text().splitlines()[-LOG_LINES_SHOWN:]
            raise DemoError("\n".join([f"{error} The node's log ends:", *last_lines])) from None
        finally:
            process.terminate()


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])
