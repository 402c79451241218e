"""The part of a key image that holds its pictures, kept in a private attribute. A web page shows only that part."""

from pydicom.dataset import Dataset

from dicom_node.results.identity import PRODUCT

GROUP, ELEMENT = 0x0071, 0x01

Edges = tuple[int, int, int, int]
"""Left, top, right and bottom, in pixels."""


def store_picture_area(image: Dataset, edges: Edges) -> None:
    """Notes the area in a key image."""
    image.private_block(GROUP, PRODUCT, create=True).add_new(ELEMENT, "US", list(edges))


def picture_area(image: Dataset) -> Edges | None:
    """None for a page without pictures, one of release 0.1.0, and one whose attribute lost its VR on the way."""
    try:
        element = image.get_private_item(GROUP, ELEMENT, PRODUCT)
    except KeyError:
        return None
    return tuple(element.value) if element.VR == "US" else None
