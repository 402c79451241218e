"""The order in which lesions matter."""

from collections.abc import Iterable

from inference.domain.lesion import Category, Feature, Lesion, LesionType
from inference.domain.treatment import Basis, Response

# What is not known ranks above what is benign.
CATEGORY_CONCERN = {
    Category.TIV: 7,
    Category.LR_5: 6,
    Category.M: 6,
    Category.LR_4: 5,
    Category.LR_3: 3,
    Category.NC: 3,
    Category.LR_2: 1,
    Category.LR_1: 0,
}
TYPE_CONCERN = {
    LesionType.HCC: 5,
    LesionType.METASTASIS: 6,
    LesionType.ABSCESS: 4,
    LesionType.INDETERMINATE: 3,
    LesionType.ADENOMA: 2,
    LesionType.BENIGN: 1,
    LesionType.HAEMANGIOMA: 1,
    LesionType.CYST: 0,
}
RESPONSE_CONCERN = {Response.VIABLE: 6, Response.EQUIVOCAL: 5, Response.NONEVALUABLE: 5, Response.NONVIABLE: 2}
BENIGN_CONCERN = 1


def concern(lesion: Lesion) -> int:
    """How worrying a lesion is, from 0 to 7: the worse of its category and of its response or type."""
    if lesion.has(Feature.TUMOUR_IN_VEIN):  # also where LI-RADS does not apply
        return CATEGORY_CONCERN[Category.TIV]
    own = RESPONSE_CONCERN[lesion.response] if lesion.response else TYPE_CONCERN[lesion.type]
    return max(own, CATEGORY_CONCERN[lesion.category] if lesion.category else 0)


def worst_first(lesions: Iterable[Lesion]) -> list[Lesion]:
    """The lesions by falling concern, then by falling size."""
    return sorted(lesions, key=lambda lesion: (-concern(lesion), -lesion.size.rounded_mm, lesion.number))


def is_benign(lesion: Lesion) -> bool:
    return concern(lesion) <= BENIGN_CONCERN


def is_tumour(lesion: Lesion) -> bool:
    """Whether a lesion is treated, or at least probably malignant. What may be calcium counts only if it enhances."""
    if lesion.treatment and lesion.treatment.basis is Basis.DENSE:
        return lesion.response is Response.VIABLE
    return lesion.treatment is not None or concern(lesion) >= CATEGORY_CONCERN[Category.LR_4]
