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
