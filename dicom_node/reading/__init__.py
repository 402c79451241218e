"""Turns DICOM instances into studies of volumes. Headers are read at once, and pixels when they are first used."""

from dicom_node.reading.files import find_files
from dicom_node.reading.studies import Reading, SourceStudy, read, read_studies
from inference.study import UnreadablePixelsError

__all__ = ["Reading", "SourceStudy", "UnreadablePixelsError", "find_files", "read", "read_studies"]
