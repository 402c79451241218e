"""Who may connect: a listed peer from its address, with its AE title or its secret."""

import base64
import hmac
import socket
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, StrEnum
from ipaddress import IPv4Address, IPv6Address, ip_address

from dicom_node.config import Config, Peer

Address = IPv4Address | IPv6Address


class Rejection(Enum):
    """Result, source and reason of the A-ASSOCIATE-RJ."""

    CALLING_TITLE = (1, 1, 3)
    CALLED_TITLE = (1, 1, 7)
    TOO_MANY = (2, 3, 2)


class Rejected(Exception):
    """An association or a request is not let in. The text says why."""

    def __init__(self, rejection: Rejection, reason: str) -> None:
        super().__init__(reason)
        self.rejection = rejection


class Protocol(StrEnum):
    """How a sender calls."""

    DICOM = "DICOM"
    DICOM_TLS = "DICOM TLS"
    STOW = "STOW"
    HL7 = "HL7"


@dataclass(frozen=True)
class Caller:
    """Someone who has asked to be let in, with the AE titles where the protocol has them."""

    protocol: Protocol
    address: str
    calling: str = ""
    called: str = ""


OnRejected = Callable[[Caller, Rejected], None]


@dataclass(frozen=True)
class Origin:
    """Where instances come from: the peer's name, and the AE title that it called."""

    peer: str
    called_ae_title: str
    to_node: bool
    """Whether that title is the node's own, and not a route's."""
    fetched: bool | None = None
    """Whether they answer a request of the node's own. None for a C-STORE that does not say so."""
    study_uid: str | None = None
    """The one study that they may belong to, where the request names one."""


def admit(config: Config, calling: str, called: str, address: str, *, over_tls: bool) -> Origin:
    """Finds the listed peer that is calling, or raises `Rejected`."""
    titled = {name: peer for name, peer in config.peers.items() if peer.ae_title == calling}
    if not titled:
        raise Rejected(Rejection.CALLING_TITLE, "no peer has this AE title")
    placed = [name for name, peer in titled.items() if _is_at(peer, _address(address))]
    if not placed:
        raise Rejected(Rejection.CALLING_TITLE, f"this is not the address of {', '.join(titled)}")
    name = next((name for name in placed if over_tls or not titled[name].tls), None)
    if name is None:
        raise Rejected(Rejection.CALLING_TITLE, f"{placed[0]} must use TLS")
    return _origin(config, name, called)


def admit_stow(config: Config, authorization: str, called: str, address: str) -> Origin:
    """Finds the peer whose `stow_secret` is in the Authorization header, or raises `Rejected`."""
    scheme, _, credentials = authorization.partition(" ")
    secret = credentials.strip().encode()
    if scheme.lower() == "basic":
        try:
            secret = base64.b64decode(secret).partition(b":")[2]
        except ValueError:
            secret = b""
    for name, peer in config.peers.items():
        is_its_secret = peer.stow_secret and hmac.compare_digest(peer.stow_secret.get_secret_value().encode(), secret)
        if is_its_secret and _is_at(peer, _address(address)):
            return _origin(config, name, called)
    raise Rejected(Rejection.CALLING_TITLE, "no peer at this address has this stow_secret")


def admit_hl7(config: Config, address: str) -> str:
    """The name of the first peer at this address that may send HL7, or else `Rejected`."""
    for name, peer in config.peers.items():
        if peer.sends_hl7 and _is_at(peer, _address(address)):
            return name
    raise Rejected(Rejection.CALLING_TITLE, "no peer at this address has sends_hl7")


def _origin(config: Config, name: str, called: str) -> Origin:
    if called not in config.called_titles:
        raise Rejected(Rejection.CALLED_TITLE, f"our AE titles are {', '.join(sorted(config.called_titles))}")
    return Origin(name, called, called == config.node.ae_title)


def addresses_of(host: str) -> set[Address]:
    """The IP addresses of a host. Empty where the name is not known."""
    try:
        return {_address(str(entry[4][0])) for entry in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)}
    except socket.gaierror:
        return set()


def _is_at(peer: Peer, address: Address) -> bool:
    return any(address in network for network in peer.also_from) or address in addresses_of(peer.host)


def _address(text: str) -> Address:
    address = ip_address(text)
    return getattr(address, "ipv4_mapped", None) or address
