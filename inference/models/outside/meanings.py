"""What the labels of an outside model may mean in each stage."""

import re

from inference.domain.anatomy import VeinKind
from inference.domain.card import Card
from inference.domain.structures import Structure, structure_named
from inference.domain.words import listed
from inference.models.card import ModelError
from inference.models.names import STAGES, Stage

LIVER, LESION, SPLEEN, VEIN, IGNORED = "liver", "lesion", "spleen", "vein", "background"
STRUCTURES = {structure.name.lower(): structure for structure in Structure if structure}
SEGMENTS = {f"segment_{number}": number for number in range(1, 9)}
VEINS = {"portal_vein": VeinKind.PORTAL, "hepatic_vein": VeinKind.HEPATIC, "vena_cava": VeinKind.CAVA}
"""`VEIN` is a vessel in the liver that the model does not name."""
MEANINGS = {
    Stage.ORGANS: (*STRUCTURES,),
    Stage.LESIONS: (LESION, LIVER),
    Stage.SEGMENTS: (*SEGMENTS,),
    Stage.VEINS: (*VEINS, VEIN),
}
NEEDED = {Stage.ORGANS: (LIVER,), Stage.LESIONS: (LESION,), Stage.SEGMENTS: (*SEGMENTS,), Stage.VEINS: ()}
ROMAN = ("i", "ii", "iii", "iv", "v", "vi", "vii", "viii")
OTHER_ANATOMY = r"\b(vessels?|veins?|arter(y|ies)|ducts?)$"


def check_card(card: Card) -> None:
    """Raises `ModelError` unless the labels and phases of an outside model suit the stage that it is named for."""
    if card.name not in STAGES or card.runs is None:
        raise ModelError(f"An outside model is named {listed([*STAGES], 'or')}, and not {card.name}.")
    (stage, modality), given = STAGES[card.name], set(card.runs.labels.values()) - {IGNORED}
    if unknown := sorted(given - {*MEANINGS[stage]}):
        choices = listed([*MEANINGS[stage], IGNORED], "or")
        raise ModelError(f"A label of {card.name} means {choices}, and not {listed(unknown, 'or')}.")
    if not given or not given.issuperset(NEEDED[stage]):
        missing = [meaning for meaning in NEEDED[stage] if meaning not in given] or [VEIN]
        raise ModelError(f"The label map of {card.name} names no {listed(missing, 'or')}.")
    if VEIN in given and modality == "MR":
        raise ModelError(f"On MR the model must name the veins itself, as {listed([*VEINS], 'or')}.")
    if stage is Stage.ORGANS and card.runs.phases:
        raise ModelError("An organ model reads the reference volume alone, so it takes no phases.")


def may_hide_lesions(name: str) -> bool:
    """Whether a label's name is that of neither a lesion nor plain anatomy, such as "ICC" or "hepatic necrosis"."""
    words = _words(name)
    if re.fullmatch(r"((whole|normal|healthy) )?liver( parenchyma)?", words) or re.search(OTHER_ANATOMY, words):
        return False
    return structure_named(words) in (Structure.BACKGROUND, Structure.LIVER)


def _words(name: str) -> str:
    return " ".join(re.findall(r"[a-z]+|\d+", name.lower()))


def meaning_of(name: str, stage: Stage) -> str:
    """What a label's English name suggests in a stage."""
    words = _words(name)
    structure = Structure.BACKGROUND if "superior" in words else structure_named(words)
    if stage is Stage.SEGMENTS:
        number = re.search(rf"\b(?:([1-8])|({'|'.join(ROMAN)})) ?[ab]?$", words)
        return f"segment_{number[1] or ROMAN.index(number[2]) + 1}" if number else IGNORED
    if stage is Stage.VEINS and structure not in (Structure.PORTAL_VEIN, Structure.VENA_CAVA):
        named = "hepatic_vein" if re.search("hepatic ?ve(in|nous)", words) else VEIN
        return named if re.search("vessel|vein|venous", words) else IGNORED
    return meaning if (meaning := structure.name.lower()) in MEANINGS[stage] else IGNORED
