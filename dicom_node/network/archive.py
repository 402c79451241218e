"""What the node asks of a peer, whichever protocol the peer speaks. `connect` has the implementations."""

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, StrEnum
from pathlib import Path
from typing import Protocol

from pydicom.dataset import Dataset

from dicom_node.network.transfer import Receiver

MOST_MATCHES = 10_000
"""Of one query. More means that the archive has ignored a key."""
_DUPLICATE = 0x0111
"""The peer has an object with this UID. The node's UIDs follow from the content, so it is the same one."""
_RESOURCE_LIMITATION = 0x0213


class PeerError(Exception):
    """A peer cannot be reached, or has failed a request as a whole. The text says why, and names no patient."""


class Outlook(Enum):
    """Whether sending an object again can help."""

    PASSING = "passing"
    DOUBTFUL = "doubtful"
    """The peer has refused the object, but peers also say so for faults of their own."""
    FINAL = "final"


@dataclass(frozen=True)
class Problem:
    """Why a peer does not have an object."""

    text: str
    outlook: Outlook = Outlook.PASSING
    status: int | None = None

    @classmethod
    def of_status(cls, status: int) -> "Problem | None":
        """A DICOM failure status, which C-STORE and STOW share. A770 to A77F are how archives answer rejections."""
        if status == _DUPLICATE:
            return None
        if status >> 8 == 0xA9 or status >> 4 == 0xA77:
            outlook = Outlook.FINAL
        elif status >> 8 == 0xA7 or status == _RESOURCE_LIMITATION:
            outlook = Outlook.PASSING
        else:
            outlook = Outlook.DOUBTFUL
        return cls(f"it answered status {status:04X}", outlook, status)


NO_ANSWER = Problem("it broke off or did not answer")
FILE_LOST = Problem("our file is lost or damaged")


@dataclass(frozen=True)
class Outgoing:
    """A file that is to be sent."""

    path: Path
    sop_class_uid: str = ""
    sop_instance_uid: str = ""


class Level(StrEnum):
    """What a query looks for."""

    STUDY = "STUDY"
    SERIES = "SERIES"


class Destination(Protocol):
    """A peer that takes results. Each call may raise `PeerError`."""

    def echo(self) -> None:
        """Returns if the peer answers."""

    def store(self, objects: Sequence[Outgoing], goes_on: Callable[[], bool]) -> Generator[Problem | None, None, None]:
        """For each object in turn, None if the peer has it now, or else why not.

        `goes_on` is asked just before each object, since a peer can take many seconds to accept a connection.
        """


class Archive(Destination, Protocol):
    """A peer that can also be searched, and that hands studies out."""

    def find(self, level: Level, keys: Mapping[str, str]) -> list[Dataset]:
        """All matches of the keys, by keyword. An empty key only asks for its value. A peer may ignore any key."""

    def retrieve(self, study_uid: str, series_uid: str, receiver: Receiver) -> None:
        """Returns once the peer has handed over the whole series, to `receiver` or to the node's listener."""
