"""What the measurement report says about the main veins and about each thrombus."""

from collections.abc import Iterator

from highdicom.sr import ContentItem

from dicom_node.results.dicom import codes
from dicom_node.results.dicom.codes import SCT, UCUM
from dicom_node.results.dicom.content import coded, explained, located, numeric, text
from dicom_node.results.outlines import VEIN_CODES
from inference.domain.lesion import Feature
from inference.domain.veins import Thrombus, TumourInVein, Vein, Veins


def vein_items(veins: Veins) -> Iterator[ContentItem]:
    """Tumour in vein for the whole study, whether each vein holds a thrombus, and the portal vein's diameter."""
    yield _tumour(veins.tumour_in_vein)
    filled = {vein for thrombus in veins.thrombi for vein in thrombus.veins}
    for vein in Vein:
        answer = SCT.Present if vein in filled else SCT.Absent if vein in veins.patent else SCT.Undetermined
        yield explained(located(coded(SCT.Thrombus, answer), VEIN_CODES[vein]), veins.not_assessable.get(vein))
    if veins.portal_trunk_mm is not None:
        yield located(numeric(SCT.Diameter, veins.portal_trunk_mm, UCUM.Millimeter), VEIN_CODES[Vein.PORTAL_TRUNK])


def thrombus_items(thrombus: Thrombus) -> Iterator[ContentItem]:
    """A thrombus's length and width, and the signs for and against tumour."""
    for name, size_mm in ((SCT.Length, thrombus.length_mm), (SCT.Width, thrombus.width_mm)):
        # The site also keeps them out of OHIF's label, which would print the length without its name.
        yield located(numeric(name, size_mm, UCUM.Millimeter), VEIN_CODES[thrombus.veins[0]])
    yield explained(_tumour(thrombus.tumour), thrombus.evidence)
    yield coded(codes.ENHANCEMENT, codes.PRESENCE[thrombus.enhances])
    yield coded(codes.EXPANDED_VEIN, SCT.Present if thrombus.expands_vein else SCT.Absent)
    for number in thrombus.lesions:
        yield text(codes.TOUCHED_LESION, f"Lesion {number}")


def _tumour(answer: TumourInVein) -> ContentItem:
    return coded(codes.feature(Feature.TUMOUR_IN_VEIN), codes.TUMOUR_IN_VEIN[answer])
