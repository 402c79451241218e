"""What an edit of the configuration changed, as entries of the audit trail."""

from collections.abc import Iterator

from sqlalchemy.exc import DBAPIError

from dicom_node.config import Config, ConfigError, Peer, Route
from storage import journal
from storage.index import Index


def record(index: Index, actor: str, old: Config, new: Config) -> list[str]:
    """Adds all entries of an edit to the audit trail, or raises `ConfigError`. Returns their actions."""
    entries = [*_peers_and_routes(old, new), *_users(old, new)]
    try:
        with index.write() as session:
            for action, detail in entries:
                journal.audit(session, actor, action, detail=detail)
    except DBAPIError as error:
        raise ConfigError(f"Nothing was changed, because the audit trail cannot be written: {error.orig}") from None
    return [action for action, _ in entries]


def _peers_and_routes(old: Config, new: Config) -> Iterator[tuple[str, str]]:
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


def _users(old: Config, new: Config) -> Iterator[tuple[str, str]]:
    if not (old.console and new.console):
        return
    for name in old.console.users.keys() - new.console.users.keys():
        yield "removed user", name
    for name, password in new.console.users.items():
        if password != old.console.users.get(name):
            yield "set password", name
        was, now = (old.console.role(name) or "none", new.console.role(name))
        if was != now:
            yield "set role", f"{name}: {was} → {now}"


def _settings(table: Peer | Route) -> str:
    keys = table.model_dump(mode="json", exclude_defaults=True)
    return "; ".join(f"{key} {_shown(value)}" for key, value in keys.items()) or "the defaults"


def _shown(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(value)}]"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "not set" if value is None else str(value)
