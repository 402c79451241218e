"""A test of whether peers answer, as the commands and the console report it."""

import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from dicom_node.config import Config
from dicom_node.network import connect
from dicom_node.network.archive import PeerError


@dataclass(frozen=True)
class Echo:
    """The outcome of the test of one peer."""

    peer: str
    answered: bool
    detail: str


def echo(config: Config, name: str) -> Echo:
    """Sends a C-ECHO or a QIDO search, or connects to an HL7 port. Reports the time, or why it failed."""
    started = time.monotonic()
    try:
        connect.destination(config, name).echo()
    except PeerError as error:
        return Echo(name, False, str(error))
    return Echo(name, True, f"answered in {1000 * (time.monotonic() - started):.0f} ms")


def echo_each(config: Config, names: Iterable[str]) -> list[Echo]:
    """Tests the peers side by side, since a silent peer takes a time-out to give up on."""
    with ThreadPoolExecutor(16) as pool:
        return list(pool.map(partial(echo, config), names))


def destinations(config: Config) -> list[str]:
    """The names of the peers that can be sent to."""
    return [name for name, peer in config.peers.items() if peer.is_destination]
