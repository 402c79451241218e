"""Text as searches compare it. Neither database folds the case of all scripts, so the folded text is stored."""

import unicodedata


def folded(*texts: str | None) -> str:
    """The words of the texts without letter case or accents. The separators of a DICOM name end a word."""
    letters = unicodedata.normalize("NFKD", " ".join(filter(None, texts))).casefold()
    bare = "".join(" " if each in "^=," else each for each in letters if not unicodedata.combining(each))
    return " ".join(bare.split())
