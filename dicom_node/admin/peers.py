"""A C-ECHO to peers, as the commands and the console report it."""

import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from dicom_node.config import Config
from dicom_node.network.dimse import sender


@dataclass(frozen=True)
class Echo:
    """The outcome of a C-ECHO to one peer."""

    peer: str
    answered: bool
    detail: str


def echo(config: Config, name: str) -> Echo:
    """Sends a C-ECHO, and reports its time or why it failed."""
    started = time.monotonic()
    try:
        sender.echo(config, name)
    except sender.PeerError as error:
        return Echo(name, False, str(error))
    return Echo(name, True, f"answered in {1000 * (time.monotonic() - started):.0f} ms")


def echo_each(config: Config, names: Iterable[str]) -> list[Echo]:
    """Sends the C-ECHOs side by side, since a silent peer takes a time-out to give up on."""
    with ThreadPoolExecutor(16) as pool:
        return list(pool.map(partial(echo, config), names))


def with_a_port(config: Config) -> list[str]:
    """The names of the peers that can be sent to."""
    return [name for name, peer in config.peers.items() if peer.port]
