"""The vendors' private attributes that are read, and where they lie in a data set."""

from dataclasses import dataclass

from pydicom.dataset import Dataset

FIRST_BLOCK, LAST_BLOCK = 0x10, 0xFF


@dataclass(frozen=True)
class Private:
    """A private attribute. Archives may move it to any block of its group, so it is found by its creator."""

    vendor: str
    """How Manufacturer begins."""
    creator: str
    usual_tag: int
    binary_format: str = ""
    """For `struct`, where the value is a binary number. Implicit VR does not say so."""

    def tag_in(self, dataset: Dataset, manufacturer: str) -> int | None:
        """Its tag in this data set.

        De-identification often strips creators. The usual tag is then trusted, if the vendor made the image and no
        other creator claims the block.
        """
        group, usual_block, offset = self.usual_tag & ~0xFFFF, self.usual_tag >> 8 & 0xFF, self.usual_tag & 0xFF
        tags = map(int, dataset.keys())
        creators = {tag - group: _creator(dataset, tag) for tag in tags if FIRST_BLOCK <= tag - group <= LAST_BLOCK}
        for block, creator in creators.items():
            if creator == self.creator.upper():
                return group | block << 8 | offset
        is_unclaimed = not creators.get(usual_block)
        return self.usual_tag if is_unclaimed and manufacturer.upper().startswith(self.vendor) else None


def _creator(dataset: Dataset, tag: int) -> str:
    value = dataset.get_item(tag).value or ""
    return (value.decode("latin-1") if isinstance(value, bytes) else str(value)).strip(" \0").upper()


GE_B_VALUE = Private("GE", "GEMS_PARM_01", 0x00431039)
GE_IMAGE_KIND = Private("GE", "GEMS_PARM_01", 0x0043102F, "<h")
PHILIPS_B_VALUE = Private("PHILIPS", "Philips Imaging DD 001", 0x20011003, "<f")
PHILIPS_SCALE_SLOPE = Private("PHILIPS", "Philips MR Imaging DD 001", 0x2005100E, "<f")
SIEMENS_B_VALUE = Private("SIEMENS", "SIEMENS MR HEADER", 0x0019100C)
SIEMENS_XA_IMAGE_TYPE = Private("SIEMENS", "SIEMENS MR SDI 02", 0x00211175)
