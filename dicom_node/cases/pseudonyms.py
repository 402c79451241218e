"""Names for patients and studies that stay the same in every export, and lead back to nobody without the site's key."""

import hmac
import os
import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import NamedTemporaryFile

from inference.training.manifest import FOLDS, Split

KEY_BYTES = 32


class PseudonymError(Exception):
    """The key is damaged."""


@dataclass(frozen=True)
class Pseudonyms:
    """Keyed hashes, since a plain hash of a patient ID is undone by trying all IDs."""

    key: bytes = field(repr=False)

    @classmethod
    def kept_in(cls, path: Path) -> "Pseudonyms":
        """With the key in this file, which is made the first time."""
        if not path.exists():
            with NamedTemporaryFile(dir=path.parent, buffering=0) as draft, suppress(FileExistsError):
                draft.write(secrets.token_bytes(KEY_BYTES))
                os.fsync(draft.fileno())
                path.hardlink_to(draft.name)  # unlike a rename, it never replaces the key of an export beside this one
        if len(key := path.read_bytes()) != KEY_BYTES:
            raise PseudonymError(f"{path} is damaged. Restore it: another key would split the patients anew.")
        return cls(key)

    def study(self, study_uid: str) -> str:
        return f"s{self._hash('study', study_uid)}"

    def patient(self, ids: Sequence[tuple[str, str]], study_uid: str) -> tuple[str, Split]:
        """The name and split of the patient with these IDs and issuers, the surviving one first.

        A fifth are for validation. A merged patient is so only if all their IDs are, and one without an ID never:
        otherwise someone that a model has been trained on could come to validate it.
        """
        if not ids[0][0]:
            return f"p{self._hash('unknown patient', study_uid)}", Split.TRAIN
        hashes = [self._hash("patient", *each) for each in ids]
        return f"p{hashes[0]}", Split.TRAIN if any(int(each, 16) % FOLDS for each in hashes) else Split.VALIDATION

    def _hash(self, *parts: str) -> str:
        return hmac.new(self.key, "\0".join(parts).encode(), "sha256").hexdigest()[:16]
