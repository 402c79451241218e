"""One line of `liver-node check`."""

from dataclasses import dataclass
from enum import StrEnum

from dicom_node.network.access import addresses_of


class CheckStatus(StrEnum):
    """How a check ended. Only a failure makes `liver-node check` exit with 1."""

    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"


@dataclass(frozen=True)
class Check:
    """What was tested, what was found, and what to do about it."""

    subject: str
    verdict: CheckStatus
    detail: str
    remedy: str = ""


def is_loopback(host: str) -> bool:
    """Whether the host is this machine, and nothing else."""
    return {address.is_loopback for address in addresses_of(host)} == {True}
