"""The structures that are outlined and measured, as the SEG, the SR and the key images all name them."""

from dataclasses import dataclass

import numpy as np
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from dicom_node.results.rounding import rounded_caliper
from dicom_node.results.text import wording as words
from dicom_node.results.uids import derived_uid, tracking_uid
from inference.detection.size import measure
from inference.domain.anatomy import Anatomy
from inference.domain.findings import Findings
from inference.domain.lesion import Caliper, Lesion
from inference.imaging.grid import Grid

Colour = tuple[int, int, int]

LIVER_COLOUR = (80, 200, 130)
SPLEEN_COLOUR = (100, 145, 255)
LESION_COLOURS = (
    (255, 220, 75),
    (255, 120, 210),
    (80, 235, 255),
    (255, 145, 90),
    (205, 165, 255),
    (215, 255, 110),
    (255, 130, 140),
    (255, 190, 130),
)
"""Light enough for text on black, and apart from the organs' colours and from their neighbours in number."""
LIVER_LABEL, SPLEEN_LABEL = 1, 2


@dataclass(frozen=True)
class Outline:
    """One organ or lesion, with the name, code, colour and size that every result gives it."""

    label: int
    """Its value in `label_map`."""
    name: str
    code: Code
    colour: Colour
    tracking_uid: str
    long_axis: Caliper
    volume_ml: float | None
    is_partial: bool = False
    lesion: Lesion | None = None


def lesion_colour(lesion: Lesion) -> Colour:
    """Follows the number, so that a lesion keeps its colour from one study to the next."""
    return LESION_COLOURS[(lesion.number - 1) % len(LESION_COLOURS)]


def list_outlines(findings: Findings, identity: str) -> list[Outline]:
    """Liver, spleen, and the lesions by number."""
    anatomy, liver = findings.anatomy, findings.liver

    def organ(label: int, code: Code, colour: Colour, mask: np.ndarray, ml: float | None, is_partial: bool) -> Outline:
        uid = derived_uid(identity, code.meaning)
        return Outline(label, code.meaning, code, colour, uid, _span(mask, anatomy.grid), ml, is_partial)

    outlines = [
        organ(LIVER_LABEL, codes.SCT.Liver, LIVER_COLOUR, anatomy.liver, liver.volume_ml, liver.volume_is_partial)
    ]
    if anatomy.spleen.any():
        size = liver.spleen_volume_ml, liver.spleen_volume_is_partial
        outlines.append(organ(SPLEEN_LABEL, codes.SCT.Spleen, SPLEEN_COLOUR, anatomy.spleen, *size))
    return outlines + [
        Outline(
            label=SPLEEN_LABEL + lesion.number,
            name=words.lesion_name(lesion),
            code=codes.SCT.Lesion,
            colour=lesion_colour(lesion),
            tracking_uid=tracking_uid(identity, lesion),
            long_axis=lesion.size.long_axis,
            volume_ml=lesion.size.volume_ml,
            lesion=lesion,
        )
        for lesion in sorted(findings.lesions, key=lambda lesion: lesion.number)
    ]


def label_map(anatomy: Anatomy) -> np.ndarray:
    """Lesions are cut out of the liver, because overlapping segments confuse viewers."""
    labels = anatomy.lesions.astype(np.min_scalar_type(SPLEEN_LABEL + int(anatomy.lesions.max())))
    is_lesion = labels > 0
    labels[is_lesion] += SPLEEN_LABEL
    labels[anatomy.liver & ~is_lesion] = LIVER_LABEL
    labels[anatomy.spleen & ~is_lesion] = SPLEEN_LABEL
    return labels


def _span(mask: np.ndarray, grid: Grid) -> Caliper:
    """An organ's long axis on its largest slice. OHIF shows no report in which any structure lacks a line."""
    largest = int(np.argmax([np.count_nonzero(plane) for plane in mask]))
    box = slice(largest, largest + 1), slice(None), slice(None)
    return rounded_caliper(measure(mask[box], grid.crop(box)).long_axis)
