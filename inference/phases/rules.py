"""The words that name phases, sequences, agents and body parts: the shipped ones, and a site's own."""

import re
import tomllib
import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from pathlib import Path

SHIPPED = Path(__file__).with_name("rules.toml")
MAX_NAME_LENGTH = 256  # DICOM allows 64

Tables = dict[str, dict[str, list[str]]]
Found = Mapping[str, str]
"""Each key of the rules that a name matches, with the words that matched."""

_PLAIN_LETTERS = str.maketrans({"ł": "l", "ø": "o", "æ": "ae", "œ": "oe", "đ": "d", "ı": "i"})
_MINUS = re.compile(r"(?<![^\s_(])-(?=(c|k|iv)(?![a-z]))|(?:(?<=(?<![a-z])[ck])|(?<=(?<![a-z])iv))-(?![^\s_)])")
_WILDCARDS = {"*": r"[^\W\d]*", "#": r"\d+", "?": r"\d"}


class RulesError(Exception):
    """A site's rules file cannot be used."""


@dataclass(frozen=True)
class Vocabulary:
    """One table of the rules, compiled for matching."""

    phrases: tuple[tuple[re.Pattern[str], tuple[str, ...]], ...]
    """With the keys that each stands for, in the order in which they are tried."""

    @classmethod
    def of(cls, table: Mapping[str, list[str]]) -> "Vocabulary":
        keys = defaultdict(list)
        for key, phrases in table.items():
            for phrase in phrases:
                keys[phrase].append(key)
        ordered = sorted(keys, key=lambda phrase: (-len(_tokens(phrase)), -len(phrase.strip("*^$"))))
        return cls(tuple((_pattern(phrase), tuple(keys[phrase])) for phrase in ordered))

    def find(self, name: str) -> Found:
        """The keys whose phrases occur in a name. Longer phrases are tried first, and use up their words."""
        text = " ".join(re.findall(r"[^\W\d_]+|\d+", _plain(_parted(name[:MAX_NAME_LENGTH]))))
        found: dict[str, str] = {}
        for pattern, keys in self.phrases:
            if match := pattern.search(text):
                found = dict.fromkeys(keys, match[0]) | found
                text = pattern.sub("|", text)
        return found


@dataclass(frozen=True)
class Rules:
    """The shipped vocabularies and a site's own, by the name of their table."""

    shipped: Mapping[str, Vocabulary]
    site: Mapping[str, Vocabulary]

    def find(self, table: str, name: str) -> Found:
        """The keys of a table that a name matches. Where a site's own words match it, they alone count."""
        return (table in self.site and self.site[table].find(name)) or self.shipped[table].find(name)


def load_rules(site_file: Path | None = None) -> Rules:
    """The shipped rules, and a site's if a file is given. Raises `RulesError` if that file has a mistake."""
    site = _site_tables(site_file) if site_file else {}
    return Rules(_shipped(), {name: Vocabulary.of(table) for name, table in site.items()})


@cache
def _shipped_tables() -> Tables:
    return tomllib.loads(SHIPPED.read_text(encoding="utf-8"))


@cache
def _shipped() -> dict[str, Vocabulary]:
    return {name: Vocabulary.of(table) for name, table in _shipped_tables().items()}


def _site_tables(path: Path) -> Tables:
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise RulesError(f"The phase rules {path} cannot be read: {error.strerror}.") from error
    except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise RulesError(f"The phase rules {path} are not TOML in UTF-8: {error}.") from error
    for name, table in tables.items():
        _require_known(path, name, _shipped_tables())
        if not isinstance(table, dict):
            raise RulesError(f"{path}: {name} must be a table, written [{name}].")
        for key, phrases in table.items():
            _require_known(path, key, _shipped_tables()[name])
            if not isinstance(phrases, list) or not all(_is_phrase(phrase) for phrase in phrases):
                raise RulesError(f'{path}: {key} must be a list of words or phrases, as in {key} = ["run 2"].')
    return tables


def _require_known(path: Path, key: str, known: Mapping[str, object]) -> None:
    if key not in known:
        choices = get_close_matches(key.lower(), known, n=1) or known
        raise RulesError(f"{path}: {key} is not known here. Use {', '.join(choices)}.")


def _is_phrase(phrase: object) -> bool:
    return isinstance(phrase, str) and any(map(str.isalnum, phrase))


def _parted(name: str) -> str:
    """Parts words that only their case sets apart, as in PreContrast and sOUT."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)


def _plain(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text.casefold().translate(_PLAIN_LETTERS))
    bare = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return _MINUS.sub(" minus ", bare).replace("+", " plus ")


def _tokens(phrase: str) -> list[str]:
    return re.findall(r"(?:[^\W\d_]|\*)+|[\d?]+|#", _plain(_parted(phrase)))


def _pattern(phrase: str) -> re.Pattern[str]:
    body = ""
    for token in _tokens(phrase):
        between_numbers = body.endswith((r"\d", r"\d+", *"0123456789")) and not token[0].isalpha()
        body += (" " if between_numbers else " ?" if body else "") + "".join(_WILDCARDS.get(c, c) for c in token)
    return re.compile(("^" if phrase.startswith("^") else r"\b") + body + ("$" if phrase.endswith("$") else r"\b"))
