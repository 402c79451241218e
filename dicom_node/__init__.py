"""Speaks DICOM and runs the service. The image analysis is in `inference`."""
