"""What an edit of the configuration changed, as entries of the audit trail."""

from collections.abc import Iterator

from dicom_node.config import Config, Peer, Route


def audit_entries(old: Config, new: Config) -> Iterator[tuple[str, str]]:
    """The action and the detail for each peer and route that differs, with the old and new values. No secret shows."""
    for kind in ("peer", "route"):
        before, after = (getattr(config, f"{kind}s") for config in (old, new))
        for name in before | after:
            if name not in before:
                yield f"added {kind}", f"{name}: {_settings(after[name])}"
            elif name not in after:
                yield f"removed {kind}", f"{name}: {_settings(before[name])}"
            elif before[name] != after[name]:
                was, now = (each[name].model_dump(mode="json") for each in (before, after))
                changes = (f"{key} {_shown(was[key])} → {_shown(now[key])}" for key in now if was[key] != now[key])
                yield f"changed {kind}", f"{name}: {'; '.join(changes)}"


def _settings(table: Peer | Route) -> str:
    keys = table.model_dump(mode="json", exclude_defaults=True)
    return "; ".join(f"{key} {_shown(value)}" for key, value in keys.items()) or "the defaults"


def _shown(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(value)}]"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "not set" if value is None else str(value)
