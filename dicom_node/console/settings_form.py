"""The forms for a peer and a route. Secrets and the paths of files are in neither: they stay in the file."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dicom_node.admin.peers import destinations
from dicom_node.admin.saving import Table
from dicom_node.analysis.job import Analysis
from dicom_node.config import Config, ConfigError, Peer, Route
from dicom_node.results.kinds import ResultKind


@dataclass(frozen=True)
class Field:
    """One key of the configuration as a form shows it: a line of text, a switch, or several options to tick."""

    key: str
    label: str
    hint: str = ""
    parse: Callable[[str], object] = str
    is_switch: bool = False
    options: Iterable[str] | None = None
    default_option: str = ""
    """The label of the choice that leaves the key out, where that differs from ticking nothing."""


def _list(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()]


_ADDRESS = (
    Field("ae_title", "AE title", "letter case counts"),
    Field("host", "Host", "an IP address or a host name"),
    Field("port", "DICOM port", "where it takes results; empty if it only sends", int),
)
_SERVICES = (
    Field("results", "It takes", options=tuple(ResultKind)),
    Field("also_from", "Also sends from", "addresses or networks, with commas", _list),
    Field("tls", "TLS only", is_switch=True),
    Field("priors", "Fetch priors from it", is_switch=True),
    Field("retrieve", "Fetch by", "move or get"),
    Field("corrections", "It sends corrections", "a SEG that a person drew replaces the outlines", is_switch=True),
    Field("rejection_notes", "Send it rejection notes", "for results that are replaced", is_switch=True),
    Field("commitment", "Storage commitment", "purge only what it has committed", is_switch=True),
    Field("url", "DICOMweb URL", "in place of the DICOM port"),
    Field("hl7_port", "HL7 port", "for a reporting system, which gets the impression", int),
    Field("sends_hl7", "It sends HL7", "facts and patient merges", is_switch=True),
)


def fields(config: Config, table: Table, name: str) -> tuple[Field, ...]:
    """The fields for the peer or route of this name, or for a new one."""
    reachable = destinations(config)
    if table == "peers":
        instead = Field("results_to", "Results go to", "tick none to send them back to it", options=reachable)
        return _ADDRESS + ((instead,) if reachable and not name else ()) + _SERVICES
    return (
        Field("called_ae_title", "Called AE title", f"empty for {config.node.ae_title}"),
        Field("senders", "From", options=tuple(config.peers), default_option="any peer"),
        Field("modalities", "Modalities", options=("CT", "MR")),
        Field("description_contains", "Description holds", "one of these texts, with commas", _list),
        Field("max_age_days", "Oldest study, in days", "empty for any age", float),
        Field("analyses", "Analyses", "liver and spleen are always outlined", options=tuple(Analysis)),
        Field(
            "destinations",
            "Results go to",
            "tick none for a silent trial",
            options=reachable,
            default_option="the sender and reporting systems",
        ),
        Field("hcc_risk", "Its patients are at risk of HCC", "LI-RADS applies", is_switch=True),
    )


def shown(config: Config, table: Table, name: str) -> dict[str, str]:
    """The form's inputs for the settings in force. Each is there twice, so that the form tells what was changed."""
    new = Peer.model_construct() if table == "peers" else Route()
    values: dict[str, Any] = getattr(config, table).get(name, new).model_dump(mode="json", warnings=False)
    inputs: dict[str, str] = {}
    for field in fields(config, table, name):
        value = values.get(field.key)
        if field.options is not None:
            inputs |= {f"{field.key}:{option}": "on" for option in value or ()}
            inputs |= {field.key: "on"} if value is None and field.default_option else {}
        elif isinstance(value, list):
            inputs[field.key] = ", ".join(value)
        elif value is not None and value is not False:
            inputs[field.key] = "on" if value is True else f"{value:g}" if isinstance(value, float) else str(value)
    return inputs | {f"was.{key}": value for key, value in inputs.items()}


def changed_keys(config: Config, table: Table, name: str, typed: Mapping[str, str]) -> dict[str, object]:
    """The keys that differ from what the form showed, so that an old page undoes nobody's newer change."""
    was = {key.removeprefix("was."): value for key, value in typed.items() if key.startswith("was.")}
    keys = {}
    for field in fields(config, table, name):
        if field.key != "results_to" and (value := _value(field, typed)) != _value(field, was):
            if value == [] and field.key in ("senders", "modalities"):
                raise ConfigError(f"{field.label}: tick at least one, or the route takes no study")
            keys[field.key] = value
    if table == "peers" and (peer := config.peers.get(name)) and (peer.password or peer.token) and "url" in keys:
        raise ConfigError("The new URL would get this peer's password or token, so change it in the configuration file")
    return keys


def ticked(typed: Mapping[str, str], key: str) -> list[str]:
    """The options of a field that are ticked."""
    return sorted(_plain(name.removeprefix(f"{key}:")) for name in typed if name.startswith(f"{key}:"))


def _value(field: Field, typed: Mapping[str, str]) -> object:
    if field.is_switch:
        return field.key in typed
    if field.options is not None:
        chosen = ticked(typed, field.key)
        if chosen and field.key in typed:
            raise ConfigError(f"{field.label}: tick either “{field.default_option}” or names, and not both")
        return None if field.key in typed else chosen
    text = _plain(typed.get(field.key, "").strip())
    try:
        return field.parse(text) if text else None
    except ValueError:
        raise ConfigError(f"{field.label}: {text!r} is not a number") from None


def _plain(text: str) -> str:
    if "${" in text:  # the page would then show the variable, which may be a secret
        raise ConfigError("An environment variable can be named only in the configuration file")
    return text


def explained(error: ConfigError, *paths: Path | None) -> str:
    """The error without the files' paths, and with the form's words for the command's options."""
    text = re.sub(rf"(?m)^({'|'.join(re.escape(str(path)) for path in paths if path)}): ", "", str(error))
    return text.replace("--results-to", "“Results go to”").replace("--port", "DICOM port")


def hidden_routes(config: Config) -> dict[str, str]:
    """For each route that can take no study, an earlier one that takes them all."""
    routes, hidden = list(config.routes.items()), {}
    for position, (name, route) in enumerate(routes):
        for earlier_name, earlier in routes[:position]:
            takes_all = not earlier.description_contains and earlier.max_age_days is None
            takes_all &= config.called_title(earlier) == config.called_title(route)
            takes_all &= set(route.modalities) <= set(earlier.modalities)
            if takes_all and all(map(earlier.admits, route.senders or config.peers)):
                hidden[name] = earlier_name
    return hidden
