"""DICOM over HTTP: QIDO, WADO and STOW as a client, and STOW as a server."""
