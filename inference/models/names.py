"""The segmentation models by name. The command line reads this without loading torch."""

from enum import StrEnum
from typing import Literal

DESCRIPTIONS = {
    "ct-organs": "Liver, spleen, aorta, vena cava, portal vein, gallbladder and kidneys on CT, in any phase.",
    "ct-lesions": "The liver's fine outline, its lesions, its veins and their thrombi on CT, from all phases.",
    "couinaud": "Couinaud segments 1 to 8, from the liver's shape and vessels. It learns from CT.",
    "mr-organs": "Liver and spleen on MR of any contrast, with the great vessels as learnt from CT.",
    "mr-lesions": "The liver's fine outline and its lesions on MR, from all sequences together.",
}
"""The shipped networks, which `train` also makes."""


class Stage(StrEnum):
    """What a segmentation model outlines."""

    ORGANS = "organs"
    LESIONS = "lesions"
    SEGMENTS = "segments"
    VEINS = "veins"


STAGES: dict[str, tuple[Stage, Literal["CT", "MR"]]] = {
    "ct-organs": (Stage.ORGANS, "CT"),
    "ct-lesions": (Stage.LESIONS, "CT"),
    "couinaud": (Stage.SEGMENTS, "CT"),
    "ct-veins": (Stage.VEINS, "CT"),
    "mr-organs": (Stage.ORGANS, "MR"),
    "mr-lesions": (Stage.LESIONS, "MR"),
    "mr-couinaud": (Stage.SEGMENTS, "MR"),
    "mr-veins": (Stage.VEINS, "MR"),
}
"""The names under which an outside model can be installed, and what it then serves."""
OUTSIDE_ONLY = tuple(name for name in STAGES if name not in DESCRIPTIONS)
