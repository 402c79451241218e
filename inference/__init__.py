"""The image analysis: a `Study` goes in and `Findings` come out. It knows no DICOM, network or database."""
