"""Lists within a sentence, for the reasons that the stages give and for the report."""

from collections.abc import Iterable, Sequence


def listed(parts: Sequence[str], last: str = "and") -> str:
    """As in "a, b and c"."""
    return f" {last} ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def lesions_named(numbers: Iterable[int]) -> str:
    """As in "lesion 1" or "lesions 2 and 3"."""
    names = [str(number) for number in sorted(numbers)]
    return f"lesion{'s' * (len(names) > 1)} {listed(names)}"
