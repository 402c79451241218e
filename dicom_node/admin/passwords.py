"""Console passwords, and the salted hashes that stand for them in the configuration. Cheap to import."""

import hashlib
import hmac
import re
import secrets
import unicodedata

_SCHEME = "scrypt1"
"""The digit stands for the cost below, so that a later release can raise it and still read these."""
_COST = {"n": 2**14, "r": 8, "p": 5}


def new_password() -> str:
    """A random password of 96 bits, in groups that are easy to type."""
    return "-".join(secrets.token_hex(3) for _ in range(4))


def hash_password(password: str) -> str:
    return _hash(password, secrets.token_hex(16))


def is_hash(text: str) -> bool:
    """Whether a user's entry is one of our hashes, and not the password itself."""
    return re.fullmatch(rf"{_SCHEME}:[0-9a-f]{{32}}:[0-9a-f]{{64}}", text) is not None


def matches(password: str, hashed: str) -> bool:
    return hmac.compare_digest(_hash(password, hashed.split(":")[1]), hashed)


def _hash(password: str, salt: str) -> str:
    # A terminal and a browser may spell one accented letter in different ways.
    typed = unicodedata.normalize("NFKC", password).encode()
    return f"{_SCHEME}:{salt}:{hashlib.scrypt(typed, salt=salt.encode(), dklen=32, **_COST).hex()}"
