"""The structures that are outlined and measured, as the SEG, the SR and the key images all name them."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from dicom_node.results.rounding import rounded_caliper
from dicom_node.results.text import wording as words
from dicom_node.results.text.review import with_outline
from dicom_node.results.uids import derived_uid, tracking_uid
from inference.detection.size import measure
from inference.domain.findings import Findings
from inference.domain.lesion import Caliper, Lesion, OutlineSource
from inference.domain.structures import Structure
from inference.domain.veins import Thrombus, Vein
from inference.imaging.grid import Grid

Colour = tuple[int, int, int]

LIVER_COLOUR = (80, 200, 130)
SPLEEN_COLOUR = (100, 145, 255)
THROMBUS_COLOUR = (255, 70, 70)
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
SCT = codes.SCT
VEIN_CODES = {
    Vein.PORTAL_TRUNK: SCT.PortalVein,
    Vein.RIGHT_PORTAL: SCT.RightMainBranchOfPortalVein,
    Vein.LEFT_PORTAL: SCT.LeftMainBranchOfPortalVein,
    Vein.HEPATIC: SCT.HepaticVein,
    Vein.VENA_CAVA: SCT.InferiorVenaCava,
}


@dataclass(frozen=True, kw_only=True, eq=False)
class Segment:
    """One structure of a SEG, with the name, codes and colour that every result gives it."""

    label: int
    """Its value in the label map."""
    name: str
    code: Code
    colour: Colour
    tracking_uid: str
    category: Code = field(default_factory=lambda: SCT.AnatomicalStructure)
    sites: tuple[Code, ...] = ()
    """The organs or vessels that it lies in."""
    by_person: bool = False
    description: str = ""


@dataclass(frozen=True, kw_only=True, eq=False)
class Outline(Segment):
    """One organ, lesion or thrombus of the main SEG, with its size."""

    long_axis: Caliper
    volume_ml: float | None
    is_partial: bool = False
    lesion: Lesion | None = None
    thrombus: Thrombus | None = None

    @property
    def tag(self) -> str:
        """What marks it on a picture: a lesion's number, or a thrombus's after a T."""
        return f"T{self.thrombus.number}" if self.thrombus else str(self.lesion.number) if self.lesion else self.name


def lesion_colour(lesion: Lesion) -> Colour:
    """Follows the number, so that a lesion keeps its colour from one study to the next."""
    return LESION_COLOURS[(lesion.number - 1) % len(LESION_COLOURS)]


def thrombus_name(thrombus: Thrombus) -> str:
    """Its label in the SEG, the measurements and the key images."""
    return f"Thrombus {thrombus.number}"


def list_outlines(findings: Findings, identity: str) -> list[Outline]:
    """Liver, spleen, the lesions by number, and the thrombi."""
    lesions = sorted(findings.lesions, key=lambda lesion: lesion.number)
    # A thrombus is found on another grid than the outlines', and may have no voxel on theirs.
    thrombi = [each for each in findings.veins.thrombi if np.any(findings.veins.thrombus_numbers == each.number)]
    return [
        *_organs(findings, identity),
        *(_lesion(lesion, identity, findings.review is not None) for lesion in lesions),
        *(_thrombus(thrombus, findings, identity) for thrombus in thrombi),
    ]


def label_map(findings: Findings) -> np.ndarray:
    """Lesions and thrombi are cut out of the liver, because overlapping segments confuse viewers."""
    anatomy, thrombi = findings.anatomy, findings.veins.thrombi
    last = _last_lesion_label(findings)
    labels = np.zeros(anatomy.grid.shape, np.min_scalar_type(last + max((each.number for each in thrombi), default=0)))
    for plane, organs, lesions in zip(labels, anatomy.structures, anatomy.lesions, strict=True):
        plane[organs == Structure.LIVER], plane[organs == Structure.SPLEEN] = LIVER_LABEL, SPLEEN_LABEL
        plane[lesions > 0] = lesions[lesions > 0] + SPLEEN_LABEL
    for thrombus in thrombi:
        labels[findings.veins.thrombus_numbers == thrombus.number] = last + thrombus.number
    return labels


def _last_lesion_label(findings: Findings) -> int:
    return SPLEEN_LABEL + int(findings.anatomy.lesions.max())


def _organs(findings: Findings, identity: str) -> Iterator[Outline]:
    anatomy, liver = findings.anatomy, findings.liver
    for label, code, colour, mask, volume_ml, is_partial in (
        (LIVER_LABEL, SCT.Liver, LIVER_COLOUR, anatomy.liver, liver.volume_ml, liver.volume_is_partial),
        (
            SPLEEN_LABEL,
            SCT.Spleen,
            SPLEEN_COLOUR,
            anatomy.spleen,
            liver.spleen_volume_ml,
            liver.spleen_volume_is_partial,
        ),
    ):
        if mask.any():
            yield Outline(
                label=label,
                name=code.meaning,
                code=code,
                colour=colour,
                tracking_uid=derived_uid(identity, code.meaning),
                long_axis=_span(mask, anatomy.grid),
                volume_ml=volume_ml,
                is_partial=is_partial,
            )


def _lesion(lesion: Lesion, identity: str, is_reviewed: bool) -> Outline:
    return Outline(
        label=SPLEEN_LABEL + lesion.number,
        name=words.lesion_name(lesion),
        code=SCT.Lesion,
        colour=lesion_colour(lesion),
        tracking_uid=tracking_uid(identity, lesion),
        category=SCT.MorphologicallyAbnormalStructure,
        sites=(SCT.Liver,),
        long_axis=lesion.size.long_axis,
        volume_ml=None if lesion.is_unsized else lesion.size.volume_ml,
        lesion=lesion,
        by_person=lesion.outline is not OutlineSource.DETECTOR
        or bool(lesion.confirmation and lesion.confirmation.merged),
        description=with_outline(lesion) if is_reviewed else "",
    )


def _thrombus(thrombus: Thrombus, findings: Findings, identity: str) -> Outline:
    return Outline(
        label=_last_lesion_label(findings) + thrombus.number,
        name=thrombus_name(thrombus),
        code=SCT.Thrombus,
        colour=THROMBUS_COLOUR,
        tracking_uid=derived_uid(identity, thrombus_name(thrombus)),
        # Programs pick the liver's lesions by their category, so a thrombus has another.
        category=SCT.Tissue,
        sites=tuple(VEIN_CODES[vein] for vein in thrombus.veins),
        long_axis=_span(np.asarray(findings.veins.thrombus_numbers == thrombus.number), findings.anatomy.grid),
        volume_ml=thrombus.volume_ml,
        thrombus=thrombus,
    )


def _span(mask: np.ndarray, grid: Grid) -> Caliper:
    """A long axis on its largest slice. OHIF shows no report in which any structure lacks a line."""
    largest = int(np.argmax([np.count_nonzero(plane) for plane in mask]))
    box = slice(largest, largest + 1), slice(None), slice(None)
    return rounded_caliper(measure(mask[box], grid.crop(box)).long_axis)
