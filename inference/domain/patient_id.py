"""Patient IDs that name nobody."""

import re

_STAND_IN = re.compile(r"[\W_0x]*|anon(ym(ous|i[sz]ed)?)?|unknown|none|null|n/?a|no.?id", re.IGNORECASE)


def is_stand_in(patient_id: str) -> bool:
    """Whether an ID is what anonymisers and scanners write for everyone, or empty."""
    return _STAND_IN.fullmatch(patient_id.strip()) is not None
