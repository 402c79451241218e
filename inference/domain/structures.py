"""The anatomical structures that the networks label, under one numbering."""

import re

from inference.domain.labels import Label


class Structure(Label):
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


STRUCTURE_WORDS = {
    Structure.PORTAL_VEIN: r"(?<!peri)portal(?![ _-]*(venous )?phase)",
    Structure.VENA_CAVA: r"cava|\bivc",
    Structure.GALLBLADDER: "gall",
    Structure.AORTA: "aorta",
    Structure.KIDNEY: "kidney|(?<!ad)renal",
    Structure.SPLEEN: "spleen",
    Structure.LESION: "lesion|tumou?r|cancer|mass|metasta|hcc|nodule|neoplas|oma(?![a-z])|cyst(?!ic)|abscess|fnh",
    Structure.LIVER: "liver|hepatic",
}
"""The first that matches a name decides, so "liver tumour" is a lesion and "kidney tumour" is not."""


def structure_named(name: str) -> Structure:
    """What a segment's English name means. An unknown one is background."""
    matches = (label for label, words in STRUCTURE_WORDS.items() if re.search(words, name, re.IGNORECASE))
    return next(matches, Structure.BACKGROUND)
