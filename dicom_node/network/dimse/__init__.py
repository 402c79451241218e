"""DICOM over TCP: the listener, and the calls that the node makes."""
