"""The categories of LI-RADS."""

from enum import StrEnum


class Category(StrEnum):
    """A LI-RADS CT/MRI v2018 category."""

    NC = "LR-NC"
    LR_1 = "LR-1"
    LR_2 = "LR-2"
    LR_3 = "LR-3"
    LR_4 = "LR-4"
    LR_5 = "LR-5"
    M = "LR-M"
    TIV = "LR-TIV"
