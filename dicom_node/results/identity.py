"""How our objects name their maker and their series. Cheap to import: the listener uses it."""

from typing import NamedTuple

from pydicom.dataset import Dataset

from dicom_node.results.kinds import ResultKind

MANUFACTURER = "liver-node project"
PRODUCT = "liver-node"


class Series(NamedTuple):
    """The number and description of a series of results."""

    number: int
    description: str


# High numbers put the results behind the scanner's series, with what is read first in front.
SERIES = {
    ResultKind.KEY_IMAGES: Series(9001, "AI liver key images (research)"),
    ResultKind.TEXT: Series(9002, "AI liver report (research)"),
    ResultKind.MEASUREMENTS: Series(9003, "AI liver measurements (research)"),
    ResultKind.SEG: Series(9004, "AI liver segmentation (research)"),
    ResultKind.ANATOMY: Series(9005, "AI liver segments and veins (research)"),
}


def is_ours(dataset: Dataset) -> bool:
    """Either mark is enough, since an archive may overwrite the other."""
    return dataset.get("Manufacturer") == MANUFACTURER or dataset.get("ManufacturerModelName") == PRODUCT
