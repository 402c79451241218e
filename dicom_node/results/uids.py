"""UIDs that follow from what they name, so that writing a result again makes no second object."""

from uuid import UUID, uuid5

from inference.domain.lesion import Lesion

NAMESPACE = UUID("5f0c7d0e-8a52-4c0b-9d43-6b1e7f3a92c4")


def derived_uid(*names: object) -> str:
    """Under the root 2.25, which needs no registration (PS3.5 B.2)."""
    return f"2.25.{uuid5(NAMESPACE, '|'.join(map(str, names))).int}"


def tracking_uid(identity: str, lesion: Lesion) -> str:
    """The UID that a lesion inherited, or a new one. Its place counts, because a rerun may number lesions anew."""
    return lesion.tracking_uid or derived_uid(identity, "lesion", lesion.number, *map(round, lesion.size.centre_mm))
