"""Turns findings into DICOM objects and files. `writer` is the way in; the listener imports only `identity`."""
