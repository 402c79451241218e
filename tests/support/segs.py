"""Segmentations as a person's viewer saves them."""

import highdicom as hd
import numpy as np
from pydicom.sr.codedict import codes
from pydicom.uid import generate_uid


def drawn_seg(images, segments, kind="BINARY", algorithm="MANUAL", name=None):
    """As OHIF saves one: every segment is "tissue", and only its label says what it is."""
    maker = hd.AlgorithmIdentificationSequence(name or "Brush", codes.DCM.ManualProcessing, "1")
    tissue = codes.SCT.Tissue
    described = [
        hd.seg.SegmentDescription(number, label, tissue, tissue, algorithm, maker)
        for number, label in enumerate(segments, start=1)
    ]
    masks = np.stack(list(segments.values()), -1).astype(np.uint8)
    uids = generate_uid(), 700, generate_uid(), 1
    return hd.seg.Segmentation(images, masks, kind, described, *uids, "A maker", "Viewer", "1", "1")
