"""The anatomical structures that the networks label, under one numbering."""

from enum import IntEnum


class Structure(IntEnum):
    """The value of a structure in a label map."""

    BACKGROUND = 0
    LIVER = 1
    LESION = 2
    SPLEEN = 3
    AORTA = 4
    VENA_CAVA = 5
    PORTAL_VEIN = 6
    GALLBLADDER = 7
    KIDNEY = 8
