"""The kinds of result object, one such object on disk, and how an analysis ended. Cheap to import."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path


class ResultKind(StrEnum):
    """The kinds of DICOM object that an analysis makes."""

    SEG = "seg"
    MEASUREMENTS = "measurements"
    TEXT = "text"
    KEY_IMAGES = "key_images"
    ANATOMY = "anatomy"
    """A second SEG, of the Couinaud segments and the veins. It is made only on request."""


USUAL_KINDS = tuple(kind for kind in ResultKind if kind is not ResultKind.ANATOMY)
"""What is made and sent where nothing else is asked for."""


@dataclass(frozen=True)
class ResultFile:
    """One DICOM result on disk."""

    kind: ResultKind
    path: Path
    sop_class_uid: str
    sop_instance_uid: str
    series_instance_uid: str


class Status(StrEnum):
    """How an analysis ended."""

    ANALYSED = "analysed"
    NOT_ANALYSED = "not analysed"
    """The results are a report that says why."""
    SKIPPED = "skipped"
    """Not a liver study. Nothing is sent."""
    UNCHANGED = "unchanged"
    INCOMPLETE = "incomplete"
