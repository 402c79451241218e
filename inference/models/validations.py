"""What a card's validations amount to, in words."""

from collections.abc import Iterator

from inference.domain.card import Card, Validation
from inference.domain.words import listed

HEADLINES = {
    "lesion_dice": "lesion Dice",
    "false_lesions_per_study": "false lesions a study",
    "mean_segment_dice": "mean segment Dice",
    "liver_dice": "liver Dice",
    "spleen_dice": "spleen Dice",
    "vein_dice": "vein Dice",
}
OTHER_FIGURES = 2
"""How many are shown of a validation that has none of the headlines."""


def validations(card: Card) -> Iterator[str]:
    """A sentence for each test on patients: on how many, in which phases, and what was measured."""
    for each in card.validation:
        if each.on == "patients" and each.patients:
            phases = [phase.replace("_", "-") for phase in each.phases or () if phase != "undetermined"]
            cohort = "; ".join(filter(None, [each.cohort, listed(phases)]))
            yield f"Tested on {each.patients} patient{'s' * (each.patients > 1)} ({cohort}): {_figures(each)}."
    if card.validated_on_patients:
        return
    if card.runs:
        yield "NOT tested on patients here. Its makers' own tests are not on its card."
    else:
        yield "NOT tested on patients, only on simulation." if card.validation else "NOT tested on patients."


def _figures(validation: Validation) -> str:
    figures = validation.figures
    shown = [f"{words} {figures[name]:.2f}" for name, words in HEADLINES.items() if name in figures]
    if {"found_from_10_mm", "lesions_from_10_mm"} <= figures.keys():
        shown.insert(0, f"{figures['found_from_10_mm']:.0f} of {figures['lesions_from_10_mm']:.0f} lesions from 10 mm")
    others = [f"{name.replace('_', ' ')} {value:.2f}" for name, value in figures.items()]
    return ", ".join(shown or others[:OTHER_FIGURES]) or "no figures"
