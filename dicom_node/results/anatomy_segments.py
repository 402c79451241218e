"""The Couinaud segments and the veins, as the second SEG holds them."""

import numpy as np

from dicom_node.results.dicom import codes
from dicom_node.results.dicom.codes import SCT
from dicom_node.results.outlines import VEIN_CODES, Segment
from dicom_node.results.text import wording as words
from dicom_node.results.uids import derived_uid
from inference.domain.findings import Findings
from inference.domain.veins import Vein
from inference.imaging.resampling import resample_labels

COUINAUD_COLOURS = (
    (240, 240, 140),
    (250, 170, 90),
    (235, 110, 100),
    (240, 160, 200),
    (110, 200, 120),
    (190, 150, 110),
    (190, 230, 170),
    (200, 190, 60),
)
"""Warm and green, since the veins are blue and violet."""
VEIN_COLOURS = {
    Vein.PORTAL_TRUNK: (150, 90, 240),
    Vein.RIGHT_PORTAL: (195, 130, 255),
    Vein.LEFT_PORTAL: (215, 80, 230),
    Vein.HEPATIC: (70, 200, 255),
    Vein.VENA_CAVA: (60, 110, 255),
}
BRANCH_COLOUR = (160, 190, 255)
LAST_COUINAUD = len(codes.COUINAUD)
BRANCH_LABEL = LAST_COUINAUD + len(Vein) + 1


def anatomy_segments(identity: str) -> list[Segment]:
    """Every segment that `anatomy_map` can hold."""
    described = [
        *((n, f"Segment {words.ROMAN[n]}", code, COUINAUD_COLOURS[n - 1]) for n, code in codes.COUINAUD.items()),
        *((LAST_COUINAUD + v, words.capitalised(v.label), VEIN_CODES[v], VEIN_COLOURS[v]) for v in Vein),
        (BRANCH_LABEL, "Other veins in the liver", SCT.Vein, BRANCH_COLOUR),
    ]
    return [
        Segment(label=label, name=name, code=code, colour=colour, tracking_uid=derived_uid(identity, name))
        for label, name, code, colour in described
    ]


def anatomy_map(findings: Findings) -> np.ndarray:
    """Labels without overlap: the veins are cut out of the Couinaud segments, and the lesions out of both."""
    anatomy = findings.anatomy
    labels = np.zeros(anatomy.grid.shape, np.uint8)
    if anatomy.segments is not None:
        labels[anatomy.liver] = anatomy.segments[anatomy.liver]
    if anatomy.veins is not None:
        is_vein = resample_labels(anatomy.veins.kinds, anatomy.veins.grid, anatomy.grid) > 0
        labels[is_vein & anatomy.liver] = BRANCH_LABEL
        if findings.veins.labels is not None:
            main_veins = resample_labels(findings.veins.labels, anatomy.veins.grid, anatomy.grid)
            labels[main_veins > 0] = LAST_COUINAUD + main_veins[main_veins > 0]
    labels[anatomy.lesions > 0] = 0
    return labels
