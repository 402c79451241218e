"""Turns DICOM instances into studies of volumes. Headers are read at once, and pixels when they are first used."""
