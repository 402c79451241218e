"""The configuration file: its schema, how it is read, and how a running node follows changes to it."""

from dicom_node.config.live import LiveConfig
from dicom_node.config.parsing import ConfigError, load_config, parse_config
from dicom_node.config.schema import Config, Hl7, Limits, Peer, Role, Route, Tls, WebServer
from dicom_node.config.values import SHORTEST_PASSWORD

__all__ = [
    "SHORTEST_PASSWORD",
    "Config",
    "ConfigError",
    "Hl7",
    "Limits",
    "LiveConfig",
    "Peer",
    "Role",
    "Route",
    "Tls",
    "WebServer",
    "load_config",
    "parse_config",
]
