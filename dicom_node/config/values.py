"""The kinds of value that a key can have, each with its check."""

import difflib
import re
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SecretStr,
    ValidationInfo,
)

from dicom_node.facts.kinds import TESTS

SHORTEST_PASSWORD = 12


def _ae_title(title: str) -> str:
    if not re.fullmatch(r"[ -\[\]-~]{1,16}", title):
        raise ValueError("an AE title has 1 to 16 ASCII characters and no backslash")
    return title


def _host(host: str) -> str:
    if not re.fullmatch(r"[\w-]{1,63}(\.[\w-]{1,63})*\.?|[0-9a-fA-F.]*(:[0-9a-fA-F.]*){2,7}", host):
        raise ValueError('give an IP address or a host name alone, such as "10.0.0.5"; the port has its own key')
    return host


def _url(url: str) -> str:
    if not re.fullmatch(r"https?://[^\s/?#@]+(/[^\s?#]*)?", url) or urlsplit(url).port == 0:
        raise ValueError('write it like "https://pacs.example/dicom-web"; user, password and token have their own keys')
    return url


def _token(token: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[!-~]+", token.get_secret_value()):
        raise ValueError("a token has ASCII characters and no spaces")
    return token


def _test(name: str) -> str:
    if name not in TESTS:
        raise ValueError(f"there is no such test; choose from {', '.join(TESTS)}")
    return name


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    return info.context["folder"] / path.expanduser() if info.context else path


def _existing(path: Path) -> Path:
    if not path.exists():
        raise ValueError(f"{path} does not exist")
    return path


def _postgresql(url: SecretStr) -> SecretStr:
    if not re.match(r"postgres(ql)?(\+psycopg)?://", url.get_secret_value()):
        raise ValueError('write "postgresql://user:password@host/database", or leave the key out for SQLite')
    return url


def _password(secret: SecretStr) -> SecretStr:
    if len(secret.get_secret_value()) < SHORTEST_PASSWORD:
        raise ValueError(f"a password has at least {SHORTEST_PASSWORD} characters")
    return secret


def _no_truth_value(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("give a number")
    return value


Number = BeforeValidator(_no_truth_value)
Lower = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
Upper = BeforeValidator(lambda value: value.upper() if isinstance(value, str) else value)
AETitle = Annotated[str, AfterValidator(_ae_title)]
Host = Annotated[str, AfterValidator(_host)]
Port = Annotated[int, Number, Field(ge=1, le=65535)]
Count = Annotated[int, Number, Field(ge=1)]
Span = Annotated[float, Number, Field(ge=0, le=100_000)]
LocalPath = Annotated[Path, AfterValidator(_beside_the_file)]
ExistingPath = Annotated[LocalPath, AfterValidator(_existing)]
Password = Annotated[SecretStr, AfterValidator(_password)]
Token = Annotated[SecretStr, AfterValidator(_token)]
ProxySecret = Annotated[Password, AfterValidator(_token)]
Url = Annotated[str, AfterValidator(_url)]
DatabaseUrl = Annotated[SecretStr, AfterValidator(_postgresql)]
Test = Annotated[str, Lower, AfterValidator(_test)]


def hint(word: str, known: dict[str, Any]) -> str:
    """What to write in place of a name that is not known."""
    if close := difflib.get_close_matches(word.lower(), known, n=1):
        return f"did you mean {close[0]}?"
    return f"choose from {', '.join(known)}" if known else "none is listed"
